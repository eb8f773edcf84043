#include "rollout/attempt.h"

#include <math.h>

#include "base/later.h"
#include "drive/feed.h"
#include "rollout/backstage.h"
#include "rollout/conversation.h"
#include "rollout/grading/grade.h"
#include "rollout/output/record.h"
#include "rollout/room.h"

typedef struct {
    fp_conversation talk;
    char *id;
    fp_id sandbox;
    gint64 began; /* since the epoch */
} attempt;

char *fp_attempt_id(const fp_attempt_plan *plan, const char *task_id, int64_t number)
{
    return plan->script ? g_strdup_printf("%s+%zu.%jd", fp_text(plan->script, "id"),
                                          plan->script_steps, (intmax_t)number)
                        : g_strdup_printf("%s.%jd", task_id, (intmax_t)number);
}

static bool is_oracles(const fp_attempt_plan *plan)
{
    const char *agent = plan->script ? fp_text(plan->script, "agent") : plan->agent;
    return g_strcmp0(agent, FP_AGENT_ORACLE) == 0;
}

static GStrv choose_tools(const fp_attempt_plan *plan)
{
    if (!plan->script)
        return g_strdupv(is_oracles(plan) ? (char *[]){ "run", NULL } : plan->arena->tools);
    const json_t *tools = json_object_get(plan->script, "tools");
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const char *name = fp_text(json_object_get(json_array_get(tools, i), "function"), "name");
        g_strv_builder_add(names, name ? name : "");
    }
    return g_strv_builder_end(names);
}

static void open_conversation(fp_conversation *talk)
{
    const json_t *old = json_object_get(talk->plan->script, "messages");
    g_autoptr(json_t) opening =
        old ? NULL : fp_opening_messages(talk->task, talk->actor->scope->given);
    json_array_extend(talk->messages, opening);
    for (size_t i = 0, end = fp_step_position(old, 0); i < end; i++)
        json_array_append(talk->messages, json_array_get(old, i));
}

static int begin(attempt *self, fp_error *err)
{
    fp_conversation *talk = &self->talk;
    const fp_attempt_plan *plan = talk->plan;
    const json_t *task = talk->task;
    if (is_oracles(plan) && !fp_text(task, "solution") && !fp_text(task, "expected"))
        return fp_fail(err, FP_NOT_FOUND, "the task has no solution for the oracle to run");
    g_autoptr(json_t) labels =
        plan->keep ? json_pack("{ss}", "attempt", self->id) : fp_scratch_labels();
    fp_sandbox_spec spec = { .labels = labels,
                             .ttl_s = plan->keep ? fp_number(plan->arena->args, "ttl_s", 0) : 0 };
    fp_caller giver = plan->arena->caller;
    giver.ignores_skill = is_oracles(plan);
    g_auto(GStrv) tools = choose_tools(plan);
    if (fp_arena_enter(plan->arena, task, &spec, &self->sandbox, err) < 0 ||
        (is_oracles(plan) && fp_text(task, "folder") &&
         fp_backstage_upload(&giver, &self->sandbox, task, "solution", "/", err) < 0) ||
        !(talk->actor = fp_actor_new(&giver, self->sandbox.text, (const char *const *)tools, err)))
        return -1;
    if (is_oracles(plan))
        talk->actor->env = json_object_get(task, "solution_env");
    open_conversation(talk);
    return 0;
}

/* Returns the grade. */
static json_t *carry_out(attempt *self, json_t *task, fp_room *room)
{
    fp_error err;
    fp_conversation *talk = &self->talk;
    const fp_arena *arena = talk->plan->arena;
    g_auto(fp_room) for_verifier = { 0 };
    if (fp_arena_adopt(arena, task, &err) < 0 ||
        fp_room_take(room, fp_share_of_attempt(task), &arena->caller, &err) < 0 ||
        begin(self, &err) < 0 || fp_conversation_hold(talk, &err) < 0 ||
        fp_room_take(&for_verifier, fp_share_of_command(task), &arena->caller, &err) < 0) {
        talk->stop_reason = "error";
        return fp_grade_of_failure(talk->stage, &err);
    }
    if (talk->difference && !talk->plan->agent)
        return json_object();
    return fp_grade(&arena->caller, task, &self->sandbox, fp_conversation_answer(talk));
}

static json_t *describe_origin(const fp_conversation *talk)
{
    const fp_attempt_plan *plan = talk->plan;
    return plan->script
               ? json_pack("{sO sI sO*}", "trajectory", json_object_get(plan->script, "id"), "step",
                           (json_int_t)plan->script_steps, "difference", talk->difference)
               : NULL;
}

/* What a listing needs comes before `messages`: see fp_record_parse. */
static json_t *make_record(const attempt *self, json_t *grade)
{
    const fp_conversation *talk = &self->talk;
    const fp_attempt_plan *plan = talk->plan;
    const json_t *task = talk->task;
    json_t *record = json_pack(
        "{si ss sO sO sI ss? so sO? sO* ss sO? sI s{sI sI} so sf ss* so*}", "format",
        FP_RECORD_FORMAT, "id", self->id, "task", json_object_get(task, "id"), "task_sha256",
        json_object_get(task, "sha256"), "attempt", (json_int_t)talk->number, "agent", plan->agent,
        "model", fp_json_bytes(plan->model ? plan->model->name : NULL), "reward",
        json_object_get(grade, "reward"), "rewards", json_object_get(grade, "rewards"),
        "stop_reason", talk->stop_reason, "error", json_object_get(grade, "error"), "step_count",
        (json_int_t)json_array_size(talk->steps), "usage", "prompt_tokens",
        (json_int_t)talk->prompt_tokens, "completion_tokens", (json_int_t)talk->completion_tokens,
        "started", fp_json_time(self->began), "elapsed_s",
        round((double)(g_get_real_time() - self->began) / 1000) / 1000, "sandbox",
        plan->keep && *self->sandbox.text ? self->sandbox.text : NULL, "from",
        describe_origin(talk));
    json_object_update_new(
        record, json_pack("{sO* sO so sO sO*}", "verifier", json_object_get(grade, "verifier"),
                          "messages", talk->messages, "tools",
                          talk->actor ? json_incref(talk->actor->tools) : json_array(), "steps",
                          talk->steps, "metadata", json_object_get(task, "metadata")));
    return record;
}

json_t *fp_attempt_make(const fp_attempt_plan *plan, json_t *task, int64_t number,
                        fp_http_client *client)
{
    fp_error ignored;
    g_auto(fp_room) room = { 0 };
    g_autofree char *id = fp_attempt_id(plan, fp_text(task, "id"), number);
    g_autoptr(json_t) messages = json_array();
    g_autoptr(json_t) steps = json_array();
    attempt self = { { plan, task, number, client, .messages = messages, steps,
                       .stage = "environment" },
                     id,
                     .began = g_get_real_time() };
    g_autoptr(json_t) grade = carry_out(&self, task, &room);
    /* Its commands were cut short then, which looks like any failure of the agent's. */
    json_t *record = fp_caller_is_gone(&plan->arena->caller) ? NULL : make_record(&self, grade);
    if (record && plan->keep)
        fp_backstage_halt(&self.sandbox, &ignored);
    else
        fp_backstage_remove(&self.sandbox);
    g_clear_pointer(&self.talk.actor, fp_actor_free);
    json_decref(self.talk.difference);
    fp_later_run();
    return record;
}
