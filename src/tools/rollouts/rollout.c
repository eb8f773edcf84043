/* The tool that makes many graded attempts at tasks. */
#include "drive/feed.h"
#include "ledger/canonical.h"
#include "rollout/cluster/submit.h"
#include "rollout/generate.h"
#include "rollout/settings.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/supplies/skill_option.h"
#include "tools/tools.h"

#define GENERATED "tasks.jsonl"

enum {
    DEFAULT_TURNS = 50,
    DEFAULT_JOBS = 16,
    MOST_JOBS = 1024,
    MOST_ATTEMPTS = 1 << 20,
    MOST_IN_ALL = 1 << 28,
    MOST_GENERATED = 10000,
};

static int read_count(const fp_call *call, const char *name, int64_t usual, int64_t most,
                      int64_t *count, fp_error *err)
{
    *count = fp_arg_integer(call, name, usual);
    return !json_object_get(call->args, name) || (*count >= 1 && *count <= most)
               ? 0
               : fp_fail(err, FP_INVALID_ARGS, "%s must be from 1 to %jd", name, (intmax_t)most);
}

/* Shard N is shard 0, so that they can be counted from either. */
static int read_shard(const fp_call *call, fp_rollout *rollout, fp_error *err)
{
    const char *given = fp_arg_string(call, "shard");
    g_auto(GStrv) parts = g_strsplit(given ? given : "0/1", "/", 2);
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_signed(parts[1], 10, 1, G_MAXINT, &rollout->shards, NULL) ||
        !g_ascii_string_to_signed(parts[0], 10, 0, rollout->shards, &rollout->shard, NULL))
        return fp_fail(err, FP_INVALID_ARGS, "a shard is I/N with I up to N, such as 2/8");
    rollout->shard %= rollout->shards;
    return 0;
}

static int read_numbers(const fp_call *call, fp_rollout *rollout, fp_error *err)
{
    fp_attempt_plan *plan = &rollout->plan;
    bool failed =
        read_count(call, "n", 1, MOST_ATTEMPTS, &rollout->attempts, err) < 0 ||
        read_count(call, "jobs", DEFAULT_JOBS, MOST_JOBS, &rollout->jobs, err) < 0 ||
        read_count(call, "max_turns", DEFAULT_TURNS, MOST_ATTEMPTS, &plan->max_turns, err) < 0 ||
        read_count(call, "token_budget", 0, G_MAXINT, &plan->token_budget, err) < 0;
    return failed ? -1 : read_shard(call, rollout, err);
}

/* TRAJECTORY@STEP. The run that it is of gives the call what that leaves out. */
static json_t *read_origin(fp_call *call, size_t *steps, fp_error *err)
{
    const char *given = fp_arg_string(call, "from"), *at = strrchr(given, '@');
    g_auto(fp_reference) reference = { 0 };
    guint64 step;
    if (!at || !g_ascii_string_to_unsigned(at + 1, 10, 0, G_MAXINT, &step, NULL)) {
        fp_error_set(err, FP_INVALID_ARGS, "--from takes FOLDER/ID@STEP, such as out/sort.1@3");
        return NULL;
    }
    g_autofree char *name = g_strndup(given, (size_t)(at - given));
    g_autoptr(json_t) record = fp_reference_read(&reference, call->caller, name, err) < 0
                                   ? NULL
                                   : fp_reference_find(&reference, err);
    if (!record || fp_run_inherit(call, reference.folder, err) < 0)
        return NULL;
    const json_t *recorded = json_object_get(record, "steps");
    size_t last = json_array_size(recorded);
    while (last > 0 &&
           json_array_size(json_object_get(json_array_get(recorded, last - 1), "calls")) == 0)
        last--;
    if (step > last || json_array_size(json_object_get(record, "messages")) == 0) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "%.200s made calls in %zu steps; branch after one of those",
                     fp_text(record, "id"), last);
        return NULL;
    }
    *steps = step;
    return g_steal_pointer(&record);
}

static int keep_key_outside(const fp_call *call, const fp_model *model, fp_error *err)
{
    g_autofree char *all = model ? fp_json_text(call->args, 0) : NULL;
    return model && fp_model_key_is_in(model, all)
               ? fp_fail(err, FP_DENIED,
                         "an argument, such as --env, holds the model's key, which must stay out "
                         "of sandboxes and output")
               : 0;
}

/* Drafts are kept, so that a resumed run has the same ones. */
static int generate(fp_call *call, const fp_rollout *rollout, fp_error *err)
{
    g_autoptr(fp_skill) skill = NULL;
    g_autofree char *path = g_build_filename(rollout->folder->path, GENERATED, NULL);
    int64_t count;
    if (read_count(call, "generate", 0, MOST_GENERATED, &count, err) < 0 ||
        fp_skill_from_call(call, &skill, err) < 0)
        return -1;
    if (!skill || !rollout->plan.model)
        return fp_fail(err, FP_MISSING_ARGS, "--generate needs --skill and --model");
    json_object_set_new(call->args, "tasks", fp_json_bytes(path));
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return 0;
    if (rollout->shards > 1)
        return fp_fail(err, FP_INVALID_ARGS,
                       "each shard would draft other tasks; generate them in one run first");
    g_autoptr(GString) lines =
        fp_generate_tasks(rollout->plan.model, skill->text, count, call->caller, err);
    return lines ? fp_run_folder_write(rollout->folder, GENERATED, lines->str, err) : -1;
}

static void complain(const void *caller, const char *message)
{
    fp_feed(caller, "rollout_malformed", json_pack("{so}", "message", fp_json_bytes(message)));
}

static fp_task_set *open_tasks(const fp_call *call, const fp_arena *arena, fp_error *err)
{
    g_autofree char *path = fp_caller_path(call->caller, fp_arg_string(call, "tasks"), err);
    return !path || fp_arena_conceal(arena, path, err) < 0
               ? NULL
               : fp_task_set_open(path, fp_arg_string(call, "from") ? NULL : complain, call->caller,
                                  err);
}

/* A path stays the same while its file is edited. */
static int add_digests(const fp_call *call, json_t *settings, fp_error *err)
{
    g_autoptr(fp_skill) skill = NULL;
    if (fp_skill_from_call(call, &skill, err) < 0)
        return -1;
    if (skill)
        json_object_set_new(settings, "skill_sha256",
                            json_string(fp_sha256(skill->text, strlen(skill->text)).text));
    if (call->policy != fp_policy_default())
        json_object_set_new(settings, "policy_sha256", json_string(call->policy->hash));
    return 0;
}

static int run_tasks(fp_call *call, fp_rollout *rollout, fp_error *err)
{
    const json_t *script = rollout->plan.script;
    const fp_task_set *tasks = rollout->tasks;
    if (script && !(rollout->only = fp_task_set_find(tasks, fp_text(script, "task"),
                                                     fp_text(script, "task_sha256"), err)))
        return -1;
    if (tasks->entries->len * rollout->attempts > MOST_IN_ALL)
        return fp_fail(err, FP_TOO_LARGE, "a run may have %d attempts at most; split its tasks",
                       MOST_IN_ALL);
    g_autoptr(json_t) settings = rollout->settings = fp_run_settings_of(call);
    if (add_digests(call, settings, err) < 0)
        return -1;
    if (script)
        json_object_set_new(
            settings, "from",
            json_sprintf("%s@%zu", fp_text(script, "id"), rollout->plan.script_steps));
    int64_t malformed = script ? 0 : tasks->malformed;
    json_object_update_new(call->result,
                           json_pack("{so sI so*}", "out", fp_json_bytes(rollout->folder->path),
                                     "malformed", (json_int_t)malformed, "first_malformed",
                                     malformed ? fp_json_bytes(tasks->first_fault.message) : NULL));
    return fp_rollout_run_anywhere(call, rollout, err);
}

static int run_in_arena(fp_call *call, fp_rollout *rollout, fp_error *err)
{
    const fp_arena *arena = rollout->plan.arena;
    bool generates = json_object_get(call->args, "generate");
    if (generates == (fp_arg_string(call, "tasks") != NULL))
        return fp_fail(err, FP_MISSING_ARGS, "name the tasks, or else pass --generate or --from");
    g_autofree char *out = fp_caller_path(call->caller, fp_arg_string(call, "out"), err);
    g_autoptr(fp_task_set) tasks = NULL;
    if (!out || fp_arena_conceal(arena, out, err) < 0 ||
        (!generates && !(tasks = open_tasks(call, arena, err))) ||
        fp_call_require_started(call, err) < 0)
        return -1;
    g_autoptr(fp_run_folder) folder = rollout->folder = fp_run_folder_open(out, call->caller, err);
    if (!folder || (generates &&
                    (generate(call, rollout, err) < 0 || !(tasks = open_tasks(call, arena, err)))))
        return -1;
    rollout->tasks = tasks;
    return run_tasks(call, rollout, err);
}

static int roll_out(fp_call *call, fp_error *err)
{
    fp_rollout rollout = { call->caller, .plan.keep = fp_arg_boolean(call, "keep") };
    fp_attempt_plan *plan = &rollout.plan;
    json_object_update_missing_new(call->args, json_pack("{ss}", "agent", FP_AGENT_MODEL));
    plan->agent = fp_arg_string(call, "agent");
    g_autoptr(json_t) script = NULL;
    g_autoptr(fp_model) model = NULL;
    if (fp_cluster_check_args(call, err) < 0 ||
        (fp_arg_string(call, "from") && !(script = read_origin(call, &plan->script_steps, err))) ||
        (g_str_equal(plan->agent, FP_AGENT_MODEL) && !(model = fp_model_from_call(call, err))) ||
        keep_key_outside(call, model, err) < 0 || read_numbers(call, &rollout, err) < 0)
        return -1;
    if (script && (g_str_equal(plan->agent, FP_AGENT_ORACLE) ||
                   g_strcmp0(fp_text(script, "agent"), FP_AGENT_ORACLE) == 0))
        return fp_fail(err, FP_INVALID_ARGS,
                       "the oracle has the solution, so no branch is from it or for it");
    fp_run_settle_paths(call);
    g_autoptr(fp_stages) stages = fp_stages_new(0);
    g_auto(fp_arena) arena = { 0 };
    plan->arena = &arena;
    plan->model = model;
    plan->script = script;
    return fp_arena_open(&arena, call, stages, err) < 0 ? -1 : run_in_arena(call, &rollout, err);
}

const fp_tool fp_tool_rollout = {
    .name = "rollout",
    .help = "Have an agent attempt each task several times, each in a fork of the task's sandbox, "
            "and write the graded trajectories to a folder. The same call again resumes the run.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "tasks", FP_STRING, "A JSON Lines file, a Harbor task, or a folder of those" },
            { "out", FP_STRING, "The folder for trajectories.jsonl", .required = true },
            { "n", FP_INTEGER, "Attempts at each task; 1" },
            { "agent", FP_STRING,
              "model (the default); oracle, which runs the task's solution; or idle",
              .choices =
                  (const char *const[]){ FP_AGENT_MODEL, FP_AGENT_ORACLE, FP_AGENT_IDLE, NULL } },
            FP_MODEL_ARGS,
            { "max_turns", FP_INTEGER, "Messages of the agent in one attempt; 50" },
            { "token_budget", FP_INTEGER, "Tokens that the model may write in one attempt" },
            { "jobs", FP_INTEGER, "Attempts at once, as far as the machine has room; 16" },
            { "shard", FP_STRING, "I/N: make only the Ith of N shares of the attempts" },
            { "generate", FP_INTEGER, "Have the model draft this many tasks from the skill" },
            { "from", FP_STRING, "FOLDER/ID@STEP: go on from that step of a trajectory" },
            { "keep", FP_BOOLEAN, "Keep each attempt's sandbox" },
            FP_CLUSTER_ARGS,
            FP_ARENA_ARGS,
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = roll_out,
};
