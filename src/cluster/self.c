#include "cluster/self.h"

#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "base/files.h"
#include "base/state.h"
#include "database/cipher.h"
#include "database/db.h"
#include "sandbox/names.h"
#include "services/fields.h"
#include "services/kinds.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)

#define LIFE_FILE "member"

enum {
    SHORTEST_KEY = 32,
    CERTIFICATE_S = 86400, /* never checked: the pin is */
};

typedef struct {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} subkey;

fp_member_self fp_self;

static subkey derive(const GString *key, const char *purpose)
{
    subkey derived;
    HMAC(EVP_sha256(), key->str, (int)key->len, (const guchar *)purpose, strlen(purpose),
         derived.bytes, NULL);
    return derived;
}

static char *take_text(BIO *memory)
{
    char *data;
    long size = BIO_get_mem_data(memory, &data);
    char *text = g_strndup(data, (size_t)size);
    BIO_reset(memory);
    return text;
}

static char *pin_of(EVP_PKEY *key)
{
    guchar *encoded = NULL, digest[SHA256_DIGEST_LENGTH];
    int size = i2d_PUBKEY(key, &encoded);
    g_autofree char *text =
        g_base64_encode(SHA256(encoded, (size_t)MAX(size, 0), digest), sizeof digest);
    OPENSSL_free(encoded);
    return g_strconcat("sha256//", text, NULL);
}

static int make_certificate(subkey seed, fp_error *err)
{
    g_autoptr(EVP_PKEY) key =
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed.bytes, sizeof seed.bytes);
    g_autoptr(X509) certificate = X509_new();
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const guchar *)"forkpen", -1, -1, 0);
    X509_set_issuer_name(certificate, name);
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), CERTIFICATE_S);
    if (!key || !X509_set_pubkey(certificate, key) || !X509_sign(certificate, key, NULL))
        return fp_fail(err, FP_UNAVAILABLE, "OpenSSL cannot sign with Ed25519; check its settings");
    PEM_write_bio_X509(memory, certificate);
    fp_self.tls_certificate = take_text(memory);
    PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL);
    fp_self.tls_key = take_text(memory);
    fp_self.tls_pin = pin_of(key);
    return 0;
}

static fp_service *open_bucket(const fp_member_request *request, fp_error *err)
{
    static const char scheme[] = "s3://";
    if (!g_str_has_prefix(request->bucket_url, scheme)) {
        fp_error_set(err, FP_INVALID_ARGS, "a cluster's place is written s3://BUCKET/PREFIX");
        return NULL;
    }
    g_auto(GStrv) parts = g_strsplit(request->bucket_url + strlen(scheme), "/", 2);
    const char *endpoint = g_environ_getenv(request->environment, "AWS_ENDPOINT_URL");
    g_autoptr(fp_service) bucket = g_atomic_rc_box_new(fp_service);
    *bucket = (fp_service){ NULL, g_strdup(request->bucket_url), &fp_kind_s3,
                            json_pack("{ss* ss* ss*}", "bucket", parts[0], "prefix",
                                      parts[0] && parts[1] && *parts[1] ? parts[1] : NULL,
                                      "endpoint", endpoint && *endpoint ? endpoint : NULL),
                            .is_trusted = true };
    return fp_fields_check(bucket, err) < 0 ||
                   fp_fields_complete(bucket, request->environment, err) < 0
               ? NULL
               : g_steal_pointer(&bucket);
}

/* What a cluster shares replaces a member's own, so a folder that is in use may not join one. */
static int begin_life(const char *bucket_url, fp_error *err)
{
    int is_used = fp_db_run("SELECT ? FROM (SELECT 1 FROM tokens UNION ALL SELECT 1 FROM tenants "
                            "UNION ALL SELECT 1 FROM sandboxes UNION ALL SELECT 1 FROM snapshots "
                            "UNION ALL SELECT 1 FROM custom_tools)",
                            "", err);
    if (is_used > 0)
        return fp_fail(err, FP_CONFLICT, "%s is in use; set FORKPEN_HOME to a new folder",
                       fp_state.path);
    g_autofree char *path = g_build_filename(fp_state.path, LIFE_FILE, NULL);
    g_autofree char *text = g_strconcat(fp_id_new().text, " ", bucket_url, NULL);
    return is_used < 0 || g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                                   0600, NULL)
               ? is_used
               : fp_fail_errno(err, "write %s", path);
}

static int find_life(const char *bucket_url, fp_error *err)
{
    if (faccessat(fp_state.fd, LIFE_FILE, F_OK, 0) < 0 && begin_life(bucket_url, err) < 0)
        return -1;
    g_autoptr(GString) text = fp_read_file(fp_state.fd, LIFE_FILE, PATH_MAX);
    g_auto(GStrv) parts = g_strsplit(text ? text->str : " ", " ", 2);
    return parts[0] && fp_id_parse(parts[0], &fp_self.life) && g_strcmp0(parts[1], bucket_url) == 0
               ? 0
               : fp_fail(err, FP_CONFLICT,
                         "%s belongs to another cluster; set FORKPEN_HOME to a new folder",
                         fp_state.path);
}

int fp_self_establish(const fp_member_request *request, fp_error *err)
{
    if (request->key->len < SHORTEST_KEY)
        return fp_fail(err, FP_INVALID_ARGS, "the cluster's key must be %d random bytes or more",
                       SHORTEST_KEY);
    subkey sealing = derive(request->key, "sealing"), password = derive(request->key, "password");
    g_autoptr(fp_service) bucket = open_bucket(request, err);
    if (!bucket || fp_name_check(request->name, err) < 0 ||
        find_life(request->bucket_url, err) < 0 || fp_cipher_use_key(sealing.bytes, err) < 0 ||
        make_certificate(derive(request->key, "tls"), err) < 0)
        return -1;
    fp_self.name = g_strdup(request->name);
    fp_self.bucket = g_steal_pointer(&bucket);
    fp_self.environment = g_strdupv(request->environment);
    fp_self.password = g_base64_encode(password.bytes, sizeof password.bytes);
    return 0;
}
