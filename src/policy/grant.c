#include "policy/grant.h"

#include "policy/shell/text.h"

#define OWN_SERVER "mcp__forkpen"
#define JOB_TOOLS "job_status job_output job_follow job_kill job_list"
#define CONTEXT_TOOLS \
    "code_context_list code_context_interrupt code_context_restart code_context_remove"
#define ARRANGING_TOOLS "project_create make_folder move_file remove_file"
#define DOMAIN_LEAD "domain:"

/* What other agents call their tools, in lower case. A tool's own name gives it too. */
static const struct {
    const char *names, *tools;
} aliases[] = {
    { "bash shell runcommands runinterminal terminal execute run_command execute_command",
      "run shell run_code job_input " JOB_TOOLS },
    { "run", JOB_TOOLS },
    { "bashoutput", "job_status job_output" },
    { "killshell killbash", "job_kill" },
    { "read readfile notebookread", "read_file" },
    { "glob ls list_directory", "list_files" },
    { "grep", "codebase_search" },
    { "search codebase search/codebase", "codebase_search list_files" },
    { "write", "write_file" },
    { "edit multiedit notebookedit", "edit_file" },
    { "editfiles edit/editfiles", "edit_file write_file" },
    { "webfetch web_fetch fetch web/fetch", "http_request" },
    { "websearch", "web_search" },
    { "python code_interpreter run_code", "run_code " CONTEXT_TOOLS },
    { "lua", "lua_eval" },
};

/* What a scope, the part in parentheses, can say of a tool. */
typedef enum {
    CANNOT_BE_SCOPED,
    NEEDS_NO_SCOPE,
    BY_HOST,
    BY_COMMAND,
    BY_READ_PATH,
    BY_WRITTEN_PATH,
} scoping;

static scoping scoping_of(const char *tool)
{
    static const char *const tools[] = {
        [NEEDS_NO_SCOPE] = JOB_TOOLS,
        [BY_HOST] = "http_request",
        [BY_COMMAND] = "run shell",
        [BY_READ_PATH] = "read_file list_files codebase_search",
        [BY_WRITTEN_PATH] = "write_file edit_file",
    };
    scoping kind = BY_WRITTEN_PATH;
    while (kind != CANNOT_BE_SCOPED && !fp_is_one_of(tool, tools[kind]))
        kind--;
    return kind;
}

static bool names(const char *entry, const char *tool)
{
    g_autofree char *written = g_strstrip(g_strndup(entry, strcspn(entry, "(")));
    g_autofree char *lower = g_ascii_strdown(written, -1);
    const char *own =
        g_str_has_prefix(written, OWN_SERVER "__") ? written + strlen(OWN_SERVER "__") : written;
    if (g_str_equal(own, "*") || g_str_equal(own, OWN_SERVER) || g_ascii_strcasecmp(own, tool) == 0)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (fp_is_one_of(lower, aliases[i].names) && fp_is_one_of(tool, aliases[i].tools))
            return true;
    return false;
}

/* NULL if it has none, and empty if it is malformed. */
static char *scope_of(const char *entry)
{
    const char *opening = strchr(entry, '(');
    if (!opening || g_str_equal(opening, "(*)"))
        return NULL;
    return g_str_has_suffix(opening, ")") ? g_strstrip(g_strndup(opening + 1, strlen(opening) - 2))
                                          : g_strdup("");
}

bool fp_grant_entry_gives(const char *entry, const char *tool)
{
    if (!names(entry, tool))
        return false;
    g_autofree char *scope = scope_of(entry);
    scoping kind = scoping_of(tool);
    return !scope || (*scope && kind != CANNOT_BE_SCOPED &&
                      (kind != BY_HOST || g_str_has_prefix(scope, DOMAIN_LEAD)));
}

/* Only commands have rules that carve out a part; any other tool goes whole. */
static bool takes(const char *entry, const char *tool)
{
    /* Other agents have no names for these, and each would do what Write was refused for. */
    if (fp_is_one_of(tool, ARRANGING_TOOLS) && names(entry, "write_file"))
        return true;
    if (!names(entry, tool))
        return false;
    g_autofree char *scope = scope_of(entry);
    scoping kind = scoping_of(tool);
    return !scope || !*scope || (kind != BY_COMMAND && kind != NEEDS_NO_SCOPE);
}

bool fp_grant_has(const fp_grant *grant, const char *tool)
{
    for (char **entry = grant->disallowed; entry && *entry; entry++)
        if (takes(*entry, tool))
            return false;
    for (char **entry = grant->tools; entry && *entry; entry++)
        if (fp_grant_entry_gives(*entry, tool))
            return true;
    return !grant->lists_tools;
}

/* NULL if an entry gives the tool with no scope. */
static GStrv scopes_in(char **entries, const char *tool)
{
    g_autoptr(GStrvBuilder) scopes = g_strv_builder_new();
    for (char **entry = entries; entry && *entry; entry++) {
        if (!fp_grant_entry_gives(*entry, tool))
            continue;
        g_autofree char *scope = scope_of(*entry);
        if (!scope)
            return NULL;
        g_strv_builder_add(scopes, scope);
    }
    return g_strv_builder_end(scopes);
}

static GStrv granted_scopes(const fp_grant *grant, const char *tool)
{
    return grant->lists_tools ? scopes_in(grant->tools, tool) : NULL;
}

static json_t *add_rules(json_t *rules, const char *kind, char **scopes)
{
    for (char **scope = scopes; scope && *scope; scope++)
        json_array_append_new(rules, json_sprintf("%s(%s)", kind, *scope));
    return rules;
}

static json_t *rules_for_commands(const fp_grant *grant, const char *tool)
{
    g_auto(GStrv) allowed = granted_scopes(grant, tool);
    g_auto(GStrv) denied = scopes_in(grant->disallowed, tool);
    if (!allowed && !(denied && *denied))
        return NULL;
    json_t *allow = add_rules(json_array(), "Bash", allowed);
    /* A redirection may write where write_file may. */
    if (allowed && fp_grant_has(grant, "write_file")) {
        g_auto(GStrv) places = granted_scopes(grant, "write_file");
        add_rules(allow, "Edit", places ? places : (char *[]){ "//**", NULL });
    }
    return json_pack("{s{ss so so}}", "commands", "unmatched", allowed ? "deny" : "allow", "allow",
                     allow, "deny", add_rules(json_array(), "Bash", denied));
}

/* A policy cannot deny all but some paths. It can ask about all but those, which comes to the same.
 */
static json_t *rules_for_paths(const fp_grant *grant, const char *tool, bool writes)
{
    g_auto(GStrv) places = granted_scopes(grant, tool);
    if (!places)
        return NULL;
    json_t *allow = add_rules(json_array(), writes ? "Edit" : "Read", places);
    /* A search of all that lies in a folder starts at the folder itself. */
    for (char **place = places; !writes && *place; place++)
        if (g_str_has_suffix(*place, "/**") && strlen(*place) > strlen("//**"))
            json_array_append_new(allow,
                                  json_sprintf("Read(%s%.*s)", strchr("/~.", **place) ? "" : "/",
                                               (int)strlen(*place) - 3, *place));
    return json_pack("{s{so} s{s[s]}}", "commands", "allow", allow, "tools", "ask", tool);
}

const fp_policy *fp_grant_rules(const fp_grant *grant, const char *tool, fp_error *err)
{
    scoping kind = scoping_of(tool);
    if (kind < BY_COMMAND)
        return fp_policy_default();
    g_autoptr(json_t) rules = kind == BY_COMMAND
                                  ? rules_for_commands(grant, tool)
                                  : rules_for_paths(grant, tool, kind == BY_WRITTEN_PATH);
    g_autofree char *text = rules ? fp_json_text(rules, 0) : NULL;
    const fp_policy *policy = fp_policy_parse(text, err);
    if (!policy) {
        g_autofree char *cause = g_strdup(err->message);
        fp_error_set(err, FP_INVALID_ARGS, "a scope that the skill gives %s makes no rule: %s",
                     tool, cause + (g_str_has_prefix(cause, "line 1: ") ? strlen("line 1: ") : 0));
    }
    return policy;
}

GStrv fp_grant_hosts(const fp_grant *grant, const char *tool)
{
    GStrv hosts = scoping_of(tool) == BY_HOST ? granted_scopes(grant, tool) : NULL;
    for (char **host = hosts; host && *host; host++) {
        g_autofree char *scope = *host;
        *host = g_strstrip(g_ascii_strdown(scope + strlen(DOMAIN_LEAD), -1));
    }
    return hosts;
}

int fp_grant_check(const fp_grant *grant, fp_error *err)
{
    static const char *const scoped[] = { "run",        "shell",           "read_file",
                                          "list_files", "codebase_search", "write_file",
                                          "edit_file" };
    for (size_t i = 0; i < G_N_ELEMENTS(scoped); i++) {
        fp_autopolicy rules = fp_grant_rules(grant, scoped[i], err);
        if (!rules)
            return -1;
    }
    return 0;
}
