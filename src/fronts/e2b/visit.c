#include "fronts/e2b/visit.h"

#include <openssl/sha.h>

#include "base/path.h"

static int parse_port(const char *text, const char **end)
{
    guint64 port = g_ascii_isdigit(*text) ? g_ascii_strtoull(text, (char **)end, 10) : 0;
    return port <= UINT16_MAX ? (int)port : 0;
}

static bool parse_host(const char *host, fp_e2b_address *address)
{
    const char *rest = NULL;
    int port = host ? parse_port(host, &rest) : 0;
    if (!port || *rest != '-' || strcspn(rest, ".") != sizeof(fp_id))
        return false;
    *address = (fp_e2b_address){ .port = port, .is_by_name = true };
    g_strlcpy(address->sandbox, rest + 1, sizeof(fp_id));
    return true;
}

fp_e2b_address fp_e2b_address_of(const fp_http_request *request)
{
    fp_e2b_address address = { .port = FP_E2B_ENVD_PORT };
    if (parse_host(fp_http_header(request, "Host"), &address))
        return address;
    const char *sandbox = fp_http_header(request, "E2b-Sandbox-Id"), *rest;
    const char *port = fp_http_header(request, "E2b-Sandbox-Port");
    if (!sandbox && !g_str_equal(request->path, "/files"))
        address.port = 0;
    else if (sandbox && port)
        address.port = parse_port(port, &rest);
    g_strlcpy(address.sandbox, sandbox ? sandbox : "", sizeof address.sandbox);
    return address;
}

static const char *query_or_nothing(const fp_http_request *request, const char *name)
{
    const char *value = fp_http_query(request, name);
    return value ? value : "";
}

static bool has_signed(const fp_pass *pass, const void *context)
{
    const fp_http_request *request = context;
    const char *expiry = fp_http_query(request, "signature_expiration");
    g_autofree char *text =
        g_strjoin(":", query_or_nothing(request, "path"),
                  g_str_equal(request->method, "POST") ? "write" : "read",
                  query_or_nothing(request, "username"), pass->access.text, expiry, NULL);
    guchar digest[SHA256_DIGEST_LENGTH];
    g_autofree char *encoded =
        g_base64_encode(SHA256((guchar *)text, strlen(text), digest), sizeof digest);
    g_autofree char *signature = g_strconcat("v1_", g_strdelimit(encoded, "=", '\0'), NULL);
    return fp_pass_matches(signature, fp_http_query(request, "signature"));
}

static bool has_access(const fp_pass *pass, const void *request)
{
    return fp_pass_matches(pass->access.text, fp_http_header(request, "X-Access-Token"));
}

static bool has_traffic(const fp_pass *pass, const void *request)
{
    return fp_pass_matches(pass->traffic.text,
                           fp_http_header(request, "E2B-Traffic-Access-Token")) ||
           has_access(pass, request);
}

static bool may_reach_port(const fp_pass *pass, const void *request)
{
    return pass->is_public || has_traffic(pass, request);
}

static int find_signed(const fp_http_request *request, const char *sandbox, fp_pass *pass,
                       fp_error *err)
{
    const char *expiry = fp_http_query(request, "signature_expiration");
    if (expiry && g_ascii_strtoll(expiry, NULL, 10) < g_get_real_time() / G_USEC_PER_SEC)
        return fp_fail(err, FP_DENIED, "the signature has expired");
    if (fp_pass_find(*sandbox ? sandbox : NULL, has_signed, request, pass, err) < 0)
        return fp_fail(err, FP_DENIED, "the signature is not valid, or its sandbox is gone");
    return 0;
}

static int find_pass(const fp_http_request *request, fp_pass *pass, fp_error *err)
{
    fp_e2b_address to = fp_e2b_address_of(request);
    bool is_file = to.port == FP_E2B_ENVD_PORT && g_str_equal(request->path, "/files");
    if (is_file && !fp_http_header(request, "X-Access-Token"))
        return fp_http_query(request, "signature")
                   ? find_signed(request, to.sandbox, pass, err)
                   : fp_fail(err, FP_DENIED, "send the sandbox's access token, or a signature");
    /* The SDKs manage contexts with the traffic token alone. */
    bool is_context =
        to.port == FP_E2B_INTERPRETER_PORT && g_str_has_prefix(request->path, "/contexts");
    bool is_daemon = to.port == FP_E2B_ENVD_PORT || to.port == FP_E2B_INTERPRETER_PORT;
    return fp_pass_find(to.sandbox,
                        is_context  ? has_traffic
                        : is_daemon ? has_access
                                    : may_reach_port,
                        request, pass, err);
}

static int fail_absent(fp_error *err)
{
    return fp_fail(
        err, FP_UNAVAILABLE,
        "the sandbox was not found: it has been killed or paused, or its key is no longer valid");
}

static void free_visit(void *state)
{
    g_autofree fp_e2b_visit *visit = state;
    if (visit->work)
        visit->free_work(visit->work);
    fp_settings_unref(visit->settings);
}

unsigned fp_e2b_admit(fp_http_request *request, fp_error *err)
{
    fp_e2b_visit visit = { request };
    int found = find_pass(request, &visit.pass, err);
    if (found < 0 && err->code != FP_NOT_FOUND)
        return err->code == FP_DENIED ? 401 : 503;
    unsigned refusal =
        found < 0 ? 0 : fp_http_admit_id(request, FP_E2B_FRONT, visit.pass.token.text, err);
    if (refusal)
        return refusal;
    if (found < 0 || visit.pass.is_paused ||
        !(visit.settings = fp_sandbox_settings(visit.pass.sandbox.text, &(fp_id){ 0 }, err))) {
        fail_absent(err);
        return 502;
    }
    request->state = g_memdup2(&visit, sizeof visit);
    request->free_state = free_visit;
    return 0;
}

void *fp_e2b_keep(fp_e2b_visit *visit, void *work, GDestroyNotify free_work)
{
    visit->free_work = free_work;
    return visit->work = work;
}

json_t *fp_e2b_in_sandbox(const fp_e2b_visit *visit, json_t *args)
{
    json_object_set_new(args, "sandbox", json_string(visit->pass.sandbox.text));
    return args;
}

json_t *fp_e2b_call(const fp_e2b_visit *visit, const char *tool, json_t *args, fp_error *err)
{
    return fp_http_call(visit->request, tool, fp_e2b_in_sandbox(visit, args), err);
}

int fp_e2b_check_present(const fp_e2b_visit *visit, fp_error *err)
{
    return fp_pass_stands(&visit->pass) ? 0 : fail_absent(err);
}

void fp_e2b_fail(const fp_e2b_visit *visit, fp_error *err)
{
    bool is_absent = fp_e2b_check_present(visit, err) < 0;
    bool lacks_room = err->code == FP_TOO_LARGE && g_str_equal(visit->request->path, "/files");
    fp_e2b_refuse(visit->request, is_absent ? 502 : lacks_room ? 507 : fp_e2b_status(err), err);
}

int fp_e2b_check_user(const fp_e2b_visit *visit, const char *name, fp_error *err)
{
    const char *only = visit->settings->user;
    /* An image runs all as root, also for the account whose home it was given. */
    bool is_account = visit->settings->is_guest && g_strcmp0(name, FP_E2B_ACCOUNT) == 0;
    return !name || !*name || is_account || g_str_equal(name, only)
               ? 0
               : fp_fail(err, FP_UNSUPPORTED,
                         "this sandbox has only the user '%s', not '%.64s'; leave out user", only,
                         name);
}

char *fp_e2b_path(const fp_e2b_visit *visit, const char *path)
{
    const char *home = visit->settings->home;
    if (path && fp_path_within(path, "~"))
        path += 1 + strspn(path + 1, "/");
    return g_canonicalize_filename(path ? path : "", home);
}
