/* Codex. Its settings come in layers and change often, so it is asked what took effect. */
#include "base/state.h"
#include "fronts/agent/launch.h"

#define PATCH_TOOL "apply_patch_tool_type"

static const char *const escaping_flags[] = {
    "-C", "--cd", "--worktree", "--remote", "--cloud", "--trust", "--approve-for-me", NULL,
};

/* What reads, writes or runs something on the host. Codex has to know the first two. */
static const char *const host_features[] = {
    "shell_tool",
    "view_image",
    "image_generation",
    "shell_snapshot",
    "hooks",
    "plugins",
    "computer_use",
    "browser_use",
    "js_repl",
    "artifact",
    "config_tools",
    "request_permissions_tool",
    "skill_mcp_dependency_install",
    "multi_agent",
    "multi_agent_v2",
    NULL,
};
enum {
    REQUIRED_FEATURES = 2
};

static const char *const fixed_settings[] = {
    /* A sub-agent's role can bring settings of its own. */
    "agents.enabled=false",
    /* Should a tool be left, it can neither write nor ask to. */
    "sandbox_mode=\"read-only\"",
    "approval_policy={granular={sandbox_approval=false,rules=false,mcp_elicitations=true}}",
    /* forkpen's questions are for the person, and not for a reviewing model. */
    "approvals_reviewer=\"user\"",
    NULL,
};

/* Codex passes a server only a few variables, and these say where forkpen's state is. */
#define PASSED_VARIABLES                                                       \
    "[\"FORKPEN_HOME\",\"FORKPEN_IDLE\",\"XDG_STATE_HOME\",\"XDG_DATA_HOME\"," \
    "\"XDG_CONFIG_HOME\",\"XDG_RUNTIME_DIR\"]"

/* JSON's strings and arrays of them are also TOML's, once DEL is escaped. Takes over the value. */
static void append_value(GString *setting, json_t *value)
{
    g_autofree char *text = fp_json_text(value, JSON_COMPACT);
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\177", "\\u007f", 0);
    g_string_append(setting, escaped->str);
    json_decref(value);
}

/* Takes over the value. */
static void add(GPtrArray *words, const char *flag, char *value)
{
    g_ptr_array_add(words, g_strdup(flag));
    g_ptr_array_add(words, value);
}

/* Asks with the flags so far, then the user's own. Only some commands take a profile. */
static char *ask(const fp_launch_plan *plan, const GPtrArray *words, const char *command,
                 fp_error *err)
{
    static const char *const flags[] = { "-c", "--config", "--enable", "-p", "--profile" };
    size_t passed = G_N_ELEMENTS(flags) - (g_str_has_prefix(command, "mcp") ? 0 : 2);
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    for (guint i = 0; i < words->len; i++)
        g_strv_builder_add(line, words->pdata[i]);
    for (char **word = plan->args; *word && !g_str_equal(*word, "--"); word++)
        for (size_t i = 0; i < passed; i++)
            if (fp_flag_value(word, flags[i]))
                g_strv_builder_add_many(line, flags[i], fp_flag_value(word, flags[i]), NULL);
    g_auto(GStrv) last = g_strsplit(command, " ", -1);
    g_strv_builder_addv(line, (const char **)last);
    g_auto(GStrv) args = g_strv_builder_end(line);
    return fp_agent_ask(plan, args, err);
}

static int fail_unheeded(const char *what, fp_error *err)
{
    return fp_fail(err, FP_UNSUPPORTED,
                   "Codex would keep %s on the host; update it, and leave out any option that "
                   "turns that on",
                   what);
}

/* The array that a command prints, or prints under `key`. */
static json_t *ask_for_list(const fp_launch_plan *plan, const GPtrArray *words, const char *command,
                            const char *key, fp_error *err)
{
    g_autofree char *text = ask(plan, words, command, err);
    g_autoptr(json_t) answer = text ? json_loads(text, 0, NULL) : NULL;
    json_t *list = key ? json_object_get(answer, key) : answer;
    if (json_is_array(list))
        return json_incref(list);
    if (text)
        fp_error_set(err, FP_UNSUPPORTED, "`codex %s` printed no list; update Codex or forkpen",
                     command);
    return NULL;
}

/* So that no `.codex` folder of the project adds servers, hooks or settings. */
static char *distrust_project(const fp_launch_plan *plan)
{
    GString *setting = g_string_new("projects={");
    for (char *folder = g_strdup(plan->caller->cwd), *parent; folder; folder = parent) {
        bool is_top = g_str_equal(folder, "/");
        append_value(setting, fp_json_bytes(folder));
        g_string_append(setting, "={trust_level=\"untrusted\"}");
        g_string_append_c(setting, is_top ? '}' : ',');
        parent = is_top ? NULL : g_path_get_dirname(folder);
        g_free(folder);
    }
    return g_string_free(setting, FALSE);
}

/* `table` has a line for each feature: its name, its stage, and true or false. */
static bool lists(const char *table, const char *feature, const char *state)
{
    g_autofree char *line = g_strdup_printf("^%s .*%s$", feature, state);
    return g_regex_match_simple(line, table, G_REGEX_MULTILINE, 0);
}

static int switch_features_off(const fp_launch_plan *plan, GPtrArray *words, fp_error *err)
{
    g_autofree char *before = ask(plan, words, "features list", err);
    if (!before)
        return -1;
    for (const char *const *name = host_features; *name; name++)
        if (lists(before, *name, ""))
            add(words, "--disable", g_strdup(*name));
    g_autofree char *after = ask(plan, words, "features list", err);
    for (size_t i = 0; after && host_features[i]; i++)
        if (!lists(after, host_features[i], " false") &&
            (i < REQUIRED_FEATURES || lists(after, host_features[i], "")))
            return fail_unheeded(host_features[i], err);
    return after ? 0 : -1;
}

static bool any_model_patches(const json_t *models)
{
    for (size_t i = 0; i < json_array_size(models); i++)
        if (!json_is_null(json_object_get(json_array_get(models, i), PATCH_TOOL)))
            return true;
    return false;
}

/* No setting removes the patch tool: a model has it if its entry in the catalog says so. */
static int remove_patch_tool(const fp_launch_plan *plan, GPtrArray *words, fp_error *err)
{
    g_autoptr(json_t) models = ask_for_list(plan, words, "debug models", "models", err);
    if (!models)
        return -1;
    for (size_t i = 0; i < json_array_size(models); i++)
        json_object_set_new(json_array_get(models, i), PATCH_TOOL, json_null());
    g_autoptr(json_t) catalog = json_pack("{sO}", "models", models);
    g_autofree char *text = fp_json_text(catalog, JSON_COMPACT);
    g_autofree char *path = g_build_filename(fp_state.path, "codex-models.json", NULL);
    g_autoptr(GError) fault = NULL;
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &fault))
        return fp_fail(err, FP_UNAVAILABLE, "%s", fault->message);
    GString *setting = g_string_new("model_catalog_json=");
    append_value(setting, fp_json_bytes(path));
    add(words, "-c", g_string_free(setting, FALSE));

    g_autoptr(json_t) taken = ask_for_list(plan, words, "debug models", "models", err);
    return !taken ? -1 : any_model_patches(taken) ? fail_unheeded("apply_patch", err) : 0;
}

/* Every other server is switched off. forkpen's policy decides on each call, so Codex need not. */
static int replace_servers(const fp_launch_plan *plan, GPtrArray *words, fp_error *err)
{
    g_autoptr(json_t) servers = ask_for_list(plan, words, "mcp list --json", NULL, err);
    if (!servers)
        return -1;
    g_autoptr(GString) setting = g_string_new("mcp_servers={");
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(servers, i), "name"));
        if (!name || !g_hash_table_add(names, (char *)name))
            return fail_unheeded("an MCP server that has no name of its own", err);
        if (g_str_equal(name, FP_AGENT_SERVER))
            return fp_fail(err, FP_CONFLICT,
                           "Codex already has an MCP server named " FP_AGENT_SERVER "; rename it");
        append_value(setting, fp_json_bytes(name));
        g_string_append(setting, "={enabled=false},");
    }
    g_string_append(setting, FP_AGENT_SERVER "={command=");
    append_value(setting, fp_json_bytes(*plan->server));
    g_string_append(setting, ",args=");
    append_value(setting, fp_json_strings(plan->server + 1));
    /* A call may wait for a person's answer. */
    g_string_append(setting, ",env_vars=" PASSED_VARIABLES ",required=true,tool_timeout_sec=86400,"
                             "default_tools_approval_mode=\"approve\"}}");
    add(words, "-c", g_strdup(setting->str));
    return 0;
}

int fp_plan_codex(const fp_launch_plan *plan, fp_error *err)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    add(words, "-c", distrust_project(plan));
    for (const char *const *setting = fixed_settings; *setting; setting++)
        add(words, "-c", g_strdup(*setting));
    if (!plan->may_search)
        add(words, "-c", g_strdup("web_search=\"disabled\""));
    if (fp_agent_refuse_flags(plan, escaping_flags, err) < 0 ||
        switch_features_off(plan, words, err) < 0 || remove_patch_tool(plan, words, err) < 0 ||
        replace_servers(plan, words, err) < 0)
        return -1;
    /* A shared background server would have settings of its own. */
    g_strv_builder_add(plan->flags, "--no-daemon");
    for (guint i = 0; i < words->len; i++)
        g_strv_builder_add(plan->flags, words->pdata[i]);
    return 0;
}
