#include "doctor/apparmor.h"
#include "doctor/checks.h"
#include "limits/cgroup.h"
#include "tools/running/run.h"
#include "tools/tools.h"

static json_t *missing_profile(json_t *checks)
{
    fp_error err;
    json_t *profile = fp_apparmor_missing_profile(&err);
    if (!profile)
        fp_check_add(checks, "apparmor", FP_CHECK_WARNING, err.message, "no profile can be made");
    return profile ? profile : json_null();
}

static bool none_failed(const json_t *checks)
{
    size_t i;
    const json_t *check;
    json_array_foreach (checks, i, check)
        if (g_str_equal(json_string_value(json_object_get(check, "status")), "failed"))
            return false;
    return true;
}

static int doctor(fp_call *call, fp_error *err)
{
    (void)err;
    fp_error trial;
    bool ran = fp_sandbox_trial(call->caller, &trial) == 0;
    json_t *checks = json_array();
    fp_check_kernel(checks, ran ? NULL : &trial);
    json_object_set_new(call->result, "apparmor_profile", missing_profile(checks));
    fp_check_state(checks);
    fp_check_resources(checks);
    /* The message of an error carries its own fix. */
    fp_check_add(checks, "sandbox", ran ? FP_CHECK_OK : FP_CHECK_FAILED, NULL, "%s",
                 ran ? "a trial command ran" : trial.message);
    json_object_set_new(call->result, "ready", json_boolean(none_failed(checks)));
    json_object_set_new(call->result, "checks", checks);
    json_object_set_new(call->result, "mechanism", json_string(fp_cgroups_mechanism()));
    json_object_set_new(call->result, "limits", fp_limits_describe());
    return 0;
}

const fp_tool fp_tool_doctor = {
    .name = "doctor",
    .help = "Check what this machine supports, try a sandbox, and name the fix for each lack.",
    .role = FP_OPERATOR,
    .effect = FP_READS,
    .args = (const fp_arg[]){ { 0 } },
    .run = doctor,
};
