/*
 * Brings the known tree up to date. Folders are compared by the names in them, so one that was
 * replaced or moved needs nothing special, unless it has become opaque.
 */
#include "store/mirror/passes.h"

#include "store/content.h"
#include "store/mirror/writers.h"

typedef struct {
    fp_mirror *mirror;
    bool whole;
    fp_trail *trail;
    fp_item *folder;
    GHashTable *mapped; /* read on first use */
} scanner;

static void owe(scanner *scan, fp_item *item)
{
    fp_item_owe(item);
    scan->mirror->due = true;
}

/* Returns whether the name has come to mean another entry. */
static bool identify(fp_mirror *mirror, fp_item *item, const fp_entry *entry)
{
    guint64 former = item->handle, handle = mirror->notices ? fp_notices_handle(entry->fd) : 0;
    if (mirror->notices && (!handle || (handle != former && S_ISDIR(entry->look.mode) &&
                                        fp_notices_watch(mirror->notices, entry->fd) < 0)))
        fp_mirror_stop_watching(mirror);
    fp_item_set_handle(&mirror->known, item, handle);
    return handle != former || item->look.inode != entry->look.inode;
}

/* `inode` is that of the mounted layer's whiteout, or 0 if it has nothing there. */
static void note_gone(scanner *scan, fp_item *item, ino_t inode)
{
    /* A whiteout with nothing to hide would be listed, if its folder merges with no other. */
    if (!inode && !item->stored) {
        fp_item_remove(&scan->mirror->known, item);
        return;
    }
    if (!fp_is_whiteout(&item->look))
        owe(scan, item);
    fp_item_remove_children(&scan->mirror->known, item);
    fp_item_set_handle(&scan->mirror->known, item, 0);
    item->look = (fp_look){ S_IFCHR, .inode = inode };
}

static bool equals_its_copy(const fp_item *item, const fp_entry *entry)
{
    g_autofree char *path = fp_item_path(item);
    g_autofree char *location = path ? g_strconcat(item->copied_to.text, "/", path, NULL) : NULL;
    fp_autoclose int copy = location ? fp_content_open_stored(location) : -1;
    return copy >= 0 && fp_content_equal(entry->fd, copy);
}

static bool has_changed(const fp_item *item, const fp_entry *entry)
{
    const fp_look *was = &item->look, *is = &entry->look;
    if (!fp_look_same_attributes(was, is) || was->size != is->size ||
        !fp_same_time(was->mtime, is->mtime))
        return true;
    bool vouched = !item->unsure && was->inode == is->inode && fp_same_time(was->ctime, is->ctime);
    return !vouched && fp_has_content(is->mode) && !equals_its_copy(item, entry);
}

/* Only the first write to a mapped page moves the file's times. */
static bool is_mapped(scanner *scan, const fp_item *item)
{
    if (!scan->mapped)
        scan->mapped = fp_mapped_names(scan->mirror->proc);
    return g_hash_table_contains(scan->mapped, item->name);
}

static void note_file(scanner *scan, fp_item *item, const fp_entry *entry)
{
    identify(scan->mirror, item, entry);
    bool is_open = S_ISREG(entry->look.mode) && fp_has_writer(entry->fd);
    bool unsure = entry->recent || (is_open && item->unsure && is_mapped(scan, item));
    if (is_open)
        fp_item_suspect(item->parent, item->name);
    if (has_changed(item, entry))
        owe(scan, item);
    fp_item_remove_children(&scan->mirror->known, item);
    item->look = entry->look;
    item->unsure = unsure;
}

static void suspect_child(void *name, G_GNUC_UNUSED void *item, void *names)
{
    g_hash_table_add(names, g_strdup(name));
}

static int plan_listing(fp_item *folder, int fd)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(DIR) listing = fp_open_listing(fd, "");
    if (!listing)
        return -1;
    for (const struct dirent *entry; (entry = fp_next_entry(listing));)
        g_hash_table_add(names, g_strdup(entry->d_name));
    if (folder->children)
        g_hash_table_foreach(folder->children, suspect_child, names);
    fp_item_plan(folder, names);
    return 0;
}

static void compare_folder(scanner *scan, fp_item *item, const fp_look *is)
{
    const fp_look *was = &item->look;
    bool is_root = !item->parent->parent;
    if (!is_root && ((is->opaque && !was->opaque) || (was->mode && !S_ISDIR(was->mode)))) {
        fp_item_remove_children(&scan->mirror->known, item);
        item->covers = item->unlisted = true;
        owe(scan, item);
    }
    bool moved_on = !fp_same_time(was->mtime, is->mtime);
    bool time_was_set = moved_on && !fp_same_time(is->mtime, is->ctime);
    if (!is_root && (time_was_set || !fp_look_same_attributes(was, is)))
        owe(scan, item);
    else if (moved_on) /* a temporary file came and went, which can wait for a layer */
        fp_item_owe(item);
    item->look = *is;
}

static int enter_folder(scanner *scan, fp_item *item, fp_entry *entry)
{
    item->unlisted |= identify(scan->mirror, item, entry) || scan->whole;
    compare_folder(scan, item, &entry->look);
    g_autoptr(GHashTable) suspects = g_steal_pointer(&item->suspects);
    fp_item_plan(item, suspects);
    if (item->unlisted && plan_listing(item, entry->fd) < 0)
        return -1;
    item->unlisted = false;
    fp_trail_enter(scan->trail, entry);
    scan->folder = item;
    return 0;
}

/* Where every scan is whole, nobody needs to know which files are open. */
static bool is_plainly_the_same(const scanner *scan, const fp_item *item)
{
    struct stat st;
    return item && !scan->mirror->notices && !item->unsure && !S_ISDIR(item->look.mode) &&
           fstatat(fp_trail_fd(scan->trail), item->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
           fp_look_is_current(&item->look, &st);
}

static int examine(scanner *scan, const char *name)
{
    fp_item *item = fp_item_child(scan->folder, name);
    scan->mirror->size++;
    if (is_plainly_the_same(scan, item))
        return 0;
    fp_notices_keep_up(scan->mirror->notices);
    g_auto(fp_entry) entry = FP_NO_ENTRY;
    if (fp_entry_open(fp_trail_fd(scan->trail), name, &entry) < 0) {
        if (errno != ENOENT)
            return -1;
        if (item)
            note_gone(scan, item, 0);
        return 0;
    }
    if (!item)
        item = fp_item_add(scan->folder, name);
    if (S_ISDIR(entry.look.mode))
        return enter_folder(scan, item, &entry);
    if (fp_is_whiteout(&entry.look))
        note_gone(scan, item, entry.look.inode);
    else
        note_file(scan, item, &entry);
    return 0;
}

static int visit_all(scanner *scan)
{
    while (scan->folder) {
        g_autofree char *name = fp_item_next(scan->folder);
        if (!name) {
            fp_entry left = fp_trail_leave(scan->trail);
            fp_entry_close(&left);
            scan->folder = scan->folder->parent;
        } else if (fp_trail_fd(scan->trail) < 0 || examine(scan, name) < 0) {
            scan->mirror->stale = true;
            if (fp_trail_fd(scan->trail) >= 0 && !fp_mirror_was_raced())
                return -1;
        }
    }
    return 0;
}

int fp_mirror_scan(fp_mirror *mirror)
{
    fp_item *top = mirror->known.top;
    bool whole = mirror->stale || !mirror->notices;
    if (!whole && !top->suspects)
        return 0;
    g_auto(fp_entry) layer = { .fd = fcntl(mirror->layer, F_DUPFD_CLOEXEC, 0) };
    if (layer.fd < 0)
        return -1;
    const char *roots[] = { "home", "tmp", "root", fp_tree_folder(FP_TREE_PROJECT),
                            fp_tree_folder(FP_TREE_GIT) };
    for (size_t i = 0; whole && i < G_N_ELEMENTS(roots); i++)
        fp_item_suspect(top, roots[i]);
    g_autoptr(GHashTable) suspects = g_steal_pointer(&top->suspects);
    g_autoptr(fp_trail) trail = fp_trail_new();
    fp_item_plan(top, suspects);
    fp_trail_enter(trail, &layer);
    mirror->stale = false;
    mirror->size = 0;
    scanner scan = { mirror, whole, trail, top };
    int status = visit_all(&scan);
    g_clear_pointer(&scan.mapped, g_hash_table_unref);
    return status;
}
