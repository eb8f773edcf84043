/* Tools for a trainer that owns the agent's loop: a task's sandbox, and then its grade. */
#include "core/target.h"
#include "drive/actor.h"
#include "rollout/arena.h"
#include "rollout/backstage.h"
#include "rollout/episode.h"
#include "rollout/grading/grade.h"
#include "rollout/room.h"
#include "rollout/settings.h"
#include "rollout/tasks/set.h"
#include "tools/sandboxes/sandbox_options.h"
#include "tools/tools.h"

enum {
    FRESH_S = 600,
    DEFAULT_TTL_S = 86400,
};

static fp_stages *shared_stages(void)
{
    static fp_stages *stages;
    if (g_once_init_enter(&stages))
        g_once_init_leave(&stages, fp_stages_new(FRESH_S));
    return stages;
}

static json_t *find_task(const fp_call *call, const fp_arena *arena, fp_error *err)
{
    json_t *given = json_object_get(call->args, "task");
    const char *id = fp_arg_string(call, "id"), *tasks = fp_arg_string(call, "tasks");
    g_autofree char *line = given ? fp_json_text(given, 0) : NULL;
    if (!given == !tasks) {
        fp_error_set(err, FP_MISSING_ARGS, "episode_start needs either task or tasks");
        return NULL;
    }
    if (line)
        return fp_task_from_line(line, strlen(line), "episode", err);
    g_autofree char *path = fp_caller_path(call->caller, tasks, err);
    g_autoptr(fp_task_set) set = !path || fp_arena_conceal(arena, path, err) < 0
                                     ? NULL
                                     : fp_task_set_open(path, NULL, NULL, err);
    if (set && !id && set->entries->len + set->malformed > 1) {
        fp_error_set(err, FP_MISSING_ARGS, "there are several tasks; give one's id");
        return NULL;
    }
    const fp_task_entry *entry = !set ? NULL
                                 : id ? fp_task_set_find(set, id, NULL, err)
                                      : set->entries->pdata[0];
    return entry ? fp_task_set_load(set, entry, err) : NULL;
}

static int start(fp_call *call, fp_error *err)
{
    g_auto(fp_arena) arena = { 0 };
    fp_run_settle_paths(call);
    g_autoptr(json_t) task =
        fp_arena_open(&arena, call, shared_stages(), err) < 0 ? NULL : find_task(call, &arena, err);
    if (!task || fp_arena_adopt(&arena, task, err) < 0)
        return -1;
    g_autoptr(json_t) labels = json_pack("{sO}", "episode", json_object_get(task, "id"));
    fp_sandbox_spec spec = { .labels = labels,
                             .ttl_s = fp_arg_number(call, "ttl_s", DEFAULT_TTL_S) };
    fp_autoremove fp_id sandbox = { 0 };
    g_autoptr(fp_actor) actor = NULL;
    if (fp_arena_enter(&arena, task, &spec, &sandbox, err) < 0 ||
        fp_episode_store(&sandbox, task, err) < 0 ||
        !(actor = fp_actor_new(&arena.caller, sandbox.text, (const char *const *)arena.tools, err)))
        return -1;
    g_autoptr(fp_settings) settings = fp_sandbox_settings(sandbox.text, &sandbox, err);
    if (!settings)
        return -1;
    fp_call_enter(call, &sandbox, settings);
    json_object_update_new(call->result, json_pack("{ss sO so sO sO*}", "sandbox", sandbox.text,
                                                   "task", json_object_get(task, "id"), "messages",
                                                   fp_opening_messages(task, actor->scope->given),
                                                   "tools", actor->tools, "agent_timeout_s",
                                                   json_object_get(task, "agent_timeout_s")));
    sandbox = (fp_id){ 0 };
    return 0;
}

const fp_tool fp_tool_episode_start = {
    .name = "episode_start",
    .help = "Make a sandbox in which a task begins, and return it with the opening messages and "
            "the tools to offer. It lasts until it is graded, or for ttl_s: a day.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "task", FP_OBJECT, "The task, as a line of JSON Lines has it" },
            { "tasks", FP_STRING, "Or a JSON Lines file, a Harbor task, or a folder of those" },
            { "id", FP_STRING, "Which of those" },
            FP_ARENA_ARGS,
            { 0 },
        },
    .shared_args = fp_sandbox_options,
    .run = start,
};

static int grade(fp_call *call, fp_error *err)
{
    fp_id sandbox;
    fp_caller caller = fp_quiet_caller(call->caller);
    g_auto(fp_room) room = { 0 };
    g_autoptr(fp_settings) settings =
        fp_sandbox_settings(fp_arg_string(call, "sandbox"), &sandbox, err);
    g_autoptr(json_t) task = settings ? fp_episode_recall(&sandbox, err) : NULL;
    if (!task || fp_room_take(&room, fp_share_of_verifier(task), &caller, err) < 0)
        return -1;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(task, "verifier_env"), name, value)
        fp_call_add_secret(call, json_string_value(value));
    fp_call_enter(call, &sandbox, settings);
    fp_call_mark_started(call);
    g_autoptr(json_t) outcome = fp_grade(&caller, task, &sandbox, fp_arg_string(call, "answer"));
    const json_t *error = json_object_get(outcome, "error");
    if (error) {
        json_object_set(call->details, "stage", json_object_get(error, "stage"));
        json_object_set(call->details, "verifier", json_object_get(outcome, "verifier"));
        return fp_fail(err, fp_code_named(fp_text(error, "code")), "%s", fp_text(error, "message"));
    }
    if (!fp_arg_boolean(call, "keep"))
        fp_backstage_remove(&sandbox);
    return json_object_update(call->result, outcome);
}

const fp_tool fp_tool_episode_grade = {
    .name = "episode_grade",
    .help = "End an episode's processes, grade it in a fork, and remove its sandbox. If there can "
            "be no grade, the call fails and the sandbox stays.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            FP_SANDBOX_ARG,
            { "answer", FP_STRING, "The agent's final message" },
            { "keep", FP_BOOLEAN, "Do not remove the sandbox" },
            { 0 },
        },
    .run = grade,
};
