#include "providers/e2b/control.h"

#include "providers/remote/api.h"
#include "services/fields.h"
#include "services/reach.h"

#define PLACE_LABEL "forkpen_place"

enum {
    PATIENCE_S = 60,
    LARGEST_REPLY = 1 << 20,
};

static int ask(const fp_service *service, const char *method, const char *path, const json_t *body,
               bool repeatable, fp_http_reply *reply, fp_error *err)
{
    const char *base = fp_service_text(service, "api_url");
    g_autofree char *url =
        base ? g_strconcat(base, path, NULL)
             : g_strconcat("https://api.", fp_service_text(service, "domain"), path, NULL);
    g_autofree char *key = g_strconcat("X-API-Key: ", fp_service_text(service, "api_key"), NULL);
    fp_http_request request = { FP_E2B,
                                method,
                                url,
                                .headers = (const char *[]){ key, NULL },
                                .json = body,
                                .max_reply = LARGEST_REPLY,
                                .timeout_s = PATIENCE_S,
                                .may_connect = fp_service_filter(service) };
    if (fp_service_check_url(service, url, err) < 0)
        return -1;
    int status;
    unsigned attempt = 0;
    do
        status = fp_http_send(NULL, &request, reply, err);
    while (fp_api_should_retry(&request, repeatable, ++attempt, status, reply, err));
    return fp_api_conclude(service, FP_E2B, status, reply, err);
}

static int read_sandbox(const fp_service *service, const json_t *answer,
                        fp_e2b_api_sandbox *sandbox, fp_error *err)
{
    const char *id = fp_api_text(answer, "sandboxID"), *domain = fp_api_text(answer, "domain");
    const char *shared_url = fp_service_text(service, "sandbox_url");
    if (!fp_api_is_identifier(id))
        return fp_fail(err, FP_UNAVAILABLE, FP_E2B " named no sandbox in its answer");
    sandbox->id = g_strdup(id);
    sandbox->token = g_strdup(fp_api_text(answer, "envdAccessToken"));
    sandbox->url =
        shared_url
            ? g_strdup(shared_url)
            : g_strdup_printf("https://49983-%s.%s", id,
                              domain && *domain ? domain : fp_service_text(service, "domain"));
    fp_destination checked;
    return fp_url_destination(sandbox->url, &checked, err) < 0
               ? fp_fail(err, FP_UNAVAILABLE, FP_E2B " named a domain that is not one")
               : fp_service_check_url(service, sandbox->url, err);
}

int fp_e2b_api_create(const fp_place_request *request, fp_e2b_api_sandbox *sandbox, fp_error *err)
{
    const fp_service *service = request->service;
    g_auto(fp_http_reply) reply = { 0 };
    g_autoptr(json_t) body =
        json_pack("{ss si sb sb s{ss ss}}", "templateID", fp_service_text(service, "template"),
                  "timeout", FP_E2B_LEASE_S, "secure", true, "allow_internet_access",
                  fp_e2b_has_internet(request->config), "metadata", "forkpen_owner", request->owner,
                  PLACE_LABEL, request->id.text);
    /* The hosted service prefers /v2/sandboxes, which self-hosted ones may lack. */
    int status = ask(service, "POST", "/sandboxes", body, false, &reply, err);
    g_autoptr(json_t) answer = status == 0 ? fp_api_parse(&reply) : NULL;
    if (status == 0 && read_sandbox(service, answer, sandbox, err) == 0)
        return 0;
    /* A lost or garbled answer may stand for a sandbox that was made. */
    fp_error ignored;
    if (reply.may_have_arrived || fp_http_succeeded(&reply) || reply.status >= 500)
        fp_e2b_api_remove_labelled(request, &ignored);
    return -1;
}

void fp_e2b_api_sandbox_clear(fp_e2b_api_sandbox *sandbox)
{
    g_free(sandbox->id);
    g_free(sandbox->url);
    g_free(sandbox->token);
}

int fp_e2b_api_renew(const fp_service *service, const char *id, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *path = g_strconcat("/sandboxes/", id, "/timeout", NULL);
    g_autoptr(json_t) body = json_pack("{si}", "timeout", FP_E2B_LEASE_S);
    return ask(service, "POST", path, body, true, &reply, err);
}

int fp_e2b_api_remove(const fp_service *service, const char *id, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *path = g_strconcat("/sandboxes/", id, NULL);
    return ask(service, "DELETE", path, NULL, true, &reply, err) < 0 && reply.status != 404 ? -1
                                                                                            : 0;
}

int fp_e2b_api_remove_labelled(const fp_place_request *request, fp_error *err)
{
    const fp_service *service = request->service;
    g_auto(fp_http_reply) reply = { 0 };
    g_autofree char *path =
        g_strconcat("/v2/sandboxes?metadata=" PLACE_LABEL "%3D", request->id.text, NULL);
    if (ask(service, "GET", path, NULL, true, &reply, err) < 0)
        return -1;
    g_autoptr(json_t) listed = fp_api_parse(&reply);
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *sandbox = json_array_get(listed, i);
        const char *id = fp_api_text(sandbox, "sandboxID");
        /* A service that ignored the filter must not cost the account its other sandboxes. */
        const char *label = fp_api_text(json_object_get(sandbox, "metadata"), PLACE_LABEL);
        if (g_strcmp0(label, request->id.text) == 0 && fp_api_is_identifier(id) &&
            fp_e2b_api_remove(service, id, err) < 0)
            return -1;
    }
    return 0;
}
