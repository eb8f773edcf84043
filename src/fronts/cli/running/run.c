#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "tools/tools.h"

static void hint_at_review(const fp_invocation *cli, const json_t *result)
{
    const char *name = json_string_value(json_object_get(result, "sandbox"));
    json_int_t count = json_integer_value(json_object_get(result, "changed_count"));
    if (name && count == 0)
        fp_cli_hint(cli, "forkpen: kept %s, which changed no files", name);
    if (name && count > 0) {
        fp_cli_hint(cli, "forkpen: %lld %s changed in the sandbox %s, and none in the project",
                    count, count == 1 ? "file" : "files", name);
        fp_cli_hint(cli, "  review: forkpen diff %s   take: forkpen apply %s   drop: forkpen rm %s",
                    name, name, name);
    }
}

static int run(fp_invocation *cli)
{
    fp_cli_listen(cli);
    if (fp_cli_choose_project(cli) < 0)
        return FP_EXIT_NOT_RUN;
    if (!fp_cli_option(cli, "--rm"))
        json_object_set_new(cli->args, "keep", json_true());
    g_autoptr(json_t) result = fp_cli_call_attached(cli);
    int status = fp_cli_conclude(cli, result);
    hint_at_review(cli, result);
    return status;
}

static const fp_option run_options[] = {
    { "--name", "NAME", "name" },
    { "--rm", NULL, "rm" },
    { 0 },
};

static const fp_example run_examples[] = {
    { "forkpen run -- make test", "Build and test without touching the project" },
    { "forkpen run --name tidy -- sh -c 'rm -rf docs'",
      "Use a shell; review with `forkpen diff tidy`" },
    { "forkpen run --rm --timeout 30s --memory 512m -- ./fuzz", "Set limits, and keep nothing" },
    { 0 },
};

const fp_command fp_command_run = {
    .name = "run",
    .usage = "[--] COMMAND [ARG...]",
    .summary = "Run a command in a new sandbox over the project",
    .details =
        "The sandbox is kept if it is named or changed the project, unless --rm. With --json "
        "the output is captured and the command gets no input. The exit status is the "
        "command's, or 128+N for signal N, 124 for a timeout, 125 if forkpen failed or "
        "refused, 126 if the command cannot be executed and 127 if it is not found.",
    .examples = run_examples,
    .options = run_options,
    .shared_options = fp_sandbox_flags,
    .tool = &fp_tool_run,
    .rest_arg = "argv",
    .runs_command = true,
    .reports = true,
    .run = run,
};

static int exec(fp_invocation *cli)
{
    g_autoptr(json_t) result = fp_cli_call_attached(cli);
    if (!result || cli->json || !fp_cli_option(cli, "--detach"))
        return fp_cli_conclude(cli, result);
    fp_cli_print(cli, "%s", fp_cli_text(result, "job_id"));
    fp_cli_hint(cli, "forkpen: follow it with: forkpen logs -f %s", fp_cli_text(result, "job_id"));
    return 0;
}

static const fp_option exec_options[] = {
    { "--detach", NULL, "detach", "Run it as a job, and print the job's id" },
    { "--pty", NULL, "pty" },
    { "--env", "NAME[=VALUE]", "env", "Set a variable for this command" },
    { "--cwd", "DIR", "cwd" },
    { "--timeout", "D", "timeout_s", "End the command after this long" },
    { "--idle-timeout", "D", "idle_timeout_s" },
    { 0 },
};

const fp_command fp_command_exec = {
    .name = "exec",
    .usage = "NAME [--] COMMAND [ARG...]",
    .summary = "Run a command in a sandbox, as its next step",
    .details = "It starts in your current folder if that is in the project. What it leaves running "
               "stays. The exit status is as for `run`.",
    .examples =
        (const fp_example[]){ { "forkpen exec work -- make test", "Build on earlier steps" },
                              { "forkpen exec work --detach -- npm start", "Start a server" },
                              { 0 } },
    .options = exec_options,
    .tool = &fp_tool_run,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .rest_arg = "argv",
    .runs_command = true,
    .reports = true,
    .run = exec,
};
