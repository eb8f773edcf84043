#include "fronts/cli/commands.h"
#include "tools/tools.h"

/*
 * Runs on the caller's terminal, where sudo can ask for a password, with the profile and its path
 * as arguments. A profile that the parser refuses is not written.
 */
static const char installer[] =
    "printf 'Install it? [y/N] ' >&2\n"
    "read -r answer\n"
    "case $answer in [yY] | [yY]es) ;; *) echo 'Nothing was changed.' >&2; exit 1 ;; esac\n"
    "[ \"$(id -u)\" = 0 ] && as_root= || as_root=sudo\n"
    "$as_root /bin/sh -ec 'PATH=$PATH:/usr/sbin:/sbin; umask 022\n"
    "    printf %s \"$1\" | apparmor_parser --replace --skip-cache\n"
    "    printf %s \"$1\" >\"$2\"' sh \"$@\" || exit 1\n"
    "echo 'Installed. Run `forkpen doctor` to try it.' >&2\n";

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_checks(const fp_invocation *cli, json_t *result)
{
    const json_t *checks = json_object_get(result, "checks");
    size_t i;
    const json_t *check;
    json_array_foreach (checks, i, check) {
        fp_cli_print(cli, "%-8s %-16s %s", text_of(check, "status"), text_of(check, "name"),
                     text_of(check, "finding"));
        if (text_of(check, "fix"))
            fp_cli_print(cli, "%25s fix: %s", "", text_of(check, "fix"));
    }
}

static int offer_profile(fp_invocation *cli, const json_t *profile)
{
    const char *path = text_of(profile, "path"), *text = text_of(profile, "text");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    fp_cli_note(cli, "This AppArmor profile would be loaded and saved as %s.", path);
    fp_cli_note(cli, "Whoever can replace the program that it names can create user namespaces.");
    for (char **line = lines; *line; line++)
        fp_cli_note(cli, "    %s", *line);
    const char *const argv[] = { "/bin/sh", "-c", installer, "forkpen", text, path, NULL };
    fp_session_hand_over(cli->session, argv);
    return FP_EXIT_FAILURE; /* seen only if the caller could not run it */
}

static int doctor(fp_invocation *cli)
{
    bool fix = fp_cli_option(cli, "--fix");
    if (fix && cli->json)
        return fp_cli_misuse(cli, "--fix asks a question, so it cannot be used with --json");
    g_autoptr(json_t) result = fp_cli_call(cli);
    if (fp_cli_show(cli, result) != 0)
        return FP_EXIT_FAILURE;
    const json_t *profile = json_object_get(result, "apparmor_profile");
    if (fix && json_is_object(profile))
        return offer_profile(cli, profile);
    if (fix)
        fp_cli_note(cli, "There is no AppArmor profile to install, and --fix does nothing else.");
    return json_is_true(json_object_get(result, "ready")) ? 0 : FP_EXIT_FAILURE;
}

const fp_command fp_command_doctor = {
    .name = "doctor",
    .usage = "",
    .summary = "Check what this machine supports, with fixes",
    .details = "Ends with a trial sandbox, and exits with 1 if sandboxes cannot run.",
    .examples =
        (const fp_example[]){
            { "forkpen doctor", "See what works, and how limits are enforced" },
            { "forkpen doctor --fix", "On Ubuntu 24.04, allow forkpen to create user namespaces" },
            { 0 },
        },
    .options =
        (const fp_option[]){
            { .flag = "--fix", .help = "Offer to install an AppArmor profile, if one is needed" },
            { 0 },
        },
    .tool = &fp_tool_doctor,
    .reports = true,
    .run = doctor,
    .show = print_checks,
};
