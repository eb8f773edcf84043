/* A place is an E2B sandbox, whose lease is renewed for as long as it is used. */
#include <poll.h>

#include "base/fd.h"
#include "providers/e2b/envd.h"
#include "providers/remote/remote.h"

#define INTERNET_HELP "true to let sandboxes reach the internet, where no rule holds"

static void *keep_lease(void *context)
{
    fp_envd *envd = context;
    fp_error ignored;
    struct pollfd cut = { envd->bridge.socket, POLLRDHUP };
    while (poll(&cut, 1, FP_E2B_LEASE_S * 1000 / 5) == 0)
        fp_e2b_api_renew(envd->service, envd->sandbox.id, &ignored);
    return NULL;
}

static void release(fp_envd *envd)
{
    fp_e2b_api_sandbox_clear(&envd->sandbox);
    fp_service_unref(envd->service);
    g_free(envd);
}

/* If the removal fails, the lease runs out. */
static void stop(void *state)
{
    fp_envd *envd = state;
    fp_error ignored;
    fp_e2b_api_remove(envd->service, envd->sandbox.id, &ignored);
    fp_bridge_close(&envd->bridge);
    release(envd);
}

static int start(const fp_place_request *request, fp_place *place, fp_error *err)
{
    static const GThreadFunc pumps[] = { fp_envd_pump_output, fp_envd_pump_input, keep_lease,
                                         NULL };
    const fp_settings *settings = request->settings;
    if (fp_e2b_has_internet(request->config) &&
        (settings->offline || settings->policy->network.deny->len > 0))
        return fp_fail(err, FP_UNSUPPORTED,
                       "with internet=true, the e2b provider cannot keep a sandbox offline or "
                       "honour the policy's network.deny");
    fp_envd *envd = g_new0(fp_envd, 1);
    envd->service = fp_service_ref(request->service);
    if (fp_e2b_api_create(request, &envd->sandbox, err) < 0) {
        release(envd);
        return -1;
    }
    *place = (fp_place){ fp_bridge_open(&envd->bridge, &request->id, pumps, envd, err), envd };
    if (place->stream < 0)
        stop(envd);
    return MIN(place->stream, 0);
}

static char *explain_loss(void *state)
{
    return fp_bridge_explain(&((fp_envd *)state)->bridge);
}

static const fp_field fields[] = {
    { "api_key", FP_FIELD_TEXT, "The account's API key", .required = true, .secret = true,
      .variable = "E2B_API_KEY" },
    { "template", FP_FIELD_TEXT, "What each sandbox starts from", .fallback = "base" },
    { "internet", FP_FIELD_BOOLEAN, INTERNET_HELP, .fallback = "false" },
    { "domain", FP_FIELD_HOST, "The service's domain", .variable = "E2B_DOMAIN",
      .fallback = "e2b.app" },
    { "api_url", FP_FIELD_URL, "In place of https://api.DOMAIN", .variable = "E2B_API_URL" },
    { "sandbox_url", FP_FIELD_URL, "One address for all sandboxes", .variable = "E2B_SANDBOX_URL" },
    { 0 },
};

const fp_service_kind fp_kind_e2b = {
    .name = "e2b",
    .help = "A sandbox of E2B's, or of a service that speaks its protocol",
    .purpose = FP_RUNS_SANDBOXES,
    .fields = fields,
    .is_implicit = true,
    .test = fp_provider_test,
};

static json_t *guarantees(const json_t *config)
{
    return json_pack("{ss ss}", "network", fp_e2b_has_internet(config) ? "open" : "none", "kernel",
                     "the service's");
}

const fp_provider fp_provider_e2b = {
    .name = "e2b",
    .shown = FP_E2B,
    .options = (const fp_provider_option[]){ { "internet", INTERNET_HELP }, { 0 } },
    .network = FP_NETWORK_NONE,
    .slowest_answer_s = 0.25, /* limits are polled this often, with a request */
    .guarantees = guarantees,
    .start = start,
    .stop = stop,
    .explain_loss = explain_loss,
    .remove_orphan = fp_e2b_api_remove_labelled,
};
