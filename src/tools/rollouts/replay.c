/* The tool that takes trajectories' steps again. */
#include "drive/feed.h"
#include "rollout/attempt.h"
#include "rollout/output/record.h"
#include "rollout/settings.h"
#include "rollout/tasks/set.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

enum {
    MOST_LISTED = 100
};

typedef struct {
    const fp_arena *arena;
    fp_task_set *tasks;
    json_t *differences;
    int64_t replayed, differing, skipped;
} replaying;

static json_t *find_difference(json_t *recorded, json_t *now)
{
    json_t *in_step = json_object_get(json_object_get(now, "from"), "difference");
    json_t *was = json_object_get(recorded, "reward"), *is = json_object_get(now, "reward");
    if (in_step)
        return json_incref(in_step);
    if (fp_record_has_failed(now))
        return json_pack("{ss sO? sO}", "what", "error", "recorded", was, "now",
                         json_object_get(json_object_get(now, "error"), "message"));
    g_autofree char *was_text = was ? fp_json_text(was, 0) : NULL, *is_text = fp_json_text(is, 0);
    bool is_same =
        g_strcmp0(was_text, is_text) == 0 || (json_is_number(was) && json_is_number(is) &&
                                              json_number_value(was) == json_number_value(is));
    return is_same ? NULL : json_pack("{ss sO? sO?}", "what", "reward", "recorded", was, "now", is);
}

static int replay_one(replaying *work, json_t *record, fp_error *err)
{
    if (fp_record_has_failed(record)) {
        work->skipped++;
        return 0;
    }
    const fp_task_entry *entry =
        fp_task_set_find(work->tasks, fp_text(record, "task"), fp_text(record, "task_sha256"), err);
    g_autoptr(json_t) task = entry ? fp_task_set_load(work->tasks, entry, err) : NULL;
    if (!task)
        return -1;
    size_t steps = 0;
    const json_t *messages = json_object_get(record, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        steps += g_strcmp0(fp_text(json_array_get(messages, i), "role"), "assistant") == 0;
    fp_attempt_plan plan = { work->arena, .script = record, .script_steps = steps };
    g_autoptr(json_t) now = fp_attempt_make(&plan, task, 1, NULL);
    if (!now)
        return fp_fail(err, FP_INTERRUPTED, "the replay was interrupted");
    g_autoptr(json_t) difference = find_difference(record, now);
    work->replayed++;
    if (difference && work->differing++ < MOST_LISTED) {
        json_object_set(difference, "id", json_object_get(record, "id"));
        json_array_append(work->differences, difference);
    }
    return 0;
}

static int replay_all(replaying *work, const fp_reference *reference, fp_error *err)
{
    g_auto(fp_lines) lines = { 0 };
    g_autoptr(json_t) record = reference->id ? fp_reference_find(reference, err) : NULL;
    if (reference->id)
        return record ? replay_one(work, record, err) : -1;
    int status = fp_records_open(&lines, reference->path, err);
    while (status >= 0 && (status = fp_records_next(&lines, true, &record, err)) > 0)
        status = replay_one(work, record, err);
    return status;
}

static int replay(fp_call *call, fp_error *err)
{
    g_auto(fp_reference) reference = { 0 };
    g_autoptr(fp_stages) stages = fp_stages_new(0);
    g_auto(fp_arena) arena = { 0 };
    if (fp_reference_read(&reference, call->caller, fp_arg_string(call, "trajectory"), err) < 0 ||
        fp_run_inherit(call, reference.folder, err) < 0 ||
        fp_arena_open(&arena, call, stages, err) < 0)
        return -1;
    g_autofree char *path = fp_caller_path(call->caller, fp_arg_string(call, "tasks"), err);
    if (!path || fp_arena_conceal(&arena, path, err) < 0 ||
        fp_arena_conceal(&arena, reference.folder, err) < 0)
        return -1;
    g_autoptr(fp_task_set) tasks = fp_task_set_open(path, NULL, NULL, err);
    g_autoptr(json_t) differences = json_array();
    replaying work = { &arena, tasks, differences };
    fp_call_mark_started(call);
    if (!tasks || replay_all(&work, &reference, err) < 0)
        return -1;
    if (work.replayed == 0)
        return fp_fail(err, FP_NOT_FOUND,
                       "there is nothing to replay: an attempt that failed is not whole");
    return json_object_update_new(call->result,
                                  json_pack("{sI sI sI sO}", "replayed", (json_int_t)work.replayed,
                                            "differing", (json_int_t)work.differing, "skipped",
                                            (json_int_t)work.skipped, "differences", differences));
}

const fp_tool fp_tool_replay = {
    .name = "replay",
    .help = "Make a trajectory's tool calls again, with no model, and report the first step whose "
            "result or changes differ, or else a different reward.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "trajectory", FP_STRING, "FOLDER/ID, or a run's folder for all that it holds",
              .required = true },
            { "tasks", FP_STRING, "Where the tasks are, if they have moved" },
            FP_ARENA_ARGS,
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = replay,
};
