/* Tools that give a sandbox more time, or bring back one that was stopped. */
#include "core/caps.h"
#include "core/target.h"
#include "live/branch.h"
#include "live/expiry.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/sandboxes/sandboxes.h"
#include "tools/tools.h"

static fp_sandbox *hold(fp_call *call, fp_error *err)
{
    fp_sandbox *held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    if (held)
        fp_call_enter(call, &held->id, held->settings);
    return held;
}

static int64_t after(int64_t time_us, double seconds)
{
    return seconds > 0 ? time_us + (int64_t)(seconds * G_USEC_PER_SEC) : G_MAXINT64;
}

static int set_ttl(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) held = hold(call, err);
    if (!held)
        return -1;
    double most_s =
        fp_tighter(call->policy->ttl_s, call->caller_policy ? call->caller_policy->ttl_s : 0);
    int64_t latest = after(held->created_us, most_s);
    int64_t asked = after(g_get_real_time(), fp_arg_number(call, "ttl_s", 0));
    if (fp_arg_boolean(call, "extend"))
        asked = MAX(asked, held->expires_us ? held->expires_us : G_MAXINT64);
    bool stops = g_strcmp0(fp_arg_string(call, "then"), "stop") == 0 && asked < latest;
    int64_t end = MIN(asked, latest);
    if (fp_sandbox_set_expiry(held, end == G_MAXINT64 ? 0 : end, stops, err) < 0)
        return -1;
    return json_object_update_new(
        call->result,
        json_pack("{ss so?}", "id", held->id.text, "expires", fp_json_time(held->expires_us)));
}

const fp_tool fp_tool_sandbox_set_ttl = {
    .name = "sandbox_set_ttl",
    .help = "Change how long a sandbox has to live. The policy's ttl still counts from when it was "
            "made.",
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "ttl_s", FP_DURATION, "From now. Without it the sandbox stays" },
            { "extend", FP_BOOLEAN, "Keep the time that it has, if that is longer" },
            { "then", FP_STRING, "What to do at the end: remove it (the default), or only stop it",
              .choices = (const char *const[]){ "remove", "stop", NULL } },
            { 0 },
        },
    .run = set_ttl,
    .family = FP_FAMILY_SANDBOXES,
};

static int resume(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) held = hold(call, err);
    if (!held)
        return -1;
    if (held->state != FP_STOPPED && held->state != FP_READY)
        return fp_fail(err, FP_CONFLICT, "%s is %s, so it cannot be resumed", held->name,
                       fp_sandbox_state_name(held->state));
    if (held->state == FP_STOPPED &&
        (fp_sandbox_admit_loss(held, err) < 0 || fp_sandbox_save(held, FP_READY, err) < 0))
        return -1;
    return json_object_update_new(call->result, fp_sandbox_describe(held));
}

const fp_tool fp_tool_sandbox_resume = {
    .name = "sandbox_resume",
    .help = "Make a stopped sandbox ready again, without running anything in it.",
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ FP_SANDBOX_ARG, { 0 } },
    .run = resume,
    .family = FP_FAMILY_SANDBOXES,
};
