#include "live/pins.h"

#include "base/state.h"
#include "live/view_write.h"
#include "store/review/conflict.h"

enum {
    LARGEST_WRITTEN = 64 << 20
};

typedef struct {
    fp_version shown; /* in the mount; anything else there is the sandbox's own change */
    fp_version host;  /* the host's version that this equals, unless it is behind */
    bool behind;
    bool covers; /* the mount does not show what the host has under it */
} pin;

static int view_of(const fp_live *live, const char *key)
{
    return fp_workspace_view(&live->instance->workspace, fp_key_tree(key));
}

static fp_version version_at(int dir, const char *path)
{
    fp_version version;
    fp_version_at(dir, path, &version);
    return version;
}

static fp_version in_mount(const fp_live *live, const char *key)
{
    return version_at(view_of(live, key), fp_key_path(key));
}

static fp_version on_host(const fp_files *files, const char *key)
{
    return version_at(files->roots[fp_key_tree(key)], fp_key_path(key));
}

static fp_version in_layer(const fp_change *change)
{
    g_autofree char *location = change->mode ? fp_change_location(change) : NULL;
    return location ? version_at(fp_state.layers_fd, location) : (fp_version){ 0 };
}

/* Whether one is a copy of the other. */
static bool look_alike(const fp_version *a, const fp_version *b)
{
    if (S_ISDIR(a->mode) || S_ISDIR(b->mode))
        return S_ISDIR(a->mode) && S_ISDIR(b->mode);
    return ((a->mode ^ b->mode) & (S_IFMT | ACCESSPERMS)) == 0 && a->size == b->size &&
           a->mtime_ns == b->mtime_ns;
}

static pin *find(const fp_live *live, const char *key)
{
    return live->pins ? g_hash_table_lookup(live->pins, key) : NULL;
}

static pin *add(fp_live *live, const char *key, fp_version shown, bool covers)
{
    if (!live->pins)
        live->pins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const pin *old = find(live, key);
    pin *made = g_new(pin, 1);
    *made = (pin){ shown, .behind = true, .covers = covers || (old && old->covers) };
    g_hash_table_replace(live->pins, g_strdup(key), made);
    return made;
}

static bool is_hidden(const fp_live *live, const char *key)
{
    fp_watch_period *period = live->host.periods[fp_key_tree(key)];
    if (period)
        fp_watch_catch_up(period);
    return !period || fp_watch_hidden(period, fp_key_path(key));
}

static bool mount_has(const fp_live *live, const char *key, const fp_version *wanted, int content)
{
    fp_version shown = in_mount(live, key);
    if (!fp_has_content(shown.mode) || !fp_has_content(wanted->mode))
        return look_alike(&shown, wanted);
    fp_autoclose int fd = fp_content_open(view_of(live, key), fp_key_path(key));
    return ((shown.mode ^ wanted->mode) & ACCESSPERMS) == 0 && fp_content_equal(fd, content);
}

static bool can_replace(const fp_version *shown, const fp_version *wanted)
{
    return !S_ISDIR(shown->mode) && !S_ISDIR(wanted->mode) && wanted->size <= LARGEST_WRITTEN &&
           (!wanted->mode || fp_has_content(wanted->mode));
}

static void follow(const fp_live *live, const fp_files *files, const char *key, pin *held)
{
    fp_version host = on_host(files, key);
    if (!held->behind && fp_version_equal(&host, &held->host))
        return;
    fp_version shown = in_mount(live, key);
    if (!look_alike(&shown, &held->shown))
        return;
    fp_autoclose int content = fp_files_open_content(files, FP_ON_HOST, key);
    if (!mount_has(live, key, &host, content)) {
        held->behind = true;
        /* Read first: by then the watch knows whether these bytes were a secret. */
        g_autoptr(GString) bytes = fp_content_read(content, LARGEST_WRITTEN);
        if (!can_replace(&shown, &host) || (host.mode && (!bytes || is_hidden(live, key))) ||
            fp_view_write(view_of(live, key), fp_key_path(key), &host, bytes) < 0)
            return;
        held->shown = host;
        held->shown.size = bytes ? bytes->len : 0;
    }
    held->host = host;
    held->behind = false;
}

/* One that the host has removed goes from the mount too, once it is empty there. */
static void drop_folder(const fp_live *live, const fp_files *files, const char *key, pin *held)
{
    fp_change change;
    if ((fp_files_find(files, key, &change) && !(change.flags & FP_SAME)) ||
        fp_view_write(view_of(live, key), fp_key_path(key), &(fp_version){ 0 }, NULL) < 0)
        return;
    *held = (pin){ .behind = true, .covers = true };
    follow(live, files, key, held);
}

static void follow_all(const fp_live *live, const fp_files *files)
{
    GHashTableIter each;
    g_autoptr(GList) removed = NULL;
    if (!live->pins)
        return;
    g_hash_table_iter_init(&each, live->pins);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        pin *held = value;
        follow(live, files, key, held);
        if (held->behind && S_ISDIR(held->shown.mode) && !held->covers)
            removed = g_list_prepend(removed, key);
    }
    removed = g_list_reverse(g_list_sort(removed, (GCompareFunc)strcmp));
    for (const GList *key = removed; key; key = key->next)
        drop_folder(live, files, key->data, find(live, key->data));
}

/* Whether the host has an entry in that folder which the sandbox ought to see, and does not. */
static bool misses_entries(const fp_live *live, const fp_files *files, const char *folder)
{
    g_autoptr(DIR) listing =
        fp_open_listing(files->roots[fp_key_tree(folder)], fp_key_path(folder));
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        g_autofree char *key = fp_key_join(folder, entry->d_name);
        fp_change change;
        if (!in_mount(live, key).mode && !find(live, key) && !fp_files_find(files, key, &change) &&
            !is_hidden(live, key))
            return true;
    }
    return false;
}

static bool is_sandboxs_own(const fp_live *live, const fp_files *files, const char *key)
{
    fp_change change;
    return fp_files_find(files, key, &change) || version_at(live->instance->workspace.fd, key).mode;
}

/* Keys that may be stale in the mount. Each is looked at once. */
typedef struct {
    GHashTable *known;
    GQueue waiting;
} suspects;

/* Takes over `key`. */
static void suspect(suspects *all, char *key)
{
    if (g_hash_table_contains(all->known, key)) {
        g_free(key);
        return;
    }
    g_hash_table_add(all->known, key);
    g_queue_push_tail(&all->waiting, key);
}

static void suspect_entries(suspects *all, int root, const char *folder)
{
    g_autoptr(DIR) listing = fp_open_listing(root, fp_key_path(folder));
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        suspect(all, fp_key_join(folder, entry->d_name));
}

/* Doubt comes to cover all that the host has in the folder above `key`. */
static void pin_parent(fp_live *live, const char *key)
{
    g_autofree char *parent = fp_key_parent(key);
    fp_version shown = in_mount(live, parent);
    if (!*fp_key_path(parent) || !S_ISDIR(shown.mode))
        return;
    pin *held = find(live, parent);
    (held ? held : add(live, parent, shown, true))->covers = true;
    live->outdated = true;
}

/*
 * A refresh makes overlayfs forget only the names that no process is using. A folder in use may
 * still be one that the host has moved away, and the watch does not list what a move brings along.
 */
static void pin_if_stale(fp_live *live, const fp_files *files, const char *key, suspects *all)
{
    fp_version host = on_host(files, key), shown = in_mount(live, key);
    bool is_folder = S_ISDIR(shown.mode);
    if (is_folder && S_ISDIR(host.mode)) {
        suspect_entries(all, files->roots[fp_key_tree(key)], key);
        suspect_entries(all, view_of(live, key), key);
        return;
    }
    if (look_alike(&shown, &host) || find(live, key) || is_sandboxs_own(live, files, key) ||
        is_hidden(live, key))
        return;
    if (!shown.mode) {
        fp_version still = on_host(files, key); /* or it only came and went */
        if (fp_version_same_file(&host, &still))
            pin_parent(live, key);
        return;
    }
    add(live, key, shown, is_folder);
    live->outdated |= is_folder;
}

static void pin_stale(fp_live *live, const fp_files *files, fp_tree tree, char **changed)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    suspects all = { known };
    for (char **path = changed; path && *path; path++)
        if (**path)
            suspect(&all, fp_key_join(fp_tree_folder(tree), *path));
    for (const char *key; (key = g_queue_pop_head(&all.waiting));)
        pin_if_stale(live, files, key, &all);
}

/* Without a list of the host's changes, only a new mount is known to hold no stale name. */
static void check_track(fp_live *live, fp_tree tree, fp_watch_period *period)
{
    int64_t lost = period ? fp_watch_lost_track(period) : 0, *since = &live->unsure_since[tree];
    if (lost && (!*since || lost < *since))
        *since = lost;
    live->outdated |= lost != 0;
}

void fp_pins_follow_host(fp_live *live, const fp_sandbox *held)
{
    fp_error ignored;
    fp_stack stack = fp_sandbox_stack(held);
    g_autoptr(fp_files) files = NULL;
    if (live->away)
        return;
    if (!live->pins && fp_live_is_quiet(live))
        return;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        fp_watch_period *period = live->host.periods[tree];
        g_auto(GStrv) changed = period ? fp_watch_changed_paths(period) : NULL;
        check_track(live, tree, period);
        if ((!changed && !live->unsure_since[tree]) ||
            (!files && !(files = fp_files_open(&stack, &ignored))))
            continue;
        pin_stale(live, files, tree, changed);
    }
    if (files)
        follow_all(live, files);
}

/* Whether a process has written to it since the last step. */
static bool is_written_anew(const fp_live *live, const char *key, const fp_version *shown)
{
    const pin *held = find(live, key);
    return held ? !look_alike(shown, &held->shown)
                : !S_ISDIR(shown->mode) && version_at(live->instance->workspace.fd, key).mode;
}

/* A new layer holds a link to an entry that it carries over, or a copy with its time. */
static bool is_carried_over(const fp_change *change, const fp_change *old, const fp_version *wanted,
                            const fp_version *recorded)
{
    if (S_ISDIR(wanted->mode))
        return wanted->mode == recorded->mode;
    if (fp_version_same_file(wanted, recorded))
        return true;
    if (!old || !fp_has_content(wanted->mode) || !look_alike(wanted, recorded))
        return false;
    fp_autoclose int copy = fp_change_open(change);
    fp_autoclose int original = fp_change_open(old);
    return fp_content_equal(copy, original);
}

static bool bring_in(const fp_live *live, const fp_files *before, const fp_change *change,
                     fp_adoption how)
{
    const char *key = change->key;
    fp_change old;
    bool had_record = fp_files_find(before, key, &old);
    fp_version wanted = in_layer(change), shown = in_mount(live, key);
    fp_version recorded = had_record ? in_layer(&old) : shown;
    if (is_carried_over(change, had_record ? &old : NULL, &wanted, &recorded))
        return true;
    if (had_record ? !look_alike(&shown, &recorded) : is_written_anew(live, key, &shown))
        return how == FP_ADOPT_BASES;
    fp_autoclose int content = fp_has_content(wanted.mode) ? fp_change_open(change) : -1;
    if (!S_ISDIR(wanted.mode) && (had_record || find(live, key)) &&
        mount_has(live, key, &wanted, content))
        return true;
    /* A folder that is made over a whiteout would cover what the host has in it. */
    if (S_ISDIR(wanted.mode) ? !S_ISDIR(shown.mode) && (shown.mode || had_record)
                             : !can_replace(&shown, &wanted))
        return false;
    if (how == FP_ADOPT_TRIAL)
        return true;
    g_autoptr(GString) bytes = fp_content_read(content, LARGEST_WRITTEN);
    return (bytes || !fp_has_content(wanted.mode)) &&
           fp_view_write(view_of(live, key), fp_key_path(key), &wanted, bytes) == 0;
}

static bool bring_all_in(const fp_live *live, const fp_files *before, const fp_files *after,
                         fp_adoption how)
{
    g_autoptr(GArray) changes = fp_files_changes(after);
    for (guint i = 0; i < changes->len; i++) {
        const fp_change *change = &g_array_index(changes, fp_change, i);
        if (!bring_in(live, before, change, how))
            return false;
        if (how != FP_ADOPT_TRIAL && live->pins && !S_ISDIR(change->mode))
            g_hash_table_remove(live->pins, change->key);
    }
    return true;
}

static bool can_follow(const fp_live *live, const fp_files *after, const char *key, bool covers)
{
    fp_change change;
    fp_version host = on_host(after, key), shown = in_mount(live, key);
    if (S_ISDIR(host.mode) && S_ISDIR(shown.mode))
        return !covers || !misses_entries(live, after, key);
    return fp_files_find(after, key, &change) || can_replace(&shown, &host);
}

static bool can_adopt(const fp_live *live, const fp_files *before, const fp_files *after)
{
    bool can = bring_all_in(live, before, after, FP_ADOPT_TRIAL);
    g_autoptr(GArray) changes = fp_files_changes(before);
    for (guint i = 0; can && i < changes->len; i++) {
        const fp_change *change = &g_array_index(changes, fp_change, i);
        can = can_follow(live, after, change->key, change->flags & FP_COVERS);
    }
    g_autoptr(GList) keys = live->pins ? g_hash_table_get_keys(live->pins) : NULL;
    for (const GList *key = keys; can && key; key = key->next)
        can = can_follow(live, after, key->data, find(live, key->data)->covers);
    return can;
}

bool fp_pins_adopt(fp_live *live, const fp_files *before, const fp_files *after, fp_adoption how)
{
    fp_error ignored;
    g_auto(fp_host_watch) now = { .git_index = -1 };
    if (fp_host_watch_begin(live, &now, &ignored) < 0 || fp_live_refresh(live, false, &ignored) < 0)
        return false;
    if (how == FP_ADOPT_TRIAL)
        return can_adopt(live, before, after);
    g_autoptr(GArray) changes = fp_files_changes(before);
    for (guint i = 0; i < changes->len; i++) {
        const fp_change *change = &g_array_index(changes, fp_change, i);
        pin *held = add(live, change->key, in_layer(change), change->flags & FP_COVERS);
        /* A process may have written to it again already, which is no reason for doubt. */
        held->host = on_host(after, change->key);
        held->behind = fp_has_content(change->mode)
                           ? !fp_host_has_result(after, change, &held->host)
                           : !look_alike(&held->shown, &held->host);
    }
    if (!bring_all_in(live, before, after, how))
        return false;
    follow_all(live, after);
    fp_close(&live->host.git_index);
    live->host.git_index = fp_take_fd(&now.git_index);
    return true;
}

bool fp_pins_take(fp_live *live, const fp_change *change, bool is_needless)
{
    const pin *held = find(live, change->key);
    fp_version written = held || is_needless ? in_layer(change) : (fp_version){ 0 };
    if (held && !S_ISDIR(change->mode) && look_alike(&written, &held->shown))
        return true;
    if (is_needless)
        add(live, change->key, written, false);
    return is_needless;
}

bool fp_pins_doubt(const fp_live *live, fp_tree tree, const char *path, bool touched)
{
    const fp_project *project = &live->settings->project;
    touched = touched ||
              (live->unsure_since[tree] &&
               fp_watch_touched_since(live->host.periods[tree], path, live->unsure_since[tree]));
    if (!live->pins)
        return touched;
    g_autofree char *key = fp_key_join(fp_tree_folder(tree), path);
    g_autofree char *whole =
        fp_key_host_path(&(fp_stack){ { project->path, project->git_dir } }, key);
    struct stat st;
    fp_version host = lstat(whole, &st) == 0 ? fp_version_of(&st) : (fp_version){ 0 };
    const pin *held = find(live, key);
    if (held)
        return held->behind || !fp_version_same_file(&host, &held->host);
    /* The watch takes all under a folder that an apply has made for touched. */
    g_autofree char *folder = g_strdup(key);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if ((held = find(live, folder)))
            touched = host.mode && (touched || held->covers);
    }
    return touched;
}
