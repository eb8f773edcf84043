#include "database/cipher.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include "base/files.h"
#include "base/state.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

#define KEY_FILE "secrets.key"

enum {
    FORMAT = 1, /* AES-256-GCM over the text, with the binding as associated data */
    KEY_SIZE = 32,
};

/* The sealed value follows. */
typedef struct {
    unsigned char format, nonce[12], tag[16];
} envelope;

static GMutex key_lock;

/* The key must be on disk before anything that it seals. */
static int write_key(const unsigned char *key)
{
    g_autofree char *path = g_build_filename(fp_state.path, KEY_FILE, NULL);
    return g_file_set_contents_full(path, (const char *)key, KEY_SIZE,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, NULL)
               ? 0
               : -1;
}

static int create_key(void)
{
    unsigned char key[KEY_SIZE];
    return RAND_priv_bytes(key, sizeof key) == 1 ? write_key(key) : -1;
}

int fp_cipher_use_key(const unsigned char *key, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&key_lock);
    g_autoptr(GString) old = fp_read_file(fp_state.fd, KEY_FILE, KEY_SIZE);
    if (!old)
        return errno == ENOENT && write_key(key) == 0 ? 0 : fp_fail_errno(err, "write " KEY_FILE);
    return old->len == KEY_SIZE && memcmp(old->str, key, KEY_SIZE) == 0
               ? 0
               : fp_fail(err, FP_CONFLICT, "%s has another key; set FORKPEN_HOME to a new folder",
                         fp_state.path);
}

static GString *read_key(bool create, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&key_lock);
    g_autoptr(GString) key = fp_read_file(fp_state.fd, KEY_FILE, KEY_SIZE);
    if (!key && errno == ENOENT && create && create_key() == 0)
        key = fp_read_file(fp_state.fd, KEY_FILE, KEY_SIZE);
    if (key && key->len == KEY_SIZE)
        return g_steal_pointer(&key);
    fp_error_set(err, FP_CORRUPT,
                 KEY_FILE " in forkpen's state folder is lost or damaged; restore it, or remove it "
                          "and set each secret and provider again");
    return NULL;
}

/* Seals or opens `data` in place. */
static bool run_cipher(bool seal, const GString *key, envelope *wrap, const char *bound,
                       unsigned char *data, int size)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    int done;
    return cipher &&
           EVP_CipherInit(cipher, EVP_aes_256_gcm(), (guchar *)key->str, wrap->nonce, seal) &&
           (seal ||
            EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, sizeof wrap->tag, wrap->tag)) &&
           EVP_CipherUpdate(cipher, NULL, &done, (guchar *)bound, (int)strlen(bound)) &&
           EVP_CipherUpdate(cipher, data, &done, data, size) &&
           EVP_CipherFinal_ex(cipher, data + done, &done) &&
           (!seal ||
            EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, sizeof wrap->tag, wrap->tag));
}

GBytes *fp_cipher_seal(const char *text, const char *binding, fp_error *err)
{
    g_autoptr(GString) key = read_key(true, err);
    if (!key)
        return NULL;
    size_t size = strlen(text);
    g_autofree envelope *wrap = g_malloc(sizeof *wrap + size + 1);
    wrap->format = FORMAT;
    memcpy(wrap + 1, text, size + 1);
    if (RAND_bytes(wrap->nonce, sizeof wrap->nonce) == 1 &&
        run_cipher(true, key, wrap, binding, (unsigned char *)(wrap + 1), (int)size))
        return g_bytes_new(wrap, sizeof *wrap + size);
    fp_error_set(err, FP_UNAVAILABLE,
                 "OpenSSL cannot encrypt with AES-256-GCM; check its settings");
    return NULL;
}

char *fp_cipher_open(const void *sealed, size_t size, const char *binding, const char *what,
                     fp_error *err)
{
    g_autoptr(GString) key = read_key(false, err);
    if (!key)
        return NULL;
    const envelope *stored = sealed;
    if (size > sizeof *stored && stored->format == FORMAT) {
        envelope wrap = *stored;
        size -= sizeof wrap;
        g_autofree char *text = g_malloc0(size + 1);
        if (run_cipher(false, key, &wrap, binding, memcpy(text, stored + 1, size), (int)size))
            return g_steal_pointer(&text);
    }
    fp_error_set(err, FP_CORRUPT, "%s was damaged or altered; set it again", what);
    return NULL;
}

void fp_secret_free(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    g_free(text);
}
