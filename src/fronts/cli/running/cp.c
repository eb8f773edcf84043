#include <string.h>

#include "base/files.h"
#include "base/units.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "tools/tools.h"
#include "transfer/tree.h"

typedef struct {
    char *sandbox; /* NULL on the host */
    const char *path;
} place;

static void place_clear(place *end)
{
    g_free(end->sandbox);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(place, place_clear)

/* As in docker and scp, a host path with a colon needs a slash before it. */
static place parse_place(const char *operand)
{
    size_t length = strcspn(operand, ":/");
    if (length == 0 || operand[length] != ':' || *operand == '.')
        return (place){ NULL, operand };
    return (place){ g_strndup(operand, length), operand[length + 1] ? operand + length + 1 : "." };
}

static void set(const fp_invocation *cli, const char *name, const char *value)
{
    json_object_set_new(cli->args, name, fp_json_bytes(value));
}

static void redraw(const fp_invocation *cli, const char *line)
{
    if (cli->caller.progress)
        fprintf(cli->session->err, "%s\033[K\r", line);
    fflush(cli->session->err);
}

static char *describe_amount(int64_t files, int64_t bytes)
{
    if (files == 0)
        return g_strdup(fp_format_size(bytes).text);
    return g_strdup_printf("%s in %" G_GINT64_FORMAT " file%s", fp_format_size(bytes).text, files,
                           files == 1 ? "" : "s");
}

static void show_progress(void *cli, int64_t files, int64_t bytes)
{
    g_autofree char *amount = describe_amount(files, bytes);
    g_autofree char *line = g_strconcat("copying: ", amount, NULL);
    redraw(cli, line);
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void list_left_out(const fp_invocation *cli, const json_t *result, const json_t *error)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(result, "skipped"), index, item)
        fp_cli_note(cli, "forkpen: skipped %s: not a file, a folder or a link",
                    json_string_value(item));
    json_array_foreach (json_object_get(result, "hidden"), index, item)
        fp_cli_note(cli, "forkpen: kept %s, which is hidden from the sandbox",
                    json_string_value(item));
    json_array_foreach (json_object_get(error, "hooks"), index, item)
        fp_cli_note(cli, "  %s: %s", fp_cli_text(item, "path"), fp_cli_text(item, "reason"));
}

static void print_copied(const fp_invocation *cli, json_t *result)
{
    g_autofree char *amount = describe_amount(number(result, "files"), number(result, "bytes"));
    if (cli->caller.progress)
        fp_cli_hint(cli, "forkpen: copied %s", amount);
}

static int copy_tree(fp_invocation *cli, const place *from, const place *to)
{
    set(cli, "src", from->path);
    set(cli, "dest", to->path);
    g_autoptr(json_t) error = NULL;
    g_autoptr(json_t) result =
        fp_cli_call_tool(cli, from->sandbox ? "copy_out" : "copy_in", cli->args, &error);
    redraw(cli, "");
    list_left_out(cli, result, error);
    return fp_cli_show(cli, result);
}

/* What the tools that serve a stream have in common. */
static json_t *stream_args(const fp_invocation *cli, const char *name, json_t *value)
{
    return json_pack("{s:O, s:O*, s:o}", "sandbox", json_object_get(cli->args, "sandbox"),
                     "timeout_s", json_object_get(cli->args, "timeout_s"), name, value);
}

static int copy_bytes(fp_invocation *cli, const char *path, bool outwards)
{
    g_autoptr(FILE) input = outwards ? NULL : fp_cli_open_stdin(cli);
    if (!outwards && !input)
        return FP_EXIT_FAILURE;
    cli->caller.input = input;
    cli->caller.stream = outwards ? cli->session->out : NULL;
    g_autoptr(json_t) args = stream_args(cli, "path", fp_json_bytes(path));
    g_autoptr(json_t) result =
        fp_cli_call_tool(cli, outwards ? "read_file" : "write_file", args, NULL);
    redraw(cli, "");
    return result ? 0 : FP_EXIT_FAILURE;
}

/* The sandbox's own tar does the work, so that no archive is parsed on the host. */
static int copy_archive(fp_invocation *cli, const char *path, bool outwards)
{
    g_autofree char *name =
        fp_tree_name(!outwards || g_regex_match_simple("^~/*$", path, G_REGEX_RAW, 0) ? "." : path);
    g_autofree char *folder =
        g_str_equal(name, ".") ? g_strdup(path) : g_strndup(path, g_strrstr(path, name) - path);
    const char *flags = json_object_get(cli->args, "follow_link") ? "-chf" : "-cf";
    char *pack[] = { "tar", (char *)flags, "-", "--", name, NULL };
    char *unpack[] = { "tar", "-xf", "-", "--no-same-owner", NULL };
    g_autoptr(json_t) args = stream_args(cli, "argv", fp_json_strings(outwards ? pack : unpack));
    json_object_set_new(args, "cwd", fp_json_bytes(*folder ? folder : "."));
    cli->caller.attachment = cli->session->attachment;
    g_autoptr(json_t) result = fp_cli_call_tool(cli, "run", args, NULL);
    return result && fp_cli_conclude(cli, result) == 0 ? 0 : FP_EXIT_FAILURE;
}

static int cp(fp_invocation *cli)
{
    g_auto(place) from = parse_place(fp_cli_operand(cli, 0));
    g_auto(place) to = parse_place(fp_cli_operand(cli, 1));
    if (!from.sandbox == !to.sandbox)
        return fp_cli_misuse(cli, "write exactly one side as NAME:PATH; a host path with a colon "
                                  "starts with ./");
    bool outwards = from.sandbox != NULL, is_raw = fp_cli_option(cli, "--raw") != NULL;
    const place *inside = outwards ? &from : &to;
    bool is_stream = g_str_equal((outwards ? to : from).path, "-");
    if (is_raw && !is_stream)
        return fp_cli_misuse(cli, "--raw needs - as the host's side");
    if (is_stream && outwards && (cli->session->out_is_terminal || cli->json))
        return fp_cli_misuse(cli, "- writes raw bytes; redirect them, and leave out --json");
    set(cli, "sandbox", inside->sandbox);
    cli->caller.is_watching = true;
    if (cli->session->err_is_terminal && !fp_cli_option(cli, "-q"))
        cli->caller.progress = show_progress;
    cli->caller.progress_context = cli;
    if (!is_stream)
        return copy_tree(cli, &from, &to);
    return (is_raw ? copy_bytes : copy_archive)(cli, inside->path, outwards);
}

static const fp_option cp_options[] = {
    { "-L", NULL, "follow_link" },
    { "--follow-link", NULL, "follow_link", "The same as -L" },
    { "-q", .help = "Show no progress" },
    { "--raw", .help = "With -: one file's bytes, in place of a tar archive" },
    { "--allow-hooks", NULL, "allow_hooks" },
    { "--timeout", "D", "timeout_s", "Give up after this long" },
    { "--max-size", "SIZE", "max_bytes" },
    { 0 },
};

static const fp_example cp_examples[] = {
    { "forkpen cp work:build/report.html .", "A file out of the sandbox" },
    { "forkpen cp ~/data/. work:/tmp/data", "What a folder holds, into it" },
    { "forkpen cp work:dist - | gzip > dist.tar.gz", "A folder as a tar archive" },
    { 0 },
};

const fp_command fp_command_cp = {
    .name = "cp",
    .usage = "SOURCE DESTINATION",
    .summary = "Copy files between the host and a sandbox",
    .details = "One side is NAME:PATH, where a relative path starts at the project. The other is a "
               "host path, or - for a tar archive on the standard input or output. An existing "
               "folder takes the copy inside it, and SOURCE/. copies only what a folder holds.",
    .examples = cp_examples,
    .options = cp_options,
    .tool = &fp_tool_copy_out,
    .min_operands = 2,
    .max_operands = 2,
    .reports = true,
    .run = cp,
    .show = print_copied,
};
