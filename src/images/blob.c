#include "images/blob.h"

#include <archive.h>
#include <openssl/evp.h>

#include "base/files.h"
#include "base/scratch.h"
#include "base/state.h"
#include "base/units.h"

enum {
    CHUNK = 256 << 10,
    TELLING_US = G_USEC_PER_SEC / 10,
};

typedef struct archive stream;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stream, archive_read_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

bool fp_image_progress(fp_image_watcher *watcher, const char *doing, int64_t done, int64_t total)
{
    gint64 now = g_get_monotonic_time();
    if (now - watcher->told_at < TELLING_US)
        return true;
    watcher->told_at = now;
    g_autofree char *line =
        g_strdup_printf("%s: %s%s%s", doing, fp_format_size(done).text, total < 0 ? "" : " of ",
                        total < 0 ? "" : fp_format_size(total).text);
    watcher->tell(watcher->context, line, true);
    return !watcher->is_cancelled(watcher->context);
}

static EVP_MD_CTX *begin_hash(void)
{
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    EVP_DigestInit(hash, EVP_sha256());
    return hash;
}

static char *end_hash(EVP_MD_CTX *hash)
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    EVP_DigestFinal(hash, bytes, &size);
    GString *digest = g_string_new("sha256:");
    for (unsigned i = 0; i < size; i++)
        g_string_append_printf(digest, "%02x", bytes[i]);
    return g_string_free(digest, FALSE);
}

char *fp_image_digest_file(int fd, fp_error *err)
{
    g_autoptr(EVP_MD_CTX) hash = begin_hash();
    g_autofree char *chunk = g_malloc(CHUNK);
    ssize_t got;
    for (off_t at = 0; (got = pread(fd, chunk, CHUNK, at)) > 0; at += got)
        EVP_DigestUpdate(hash, chunk, (size_t)got);
    if (got == 0)
        return end_hash(hash);
    fp_error_set_errno(err, "read a layer");
    return NULL;
}

char *fp_image_digest_text(const char *text, size_t size)
{
    g_autoptr(EVP_MD_CTX) hash = begin_hash();
    EVP_DigestUpdate(hash, text, size);
    return end_hash(hash);
}

int fp_image_check_digest(const char *what, const char *found, const char *wanted, fp_error *err)
{
    if (g_str_equal(found, wanted))
        return 0;
    return fp_fail(err, FP_CORRUPT, "%s is damaged or was altered: its digest is %s, not %s", what,
                   found, wanted);
}

int fp_image_fail_too_large(fp_error *err)
{
    return fp_fail(err, FP_TOO_LARGE,
                   "it is larger than all images together may be; raise FORKPEN_IMAGE_CACHE");
}

/* A count, 0 at the end, or -1. An empty blob has no header. */
static ssize_t read_chunk(stream *from, bool is_first, char *chunk, fp_error *err)
{
    struct archive_entry *header;
    int status = is_first ? archive_read_next_header(from, &header) : ARCHIVE_OK;
    ssize_t got = status == ARCHIVE_OK    ? archive_read_data(from, chunk, CHUNK)
                  : status == ARCHIVE_EOF ? 0
                                          : -1;
    const char *cause = archive_error_string(from);
    return got < 0 ? fp_fail(err, FP_CORRUPT, "a layer is damaged: %s", cause ? cause : "cut short")
                   : got;
}

static int pour(stream *from, int to, const fp_image_expansion *wanted, fp_error *err)
{
    g_autoptr(EVP_MD_CTX) hash = begin_hash();
    g_autofree char *chunk = g_malloc(CHUNK);
    ssize_t got;
    for (int64_t done = 0; (got = read_chunk(from, done == 0, chunk, err)) > 0; done += got) {
        if ((*wanted->room -= got) < 0)
            return fp_image_fail_too_large(err);
        if (fp_write_all(to, chunk, (size_t)got) < 0)
            return fp_fail_errno(err, "write to %s", fp_state.path);
        if (!fp_image_progress(wanted->watcher, wanted->doing, done, -1))
            return fp_fail(err, FP_INTERRUPTED, "it was given up");
        EVP_DigestUpdate(hash, chunk, (size_t)got);
    }
    g_autofree char *found = end_hash(hash);
    return got < 0 ? -1 : fp_image_check_digest("a layer's content", found, wanted->digest, err);
}

int fp_image_expand(int blob, const fp_image_expansion *wanted, fp_error *err)
{
    g_autoptr(stream) from = archive_read_new();
    archive_read_support_format_raw(from);
    archive_read_support_format_empty(from);
    archive_read_support_filter_gzip(from);
    archive_read_support_filter_zstd(from);
    if (lseek(blob, 0, SEEK_SET) < 0 || archive_read_open_fd(from, blob, CHUNK) != ARCHIVE_OK)
        return fp_fail(err, FP_CORRUPT, "a layer is damaged");
    fp_autoclose int tar = fp_scratch_file(err);
    if (tar < 0 || pour(from, tar, wanted, err) < 0)
        return -1;
    lseek(tar, 0, SEEK_SET);
    return fp_take_fd(&tar);
}
