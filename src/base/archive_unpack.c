#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <limits.h>

#include "base/archive.h"
#include "base/archive_locale.h"
#include "base/overlay.h"
#include "base/state.h"

enum {
    MOST_NAME_BYTES = 256 << 20, /* of all entries together, as their readers remember them */
    FOLDER_BYTES = 4096,
};

typedef struct {
    mode_t mode;
    struct timespec modified;
} folder_attributes;

struct fp_unpacker {
    struct archive *archive;
    bool is_zip, for_sandbox, has_ended;
    fp_archive_limits limits;
    int64_t bytes, entries, name_bytes;
    char *path, *hard_link;
    GTree *folders; /* of folder_attributes by path; what a folder holds comes before it */
};

static int fail_to_read(const fp_unpacker *unpacker, fp_error *err)
{
    const char *cause = archive_error_string(unpacker->archive);
    return fp_fail(err, FP_CORRUPT, "not a whole tar or zip archive: %s",
                   cause ? cause : "it is damaged");
}

static int in_reverse(const void *a, const void *b, void *unused)
{
    (void)unused;
    return strcmp(b, a);
}

bool fp_archive_is_zip(int fd)
{
    char magic[4];
    return pread(fd, magic, sizeof magic, 0) == 4 && memcmp(magic, "PK\3\4", 4) == 0;
}

fp_unpacker *fp_unpacker_new(int fd, fp_archive_limits limits, fp_error *err)
{
    g_autoptr(fp_unpacker) unpacker = g_new0(fp_unpacker, 1);
    unpacker->archive = archive_read_new();
    unpacker->folders = g_tree_new_full(in_reverse, NULL, g_free, g_free);
    unpacker->limits = limits;
    unpacker->limits.max_bytes = limits.max_bytes ? limits.max_bytes : INT64_C(64) << 30;
    unpacker->limits.max_entries = limits.max_entries ? limits.max_entries : 2000000;
    unpacker->is_zip = fp_archive_is_zip(fd);
    archive_read_support_format_tar(unpacker->archive);
    archive_read_support_format_zip_seekable(unpacker->archive);
    archive_read_support_filter_gzip(unpacker->archive);
    archive_read_support_filter_zstd(unpacker->archive);
    FP_ARCHIVE_LOCALE(unpacker->is_zip);
    if (archive_read_open_fd(unpacker->archive, fd, 256 << 10) != ARCHIVE_OK) {
        fail_to_read(unpacker, err);
        return NULL;
    }
    return g_steal_pointer(&unpacker);
}

/* The top folder itself is "". */
static char *clean_path(const fp_unpacker *unpacker, const char *name, fp_error *err)
{
    if (!name || strlen(name) >= PATH_MAX) {
        fp_error_set(err, FP_INVALID_ARGS, "the archive has a name that is too long or unreadable");
        return NULL;
    }
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    if ((*name == '/' && !unpacker->limits.is_rooted) ||
        g_strv_contains((const char *const *)parts, "..")) {
        fp_error_set(err, FP_INVALID_ARGS, "the archive has a path that leaves its folder: %.300s",
                     name);
        return NULL;
    }
    GString *path = g_string_new(NULL);
    for (char **part = parts; *part; part++)
        if (**part && !g_str_equal(*part, "."))
            g_string_append_printf(path, "%s%s", path->len ? "/" : "", *part);
    return g_string_free(path, FALSE);
}

static bool is_marked_opaque(struct archive_entry *header)
{
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(header);
    while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK)
        if (g_str_equal(name, FP_OPAQUE_ATTRIBUTE))
            return true;
    return false;
}

static int count_bytes(fp_unpacker *unpacker, int64_t more, fp_error *err)
{
    if (more < 0 || more > unpacker->limits.max_bytes - unpacker->bytes) {
        g_autofree char *most =
            g_format_size_full((guint64)unpacker->limits.max_bytes, G_FORMAT_SIZE_IEC_UNITS);
        return fp_fail(err, FP_TOO_LARGE, "the archive holds more than %s", most);
    }
    unpacker->bytes += more;
    return 0;
}

static int count_entries(fp_unpacker *unpacker, int64_t more, fp_error *err)
{
    if ((unpacker->entries += more) <= unpacker->limits.max_entries)
        return 0;
    return fp_fail(err, FP_TOO_LARGE, "the archive holds more than %" PRId64 " entries",
                   unpacker->limits.max_entries);
}

static int count_names(fp_unpacker *unpacker, struct archive_entry *header, fp_error *err)
{
    const char *names[] = { archive_entry_pathname(header), archive_entry_symlink(header) };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        unpacker->name_bytes += names[i] ? (int64_t)strlen(names[i]) : 0;
    return unpacker->name_bytes <= MOST_NAME_BYTES
               ? 0
               : fp_fail(err, FP_TOO_LARGE, "the archive's names take more than %d MiB",
                         MOST_NAME_BYTES >> 20);
}

static int read_header(fp_unpacker *unpacker, struct archive_entry **header, fp_error *err)
{
    FP_ARCHIVE_LOCALE(unpacker->is_zip);
    int status =
        unpacker->has_ended ? ARCHIVE_EOF : archive_read_next_header(unpacker->archive, header);
    if (status == ARCHIVE_EOF)
        return 0;
    /* The warning is that a name is not text in this locale, and was kept as its bytes. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return fail_to_read(unpacker, err);
    if (count_entries(unpacker, 1, err) < 0 || count_names(unpacker, *header, err) < 0)
        return -1;
    g_clear_pointer(&unpacker->path, g_free);
    g_clear_pointer(&unpacker->hard_link, g_free);
    const char *linked = archive_entry_hardlink(*header);
    if (!(unpacker->path = clean_path(unpacker, archive_entry_pathname(*header), err)) ||
        (linked && !(unpacker->hard_link = clean_path(unpacker, linked, err))))
        return -1;
    return count_bytes(unpacker, archive_entry_size(*header), err) < 0 ? -1 : 1;
}

int fp_unpacker_next(fp_unpacker *unpacker, fp_archive_entry *entry, fp_error *err)
{
    struct archive_entry *header;
    int found;
    while ((found = read_header(unpacker, &header, err)) == 1 && !*unpacker->path)
        ;
    if (found < 1)
        return found;
    mode_t mode = archive_entry_mode(header);
    *entry = (fp_archive_entry){
        .path = unpacker->path,
        .mode = unpacker->hard_link ? S_IFREG | (mode & ALLPERMS) : mode,
        .size = archive_entry_size(header),
        .modified = { archive_entry_mtime(header), archive_entry_mtime_nsec(header) },
        .target = archive_entry_symlink(header),
        .hard_link = unpacker->hard_link,
        .is_whiteout = S_ISCHR(mode) && archive_entry_rdev(header) == 0,
        .is_opaque = S_ISDIR(mode) && is_marked_opaque(header),
    };
    if (S_ISLNK(entry->mode) && !entry->target)
        return fp_fail(err, FP_CORRUPT, "the archive's link %s has no target", entry->path);
    return 1;
}

ssize_t fp_unpacker_read(fp_unpacker *unpacker, void *buffer, size_t size, fp_error *err)
{
    ssize_t got = archive_read_data(unpacker->archive, buffer, size);
    if (got == 0) /* libarchive reports an end before a final hole too, and then gives its zeros */
        got = archive_read_data(unpacker->archive, buffer, size);
    return got < 0 ? fail_to_read(unpacker, err) : got;
}

void fp_unpacker_give_to_sandbox(fp_unpacker *unpacker)
{
    unpacker->for_sandbox = true;
}

static int set_owner(const fp_unpacker *unpacker, int dir, const char *name)
{
    return unpacker->for_sandbox ? fp_state_give_to_sandbox(dir, name) : 0;
}

/* Makes the folders that the archive did not list, and counts them in `*implied`. */
static int open_parent(const fp_unpacker *unpacker, int dir, const char *path, const char **name,
                       int64_t *implied)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *parent = g_strndup(path, slash ? (size_t)(slash - path) : 0);
    *name = slash ? slash + 1 : path;
    int folder = fp_open_beneath(dir, parent, O_PATH | O_DIRECTORY, 0);
    if (folder >= 0 || errno != ENOENT || !slash)
        return folder;
    const char *missing;
    fp_autoclose int above = open_parent(unpacker, dir, parent, &missing, implied);
    ++*implied;
    if (above < 0 || mkdirat(above, missing, 0755) < 0 || set_owner(unpacker, above, missing) < 0)
        return -1;
    return fp_open_beneath(above, missing, O_PATH | O_DIRECTORY, 0);
}

static int make_folder(fp_unpacker *unpacker, const fp_archive_entry *entry, int parent,
                       const char *name)
{
    fp_autoclose int folder = fp_open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
    if (folder >= 0 ? chmod(fp_name_of_fd(folder).text, S_IRWXU) < 0
                    : fp_remove_tree(parent, name) < 0 || mkdirat(parent, name, S_IRWXU) < 0)
        return -1;
    folder_attributes later = { entry->mode & (ACCESSPERMS | S_ISVTX), entry->modified };
    g_tree_replace(unpacker->folders, g_strdup(entry->path), g_memdup2(&later, sizeof later));
    if (!entry->is_opaque)
        return 0;
    fp_autoclose int made = fp_open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
    return made < 0 ? -1 : fp_make_opaque(made);
}

static int make_hard_link(const fp_archive_entry *entry, int dir, int parent, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(entry->hard_link);
    g_autofree char *source = g_path_get_basename(entry->hard_link);
    fp_autoclose int from = fp_open_beneath(dir, folder, O_PATH | O_DIRECTORY, 0);
    return from < 0 ? -1 : linkat(from, source, parent, name, 0);
}

/* After a file's whole content, a tar fails without a system error only for want of padding. */
static bool ends_unpadded(const fp_unpacker *unpacker)
{
    return unpacker->limits.may_lack_end && !unpacker->is_zip &&
           archive_errno(unpacker->archive) < 0;
}

static int fill_file(fp_unpacker *unpacker, const fp_archive_entry *entry, int file, fp_error *err)
{
    const void *block;
    size_t size;
    la_int64_t offset;
    int64_t end = 0;
    for (int status; (status = archive_read_data_block(unpacker->archive, &block, &size,
                                                       &offset)) != ARCHIVE_EOF;) {
        unpacker->has_ended = status != ARCHIVE_OK && end == entry->size && ends_unpadded(unpacker);
        if (unpacker->has_ended)
            break;
        if (status != ARCHIVE_OK)
            return fail_to_read(unpacker, err);
        if (offset < 0 || offset > entry->size || (int64_t)size > entry->size - offset)
            return fp_fail(err, FP_CORRUPT, "the archive's %s is larger than it says", entry->path);
        if ((offset != end && lseek(file, offset, SEEK_SET) < 0) ||
            fp_write_all(file, block, size) < 0)
            return fp_fail_errno(err, "unpack %s", entry->path);
        end = size ? offset + (int64_t)size : end;
    }
    if ((end < entry->size && ftruncate(file, entry->size) < 0) ||
        futimens(file, (struct timespec[]){ entry->modified, entry->modified }) < 0)
        return fp_fail_errno(err, "unpack %s", entry->path);
    return 0;
}

/* Returns a file to fill, 0 for anything else, or -1. */
static int make_leaf(const fp_archive_entry *entry, int dir, int parent, const char *name)
{
    if (entry->hard_link)
        return make_hard_link(entry, dir, parent, name);
    if (entry->is_whiteout)
        return fp_make_whiteout(parent, name);
    if (S_ISREG(entry->mode))
        return fp_open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL,
                               entry->mode & ACCESSPERMS);
    if (symlinkat(entry->target, parent, name) < 0)
        return -1;
    return utimensat(parent, name, (struct timespec[]){ entry->modified, entry->modified },
                     AT_SYMLINK_NOFOLLOW);
}

int fp_unpacker_extract(fp_unpacker *unpacker, const fp_archive_entry *entry, int dir,
                        fp_error *err)
{
    if (!S_ISDIR(entry->mode) && !S_ISREG(entry->mode) && !S_ISLNK(entry->mode) &&
        !entry->is_whiteout)
        return 0;
    const char *name;
    int64_t implied = 0;
    fp_autoclose int parent = open_parent(unpacker, dir, entry->path, &name, &implied);
    if (parent < 0 && (errno == ELOOP || errno == ENOTDIR))
        return fp_fail(err, FP_INVALID_ARGS,
                       "the archive has a path that leads through a link or a file: %.300s",
                       entry->path);
    if (count_entries(unpacker, implied, err) < 0 ||
        count_bytes(unpacker, implied * FOLDER_BYTES, err) < 0)
        return -1;
    int made = parent < 0             ? -1
               : S_ISDIR(entry->mode) ? make_folder(unpacker, entry, parent, name)
                                      : make_leaf(entry, dir, parent, name);
    if (made < 0 && errno == EEXIST && fp_remove_tree(parent, name) == 0)
        made = make_leaf(entry, dir, parent, name);
    fp_autoclose int file = made > 0 ? made : -1;
    if (made < 0 || set_owner(unpacker, parent, name) < 0)
        return fp_fail_errno(err, "unpack %s", entry->path);
    return file < 0 ? 0 : fill_file(unpacker, entry, file, err);
}

int fp_unpacker_finish(fp_unpacker *unpacker, int dir, fp_error *err)
{
    for (GTreeNode *node = g_tree_node_first(unpacker->folders); node;
         node = g_tree_node_next(node)) {
        const folder_attributes *wanted = g_tree_node_value(node);
        const char *path = g_tree_node_key(node);
        fp_autoclose int folder = fp_open_beneath(dir, path, O_RDONLY | O_DIRECTORY, 0);
        if (folder < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
            continue; /* a later entry took its place */
        if (folder < 0 || fchmod(folder, wanted->mode) < 0 ||
            futimens(folder, (struct timespec[]){ wanted->modified, wanted->modified }) < 0)
            return fp_fail_errno(err, "unpack %s", path);
    }
    g_tree_remove_all(unpacker->folders);
    return 0;
}

void fp_unpacker_free(fp_unpacker *unpacker)
{
    archive_read_free(unpacker->archive);
    g_tree_unref(unpacker->folders);
    g_free(unpacker->path);
    g_free(unpacker->hard_link);
    g_free(unpacker);
}

int fp_unpacker_extract_rest(fp_unpacker *unpacker, int dir, fp_error *err)
{
    fp_archive_entry entry;
    int found;
    while ((found = fp_unpacker_next(unpacker, &entry, err)) > 0) {
        entry.is_whiteout = entry.is_opaque = false;
        if (fp_unpacker_extract(unpacker, &entry, dir, err) < 0)
            return -1;
    }
    return found < 0 ? -1 : fp_unpacker_finish(unpacker, dir, err);
}

int fp_archive_unpack(int fd, int dir, fp_archive_limits limits, fp_error *err)
{
    g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(fd, limits, err);
    return unpacker ? fp_unpacker_extract_rest(unpacker, dir, err) : -1;
}
