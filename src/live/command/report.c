#include "live/command/report.h"

enum {
    MOST_CHANGES_LISTED = 1000
};

void fp_report_outcome(json_t *result, const fp_outcome *outcome)
{
    const fp_limit limit = outcome->limit;
    json_object_update_new(
        result,
        json_pack("{s:i, s:b, s:{s:f, s:I, s:f}, s:o*, s:s*, s:o*}", "exit_code",
                  outcome->exit_code, "timed_out",
                  limit == FP_LIMIT_TIMEOUT || limit == FP_LIMIT_IDLE_TIMEOUT, "usage",
                  "cpu_time_s", outcome->usage.cpu_time_s, "peak_memory",
                  (json_int_t)outcome->usage.peak_memory, "wall_time_s", outcome->wall_time_s,
                  "signal", outcome->signal ? json_integer(outcome->signal) : NULL, "limit",
                  limit == FP_LIMIT_NONE ? NULL : fp_limit_name(limit), "message",
                  outcome->message ? fp_json_bytes(outcome->message) : NULL));
}

void fp_report_step(json_t *result, const fp_step_result *step)
{
    guint count = step->changed ? step->changed->len : 0;
    json_t *list = json_array();
    for (guint i = 0; i < MIN(count, MOST_CHANGES_LISTED); i++) {
        const fp_changed_path *change = &g_array_index(step->changed, fp_changed_path, i);
        json_array_append_new(list, json_pack("{s:s#, s:o}", "status", &change->status, 1, "path",
                                              fp_json_bytes(change->path)));
    }
    json_object_set_new(result, "changed", list);
    json_object_set_new(result, "changed_count", json_integer(count));
    if (step->number > 0)
        json_object_set_new(result, "step", json_integer(step->number));
}
