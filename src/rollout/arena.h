/* Where tasks are attempted: the operator's options, and the sandboxes prepared with them. */
#pragma once

#include "core/tool.h"
#include "rollout/stages.h"
#include "rollout/tasks/task.h"
#include "sandbox/sandbox.h"

/* Beside the options of a new sandbox, for a tool that has an arena. */
/* clang-format off */
#define FP_ARENA_ARGS                                                                              \
    { "skill", FP_STRING, "A skill's file or folder, for its prompt, tools, files and packages" }, \
    { "tools", FP_STRINGS, "The tools to offer; by default the shell, the file tools and what "    \
      "else the skill declares" },                                                                 \
    { "system", FP_STRING, "A system prompt, after the skill's and in place of a task's" },        \
    { "agent_timeout_s", FP_DURATION, "Time for all of an attempt's tool calls together" },        \
    { "verify_timeout_s", FP_DURATION, "Time for a verifier; the task's, else 10m" },              \
    { "protect", FP_STRINGS, "More paths that the verifier gets as they were at the start" },      \
    { "trust", FP_STRINGS, "Guarded paths that the verifier gets as the agent left them" }
/* clang-format on */

typedef struct {
    fp_caller caller; /* the operator, with no streams */
    json_t *args;
    json_t *options; /* those of them that are sandbox_create's */
    GStrv tools;     /* or NULL */
    fp_stages *stages;
    const fp_policy *policy;
} fp_arena;

/* Borrows from the call, and `stages`. */
int fp_arena_open(fp_arena *arena, const fp_call *call, fp_stages *stages, fp_error *err);
void fp_arena_clear(fp_arena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_arena, fp_arena_clear)

/* The same caller for calls whose output is not its own. */
fp_caller fp_quiet_caller(const fp_caller *caller);

/* Keeps a path of the host, which need not exist yet, from the agent; or fails if it cannot. */
int fp_arena_conceal(const fp_arena *arena, const char *path, fp_error *err);

/* Gives a task the options that override its own, and its variables' values. */
int fp_arena_adopt(const fp_arena *arena, json_t *task, fp_error *err);

/* A new sandbox in which an adopted task begins. `spec` needs no settings. */
int fp_arena_enter(const fp_arena *arena, const json_t *task, const fp_sandbox_spec *spec,
                   fp_id *sandbox, fp_error *err);

/* The messages that an agent begins with there. */
json_t *fp_opening_messages(const json_t *task, const fp_settings *settings);

/* A reference to settings as a task narrows them for its "agent" or its "verifier". */
fp_settings *fp_settings_for_phase(fp_settings *settings, const json_t *task, const char *phase);
