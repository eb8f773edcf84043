/* How long the ledger's rows and jobs' logs are kept. */
#include "tools/admin/retention.h"

#include "base/clock.h"
#include "jobs/records.h"
#include "ledger/retention.h"
#include "tools/tools.h"

enum {
    FEWEST_ROWS = 100,
    PAUSE_US = 2000, /* between batches, for the calls that wait for the database */
};

void fp_retention_tick(void)
{
    fp_error ignored;
    fp_retention retention;
    gint64 end = fp_deadline(g_get_monotonic_time(), 0.25);
    if (fp_retention_get(&retention, &ignored) < 0 || (retention.age_s <= 0 && !retention.rows))
        return;
    if (retention.age_s > 0)
        fp_jobs_forget_ended_before(g_get_real_time() - (gint64)(retention.age_s * G_USEC_PER_SEC));
    while (fp_retention_enforce(retention, &ignored) > 0 && g_get_monotonic_time() < end)
        g_usleep(PAUSE_US);
}

static int set_or_show(fp_call *call, fp_error *err)
{
    fp_retention retention = { fp_arg_number(call, "age_s", 0), fp_arg_integer(call, "rows", 0) };
    bool limits = json_object_get(call->args, "age_s") || json_object_get(call->args, "rows");
    bool keeps_all = fp_arg_boolean(call, "keep_all");
    if (limits && keeps_all)
        return fp_fail(err, FP_INVALID_ARGS, "give either limits or keep_all");
    if (fp_arg_integer(call, "rows", FEWEST_ROWS) < FEWEST_ROWS ||
        fp_arg_number(call, "age_s", 1) < 1)
        return fp_fail(err, FP_INVALID_ARGS, "keep at least %d rows and one second", FEWEST_ROWS);
    if ((limits || keeps_all ? fp_retention_set(retention, err)
                             : fp_retention_get(&retention, err)) < 0)
        return -1;
    return json_object_update_new(
        call->result,
        json_pack("{so? so?}", "age_s", retention.age_s > 0 ? json_real(retention.age_s) : NULL,
                  "rows", retention.rows ? json_integer(retention.rows) : NULL));
}

const fp_tool fp_tool_ledger_retention = {
    .name = "ledger_retention",
    .help = "Show or replace the limits on what the ledger keeps. The chain stays verifiable.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "age_s", FP_DURATION, "Drop rows, and the logs of ended jobs, that are older" },
            { "rows", FP_INTEGER, "Drop the oldest rows past this many" },
            { "keep_all", FP_BOOLEAN, "Drop nothing, as at first" },
            { 0 },
        },
    .run = set_or_show,
};
