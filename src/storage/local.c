/* The two kinds of target in a folder of this machine: an archive, or a folder, for each name. */
#include <sys/file.h>

#include "base/archive.h"
#include "base/files.h"
#include "base/order.h"
#include "base/scratch.h"
#include "services/kinds.h"
#include "storage/target.h"

static bool keeps_folders(const fp_service *target)
{
    return target->kind == &fp_kind_folder;
}

static char *entry_name(const fp_service *target, const char *name)
{
    return g_strconcat(name, keeps_folders(target) ? "" : FP_ARCHIVE_SUFFIX, NULL);
}

/* The lock lasts as long as the descriptor, and holds against other servers too. */
static int open_locked(const fp_service *target, int lock, fp_error *err)
{
    fp_autoclose int dir =
        open(fp_service_text(target, "path"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || flock(dir, lock) < 0) {
        /* The caller may be a tenant, who is not told the host's paths. */
        fp_error_set_errno(err, "open the folder of the storage %s", target->name);
        err->code = FP_UNAVAILABLE; /* a disk that is not mounted must not pass for a new name */
        return -1;
    }
    return fp_take_fd(&dir);
}

static void note_entry(GChecksum *sum, const char *path, const struct stat *st)
{
    const int64_t facts[] = { st->st_mode, st->st_size, st->st_mtim.tv_sec, st->st_mtim.tv_nsec };
    g_checksum_update(sum, (const guchar *)path, (gssize)strlen(path) + 1);
    g_checksum_update(sum, (const guchar *)facts, sizeof facts);
}

static bool note_and_pack(void *sum, const char *path, const struct stat *st)
{
    note_entry(sum, path, st);
    return true;
}

static bool note_only(void *sum, const char *path, const struct stat *st)
{
    return note_and_pack(sum, path, st) && S_ISDIR(st->st_mode);
}

/* The version of an entry. A folder is also packed into `archive`, unless that is -1. */
static char *examine(int entry, int archive, fp_error *err)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    struct stat st;
    if (fstat(entry, &st) == 0 && !S_ISDIR(st.st_mode)) {
        note_entry(sum, "", &st);
        return g_strdup(g_checksum_get_string(sum));
    }
    fp_autoclose int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    g_autoptr(fp_packer) packer = fp_packer_new(archive < 0 ? nowhere : archive, FP_TAR_ZST, err);
    fp_pack_options options = { .admits = archive < 0 ? note_only : note_and_pack, .context = sum };
    if (!packer || fp_packer_add_tree(packer, entry, &options, err) < 0 ||
        fp_packer_finish(packer, err) < 0)
        return NULL;
    return g_strdup(g_checksum_get_string(sum));
}

static int open_entry(const fp_service *target, int dir, const char *name, fp_error *err)
{
    g_autofree char *entry = entry_name(target, name);
    int fd = keeps_folders(target) ? fp_open_beneath(dir, entry, O_RDONLY | O_DIRECTORY, 0)
                                   : fp_open_regular(dir, entry);
    if (fd < 0 && errno == ENOENT)
        return fp_storage_fail_absent(target, name, err);
    return fd < 0 ? fp_fail_errno(err, "open %s in %s", entry, target->name) : fd;
}

static int fetch(const fp_service *target, const char *name, char **version, fp_error *err)
{
    fp_autoclose int dir = open_locked(target, LOCK_SH, err);
    fp_autoclose int entry = dir < 0 ? -1 : open_entry(target, dir, name, err);
    if (entry < 0)
        return -1;
    if (!keeps_folders(target))
        return (*version = examine(entry, -1, err)) ? fp_take_fd(&entry) : -1;
    fp_autoclose int archive = fp_scratch_file(err);
    if (archive < 0 || !(*version = examine(entry, archive, err)))
        return -1;
    lseek(archive, 0, SEEK_SET);
    return fp_take_fd(&archive);
}

static char *current_version(const fp_service *target, int dir, const char *name, fp_error *err)
{
    fp_autoclose int entry = open_entry(target, dir, name, err);
    if (entry < 0)
        return err->code == FP_NOT_FOUND ? g_strdup(FP_NO_VERSION) : NULL;
    return examine(entry, -1, err);
}

static int unpack_draft(int archive, int folder, fp_error *err)
{
    g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(archive, (fp_archive_limits){ 0 }, err);
    fp_archive_entry entry;
    int found = unpacker ? 1 : -1;
    while (found > 0 && (found = fp_unpacker_next(unpacker, &entry, err)) > 0) {
        /* Or it could not be read back. */
        entry.mode |= S_ISDIR(entry.mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
        if (fp_unpacker_extract(unpacker, &entry, folder, err) < 0)
            return -1;
    }
    return found < 0 ? -1 : fp_unpacker_finish(unpacker, folder, err);
}

static int write_draft(const fp_service *target, int dir, const char *draft, int archive,
                       char **version, fp_error *err)
{
    bool is_folder = keeps_folders(target);
    fp_autoclose int made = !is_folder ? fp_open_beneath(dir, draft, O_RDWR | O_CREAT, 0600)
                            : mkdirat(dir, draft, 0700) == 0
                                ? fp_open_beneath(dir, draft, O_RDONLY, 0)
                                : -1;
    if (made < 0 || lseek(archive, 0, SEEK_SET) < 0)
        return fp_fail_errno(err, "write in %s", target->name);
    if (is_folder && unpack_draft(archive, made, err) < 0)
        return -1;
    if (is_folder ? syncfs(made) < 0 : fp_copy_content(archive, made) < 0 || fsync(made) < 0)
        return fp_fail_errno(err, "write in %s", target->name);
    return (*version = examine(made, -1, err)) ? 0 : -1;
}

static int put_in_place(const fp_service *target, int dir, const char *draft, const char *name,
                        const char *expected, fp_error *err)
{
    g_autofree char *entry = entry_name(target, name);
    g_autofree char *current = current_version(target, dir, name, err);
    if (!current)
        return -1;
    if (expected && !g_str_equal(expected, current))
        return fp_storage_fail_changed(target, name, err);
    unsigned how = keeps_folders(target) && *current ? RENAME_EXCHANGE : 0;
    if (renameat2(dir, draft, dir, entry, how) < 0 || fsync(dir) < 0)
        return fp_fail_errno(err, "replace %s in %s", entry, target->name);
    return 0;
}

/* Under the lock one name does for every draft, so a crash leaves at most one behind. */
#define DRAFT ".forkpen-draft"

static int store(const fp_service *target, const char *name, int archive, const char *expected,
                 char **version, fp_error *err)
{
    fp_autoclose int dir = open_locked(target, LOCK_EX, err);
    if (dir < 0)
        return -1;
    fp_remove_tree(dir, DRAFT);
    int status = write_draft(target, dir, DRAFT, archive, version, err) < 0
                     ? -1
                     : put_in_place(target, dir, DRAFT, name, expected, err);
    fp_remove_tree(dir, DRAFT);
    return status;
}

/* It does not wait for another server: the next save removes the draft too. */
static void tidy(const fp_service *target)
{
    fp_error ignored;
    fp_autoclose int dir = open_locked(target, LOCK_EX | LOCK_NB, &ignored);
    if (dir >= 0)
        fp_remove_tree(dir, DRAFT);
}

static int remove_entry(const fp_service *target, const char *name, fp_error *err)
{
    g_autofree char *entry = entry_name(target, name);
    fp_autoclose int dir = open_locked(target, LOCK_EX, err);
    fp_autoclose int found = dir < 0 ? -1 : open_entry(target, dir, name, err);
    if (found < 0)
        return -1;
    if (fp_remove_tree(dir, DRAFT) < 0 || renameat(dir, entry, dir, DRAFT) < 0 ||
        fp_remove_tree(dir, DRAFT) < 0)
        return fp_fail_errno(err, "remove %s from %s", entry, target->name);
    return 0;
}

static int list(const fp_service *target, const char *after, size_t limit, json_t *found,
                fp_error *err)
{
    bool are_folders = keeps_folders(target);
    fp_autoclose int dir = open_locked(target, LOCK_SH, err);
    g_autoptr(DIR) listing = dir < 0 ? NULL : fp_open_listing(dir, "");
    if (!listing)
        return dir < 0 ? -1 : fp_fail_errno(err, "list %s", target->name);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = fp_next_entry(listing));) {
        if (are_folders ? entry->d_type != DT_DIR
                        : !g_str_has_suffix(entry->d_name, FP_ARCHIVE_SUFFIX))
            continue;
        g_autofree char *name = g_strndup(
            entry->d_name, strlen(entry->d_name) - (are_folders ? 0 : strlen(FP_ARCHIVE_SUFFIX)));
        if (*name != '.' && strcmp(name, after) > 0)
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_ptr_array_sort(names, fp_order_strings);
    for (guint i = 0; i < MIN(names->len, limit); i++) {
        g_autofree char *entry = entry_name(target, names->pdata[i]);
        struct stat st = { 0 };
        fstatat(dir, entry, &st, AT_SYMLINK_NOFOLLOW);
        json_array_append_new(found,
                              json_pack("{so so? so?}", "name", fp_json_bytes(names->pdata[i]),
                                        "size", are_folders ? NULL : json_integer(st.st_size),
                                        "saved", fp_json_time(st.st_ctime * G_USEC_PER_SEC)));
    }
    return 0;
}

static const fp_field fields[] = {
    { "path", FP_FIELD_PATH, "A folder that exists, and holds nothing else", .required = true },
    { 0 },
};

const fp_service_kind fp_kind_archive = {
    "archive",
    "Keeps each workspace as NAME.tar.zst in a folder",
    FP_KEEPS_WORKSPACES,
    fields,
    .administrators = true,
    .test = fp_storage_test,
};
const fp_service_kind fp_kind_folder = {
    "folder",
    "Keeps each workspace as plain files, in a folder of its name",
    FP_KEEPS_WORKSPACES,
    fields,
    .administrators = true,
    .test = fp_storage_test,
};

const fp_storage fp_storage_archive = {
    &fp_kind_archive, fetch, store, remove_entry, list, .tidy = tidy,
};
const fp_storage fp_storage_folder = {
    &fp_kind_folder, fetch, store, remove_entry, list, .tidy = tidy,
};
