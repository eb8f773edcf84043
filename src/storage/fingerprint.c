#include "storage/fingerprint.h"

#include <glib.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "base/archive.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

static int add_entry(EVP_MD_CTX *sum, fp_unpacker *unpacker, const fp_archive_entry *entry,
                     fp_error *err)
{
    /* A folder target adds these permissions. */
    mode_t mode = entry->mode | (S_ISDIR(entry->mode) ? S_IRUSR | S_IXUSR : S_IRUSR);
    const int64_t facts[] = { mode & (S_IFMT | ACCESSPERMS), entry->size };
    const char *texts[] = { entry->path, entry->target, entry->hard_link };
    EVP_DigestUpdate(sum, facts, sizeof facts);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        EVP_DigestUpdate(sum, texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) + 1 : 1);
    char buffer[1 << 14];
    ssize_t count;
    while ((count = fp_unpacker_read(unpacker, buffer, sizeof buffer, err)) > 0)
        EVP_DigestUpdate(sum, buffer, (size_t)count);
    return (int)count;
}

char *fp_archive_fingerprint(int archive, fp_error *err)
{
    g_autoptr(EVP_MD_CTX) sum = EVP_MD_CTX_new();
    if (!sum || !EVP_DigestInit(sum, EVP_sha256())) {
        fp_error_set(err, FP_UNAVAILABLE, "OpenSSL has no SHA-256");
        return NULL;
    }
    lseek(archive, 0, SEEK_SET);
    g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(archive, (fp_archive_limits){ 0 }, err);
    fp_archive_entry entry;
    int found = unpacker ? 1 : -1;
    while (found > 0 && (found = fp_unpacker_next(unpacker, &entry, err)) > 0)
        found = add_entry(sum, unpacker, &entry, err) < 0 ? -1 : 1;
    lseek(archive, 0, SEEK_SET);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    EVP_DigestFinal(sum, digest, &size);
    return found < 0 ? NULL : g_base64_encode(digest, size);
}
