#include "core/caps.h"

#include "base/units.h"
#include "core/args.h"
#include "ledger/canonical.h"

enum {
    /* A result may hold two streams, in base64, beside its other members. */
    OUTPUT_SHARE = 4,
    LARGEST_DEFAULT = 1 << 20, /* among the tools */
};

double fp_tighter(double one, double other)
{
    return one > 0 && other > 0 ? MIN(one, other) : MAX(one, other);
}

static int64_t tighter_count(int64_t one, int64_t other)
{
    return (int64_t)fp_tighter((double)one, (double)other);
}

/* `usual` is the sandbox's own, which an agent cannot raise either. */
static int cap_time(fp_call *call, fp_meaning which, double usual, double cap, fp_error *err)
{
    const fp_arg *arg = fp_tool_arg_meaning(call->tool, which);
    bool is_inside = *call->sandbox.text;
    if (!fp_caller_is_administrator(call->caller))
        cap = fp_tighter(cap, usual);
    /* A new sandbox gets the cap in its settings, unless it inherits others. */
    if (!arg || cap == 0 ||
        (!is_inside && !json_object_get(call->args, arg->name) &&
         fp_tool_arg_meaning(call->tool, FP_IS_POLICY)))
        return 0;
    double asked = fp_arg_number(call, arg->name, fp_tighter(cap, usual));
    if (asked > cap)
        return fp_fail(err, FP_DENIED, "%s may be %s at most here; ask for less", arg->name,
                       fp_format_duration(cap).text);
    return json_object_set_new(call->args, arg->name, json_real(asked));
}

static void cap_output(fp_call *call)
{
    const fp_arg *arg = fp_tool_arg_meaning(call->tool, FP_IS_OUTPUT_SIZE);
    int64_t most = MAX(call->response_bytes / OUTPUT_SHARE, 1);
    if (arg && fp_arg_integer(call, arg->name, LARGEST_DEFAULT) > most)
        json_object_set_new(call->args, arg->name, json_integer(most));
}

int fp_caps_impose(fp_call *call, const fp_target *target, fp_error *err)
{
    const fp_policy *one = call->policy, *other = call->caller_policy ? call->caller_policy : one;
    call->write_bytes = tighter_count(one->write_bytes, other->write_bytes);
    call->project_files = tighter_count(one->project_files, other->project_files);
    if (call->caller->role == FP_AGENT || fp_family_binds_operator(call->tool->family))
        call->response_bytes = tighter_count(one->response_bytes, other->response_bytes);
    if (call->response_bytes > 0 && !call->caller->stream)
        cap_output(call);
    const fp_limits none = { 0 }, *own = target->settings ? &target->settings->limits : &none;
    double run_s = fp_tighter(one->limits.timeout_s, other->limits.timeout_s);
    double idle_s = fp_tighter(one->limits.idle_timeout_s, other->limits.idle_timeout_s);
    return cap_time(call, FP_IS_RUN_TIME, own->timeout_s, run_s, err) < 0
               ? -1
               : cap_time(call, FP_IS_IDLE_TIME, own->idle_timeout_s, idle_s, err);
}

int fp_caps_check_result(const fp_call *call, fp_error *err)
{
    g_autoptr(GString) text = call->response_bytes > 0 && call->tool->family != FP_FAMILY_INFO
                                  ? fp_canonical(call->result)
                                  : NULL;
    if (!text || (int64_t)text->len <= call->response_bytes)
        return 0;
    json_object_set(call->details, "exit_code", json_object_get(call->result, "exit_code"));
    return fp_fail(err, FP_TOO_LARGE,
                   "%s finished, but its result is larger than the policy's response_bytes, %s; "
                   "ask for a part of it",
                   call->tool->name, fp_format_size(call->response_bytes).text);
}
