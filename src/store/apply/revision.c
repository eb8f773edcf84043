#include "store/apply/revision.h"

#include <string.h>

#include "base/state.h"

fp_revision *fp_revision_new(fp_selection *selection)
{
    fp_revision revision = { selection, fp_id_new(), g_string_chunk_new(4096),
                             g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free) };
    return g_memdup2(&revision, sizeof revision);
}

void fp_revision_free(fp_revision *revision)
{
    if (!revision)
        return;
    fp_remove_tree(fp_state.layers_fd, revision->layer.text);
    g_hash_table_unref(revision->added);
    g_string_chunk_free(revision->keys);
    g_free(revision);
}

static void check(fp_revision *revision, int status)
{
    revision->edited = true;
    if (status < 0 && !revision->errnum)
        revision->errnum = errno;
}

void fp_revision_drop(fp_revision *revision, fp_candidate *entry)
{
    fp_change *change = &entry->change;
    fp_version host;
    fp_files_host_version(revision->selection->files, change->key, &host);
    *change = (fp_change){ change->key, FP_SAME, .layer = &revision->layer };
    if (S_ISDIR(host.mode))
        change->mode = change->base.mode = host.mode;
    revision->edited = true;
}

fp_candidate *fp_revision_entry(fp_revision *revision, const char *key)
{
    fp_candidate *entry = fp_selection_find(revision->selection, key);
    if (entry || (entry = g_hash_table_lookup(revision->added, key)))
        return entry;
    g_autofree char *parent = fp_key_parent(key);
    if (*fp_key_path(parent))
        fp_revision_entry(revision, parent);
    entry = g_new0(fp_candidate, 1);
    entry->change.key = g_string_chunk_insert(revision->keys, key);
    /* Only an import can have a record of it. */
    if (!fp_files_find(revision->selection->files, key, &entry->change))
        fp_revision_drop(revision, entry);
    g_hash_table_insert(revision->added, (char *)entry->change.key, entry);
    return entry;
}

static int make_folders_above(const char *location)
{
    g_autofree char *parent = fp_key_parent(location);
    if (!parent || mkdirat(fp_state.layers_fd, parent, 0700) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || make_folders_above(parent) < 0)
        return -1;
    return mkdirat(fp_state.layers_fd, parent, 0700);
}

static int write_text(const char *location, const GString *text, mode_t mode)
{
    if (S_ISLNK(mode))
        return symlinkat(text->str, fp_state.layers_fd, location);
    fp_autoclose int fd = fp_open_beneath(fp_state.layers_fd, location, O_WRONLY | O_CREAT | O_EXCL,
                                          mode & ACCESSPERMS);
    return fd < 0 ? -1 : fp_write_all(fd, text->str, text->len);
}

static int copy(int content, const char *to, mode_t mode)
{
    if (fp_content_copy(content, fp_state.layers_fd, to) < 0)
        return -1;
    return S_ISREG(mode) ? fchmodat(fp_state.layers_fd, to, mode & ACCESSPERMS, 0) : 0;
}

/* A sealed file never changes, so it is shared unless it needs another mode. Then it returns 1. */
static int share(const char *from, const char *to, mode_t mode)
{
    fp_autorelock fp_unlocked source = { .fd = -1 };
    if (fp_unlock(fp_state.layers_fd, from, 0, &source) < 0)
        return -1;
    if ((!mode || (source.st.st_mode == mode && source.st.st_uid == fp_state.sandbox_uid)) &&
        linkat(AT_FDCWD, fp_name_of_fd(source.fd).text, fp_state.layers_fd, to,
               AT_SYMLINK_FOLLOW) == 0)
        return 1;
    fp_autoclose int content = fp_content_open_stored(from);
    return copy(content, to, mode);
}

/* With a `mode`, it becomes the sandbox's; without, it is a copy of a base. */
static int store(const char *location, const fp_state_of_entry *state, mode_t mode)
{
    if (make_folders_above(location) < 0 || fp_remove_tree(fp_state.layers_fd, location) < 0)
        return -1;
    int shared = state->text ? write_text(location, state->text,
                                          mode ? mode : (state->version.mode & S_IFMT) | 0600)
                 : state->fd ? copy(*state->fd, location, mode)
                             : share(state->location, location, mode);
    return shared == 0 && mode ? fp_state_give_to_sandbox(fp_state.layers_fd, location) : shared;
}

/* The layer whose own entry at `key` has those bytes, if that can be used where it is. */
static const fp_id *lender(fp_revision *revision, const fp_state_of_entry *state, const char *key)
{
    size_t length = sizeof revision->layer.text - 1;
    const char *at = revision->borrows ? state->location : NULL;
    if (!at || strlen(at) <= length || !g_str_equal(at + length + 1, key))
        return NULL;
    return (const fp_id *)g_string_chunk_insert_len(revision->keys, at, (gssize)length);
}

void fp_revision_set_content(fp_revision *revision, fp_candidate *entry,
                             const fp_state_of_entry *state)
{
    fp_change *change = &entry->change;
    change->mode = state->version.mode;
    change->size = state->text ? state->text->len : state->version.size;
    const fp_id *lent = lender(revision, state, change->key);
    change->layer = lent ? lent : &revision->layer;
    change->flags &= ~(FP_SAME | FP_COVERS);
    if (!S_ISDIR(change->mode))
        change->flags |= FP_COVERS;
    g_autofree char *location = fp_change_location(change);
    check(revision,
          fp_has_content(change->mode) && !lent ? store(location, state, change->mode) : 0);
}

static char *new_base_location(fp_revision *revision, fp_change *change)
{
    change->base_layer = &revision->layer;
    change->kept = ++revision->copies;
    return fp_change_base_location(change);
}

void fp_revision_set_base(fp_revision *revision, fp_candidate *entry,
                          const fp_state_of_entry *state)
{
    fp_change *change = &entry->change;
    change->base = state->version;
    if (state->text)
        change->base.size = state->text->len;
    change->flags &= ~(FP_SAME | FP_DOUBT);
    const fp_id *lent = change->base_layer = lender(revision, state, change->key);
    change->kept = lent ? FP_KEPT_IN_PLACE : 0;
    bool needs_copy = !lent && (state->text || state->location || state->fd);
    g_autofree char *location = needs_copy ? new_base_location(revision, change) : NULL;
    check(revision, location ? store(location, state, 0) : 0);
}

void fp_revision_keep_base(fp_revision *revision, fp_candidate *entry)
{
    fp_change *change = &entry->change;
    fp_autoclose int host = change->kept || !fp_has_content(change->base.mode)
                                ? -1
                                : fp_change_open_base(revision->selection->files, change);
    uint32_t flags = change->flags & (FP_SAME | FP_DOUBT);
    if (host >= 0)
        fp_revision_set_base(revision, entry, &(fp_state_of_entry){ change->base, .fd = &host });
    change->flags |= flags;
}

static void give_folder(fp_revision *revision, const fp_candidate *entry)
{
    fp_candidate *parent = entry->change.mode && !(entry->change.flags & FP_SAME)
                               ? fp_selection_parent(revision->selection, entry)
                               : NULL;
    for (; parent && !S_ISDIR(parent->change.mode);
         parent = fp_selection_parent(revision->selection, parent)) {
        fp_revision_drop(revision, parent);
        if (parent->change.mode)
            continue;
        fp_revision_set_content(revision, parent,
                                &(fp_state_of_entry){ .version.mode = S_IFDIR | 0755 });
        parent->chosen = entry->chosen;
    }
}

int fp_revision_finish(fp_revision *revision, fp_error *err)
{
    GArray *all = revision->selection->all;
    GHashTableIter each;
    g_hash_table_iter_init(&each, revision->added);
    for (void *entry; g_hash_table_iter_next(&each, NULL, &entry);)
        g_array_append_vals(all, entry, 1);
    if (g_hash_table_size(revision->added) > 0)
        g_array_sort(all, fp_change_compare);
    g_hash_table_remove_all(revision->added);
    for (size_t i = revision->edited ? all->len : 0; i-- > 0;)
        give_folder(revision, fp_selection_at(revision->selection, i));
    errno = revision->errnum;
    return errno ? fp_fail_errno(err, "prepare the merged files") : 0;
}
