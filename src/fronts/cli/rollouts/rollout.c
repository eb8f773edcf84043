#include "fronts/cli/rollouts/rollout.h"

#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "fronts/cli/rollouts/progress.h"
#include "model/model.h"
#include "rollout/tasks/task.h"
#include "tools/tools.h"

/* clang-format off */
#define ARENA_FLAGS                                                                             \
    { "--skill", "FILE", "skill" },                                                             \
    { "--project", "DIR", "project", "A project for every task to begin with, frozen" },        \
    { "--tool", "NAME", "tools" },                                                              \
    { "--system", "TEXT", "system" },                                                           \
    { "--agent-timeout", "D", "agent_timeout_s" },                                              \
    { "--verify-timeout", "D", "verify_timeout_s" },                                            \
    { "--protect", "GLOB", "protect" },                                                         \
    { "--trust", "GLOB", "trust" }
/* clang-format on */

enum {
    EXCERPT = 160
};

static void print_summary(const fp_invocation *cli, json_t *summary)
{
    const json_t *error = json_object_get(summary, "first_error");
    const json_t *doubt = json_object_get(summary, "first_doubt");
    g_autoptr(GString) scores = g_string_new(NULL);
    const char *k;
    json_t *chance;
    fp_cli_print(cli, "attempts %.0f  tasks %.0f  graded %.0f  passed %.0f  errors %.0f",
                 fp_number(summary, "attempts", 0), fp_number(summary, "tasks", 0),
                 fp_number(summary, "graded", 0), fp_number(summary, "passed", 0),
                 fp_number(summary, "errors", 0));
    json_object_foreach (json_object_get(summary, "pass_at"), k, chance)
        g_string_append_printf(scores, "  pass@%s %.3f", k, json_number_value(chance));
    if (fp_number(summary, "graded", 0) > 0)
        fp_cli_print(cli, "mean reward %.3f%s", fp_number(summary, "mean_reward", 0), scores->str);
    if (fp_number(summary, "restored", 0) > 0)
        fp_cli_note(cli,
                    "forkpen: %.0f attempts changed guarded paths, which their verifiers got "
                    "unchanged; see "
                    "verifier.restored, and --trust",
                    fp_number(summary, "restored", 0));
    if (doubt)
        fp_cli_note(
            cli,
            "forkpen: %.0f rewards may be too low. %s would get %g with what it installed, "
            "such as %s; pass --trust PATH if that is the task's work, and else --protect PATH",
            fp_number(summary, "doubts", 0), fp_cli_text(doubt, "id"),
            fp_number(doubt, "reward", 0), fp_cli_text(doubt, "path"));
    if (error)
        fp_cli_note(cli, "forkpen: errors have no reward. The first is %s, in the %s: %s",
                    fp_cli_text(error, "id"), fp_cli_text(error, "stage"),
                    fp_cli_text(error, "message"));
}

static int add_sampling(fp_invocation *cli)
{
    static const char *const shorthands[][2] = {
        { "--temperature", "temperature" }, { "--top-p", "top_p" },
        { "--max-tokens", "max_tokens" },   { "--seed", "seed" },
        { "--logprobs", "logprobs" },       { "--token-ids", "return_token_ids" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(shorthands); i++) {
        const char *value = fp_cli_option(cli, shorthands[i][0]);
        g_autoptr(json_t) number = value ? json_loads(value, JSON_DECODE_ANY, NULL) : NULL;
        if (value && *value && !json_is_number(number))
            return fp_cli_misuse(cli, "%s takes a number, such as 0.7", shorthands[i][0]);
        if (!value)
            continue;
        json_object_update_missing_new(cli->args, json_pack("{s{}}", "sampling"));
        json_object_set_new(json_object_get(cli->args, "sampling"), shorthands[i][1],
                            json_string(*value ? value : "true"));
    }
    return 0;
}

void fp_cli_print_rollout(const fp_invocation *cli, json_t *result)
{
    if (fp_text(result, "job"))
        fp_cli_print(cli, "%s", fp_text(result, "job"));
    else
        print_summary(cli, result);
}

int fp_cli_follow_rollout(fp_invocation *cli)
{
    fp_cli_listen(cli);
    cli->caller.stream = fp_cli_open_progress(cli);
    g_autoptr(json_t) result = fp_cli_call(cli);
    g_clear_pointer(&cli->caller.stream, fclose);
    if (fp_cli_show(cli, result) != 0)
        return FP_EXIT_FAILURE;
    if (fp_text(result, "job"))
        fp_cli_hint(cli, "forkpen: follow it with `forkpen rollout attach %s`",
                    fp_cli_text(result, "out"));
    else
        fp_cli_hint(cli, "forkpen: wrote %s/trajectories.jsonl", fp_cli_text(result, "out"));
    double faults = fp_number(result, "errors", 0) + fp_number(result, "malformed", 0) +
                    fp_number(result, "doubts", 0);
    return faults > 0 ? FP_EXIT_FAILURE : 0;
}

static int rollout(fp_invocation *cli)
{
    if (add_sampling(cli) != 0)
        return FP_EXIT_USAGE;
    return json_object_get(cli->args, "out")
               ? fp_cli_follow_rollout(cli)
               : fp_cli_misuse(cli, "say where the trajectories go, with --out DIR");
}

const fp_command fp_command_rollout = {
    .name = "rollout",
    .usage = "[TASKS]",
    .summary = "Have a model attempt tasks, and write the graded trajectories",
    .details =
        "TASKS is JSON Lines of {\"prompt\": ...}, a Harbor task, or a folder of those. The same "
        "command again resumes a run, and retries the attempts that the model's endpoint or the "
        "machine failed. The exit status is 1 if a task was malformed, an attempt failed or a "
        "reward is in doubt.",
    .examples =
        (const fp_example[]){
            { "forkpen rollout tasks.jsonl --agent oracle --out check",
              "See that the tasks can be solved" },
            { "forkpen rollout tasks.jsonl --model qwen --endpoint http://127.0.0.1:8000/v1 -n 8 "
              "--out run",
              "Eight attempts at each" },
            { "forkpen rollout --from run/sort.3@4 --endpoint http://127.0.0.1:8000/v1 -n 8 --out "
              "more",
              "Eight ways on from step 4" },
            { 0 },
        },
    .options =
        (const fp_option[]){
            { "--out", "DIR", "out" },
            { "-n", "N", "n" },
            { "--agent", "AGENT", "agent" },
            FP_MODEL_FLAGS,
            { "--temperature", "T", .help = "Short for --sampling temperature=T" },
            { "--top-p", "P", .help = "The same for top_p" },
            { "--max-tokens", "N", .help = "The same for max_tokens, of one reply" },
            { "--seed", "N", .help = "The same for seed; each further attempt at a task adds 1" },
            { "--logprobs", .help = "Ask for each token's log probability" },
            { "--token-ids", .help = "Ask for token ids, as vLLM gives them" },
            { "--max-turns", "N", "max_turns" },
            { "--token-budget", "N", "token_budget" },
            { "--jobs", "N", "jobs" },
            { "--shard", "I/N", "shard" },
            { "--generate", "N", "generate" },
            { "--from", "FOLDER/ID@STEP", "from" },
            { "--keep", NULL, "keep" },
            FP_CLUSTER_FLAGS,
            ARENA_FLAGS,
            { 0 },
        },
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_rollout,
    .max_operands = 1,
    .operand_arg = "tasks",
    .reports = true,
    .run = rollout,
    .show = fp_cli_print_rollout,
};

static int show(fp_invocation *cli)
{
    static const fp_column columns[] = { { "ID", "id" },
                                         { "REWARD", "reward" },
                                         { "STEPS", "step_count" },
                                         { "STOP", "stop_reason" },
                                         { 0 } };
    g_autoptr(json_t) result = fp_cli_call(cli);
    if (!result)
        return FP_EXIT_FAILURE;
    json_t *one = json_object_get(result, "trajectory");
    if (one || cli->json) {
        fp_cli_print_json(cli, one ? one : result);
        return 0;
    }
    fp_cli_print_rows(cli, columns, json_object_get(result, "trajectories"));
    if (json_object_get(result, "next_offset"))
        fp_cli_note(cli, "forkpen: there are more; pass --offset %.0f",
                    fp_number(result, "next_offset", 0));
    print_summary(cli, json_object_get(result, "summary"));
    return 0;
}

const fp_command fp_command_rollout_show = {
    .name = "rollout show",
    .usage = "FOLDER[/ID]",
    .summary = "List a run's attempts with its pass@k, or print one trajectory",
    .examples =
        (const fp_example[]){ { "forkpen rollout show run --task sort", "One task's attempts" },
                              { 0 } },
    .options =
        (const fp_option[]){ { "--task", "ID", "task" }, { "--offset", "N", "offset" }, { 0 } },
    .tool = &fp_tool_rollout_show,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "out",
    .reports = true,
    .run = show,
};

static int export(fp_invocation *cli)
{
    json_object_set(cli->args, "runs", cli->operands);
    cli->caller.stream = cli->session->out;
    return fp_cli_report(cli);
}

const fp_command fp_command_rollout_export = {
    .name = "rollout export",
    .usage = "FOLDER[/ID]...",
    .summary = "Print trajectories as chat, ATIF or preference pairs",
    .examples =
        (const fp_example[]){
            { "forkpen rollout export run --min-reward 1 > train.jsonl",
              "What passed, for fine-tuning" },
            { "forkpen rollout export run --format pairs > dpo.jsonl", "Preference pairs" },
            { 0 },
        },
    .options =
        (const fp_option[]){
            { "--format", "FORMAT", "format" },
            { "--min-reward", "R", "min_reward" },
            { "--max-reward", "R", "max_reward" },
            { "--unique", NULL, "unique" },
            { 0 },
        },
    .tool = &fp_tool_rollout_export,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = export,
};

/* Each from a little before where they part. */
static void print_difference(const fp_invocation *cli, const json_t *difference)
{
    g_autofree char *was = fp_cli_describe(json_object_get(difference, "recorded"));
    g_autofree char *is = fp_cli_describe(json_object_get(difference, "now"));
    size_t same = 0;
    while (was[same] && was[same] == is[same])
        same++;
    size_t start = same > EXCERPT / 2 ? same - EXCERPT / 2 : 0;
    if (json_object_get(difference, "step"))
        fp_cli_print(cli, "%s differs at step %.0f, in the %s of call %.0f (%s)",
                     fp_cli_text(difference, "id"), fp_number(difference, "step", 0),
                     fp_cli_text(difference, "what"), fp_number(difference, "call", 0),
                     fp_cli_text(difference, "tool"));
    else
        fp_cli_print(cli, "%s differs in its reward", fp_cli_text(difference, "id"));
    fp_cli_print(cli, "  recorded: %s%.*s", start ? "..." : "", EXCERPT, was + start);
    fp_cli_print(cli, "  now:      %s%.*s", start ? "..." : "", EXCERPT, is + start);
}

static void print_replay(const fp_invocation *cli, json_t *result)
{
    const json_t *differences = json_object_get(result, "differences");
    for (size_t i = 0; i < json_array_size(differences); i++)
        print_difference(cli, json_array_get(differences, i));
    fp_cli_print(cli, "replayed %.0f  differing %.0f  skipped %.0f",
                 fp_number(result, "replayed", 0), fp_number(result, "differing", 0),
                 fp_number(result, "skipped", 0));
}

static int replay(fp_invocation *cli)
{
    g_autoptr(json_t) result = fp_cli_call(cli);
    int status = fp_cli_show(cli, result);
    return json_array_size(json_object_get(result, "differences")) > 0 ? FP_EXIT_FAILURE : status;
}

const fp_command fp_command_replay = {
    .name = "replay",
    .usage = "FOLDER[/ID]",
    .summary = "Run a trajectory again with no model, and say where it first differs",
    .details =
        "It takes the tasks, the image, the skill and the limits from the run's folder. The exit "
        "status is 1 if anything differs. Attempts that failed are skipped.",
    .examples = (const fp_example[]){ { "forkpen replay run/sort.3", "One trajectory" }, { 0 } },
    .options = (const fp_option[]){ { "--tasks", "TASKS", "tasks" }, ARENA_FLAGS, { 0 } },
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_replay,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "trajectory",
    .reports = true,
    .run = replay,
    .show = print_replay,
};
