/* A place is a session of the Bedrock AgentCore Code Interpreter. */
#include "providers/aws/relay.h"
#include "providers/remote/api.h"
#include "providers/remote/remote.h"

enum {
    LONGEST_LIFETIME_S = 28800
};

typedef struct {
    fp_aws_relay relay;
    fp_service *service;
} place;

static bool is_cut(void *bridge)
{
    return fp_bridge_is_cut(bridge);
}

/* If stopping the session fails, its lifetime runs out. */
static void stop(void *state)
{
    place *here = state;
    fp_aws_session *session = &here->relay.session;
    fp_error ignored;
    fp_bridge_close(&here->relay.bridge);
    session->is_cancelled = NULL;
    if (*session->id)
        fp_aws_stop(session, &ignored);
    fp_http_client_free(session->client);
    fp_service_unref(here->service);
    g_free(here);
}

static int start(const fp_place_request *request, fp_place *made, fp_error *err)
{
    static const GThreadFunc pumps[] = { fp_aws_pump, NULL };
    place *here = g_new0(place, 1);
    fp_aws_relay *relay = &here->relay;
    here->service = fp_service_ref(request->service);
    relay->session = (fp_aws_session){ here->service, fp_http_client_new() };
    *made = (fp_place){ -1, here };
    if (fp_aws_start(&relay->session, &request->id, err) == 0) {
        relay->session.is_cancelled = is_cut;
        relay->session.context = &relay->bridge;
        made->stream = fp_bridge_open(&relay->bridge, &request->id, pumps, relay, err);
    }
    if (made->stream < 0)
        stop(here);
    return MIN(made->stream, 0);
}

static char *explain_loss(void *state)
{
    return fp_bridge_explain(&((place *)state)->relay.bridge);
}

static int remove_orphan(const fp_place_request *request, fp_error *err)
{
    return fp_aws_stop_labelled(request->service, &request->id, err);
}

static int check(const fp_service *service, fp_error *err)
{
    int64_t lifetime_s = fp_service_number(service, "lifetime_s");
    if (!g_regex_match_simple("^[a-z0-9-]{1,40}$", fp_service_text(service, "region"), 0, 0))
        return fp_fail(err, FP_INVALID_ARGS, "'region' is a name such as us-east-1");
    if (!fp_api_is_identifier(fp_service_text(service, "interpreter")))
        return fp_fail(err, FP_INVALID_ARGS, "'interpreter' is an identifier, not an ARN");
    return lifetime_s < 1 || lifetime_s > LONGEST_LIFETIME_S
               ? fp_fail(err, FP_INVALID_ARGS, "'lifetime_s' is from 1 to %d", LONGEST_LIFETIME_S)
               : 0;
}

static const fp_field fields[] = {
    { "region", FP_FIELD_TEXT, "Such as us-east-1", .required = true, .variable = "AWS_REGION",
      .other_variable = "AWS_DEFAULT_REGION" },
    { "access_key_id", FP_FIELD_TEXT, "The key's id", .required = true, .secret = true,
      .variable = "AWS_ACCESS_KEY_ID" },
    { "secret_access_key", FP_FIELD_TEXT, "The key", .required = true, .secret = true,
      .variable = "AWS_SECRET_ACCESS_KEY" },
    { "session_token", FP_FIELD_TEXT, "For a temporary key", .secret = true,
      .variable = "AWS_SESSION_TOKEN" },
    { "interpreter", FP_FIELD_TEXT, "The code interpreter's identifier",
      .fallback = "aws.codeinterpreter.v1" },
    { "lifetime_s", FP_FIELD_INTEGER, "After which AWS ends a session, in use or not",
      .fallback = "3600" },
    { "endpoint", FP_FIELD_URL, "In place of the region's" },
    { 0 },
};

const fp_service_kind fp_kind_aws = {
    .name = "aws",
    .help = "A session of the Bedrock AgentCore Code Interpreter",
    .purpose = FP_RUNS_SANDBOXES,
    .fields = fields,
    .is_implicit = true,
    .check = check,
    .test = fp_provider_test,
};

static json_t *guarantees(G_GNUC_UNUSED const json_t *config)
{
    return json_pack("{ss}", "kernel", "the service's");
}

const fp_provider fp_provider_aws = {
    .name = "aws",
    .shown = FP_AWS,
    .network = FP_NETWORK_OPEN, /* the interpreter's own settings decide */
    .slowest_answer_s = 0.25,   /* limits are polled this often, with a request */
    .guarantees = guarantees,
    .start = start,
    .stop = stop,
    .explain_loss = explain_loss,
    .remove_orphan = remove_orphan,
};
