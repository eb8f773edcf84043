#include "fronts/cli/options.h"

#include "fronts/cli/admin/request.h"

const fp_option fp_sandbox_flags[] = {
    { "--empty", .help = "Start in an empty folder, with no project" },
    { "--frozen", .arg = "frozen" },
    { "--image", "REF", "image",
      "Run in an OCI image: a registry reference, or the path of an OCI layout or `docker save` "
      "archive" },
    { "--provider", "P", "provider" },
    { "--provider-option", "KEY=VALUE", "provider_options" },
    { "--policy", "FILE", "policy" },
    { "--env", "NAME[=VALUE]", "env", "Set a variable; with no value, pass yours if it is set" },
    { "--ro", "PATH", "ro" },
    { "--hide", "GLOB", "hide" },
    { "--show", "PATH", "show" },
    { "--allow-net", "HOST[:PORT]", "allow_net" },
    { "--publish", "[HOST_PORT:]PORT", "publish", "Open a port of it on the host's loopback" },
    { "--secret", "NAME", "secrets", "Let it use a stored secret; $NAME is a placeholder" },
    { "--label", "KEY=VALUE", "labels" },
    { "--app", "APP", "app" },
    { "--ttl", "D", "ttl_s" },
    { "--timeout", "D", "timeout_s", "End a command after this long; by default, never" },
    { "--idle-timeout", "D", "idle_timeout_s" },
    { "--cpu-time", "D", "cpu_time_s" },
    { "--memory", "SIZE", "memory" },
    { "--cpus", "N", "cpus" },
    { "--pids", "N", "pids" },
    { "--open-files", "N", "open_files" },
    { "--disk", "SIZE", "disk" },
    { "--soft-cpus", "N", "soft_cpus" },
    { "--soft-memory", "SIZE", "soft_memory" },
    { "--soft-pids", "N", "soft_pids" },
    { "--soft-disk", "SIZE", "soft_disk" },
    { "--soft-action", "ACTION", "soft_action" },
    { "--soft-after", "D", "soft_after_s" },
    { "--soft-violations", "N", "soft_violations" },
    { 0 },
};

static void show_line(void *context, const char *line, bool is_passing)
{
    const fp_invocation *cli = context;
    if (cli->session->err_is_terminal)
        fprintf(cli->session->err, "%s\033[K\r", is_passing ? line : "");
    if (!is_passing)
        fp_cli_note(cli, "%s", line);
    fflush(cli->session->err);
}

void fp_cli_listen(fp_invocation *cli)
{
    cli->caller.tell = show_line;
    cli->caller.progress_context = cli;
}

int fp_cli_choose_project(fp_invocation *cli)
{
    fp_error err;
    if (fp_cli_option(cli, "--empty") || json_object_get(cli->args, "workspace") ||
        json_object_get(cli->args, "storage"))
        return 0;
    g_autofree char *project = fp_caller_path(&cli->caller, ".", &err);
    if (project)
        return json_object_set_new(cli->args, "project", fp_json_bytes(project));
    fp_cli_fail(cli, "%s", err.message);
    return -1;
}

json_t *fp_cli_call_attached(fp_invocation *cli)
{
    cli->caller.is_watching = true;
    if (!cli->json)
        cli->caller.attachment = cli->session->attachment;
    fp_terminal_asker asker;
    fp_cli_ask_at_terminal(cli, &asker);
    json_t *result = fp_cli_call(cli);
    cli->caller.asker = NULL;
    return result;
}

static void replay(FILE *stream, const json_t *output)
{
    if (json_is_string(output))
        fwrite(json_string_value(output), 1, json_string_length(output), stream);
}

int fp_cli_conclude(const fp_invocation *cli, json_t *result)
{
    if (!result)
        return FP_EXIT_NOT_RUN;
    const char *message = json_string_value(json_object_get(result, "message"));
    if (!cli->json) { /* A command under review ran with no streams of the caller's. */
        replay(cli->session->out, json_object_get(result, "stdout"));
        replay(cli->session->err, json_object_get(result, "stderr"));
    }
    if (cli->json)
        fp_cli_print_json(cli, result);
    else if (message)
        fp_cli_note(cli, "forkpen: %s", message);
    return (int)json_integer_value(json_object_get(result, "exit_code"));
}
