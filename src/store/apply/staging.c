#include "store/apply/staging.h"

#include <stdio.h>
#include <string.h>

#include "store/attributes.h"
#include "store/barrier.h"

enum {
    MOST_SYNCED_ALONE = 48
};

/* The two ends of one operation's rename. */
typedef struct {
    fp_operation *operation;
    fp_move *move;
    int staging;
    char slot[24];
    int root;
    int parent; /* -1 until opened */
    const char *name;
} site;

static void leave_site(site *at)
{
    fp_close(&at->parent);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(site, leave_site)

static site site_of(const fp_staging *staging, size_t number)
{
    fp_operation *operation = &g_array_index(staging->journal->operations, fp_operation, number);
    fp_tree tree = fp_key_tree(operation->key);
    site at = {
        operation, &operation->move,           staging->folders[tree], "", staging->roots[tree],
        -1,        fp_key_name(operation->key)
    };
    snprintf(at.slot, sizeof at.slot, "%zu", number);
    return at;
}

static int open_parent(site *at)
{
    g_autofree char *key = fp_key_parent(at->operation->key);
    return at->parent = fp_open_beneath(at->root, fp_key_path(key), O_PATH | O_DIRECTORY, 0);
}

static fp_version version_at(int dir, const char *name)
{
    struct stat st;
    return fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ? (fp_version){ 0 }
                                                            : fp_version_of(&st);
}

/* Whether the entry is still that version; a folder must also be empty. */
static bool holds(int dir, const char *name, const fp_version *version)
{
    fp_version now = version_at(dir, name);
    if (!fp_version_same_file(&now, version))
        return false;
    g_autoptr(DIR) listing = S_ISDIR(now.mode) ? fp_open_listing(dir, name) : NULL;
    return !S_ISDIR(now.mode) || (listing && !fp_next_entry(listing));
}

int fp_staging_open(fp_staging *staging, fp_apply_journal *journal, fp_error *err)
{
    *staging = (fp_staging){ journal, "", { -1, -1 }, { -1, -1 } };
    snprintf(staging->name, sizeof staging->name, ".forkpen-apply-%s", journal->id.text);
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        if (!journal->roots[tree])
            continue;
        staging->roots[tree] = open(journal->roots[tree], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (staging->roots[tree] < 0)
            return fp_fail_errno(err, "open %s", journal->roots[tree]);
        staging->folders[tree] =
            fp_open_beneath(staging->roots[tree], staging->name, O_PATH | O_DIRECTORY, 0);
    }
    return 0;
}

void fp_staging_close(fp_staging *staging)
{
    for (fp_tree tree = 0; staging->journal && tree < FP_TREE_COUNT; tree++) {
        fp_close(&staging->roots[tree]);
        fp_close(&staging->folders[tree]);
    }
}

/* Where an entry waits in the staging folder: in its own slot, or inside that of its carrier. */
static char *staged_path(const fp_staging *staging, const site *at)
{
    if (!at->move->carrier)
        return g_strdup(at->slot);
    site carrier = site_of(staging, at->move->carrier - 1);
    return g_strconcat(carrier.slot, at->operation->key + strlen(carrier.operation->key), NULL);
}

/* Returns a descriptor of what it has made. */
static int make_entry(const fp_operation *operation, int dir, const char *name)
{
    mode_t mode = operation->move.mode;
    fp_autoclose int content = S_ISDIR(mode) ? -1 : fp_change_open(operation->change);
    if (S_ISREG(mode)) {
        fp_autoclose int made =
            content < 0
                ? -1
                : fp_open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, mode & ACCESSPERMS);
        return made < 0 || fp_copy_content(content, made) < 0 ? -1 : fp_take_fd(&made);
    }
    if ((S_ISDIR(mode) ? mkdirat(dir, name, 0700) : fp_content_copy(content, dir, name)) < 0)
        return -1;
    return fp_open_beneath(dir, name, S_ISDIR(mode) ? O_RDONLY : O_PATH, 0);
}

static int fill_slot(fp_staging *staging, site *at, fp_barrier *written)
{
    fp_tree tree = fp_key_tree(at->operation->key);
    if (at->staging < 0 && mkdirat(at->root, staging->name, 0700) == 0) {
        at->staging = staging->folders[tree] =
            fp_open_beneath(at->root, staging->name, O_PATH | O_DIRECTORY, 0);
        fp_barrier_add_folder(written, at->root, "");
        fp_barrier_add_folder(written, at->staging, "");
    }
    if (at->staging < 0)
        return -1;
    if (at->move->action != FP_ADD && at->move->action != FP_REPLACE)
        return 0;
    g_autofree char *path = staged_path(staging, at), *parent = fp_key_parent(path);
    fp_autoclose int folder = parent ? fp_open_beneath(at->staging, parent, O_PATH, 0) : -1;
    fp_autoclose int made =
        make_entry(at->operation, parent ? folder : at->staging, fp_key_name(path));
    struct stat st;
    if (made < 0 ||
        fp_attributes_inherit(made, at->move->mode, parent ? folder : at->root,
                              parent ? NULL : fp_key_path(at->operation->key)) < 0 ||
        fstat(made, &st) < 0)
        return -1;
    at->move->staged = fp_version_of(&st);
    if (!S_ISLNK(st.st_mode))
        fp_barrier_add(written, made);
    return 0;
}

static int sync_trees(const fp_staging *staging, fp_barrier *written, fp_error *err)
{
    if (fp_barrier_wait(written, staging->roots, FP_TREE_COUNT) < 0)
        return fp_fail_errno(err, "sync %s", staging->journal->roots[FP_TREE_PROJECT]);
    return 0;
}

int fp_staging_fill(fp_staging *staging, fp_error *err)
{
    g_auto(fp_barrier) written = { MOST_SYNCED_ALONE };
    for (size_t i = 0; i < staging->journal->operations->len; i++) {
        site at = site_of(staging, i);
        if (fill_slot(staging, &at, &written) < 0)
            return fp_fail_errno(err, "write %s", fp_key_path(at.operation->key));
    }
    return sync_trees(staging, &written, err);
}

/* Only if it has the mode `from`; EEXIST otherwise. */
static int change_mode(const site *at, mode_t from, mode_t to)
{
    struct stat st;
    fp_autoclose int folder = fp_open_beneath(at->parent, at->name, O_PATH | O_DIRECTORY, 0);
    if (folder < 0 || fstat(folder, &st) < 0)
        return -1;
    errno = EEXIST;
    if ((st.st_mode ^ from) & ACCESSPERMS)
        return -1;
    return chmod(fp_name_of_fd(folder).text, (st.st_mode & 07000) | (to & ACCESSPERMS));
}

static int move_in(const site *at, unsigned flags)
{
    return renameat2(at->staging, at->slot, at->parent, at->name, flags);
}

static int move_out(const site *at)
{
    return renameat2(at->parent, at->name, at->staging, at->slot, RENAME_NOREPLACE);
}

static bool displaces(const site *at)
{
    return at->move->action == FP_REPLACE || at->move->action == FP_REMOVE;
}

static int carry_out(site *at)
{
    if (open_parent(at) < 0)
        return -1;
    if (at->move->action == FP_CHMOD)
        return change_mode(at, at->move->expected.mode, at->move->mode);
    if (at->move->action == FP_ADD)
        return move_in(at, RENAME_NOREPLACE);
    if (!holds(at->parent, at->name, &at->move->expected)) {
        errno = EEXIST;
        return -1;
    }
    return at->move->action == FP_REPLACE ? move_in(at, RENAME_EXCHANGE) : move_out(at);
}

static bool means_host_edit(int errnum)
{
    return errnum == EEXIST || errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP ||
           errnum == ENOTEMPTY;
}

static int fail_at(const site *at, int errnum, fp_error *err)
{
    g_autofree char *path = fp_key_shown(at->operation->key);
    if (means_host_edit(errnum))
        return fp_fail(err, FP_CONFLICT, "%s changed on the host during the apply", path);
    if (errnum == EINVAL || errnum == EXDEV)
        return fp_fail(err, FP_UNSUPPORTED,
                       "the file system at %s cannot swap files safely; use "
                       "`forkpen diff | git apply`",
                       path);
    errno = errnum;
    return fp_fail_errno(err, "write %s", path);
}

int fp_staging_move(fp_staging *staging, fp_error *err)
{
    size_t count = staging->journal->operations->len;
    g_auto(fp_barrier) written = { MOST_SYNCED_ALONE };
    for (size_t i = 0; i < count; i++) {
        g_auto(site) at = site_of(staging, i);
        if (at.move->carrier)
            continue;
        if (carry_out(&at) < 0)
            return fail_at(&at, errno, err);
        fp_barrier_add_folder(&written, at.parent, at.move->action == FP_CHMOD ? at.name : "");
        fp_barrier_add_folder(&written, at.staging, "");
    }
    if (sync_trees(staging, &written, err) < 0)
        return -1;
    /* An edit may have come between the look and the rename, or later through an open file. */
    for (size_t i = 0; i < count; i++) {
        site at = site_of(staging, i);
        if (displaces(&at) && !holds(at.staging, at.slot, &at.move->expected))
            return fail_at(&at, EEXIST, err);
    }
    return 0;
}

static int take_back(site *at)
{
    const fp_move *move = at->move;
    fp_version in_slot = version_at(at->staging, at->slot);
    if (open_parent(at) < 0)
        return errno == EACCES ? 0 : -1;
    if (move->action == FP_CHMOD)
        return change_mode(at, move->mode, move->expected.mode);
    if (move->action == FP_REMOVE)
        return in_slot.mode ? move_in(at, RENAME_NOREPLACE) : 0;
    if (!holds(at->parent, at->name, &move->staged))
        return 0;
    if (move->action == FP_ADD)
        return in_slot.mode ? 0 : move_out(at);
    return in_slot.mode ? move_in(at, RENAME_EXCHANGE) : 0;
}

int fp_staging_undo(fp_staging *staging, fp_error *err)
{
    for (size_t i = staging->journal->operations->len; i-- > 0;) {
        g_auto(site) at = site_of(staging, i);
        if (at.staging >= 0 && take_back(&at) < 0 && !means_host_edit(errno))
            return fp_fail_errno(err, "restore %s", fp_key_path(at.operation->key));
    }
    return sync_trees(staging, &(fp_barrier){ .too_many = true }, err);
}

static void empty_slot(const site *at, bool committed)
{
    const fp_version *disposable = committed ? &at->move->expected : &at->move->staged;
    if (disposable->mode && holds(at->staging, at->slot, disposable)) {
        unlinkat(at->staging, at->slot, S_ISDIR(disposable->mode) ? AT_REMOVEDIR : 0);
    } else {
        g_autofree char *telling = g_strdup_printf("%s-%.200s", at->slot, at->name);
        renameat2(at->staging, at->slot, at->staging, telling, RENAME_NOREPLACE);
    }
}

/* A carrier that was never moved still holds what it was to bring along. */
static void unload(const fp_staging *staging, const site *at)
{
    g_autofree char *path = staged_path(staging, at), *parent = fp_key_parent(path);
    fp_autoclose int folder = fp_open_beneath(at->staging, parent, O_PATH, 0);
    if (holds(folder, at->name, &at->move->staged))
        unlinkat(folder, at->name, S_ISDIR(at->move->mode) ? AT_REMOVEDIR : 0);
}

int fp_staging_discard(fp_staging *staging, fp_error *err)
{
    const fp_apply_journal *journal = staging->journal;
    bool committed = journal->stage == FP_COMMITTED;
    for (size_t i = journal->stage == FP_STAGING ? 0 : journal->operations->len; i-- > 0;) {
        site at = site_of(staging, i);
        if (at.staging < 0 || (committed && !displaces(&at)))
            continue;
        if (at.move->carrier)
            unload(staging, &at);
        empty_slot(&at, committed);
    }
    g_autofree char *rescued = g_strconcat("forkpen-rescued-", journal->id.text, NULL);
    for (fp_tree tree = 0; tree < FP_TREE_COUNT; tree++) {
        int root = staging->roots[tree];
        if (staging->folders[tree] < 0)
            continue;
        int status = journal->stage == FP_STAGING ? fp_remove_tree(root, staging->name)
                                                  : unlinkat(root, staging->name, AT_REMOVEDIR);
        if (status < 0 && errno == ENOTEMPTY)
            status = renameat(root, staging->name, root, rescued);
        if (status < 0 || fsync(root) < 0)
            return fp_fail_errno(err, "remove %s/%s", journal->roots[tree], staging->name);
    }
    return 0;
}
