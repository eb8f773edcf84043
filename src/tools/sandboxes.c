/* Tools that list, describe and remove sandboxes. */
#include "sandbox/sandbox.h"
#include "store/changes.h"
#include "tools/sandbox_options.h"
#include "tools/tools.h"

enum {
    DEFAULT_PAGE = 100,
    LARGEST_PAGE = 1000,
    MOST_HIDDEN_LISTED = 100,
};

#define SANDBOX_ARG                                              \
    {                                                            \
        "sandbox", FP_STRING, "Its name or id", .required = true \
    }

static json_t *describe(const fp_sandbox *sandbox)
{
    fp_error ignored;
    fp_change_count count;
    fp_stack stack = fp_sandbox_stack(sandbox);
    bool running = sandbox->exit_code < 0;
    bool counted = !running && fp_stack_count(&stack, &count, &ignored) == 0;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(sandbox->created_us / G_USEC_PER_SEC);
    g_autofree char *created = g_date_time_format_iso8601(time);
    return json_pack(
        "{s:s, s:s, s:s, s:o, s:s, s:o, s:o?, s:o?}", "id", sandbox->id.text, "name", sandbox->name,
        "state", running ? "running" : "ready", "project", fp_json_bytes(sandbox->project.path),
        "created", created, "command", fp_json_bytes(sandbox->command), "exit_code",
        running ? NULL : json_integer(sandbox->exit_code), "changes",
        counted ? json_integer((json_int_t)(count.added + count.modified + count.deleted)) : NULL);
}

static int list(fp_call *call, fp_error *err)
{
    g_auto(fp_settings) settings = { 0 };
    g_autofree char *folder = NULL;
    size_t offset = (size_t)fp_arg_integer(call, "offset", 0);
    int64_t asked = fp_arg_integer(call, "limit", DEFAULT_PAGE);
    size_t limit = (size_t)CLAMP(asked, 1, LARGEST_PAGE);
    if (fp_arg_string(call, "project") &&
        fp_sandbox_options_read(call, &settings, &folder, err) < 0)
        return -1;
    g_autoptr(GPtrArray) found = fp_sandbox_list(settings.project.path, offset, limit + 1, err);
    if (!found)
        return -1;
    json_t *page = json_array();
    for (guint i = 0; i < MIN(found->len, limit); i++)
        json_array_append_new(page, describe(found->pdata[i]));
    json_object_set_new(call->result, "sandboxes", page);
    if (found->len > limit)
        json_object_set_new(call->result, "next_offset",
                            json_integer((json_int_t)(offset + limit)));
    return 0;
}

const fp_tool fp_tool_sandbox_list = {
    .name = "sandbox_list",
    .help = "List the sandboxes, newest first.",
    .role = FP_OPERATOR,
    .args =
        (const fp_arg[]){
            { "project", FP_STRING, "Only those over the project that holds this folder" },
            { "offset", FP_INTEGER, "Where to start: the previous page's next_offset" },
            { "limit", FP_INTEGER, "How many to return: 100, up to 1,000" },
            { 0 },
        },
    .run = list,
};

/* What a command would not see if it started now. Nothing if the project is gone. */
static json_t *list_hidden(const fp_sandbox *sandbox)
{
    fp_error ignored;
    g_auto(GStrv) hide = fp_json_strv(json_object_get(sandbox->options, "hide"));
    g_auto(GStrv) show = fp_json_strv(json_object_get(sandbox->options, "show"));
    fp_watch_request request = { .root = sandbox->project.path, .hide = hide, .show = show };
    fp_watch *watch = request.root ? fp_watch_open(&request, &ignored) : NULL;
    if (!watch)
        return json_array();
    g_auto(GStrv) paths = fp_watch_hidden_paths(watch, MOST_HIDDEN_LISTED);
    fp_watch_unref(watch);
    return fp_json_strings(paths);
}

static int info(fp_call *call, fp_error *err)
{
    g_autoptr(fp_sandbox) sandbox = fp_sandbox_find(fp_arg_string(call, "sandbox"), err);
    if (!sandbox)
        return -1;
    call->sandbox = sandbox->id;
    json_object_update_new(call->result, describe(sandbox));
    return json_object_update_new(call->result,
                                  json_pack("{s:s, s:O?, s:o}", "provider", "native", "options",
                                            sandbox->options, "hidden", list_hidden(sandbox)));
}

const fp_tool fp_tool_sandbox_info = {
    .name = "sandbox_info",
    .help = "Describe a sandbox: its project, options and latest command, and what it hides.",
    .role = FP_OPERATOR,
    .args = (const fp_arg[]){ SANDBOX_ARG, { 0 } },
    .run = info,
};

static int remove_sandbox(fp_call *call, fp_error *err)
{
    if (fp_sandbox_remove(fp_arg_string(call, "sandbox"), &call->sandbox, err) < 0)
        return -1;
    return json_object_set_new(call->result, "id", json_string(call->sandbox.text));
}

const fp_tool fp_tool_sandbox_remove = {
    .name = "sandbox_remove",
    .help = "End a sandbox's command if it is running, and discard its changes.",
    .role = FP_OPERATOR,
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ SANDBOX_ARG, { 0 } },
    .run = remove_sandbox,
};
