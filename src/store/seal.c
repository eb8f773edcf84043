/* The second half of a seal: keeps the host's versions, and finds what really differs. */
#include "store/layer.h"

#include <string.h>

#include "base/state.h"
#include "store/repository.h"
#include "store/walk.h"

enum {
    LARGEST_KEPT = 64 << 20
};

typedef struct {
    fp_step step;
    char *index_key; /* of the index that the host knowledge holds open, or NULL */
    uint32_t copies;
    GArray *changes; /* for the record */
    GArray *changed; /* for the caller */
    fp_change_count count;
    bool any;
} sealer;

/* For these the base is known by its version alone, which makes any touch of it a conflict. */
static bool is_worth_keeping(const sealer *seal, const fp_change *change)
{
    return fp_has_content(change->base.mode) && !(change->flags & FP_HIDDEN) &&
           change->base.size <= LARGEST_KEPT && !fp_key_is_git_object(change->key) &&
           !fp_is_ignored(seal->step.ignored, change->key, false);
}

static bool has_index_from_start(const sealer *seal, const fp_change *change)
{
    return g_strcmp0(seal->index_key, change->key) == 0 && S_ISREG(change->base.mode);
}

/* An earlier seal of this layer may have run out of room halfway. */
static int make_empty_folder(const char *folder)
{
    if (mkdirat(fp_state.layers_fd, folder, 0700) == 0)
        return 0;
    return errno != EEXIST || fp_remove_tree(fp_state.layers_fd, folder) < 0
               ? -1
               : mkdirat(fp_state.layers_fd, folder, 0700);
}

static int keep_base(sealer *seal, fp_change *change, fp_error *err)
{
    if (!is_worth_keeping(seal, change))
        return 0;
    fp_autoclose int host = has_index_from_start(seal, change)
                                ? fcntl(seal->step.host->index_fd, F_DUPFD_CLOEXEC, 0)
                                : fp_change_open_base(seal->step.below, change);
    struct stat st;
    if (host < 0)
        return 0;
    if (has_index_from_start(seal, change) && fstat(host, &st) == 0)
        change->base = fp_version_of(&st);
    g_autofree char *folder = fp_key_join(change->layer->text, "base");
    change->kept = ++seal->copies;
    g_autofree char *copy = fp_change_base_location(change);
    if ((change->kept == 1 && make_empty_folder(folder) < 0) ||
        fp_content_copy(host, fp_state.layers_fd, copy) < 0)
        return fp_fail_errno(err, "keep the host's version of %s", fp_key_path(change->key));
    return 0;
}

/* A git that was killed leaves its lock, which would stop git on the host. */
static bool is_stale_lock(const fp_change *change)
{
    return S_ISREG(change->mode) && !change->base.mode && g_str_has_suffix(change->key, ".lock") &&
           fp_key_in_git(change->key);
}

static int compare_with_host(sealer *seal, fp_written *entry, fp_error *err)
{
    fp_change *after = &entry->after;
    if (!entry->before.key && keep_base(seal, after, err) < 0)
        return -1;
    if (after->flags & FP_HIDDEN)
        return 0;
    if (is_stale_lock(after) || fp_changes_alike(seal->step.below, after, NULL))
        after->flags |= FP_SAME;
    return 0;
}

/* Takes out a copy that nothing was written to, so that its path follows the host again. */
static bool drop_needless_copy(const sealer *seal, const fp_written *entry)
{
    const fp_change *after = &entry->after;
    const fp_host_knowledge *host = &seal->step.host[fp_key_tree(after->key)];
    bool is_needless = entry->copied_up && S_ISREG(after->mode) && after->flags & FP_SAME &&
                       (entry->mtime_ns == after->base.mtime_ns || fp_key_in_git(after->key));
    /* The mounted layer keeps its own copy, which would hide from us that the host has moved on. */
    if (seal->step.host->mirrored_since.tv_sec)
        is_needless = !entry->before.key && host->takes_over &&
                      host->takes_over(host->context, after, is_needless);
    if (!is_needless)
        return false;
    g_autofree char *location = fp_change_location(after);
    g_autofree char *base = fp_change_base_location(after);
    if (unlinkat(fp_state.layers_fd, location, 0) < 0)
        return false;
    unlinkat(fp_state.layers_fd, base, 0);
    return true;
}

static void report(sealer *seal, const fp_written *entry)
{
    const fp_change *after = &entry->after, *before = entry->before.key ? &entry->before : NULL;
    if (after->flags & FP_HIDDEN) {
        seal->any |= !S_ISDIR(after->mode);
        return;
    }
    if (before ? fp_changes_alike(seal->step.below, after, before) : after->flags & FP_SAME)
        return;
    seal->any = true;
    fp_change in_step = { .mode = after->mode,
                          .base.mode = before ? before->mode : after->base.mode };
    fp_changed_path path = { fp_change_status(&in_step) };
    if (path.status) {
        path.path = fp_key_shown(after->key);
        g_array_append_val(seal->changed, path);
    }
}

static void settle(sealer *seal, fp_written *entry)
{
    fp_change *after = &entry->after;
    if (drop_needless_copy(seal, entry))
        return;
    if (entry->before.key)
        fp_change_tally(&entry->before, -1, &seal->count);
    else if (!(after->flags & FP_SAME) && !(after->kept && has_index_from_start(seal, after)) &&
             fp_step_touched(&seal->step, after->key))
        after->flags |= FP_DOUBT;
    fp_change_tally(after, 1, &seal->count);
    report(seal, entry);
    g_array_append_val(seal->changes, *after);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const fp_changed_path *)a)->path, ((const fp_changed_path *)b)->path);
}

static void clear_path(void *path)
{
    g_free(((fp_changed_path *)path)->path);
}

static int seal_step(sealer *seal, fp_error *err)
{
    fp_step *step = &seal->step;
    if (fp_stack_count(&step->below->stack, &seal->count, err) < 0 || fp_step_walk(step, err) < 0)
        return -1;
    for (size_t i = 0; i < step->written->len; i++)
        if (compare_with_host(seal, &g_array_index(step->written, fp_written, i), err) < 0)
            return -1;
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++)
        if (step->host[tree].catch_up)
            step->host[tree].catch_up(step->host[tree].context);
    for (size_t i = 0; i < step->written->len; i++)
        settle(seal, &g_array_index(step->written, fp_written, i));
    seal->count.too_deep += step->too_deep;
    g_array_sort(seal->changed, compare_paths);
    return fp_changelog_write(step->layer, seal->changes, &seal->count, err);
}

int fp_layer_seal(const fp_id *layer, const fp_stack *below,
                  const fp_host_knowledge host[FP_TREE_COUNT], GArray **changed, fp_error *err)
{
    g_autoptr(fp_files) files = fp_files_open(below, err);
    if (!files)
        return -1;
    g_autoptr(fp_ignored) ignored = fp_ignored_new(files, NULL);
    g_autoptr(GStringChunk) keys = g_string_chunk_new(4096);
    g_autoptr(GArray) written = g_array_new(FALSE, FALSE, sizeof(fp_written));
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(fp_change));
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(fp_changed_path));
    g_array_set_clear_func(paths, clear_path);
    g_autofree char *git_dir =
        host->index_fd > 0
            ? fp_repository_git_dir(files, FP_ON_HOST, fp_tree_folder(FP_TREE_PROJECT))
            : NULL;
    g_autofree char *index_key = git_dir ? fp_key_join(git_dir, "index") : NULL;
    sealer seal = { .step = { layer, files, host, ignored, keys, written },
                    .index_key = index_key,
                    .changes = changes,
                    .changed = paths };
    if (seal_step(&seal, err) < 0)
        return -1;
    *changed = g_steal_pointer(&paths);
    return seal.any;
}
