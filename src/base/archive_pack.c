#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <zstd.h>

#include "base/archive.h"
#include "base/archive_locale.h"
#include "base/listing.h"
#include "base/overlay.h"

enum {
    CHUNK = 256 << 10
};

struct fp_packer {
    struct archive *archive;
    struct archive_entry *entry;
    struct archive_entry_linkresolver *hard_links;
    int fd;          /* -1 once it is given up */
    ZSTD_CCtx *zstd; /* or NULL. libarchive's own filter writes no checksum */
    bool is_zip;
    char chunk[CHUNK], compressed[CHUNK];
};

static int fail_to_write(const fp_packer *packer, fp_error *err)
{
    errno = archive_errno(packer->archive);
    if (errno > 0 && errno != EILSEQ)
        return fp_fail_errno(err, "write the archive");
    return fp_fail(err, FP_UNSUPPORTED, "cannot write the archive: %s",
                   archive_error_string(packer->archive));
}

static int compress(fp_packer *packer, const void *data, size_t size, ZSTD_EndDirective how)
{
    ZSTD_inBuffer in = { data, size };
    size_t unflushed;
    do {
        ZSTD_outBuffer out = { packer->compressed, CHUNK };
        unflushed = ZSTD_compressStream2(packer->zstd, &out, &in, how);
        errno = ENOMEM;
        if (ZSTD_isError(unflushed) || fp_write_all(packer->fd, out.dst, out.pos) < 0)
            return -1;
    } while (how == ZSTD_e_end ? unflushed > 0 : in.pos < size);
    return 0;
}

static la_ssize_t write_block(struct archive *archive, void *context, const void *data, size_t size)
{
    fp_packer *packer = context;
    if (packer->fd >= 0 && (packer->zstd ? compress(packer, data, size, ZSTD_e_continue)
                                         : fp_write_all(packer->fd, data, size)) == 0)
        return (la_ssize_t)size;
    archive_set_error(archive, errno, "the output failed");
    return -1;
}

fp_packer *fp_packer_new(int fd, fp_archive_format format, fp_error *err)
{
    g_autoptr(fp_packer) packer = g_new0(fp_packer, 1);
    packer->archive = archive_write_new();
    packer->entry = archive_entry_new();
    packer->hard_links = archive_entry_linkresolver_new();
    packer->fd = fd;
    packer->is_zip = format == FP_ZIP;
    if (format == FP_TAR_ZST) {
        if (!(packer->zstd = ZSTD_createCCtx()))
            g_error("out of memory");
        ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
    }
    FP_ARCHIVE_LOCALE(packer->is_zip);
    archive_write_set_format(packer->archive, packer->is_zip ? ARCHIVE_FORMAT_ZIP
                                                             : ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE);
    archive_write_set_bytes_per_block(packer->archive, CHUNK);
    archive_write_set_bytes_in_last_block(packer->archive, 1);
    if (archive_write_open(packer->archive, packer, NULL, write_block, NULL) != ARCHIVE_OK) {
        fail_to_write(packer, err);
        return NULL;
    }
    return g_steal_pointer(&packer);
}

static void begin_entry(fp_packer *packer, const char *name, mode_t mode, struct timespec modified)
{
    archive_entry_clear(packer->entry);
    archive_entry_copy_pathname(packer->entry, name);
    archive_entry_set_mode(packer->entry, mode);
    archive_entry_set_mtime(packer->entry, modified.tv_sec, modified.tv_nsec);
    archive_entry_set_size(packer->entry, 0);
}

/* The warning is that a name is not text, and was written as its bytes. */
static int write_header(fp_packer *packer, fp_error *err)
{
    FP_ARCHIVE_LOCALE(packer->is_zip);
    return archive_write_header(packer->archive, packer->entry) < ARCHIVE_WARN
               ? fail_to_write(packer, err)
               : 0;
}

static int write_data(fp_packer *packer, const void *data, size_t size, fp_error *err)
{
    return size && archive_write_data(packer->archive, data, size) < 0 ? fail_to_write(packer, err)
                                                                       : 0;
}

int fp_packer_add_data(fp_packer *packer, const char *name, mode_t mode, const void *data,
                       size_t size, fp_error *err)
{
    begin_entry(packer, name, S_IFREG | (mode & ALLPERMS), (struct timespec){ time(NULL) });
    archive_entry_set_size(packer->entry, (int64_t)size);
    return write_header(packer, err) < 0 ? -1 : write_data(packer, data, size, err);
}

int fp_packer_add_folder(fp_packer *packer, const char *name, mode_t mode, fp_error *err)
{
    begin_entry(packer, name, S_IFDIR | (mode & ALLPERMS), (struct timespec){ time(NULL) });
    return write_header(packer, err);
}

static void note_holes(fp_packer *packer, int file, off_t size)
{
    for (off_t data, hole = 0; (data = lseek(file, hole, SEEK_DATA)) >= 0 && data < size;) {
        hole = lseek(file, data, SEEK_HOLE);
        if (hole <= data)
            break;
        archive_entry_sparse_add_entry(packer->entry, data, MIN(hole, size) - data);
    }
    archive_entry_sparse_add_entry(packer->entry, size, 0);
}

static int write_range(fp_packer *packer, int file, off_t from, off_t to, fp_error *err)
{
    const char *name = archive_entry_pathname(packer->entry);
    while (from < to) {
        /* libarchive wants to be given a hole's bytes, but never looks at them. */
        ssize_t got = MIN(to - from, CHUNK);
        if (file >= 0 && (got = pread(file, packer->chunk, (size_t)got, from)) < 0)
            return fp_fail_errno(err, "read %s", name);
        if (got == 0)
            return fp_fail(err, FP_CONFLICT, "%s shrank while it was being packed", name);
        if (write_data(packer, packer->chunk, (size_t)got, err) < 0)
            return -1;
        from += got;
    }
    return 0;
}

static int add_file(fp_packer *packer, const fp_unlocked *found, fp_error *err)
{
    fp_autoclose int file = open(fp_name_of_fd(found->fd).text, O_RDONLY | O_CLOEXEC);
    off_t size = found->st.st_size, done = 0;
    if (file < 0)
        return fp_fail_errno(err, "read %s", archive_entry_pathname(packer->entry));
    archive_entry_set_size(packer->entry, size);
    if (!packer->is_zip) {
        struct archive_entry *unused;
        archive_entry_set_dev(packer->entry, found->st.st_dev);
        archive_entry_set_ino64(packer->entry, (int64_t)found->st.st_ino);
        archive_entry_set_nlink(packer->entry, (unsigned)found->st.st_nlink);
        archive_entry_linkify(packer->hard_links, &packer->entry, &unused);
        if (archive_entry_hardlink(packer->entry))
            return write_header(packer, err);
        if (found->st.st_blocks * 512 + CHUNK < size)
            note_holes(packer, file, size);
    }
    if (write_header(packer, err) < 0)
        return -1;
    archive_entry_sparse_reset(packer->entry);
    for (la_int64_t start, length;
         archive_entry_sparse_next(packer->entry, &start, &length) == ARCHIVE_OK;
         done = start + length)
        if (write_range(packer, -1, done, start, err) < 0 ||
            write_range(packer, file, start, start + length, err) < 0)
            return -1;
    return write_range(packer, file, done, size, err);
}

static int add_link(fp_packer *packer, const fp_unlocked *found, fp_error *err)
{
    ssize_t length = readlinkat(found->fd, "", packer->chunk, PATH_MAX);
    if (length < 0)
        return fp_fail_errno(err, "read %s", archive_entry_pathname(packer->entry));
    packer->chunk[length] = '\0';
    archive_entry_copy_symlink(packer->entry, packer->chunk);
    return write_header(packer, err);
}

typedef struct {
    fp_packer *packer;
    const fp_pack_options *options;
    GString *name; /* in the archive */
    size_t prefix_length;
} walk;

static int add_children(walk *tree, int dir, fp_error *err);

static int add_entry(walk *tree, int dir, const char *name, fp_error *err)
{
    fp_packer *packer = tree->packer;
    const fp_pack_options *options = tree->options;
    fp_autorelock fp_unlocked found = { .fd = -1 };
    struct stat st;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return fp_fail_errno(err, "read %s", tree->name->str);
    if (options->admits &&
        !options->admits(options->context, tree->name->str + tree->prefix_length, &st))
        return 0;
    /* Only a layer is forkpen's own, and may be given the permissions that it lacks. */
    mode_t needed = S_ISDIR(st.st_mode) ? S_IRUSR | S_IXUSR : S_ISREG(st.st_mode) ? S_IRUSR : 0;
    if (fp_unlock(dir, name, options->as_layer ? needed : 0, &found) < 0)
        return fp_fail_errno(err, "read %s", tree->name->str);

    begin_entry(packer, tree->name->str, found.st.st_mode, found.st.st_mtim);
    switch (found.st.st_mode & S_IFMT) {
    case S_IFREG:
        return add_file(packer, &found, err);
    case S_IFLNK:
        return add_link(packer, &found, err);
    case S_IFCHR:
        return options->as_layer && !found.st.st_rdev ? write_header(packer, err) : 0;
    case S_IFDIR:
        if (options->as_layer && fp_is_opaque(found.fd))
            archive_entry_xattr_add_entry(packer->entry, FP_OPAQUE_ATTRIBUTE, "y", 1);
        return write_header(packer, err) < 0 ? -1 : add_children(tree, found.fd, err);
    default:
        return 0;
    }
}

static int add_children(walk *tree, int dir, fp_error *err)
{
    g_autoptr(GPtrArray) names = fp_sorted_names(fp_open_listing(dir, ""));
    size_t length = tree->name->len;
    if (!names)
        return fp_fail_errno(err, "list %s", length ? tree->name->str : "the folder");
    for (guint i = 0; i < names->len; i++) {
        g_string_truncate(tree->name, length);
        g_string_append_printf(tree->name, "%s%s", length ? "/" : "", (char *)names->pdata[i]);
        if (tree->name->len >= PATH_MAX)
            return fp_fail(err, FP_TOO_LARGE, "a path is longer than %d bytes: %.200s...",
                           PATH_MAX - 1, tree->name->str);
        if (add_entry(tree, dir, names->pdata[i], err) < 0)
            return -1;
    }
    return 0;
}

int fp_packer_add_tree(fp_packer *packer, int dir, const fp_pack_options *options, fp_error *err)
{
    static const fp_pack_options everything;
    options = options ? options : &everything;
    g_autoptr(GString) name = g_string_new(options->prefix);
    walk tree = { packer, options, name, name->len ? name->len + 1 : 0 };
    return add_children(&tree, dir, err);
}

int fp_packer_finish(fp_packer *packer, fp_error *err)
{
    if (archive_write_close(packer->archive) != ARCHIVE_OK)
        return fail_to_write(packer, err);
    return packer->zstd && compress(packer, NULL, 0, ZSTD_e_end) < 0
               ? fp_fail_errno(err, "write the archive")
               : 0;
}

void fp_packer_free(fp_packer *packer)
{
    /* Closing frees libarchive's buffer, but must not give an unfinished archive a proper end. */
    packer->fd = -1;
    archive_write_close(packer->archive);
    archive_write_free(packer->archive);
    ZSTD_freeCCtx(packer->zstd);
    archive_entry_linkresolver_free(packer->hard_links);
    archive_entry_free(packer->entry);
    g_free(packer);
}
