#include "fronts/cli/commands.h"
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
    fp_error err;
    if (!fp_cli_option(cli, "--empty")) {
        g_autofree char *project = fp_caller_path(&cli->caller, ".", &err);
        if (!project)
            return fp_cli_fail(cli, "%s", err.message);
        json_object_set_new(cli->args, "project", fp_json_bytes(project));
    }
    if (!fp_cli_option(cli, "--rm"))
        json_object_set_new(cli->args, "keep", json_true());
    cli->caller.is_watching = true;
    if (!cli->json)
        cli->caller.attachment = cli->session->attachment;

    g_autoptr(json_t) result = fp_cli_call(cli);
    if (!result)
        return FP_EXIT_NOT_RUN;
    const char *message = json_string_value(json_object_get(result, "message"));
    if (cli->json)
        fp_cli_print_json(cli, result);
    else if (message)
        fp_cli_note(cli, "forkpen: %s", message);
    hint_at_review(cli, result);
    return (int)json_integer_value(json_object_get(result, "exit_code"));
}

static const fp_option run_options[] = {
    { "--name", "NAME", "name" },
    { "--rm", NULL, "rm" },
    { "--empty", .help = "Start in an empty folder, with no project" },
    { "--env", "NAME[=VALUE]", "env", "Set a variable; with no value, pass yours if it is set" },
    { "--ro", "PATH", "ro" },
    { "--hide", "GLOB", "hide" },
    { "--show", "PATH", "show" },
    { "--timeout", "D", "timeout_s", "End the command after this long; by default, never" },
    { "--idle-timeout", "D", "idle_timeout_s" },
    { "--cpu-time", "D", "cpu_time_s" },
    { "--memory", "SIZE", "memory" },
    { "--cpus", "N", "cpus" },
    { "--pids", "N", "pids" },
    { "--open-files", "N", "open_files" },
    { "--disk", "SIZE", "disk" },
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
    .tool = &fp_tool_run,
    .rest_arg = "argv",
    .runs_command = true,
    .reports = true,
    .run = run,
};
