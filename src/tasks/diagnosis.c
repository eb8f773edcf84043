#include "tasks/diagnosis.h"

#include "tasks/commands.h"
#include "tasks/task.h"

#define WANT_OF_ROOT                                                                         \
    "permission denied(?! \\(publickey)|operation not permitted|are you root|access denied|" \
    "(must be|need to be|only|requires?|unless you are|run as) (run as )?root|superuser|"    \
    "root privileges|authentication required"
#define SUDO_REFUSES                                                                         \
    "^sudo: .*(password|terminal|new privileges|setuid|owned by uid)|is not in the sudoers|" \
    "is not allowed to (execute|run)|may not run sudo"

enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

/* Takes over the message. */
static json_t *finding(const char *kind, char *message, const char *fix)
{
    g_autofree char *text = message;
    return json_pack("{ss so ss*}", "kind", kind, "message", fp_json_bytes(text), "fix", fix);
}

/* The last line that matches, or NULL. */
static char *line_like(const char *pattern, const char *output)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(output ? output : "", "\n", -1);
    for (guint i = g_strv_length(lines); i-- > 0;)
        if (g_regex_match(regex, lines[i], 0, NULL))
            return g_strndup(g_strstrip(lines[i]), 300);
    return NULL;
}

static bool is_speaker(const fp_action *action, const char *complaint)
{
    const char *program = fp_action_program(action);
    g_autofree char *first = g_strndup(complaint, strcspn(complaint, ":"));
    return program ? g_str_equal(fp_base_name(first), program)
                   : strstr(complaint, action->words.at->value) != NULL;
}

/* What ran without root and may have complained; NULL if it seems that root itself was refused. */
static const fp_action *find_culprit(const fp_script *script, const char *complaint)
{
    const fp_action *last = NULL;
    bool root_spoke = false;
    for (guint i = 0; i < script->actions->len; i++) {
        const fp_action *action = script->actions->pdata[i];
        if (action->kind == FP_ACTION_DOUBT || action->is_transparent || !action->words.count)
            continue;
        if (fp_action_has_root(action))
            root_spoke |= is_speaker(action, complaint);
        else if (is_speaker(action, complaint))
            return action;
        else if (action->kind == FP_ACTION_COMMAND)
            last = action;
    }
    return root_spoke ? NULL : last;
}

static json_t *diagnose_privilege(const fp_script *script, const char *complaint)
{
    const fp_action *culprit = fp_script_says_sudo(script) ? find_culprit(script, complaint) : NULL;
    if (!culprit)
        return finding("permission", g_strdup(complaint), NULL);
    bool is_command = culprit->kind == FP_ACTION_COMMAND;
    return finding("privilege_scope",
                   g_strdup_printf("sudo covers only the command that follows it, and %s`%.100s` "
                                   "had no root: %s",
                                   is_command ? "" : "the redirection of ",
                                   culprit->words.at->written, complaint),
                   is_command ? "put sudo before each command that needs it"
                              : "write with `| sudo tee FILE`, and read with `sudo cat FILE |`");
}

static bool ends_in_search(const fp_script *script)
{
    const char *last = NULL;
    for (guint i = 0; i < script->actions->len; i++)
        if (fp_action_program(script->actions->pdata[i]))
            last = fp_action_program(script->actions->pdata[i]);
    return last && fp_is_one_of(last, "grep egrep fgrep rg pgrep");
}

static json_t *diagnose_exit(const json_t *step, const json_t *result, int status)
{
    const char *errors = fp_member_text(result, "stderr");
    g_autoptr(fp_script) script = fp_step_script(step);
    g_autofree char *refusal = line_like(SUDO_REFUSES, errors);
    g_autofree char *complaint = line_like(WANT_OF_ROOT, errors);
    g_autofree char *last = line_like("\\S", errors);
    if (!complaint)
        complaint = line_like(WANT_OF_ROOT, fp_member_text(result, "stdout"));
    if (refusal)
        return finding("sudo_refused", g_steal_pointer(&refusal), NULL);
    if (script && complaint && status != EXIT_NOT_EXECUTABLE)
        return diagnose_privilege(script, complaint);
    if (script && status == 1 && !last && ends_in_search(script))
        return finding("no_match", g_strdup("it exited with 1: the search found nothing"), NULL);
    const char *said = last ? last : fp_member_text(result, "message");
    return finding(
        status == EXIT_NOT_FOUND ? "not_found" : "exit_status",
        g_strdup_printf("it exited with %d%s%s", status, said ? ": " : "", said ? said : ""), NULL);
}

json_t *fp_diagnose(const json_t *step, const json_t *envelope)
{
    const json_t *error = json_object_get(envelope, "error");
    const json_t *result = json_object_get(envelope, "result");
    const char *limit = fp_member_text(result, "limit"), *said = fp_member_text(result, "message");
    int status = (int)fp_member_count(result, "exit_code");
    if (error)
        return finding("tool_error", g_strdup(fp_member_text(error, "message")), NULL);
    if (limit)
        return finding(json_is_true(json_object_get(result, "timed_out")) ? "timeout" : "limit",
                       g_strdup(said ? said : limit), NULL);
    const json_t *raised = json_object_get(result, "error");
    if (status != 0 && fp_member_text(raised, "name") && fp_member_text(raised, "value"))
        return finding("exception",
                       g_strdup_printf("%.100s: %.300s", fp_member_text(raised, "name"),
                                       fp_member_text(raised, "value")),
                       NULL);
    return status != 0 ? diagnose_exit(step, result, status) : NULL;
}
