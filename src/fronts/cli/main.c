#include <stdlib.h>

#include "base/files.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/help/help.h"
#include "fronts/cli/parse.h"

/* Follows each -C in turn. `*folder` owns the caller's new cwd. */
static int change_folder(fp_invocation *cli, char **folder, fp_error *err)
{
    size_t index;
    json_t *value;
    json_array_foreach (json_object_get(cli->options, "-C"), index, value) {
        const char *path = json_string_value(value);
        g_autofree char *whole = fp_caller_path(&cli->caller, path, err);
        if (!whole)
            return -1;
        /* With "/." it must be a folder, and one that may be entered. */
        g_autofree char *inside = g_strconcat(whole, "/.", NULL);
        free(*folder);
        cli->caller.cwd = *folder = realpath(inside, NULL);
        if (!*folder || access(inside, X_OK) < 0)
            return fp_fail_errno(err, "change to the folder '%s'", path);
    }
    return 0;
}

static int run_command(fp_invocation *cli)
{
    fp_error err;
    if (fp_cli_parse(cli->session->argc, cli->session->argv, cli, &err) < 0)
        return fp_cli_misuse(cli, "%s", err.message);
    if (fp_cli_option(cli, "--help")) {
        fp_help_print(cli->command, cli->session->out, cli->session->columns);
        return 0;
    }
    if (!cli->command) {
        fp_help_print(NULL, cli->session->err, cli->session->columns);
        return FP_EXIT_USAGE;
    }
    g_autofree char *folder = NULL;
    if (change_folder(cli, &folder, &err) < 0)
        return fp_cli_fail(cli, "%s", err.message);
    return (cli->command->run ? cli->command->run : fp_cli_report)(cli);
}

int fp_cli_main(fp_session *session)
{
    g_auto(fp_invocation) cli = { .session = session, .caller = session->caller };
    int status = run_command(&cli);
    bool delivered = fflush(session->out) == 0 && !ferror(session->out);
    fflush(session->err);
    return status == 0 && !delivered ? FP_EXIT_FAILURE : status;
}

bool fp_cli_needs_server(int argc, char **argv)
{
    fp_error err;
    g_auto(fp_invocation) cli = { 0 };
    return fp_cli_parse(argc, argv, &cli, &err) == 0 && cli.command &&
           cli.command != &fp_command_help && cli.command != &fp_command_version &&
           !fp_cli_option(&cli, "--help");
}
