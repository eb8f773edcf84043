#include "git/blob.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(z_stream, deflateEnd)

enum {
    CHUNK = 1 << 18,
    BYTES_PER_LINE = 52,
    MOST_LINES = 1000000, /* comparing takes about 100 bytes for each, however short it is */
};

bool fp_is_text(const GString *bytes)
{
    size_t lines = 0;
    if (!bytes || memchr(bytes->str, '\0', bytes->len))
        return false;
    for (const char *at = bytes->str; (at = strchr(at, '\n')); at++)
        lines++;
    return lines <= MOST_LINES;
}

static int feed(const fp_blob *blob, bool (*take)(void *, const void *, size_t), void *taker)
{
    if (blob->bytes || blob->size == 0)
        return blob->size == 0 || take(taker, blob->bytes->str, blob->bytes->len) ? 0 : -1;
    g_autofree char *chunk = g_malloc(CHUNK);
    for (uint64_t at = 0; at < blob->size;) {
        errno = EIO; /* if it ends early */
        ssize_t got = pread(blob->fd, chunk, MIN(CHUNK, blob->size - at), (off_t)at);
        if (got <= 0 || !take(taker, chunk, (size_t)got))
            return -1;
        at += (uint64_t)got;
    }
    return 0;
}

static bool hash(void *digest, const void *bytes, size_t size)
{
    return EVP_DigestUpdate(digest, bytes, size) == 1;
}

int fp_blob_name(const fp_blob *blob, bool sha256, fp_object_name *name)
{
    unsigned char sum[EVP_MAX_MD_SIZE] = { 0 };
    const EVP_MD *kind = sha256 ? EVP_sha256() : EVP_sha1();
    g_autoptr(EVP_MD_CTX) digest = EVP_MD_CTX_new();
    g_autofree char *head = g_strdup_printf("blob %" PRIu64, blob->size);
    errno = ENOTSUP;
    if (blob->mode && (!EVP_DigestInit(digest, kind) || !hash(digest, head, strlen(head) + 1) ||
                       feed(blob, hash, digest) < 0 || !EVP_DigestFinal(digest, sum, NULL)))
        return -1;
    for (int i = 0; i < EVP_MD_size(kind); i++)
        snprintf(name->text + 2 * i, 3, "%02x", sum[i]);
    return 0;
}

/* A letter for the length, then five digits for each four bytes. */
static void write_line(FILE *out, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                 "abcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    char line[BYTES_PER_LINE / 4 * 5 + 2], *end = line;
    *end++ = digits[9 + size];
    for (size_t at = 0; at < size; at += 4, end += 5) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 4; i++)
            group = group << 8 | (i < size ? bytes[i] : 0);
        for (int place = 4; place >= 0; place--, group /= 85)
            end[place] = digits[group % 85];
    }
    *end++ = '\n';
    fwrite(line, 1, (size_t)(end - line), out);
}

typedef struct {
    z_stream *stream;
    FILE *out;
    unsigned char lines[BYTES_PER_LINE * 64];
} encoder;

/* No bytes at all end the stream. */
static bool encode(void *context, const void *bytes, size_t size)
{
    encoder *to = context;
    z_stream *stream = to->stream;
    stream->next_in = bytes;
    stream->avail_in = size;
    for (bool ended = false; !ferror(to->out) && (size ? stream->avail_in > 0 : !ended);) {
        ended = deflate(stream, size ? Z_NO_FLUSH : Z_FINISH) == Z_STREAM_END;
        if (stream->avail_out > 0 && !ended)
            continue;
        size_t filled = sizeof to->lines - stream->avail_out;
        for (size_t at = 0; at < filled; at += BYTES_PER_LINE)
            write_line(to->out, to->lines + at, MIN(BYTES_PER_LINE, filled - at));
        stream->next_out = to->lines;
        stream->avail_out = sizeof to->lines;
    }
    return !ferror(to->out);
}

int fp_blob_write_literal(const fp_blob *blob, FILE *out)
{
    g_auto(z_stream) stream = { 0 };
    encoder to = { &stream, out };
    stream.next_out = to.lines;
    stream.avail_out = sizeof to.lines;
    if (deflateInit(&stream, Z_BEST_SPEED) != Z_OK) {
        errno = ENOMEM;
        return -1;
    }
    fprintf(out, "literal %" PRIu64 "\n", blob->size);
    if (feed(blob, encode, &to) < 0 || !encode(&to, NULL, 0))
        return -1;
    fputc('\n', out);
    return 0;
}
