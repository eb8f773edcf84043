#include "net/io/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include "policy/address.h"

/* Reading the system's authorities takes tens of milliseconds. */
static struct {
    struct stat file;
    SSL_CTX *context;
} recent[4];
static size_t next_to_go;
static GMutex lock;

const char *fp_tls_system_roots(void)
{
    const char *const files[] = { "/etc/ssl/certs/ca-certificates.crt",
                                  "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                  X509_get_default_cert_file() };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (g_file_test(files[i], G_FILE_TEST_IS_REGULAR))
            return files[i];
    return NULL;
}

int fp_tls_fail(fp_error *err, const char *action)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return fp_fail(err, FP_UNAVAILABLE, "cannot %s: %s", action,
                   reason ? reason : "OpenSSL failed");
}

static SSL_CTX *make_context(const char *roots)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_load_verify_file(context, roots)) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    return context;
}

static SSL *begin_session(const char *roots, const struct stat *file)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (size_t i = 0; i < G_N_ELEMENTS(recent); i++) {
        const struct stat *known = &recent[i].file;
        if (recent[i].context && known->st_dev == file->st_dev && known->st_ino == file->st_ino &&
            known->st_ctim.tv_sec == file->st_ctim.tv_sec &&
            known->st_ctim.tv_nsec == file->st_ctim.tv_nsec)
            return SSL_new(recent[i].context);
    }
    size_t slot = next_to_go++ % G_N_ELEMENTS(recent);
    SSL_CTX_free(recent[slot].context);
    recent[slot].file = *file;
    recent[slot].context = make_context(roots);
    return recent[slot].context ? SSL_new(recent[slot].context) : NULL;
}

static bool expect_host(SSL *session, const char *host)
{
    if (fp_address_parse(host, &(fp_address){ 0 }))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host);
}

int fp_tls_connect(fp_stream *server, const char *host, const char *roots, fp_error *err)
{
    struct stat file;
    roots = roots ? roots : fp_tls_system_roots();
    if (!roots || stat(roots, &file) < 0 || !S_ISREG(file.st_mode))
        return fp_fail(err, FP_UNAVAILABLE,
                       "cannot verify %s: the host has no file of trusted authorities; install "
                       "ca-certificates, or check SSL_CERT_FILE",
                       host);
    SSL *session = begin_session(roots, &file);
    if (!session || !expect_host(session, host)) {
        SSL_free(session);
        return fp_tls_fail(err, "load the trusted authorities");
    }
    SSL_set_connect_state(session);
    if (fp_stream_start_tls(server, session) == 0)
        return 0;
    long verdict = SSL_get_verify_result(session);
    if (verdict != X509_V_OK)
        return fp_fail(err, FP_DENIED, "the certificate of %s is not trusted: %s", host,
                       X509_verify_cert_error_string(verdict));
    return fp_fail_errno(err, "speak TLS with %s", host);
}
