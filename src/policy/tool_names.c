#include "policy/tool_names.h"

#include "base/text.h"

static const struct {
    const char *name;
    const char *members[16];
} families[] = {
    { "commands", { "run", "shell", "run_code", "job_input", "port_request" } },
    { "reads",
      { "read_file", "list_files", "codebase_search", "copy_out", "sandbox_diff", "sandbox_show",
        "sandbox_blame", "stat_file", "watch_files" } },
    { "writes",
      { "write_file", "edit_file", "project_create", "copy_in", "make_folder", "move_file",
        "remove_file" } },
    { "lua", { "lua_eval" } },
    { "network", { "http_request", "web_search" } },
    { "weights", { "lora_choose_rank", "lora_compact", "gguf_patch" } },
    { "custom" },
    { "jobs" },
    { "sandboxes" },
    { "info" },
};

/* A policy may name these, like the families' members, on a server that lacks them. */
static const char *const standard_tools[] = {
    "job_status",      "job_output",     "job_kill",
    "sandbox_create",  "sandbox_list",   "sandbox_info",
    "sandbox_stop",    "sandbox_remove", "sandbox_fork",
    "sandbox_log",     "sandbox_undo",   "sandbox_snapshot",
    "sandbox_restore", "sandbox_apply",  "manifest",
    "resources",       "dashboard",      NULL,
};

static GStrv registered;

void fp_tool_names_register(GStrv names)
{
    g_strfreev(registered);
    registered = names;
}

static GStrv list_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_strv_builder_addv(names, (const char **)families[i].members);
        g_strv_builder_add(names, families[i].name);
    }
    g_strv_builder_addv(names, (const char **)standard_tools);
    if (registered)
        g_strv_builder_addv(names, (const char **)registered);
    return g_strv_builder_end(names);
}

bool fp_is_custom_tool_name(const char *name)
{
    return g_ascii_isalpha(*name) && strlen(name) <= FP_LONGEST_TOOL_NAME &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")];
}

int fp_tool_name_check(const char *name, fp_error *err)
{
    if (g_str_has_prefix(name, FP_CUSTOM_TOOL_LEAD))
        return fp_is_custom_tool_name(name + strlen(FP_CUSTOM_TOOL_LEAD))
                   ? 0
                   : fp_fail(err, FP_INVALID_ARGS,
                             "no tool can be named '%.80s'; `custom` covers every registered one",
                             name);
    g_auto(GStrv) names = list_names();
    if (g_strv_contains((const char *const *)names, name))
        return 0;
    const char *nearest = fp_nearest(name, (const char *const *)names);
    if (nearest)
        return fp_fail(err, FP_INVALID_ARGS, "unknown tool '%.40s'; did you mean '%s'?", name,
                       nearest);
    return fp_fail(err, FP_INVALID_ARGS,
                   "unknown tool '%.40s'; use a name or a family from `forkpen call manifest`, "
                   "and " FP_CUSTOM_TOOL_LEAD "NAME for a registered tool",
                   name);
}

bool fp_tool_is_among(const char *tool, char *const *names)
{
    const char *const *listed = (const char *const *)names;
    for (size_t i = 0; *listed && i < G_N_ELEMENTS(families); i++)
        if (g_strv_contains(listed, families[i].name) && g_strv_contains(families[i].members, tool))
            return true;
    return g_strv_contains(listed, tool);
}
