#include "net/secrets/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/id.h"
#include "net/io/tls.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)

enum {
    AUTHORITY_DAYS = 3650,
    HOST_DAYS = 7,
};

typedef struct {
    int nid;
    const char *value;
} extension;

typedef struct {
    EVP_PKEY *key;
    X509 *certificate;
} signer;

static GMutex lock;
/* Set once, under the lock. */
static signer authority;
static EVP_PKEY *host_key;
static SSL_CTX *context;
static char *bundle;

static bool describe(X509 *certificate, const char *name, EVP_PKEY *key, int days)
{
    uint64_t serial;
    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                      (const unsigned char *)name, -1, -1, 0) &&
           X509_set_pubkey(certificate, key);
}

/* A signer with no certificate signs its own. */
static X509 *issue(const char *name, EVP_PKEY *key, signer by, const extension *extensions)
{
    g_autoptr(X509) certificate = X509_new();
    X509 *issuer = by.certificate ? by.certificate : certificate;
    if (!certificate ||
        !describe(certificate, name, key, by.certificate ? HOST_DAYS : AUTHORITY_DAYS) ||
        !X509_set_issuer_name(certificate, X509_get_subject_name(issuer)))
        return NULL;
    X509V3_CTX parties = { 0 };
    X509V3_set_ctx(&parties, issuer, certificate, NULL, NULL, 0);
    for (; extensions->value; extensions++) {
        g_autoptr(X509_EXTENSION) made =
            X509V3_EXT_conf_nid(NULL, &parties, extensions->nid, extensions->value);
        if (!made || !X509_add_ext(certificate, made, -1))
            return NULL;
    }
    return X509_sign(certificate, by.key, EVP_sha256()) ? g_steal_pointer(&certificate) : NULL;
}

static int choose_protocol(G_GNUC_UNUSED SSL *session, const unsigned char **chosen,
                           unsigned char *size, const unsigned char *offered, unsigned count,
                           G_GNUC_UNUSED void *nothing)
{
    static const unsigned char ours[] = "\x08http/1.1\x08http/1.0";
    return SSL_select_next_proto((unsigned char **)chosen, size, ours, sizeof ours - 1, offered,
                                 count) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_context(void)
{
    g_autoptr(SSL_CTX) made = SSL_CTX_new(TLS_server_method());
    if (!made || !SSL_CTX_set_min_proto_version(made, TLS1_2_VERSION) ||
        !SSL_CTX_set_num_tickets(made, 0))
        return NULL;
    /* A resumed session would bring the server name of an earlier connection. */
    SSL_CTX_set_session_cache_mode(made, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(made,
                        SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_alpn_select_cb(made, choose_protocol, NULL);
    return g_steal_pointer(&made);
}

static char *make_bundle(X509 *certificate)
{
    g_autoptr(BIO) text = BIO_new(BIO_s_mem());
    g_autofree char *others = NULL;
    char *own;
    if (!text || !PEM_write_bio_X509(text, certificate))
        return NULL;
    int size = (int)BIO_get_mem_data(text, &own);
    if (fp_tls_system_roots())
        g_file_get_contents(fp_tls_system_roots(), &others, NULL, NULL);
    return g_strdup_printf("%.*s%s", size, own, others ? others : "");
}

static bool found_authority(void)
{
    static const extension extensions[] = { { NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
                                            { NID_key_usage, "critical,keyCertSign" },
                                            { NID_subject_key_identifier, "hash" },
                                            { 0 } };
    g_autofree char *name = g_strdup_printf("forkpen proxy %.8s", fp_id_new().text);
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(EVP_PKEY) other_key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = key ? issue(name, key, (signer){ key }, extensions) : NULL;
    g_autoptr(SSL_CTX) made = make_context();
    if (!other_key || !certificate || !made || !(bundle = make_bundle(certificate)))
        return false;
    authority = (signer){ g_steal_pointer(&key), g_steal_pointer(&certificate) };
    host_key = g_steal_pointer(&other_key);
    context = g_steal_pointer(&made);
    return true;
}

const char *fp_authority_bundle(fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!bundle && !found_authority())
        fp_tls_fail(err, "make a certificate authority");
    return bundle;
}

static X509 *certify(const fp_destination *host)
{
    g_autofree char *names =
        g_strconcat(host->is_address ? "IP:" : "DNS:", host->host,
                    g_str_equal(host->host, "127.0.0.1") ? ",DNS:localhost" : "", NULL);
    const extension extensions[] = { { NID_subject_alt_name, names },
                                     { NID_basic_constraints, "critical,CA:FALSE" },
                                     { NID_key_usage, "critical,digitalSignature" },
                                     { NID_ext_key_usage, "serverAuth" },
                                     { NID_authority_key_identifier, "keyid" },
                                     { 0 } };
    return issue("forkpen", host_key, authority, extensions);
}

int fp_authority_accept(fp_stream *client, const fp_destination *host, fp_error *err)
{
    if (!fp_authority_bundle(err))
        return -1;
    g_autoptr(X509) certificate = certify(host);
    SSL *session = certificate ? SSL_new(context) : NULL;
    if (!session || SSL_use_cert_and_key(session, certificate, host_key, NULL, 1) != 1) {
        SSL_free(session);
        return fp_tls_fail(err, "make a certificate");
    }
    SSL_set_accept_state(session);
    if (fp_stream_start_tls(client, session) == 0)
        return 0;
    return fp_fail(err, FP_DENIED,
                   "a secret is bound to %s, so a program must trust $SSL_CERT_FILE and accept "
                   "HTTP/1.1 to reach it",
                   host->host);
}
