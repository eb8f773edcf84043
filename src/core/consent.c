#include "core/consent.h"

#include "approvals/unwritten.h"
#include "base/clock.h"
#include "base/text.h"
#include "core/args.h"
#include "core/caps.h"
#include "core/record.h"
#include "core/scope.h"
#include "core/trial.h"

enum {
    LARGEST_INPUT_SHOWN = 64 << 10
};

static void add_text(GChecksum *hash, const char *text, size_t size)
{
    g_checksum_update(hash, (const guchar *)&size, sizeof size);
    g_checksum_update(hash, (const guchar *)text, (gssize)size);
}

/* Over the very bytes: as JSON text, two strings that are not UTF-8 could look alike. */
static void add_value(GChecksum *hash, json_t *value)
{
    const char *key;
    json_t *member;
    double head[] = { json_typeof(value), json_number_value(value),
                      (double)(json_array_size(value) + json_object_size(value)) };
    g_checksum_update(hash, (const guchar *)head, sizeof head);
    add_text(hash, json_is_string(value) ? json_string_value(value) : "",
             json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        add_value(hash, json_array_get(value, i));
    g_autoptr(GList) keys = NULL;
    json_object_foreach (value, key, member)
        keys = g_list_prepend(keys, (void *)key);
    keys = g_list_sort(keys, (GCompareFunc)strcmp);
    for (const GList *link = keys; link; link = link->next) {
        add_text(hash, link->data, strlen(link->data));
        add_value(hash, json_object_get(value, link->data));
    }
}

static char *identify(const fp_petition *petition)
{
    const fp_call *call = petition->call;
    const fp_scope *scope = call->caller->scope;
    g_autoptr(json_t) whole =
        json_pack("[s O i o s o]", call->tool->name, call->args, call->caller->role,
                  fp_json_bytes(fp_target_folder(petition->target, call)), call->policy->hash,
                  scope ? json_pack("[o o s s? s?]", fp_json_bytes(scope->realm),
                                    fp_json_bytes(scope->project.path), scope->policy->hash,
                                    scope->sandbox, call->caller->user)
                        : json_null());
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    add_value(hash, whole);
    if (petition->target->account)
        add_text(hash, petition->target->account, strlen(petition->target->account));
    /* A review shows its effect, and adopting that may move the shell before it is collected. */
    const char *shell_folder = petition->prepare ? NULL : petition->target->shell_folder;
    if (shell_folder && !g_str_equal(shell_folder, fp_settings_root(petition->target->settings)))
        add_text(hash, shell_folder, strlen(shell_folder));
    return g_strdup(g_checksum_get_string(hash));
}

static json_t *outline_secret(json_t *value)
{
    const char *key;
    json_t *member;
    if (!json_is_object(value))
        return json_sprintf("[%zu bytes, not kept]", json_string_length(value));
    json_t *outline = json_object();
    json_object_foreach (value, key, member)
        json_object_set_new_nocheck(outline, key, outline_secret(member));
    return outline;
}

/* Nothing is left out for its size: the operator must be able to read all that they allow. */
static json_t *shown_arguments(const fp_call *call, json_t *notes)
{
    const char *name;
    json_t *value;
    g_autoptr(json_t) shown = json_object();
    json_object_foreach (call->args, name, value) {
        const fp_arg *arg = fp_tool_arg(call->tool, name);
        json_object_set_new(shown, name, arg->secret ? outline_secret(value) : json_incref(value));
    }
    json_object_del(shown, "sandbox");
    json_t *redacted = fp_call_redact(call, shown);
    if (!json_equal(shown, redacted))
        json_array_append_new(notes,
                              json_string("NOT ALL IS SHOWN: " FP_REDACTED " stands for text "
                                          "that is also secret, and could be anything"));
    return redacted;
}

/* An input may be a password, and may as well be the very command. */
static json_t *secret_inputs(const fp_call *call)
{
    const char *name;
    json_t *value, *inputs = json_object();
    json_object_foreach (call->args, name, value)
        if (fp_tool_arg(call->tool, name)->secret && json_is_string(value) &&
            json_string_length(value) <= LARGEST_INPUT_SHOWN)
            json_object_set_new(inputs, name, json_deep_copy(value));
    return inputs;
}

static char *subject_of(const fp_tool *tool, json_t *arguments)
{
    static const fp_meaning telling[] = { FP_IS_ARGV, FP_IS_SCRIPT, FP_IS_WRITTEN_PATH,
                                          FP_IS_READ_PATH };
    for (size_t i = 0; i < G_N_ELEMENTS(telling); i++) {
        const fp_arg *arg = fp_tool_arg_meaning(tool, telling[i]);
        const json_t *value = arg ? json_object_get(arguments, arg->name) : NULL;
        g_auto(GStrv) words = fp_json_strv(value);
        g_autofree char *line = *words ? fp_shell_line(words) : g_strdup(json_string_value(value));
        if (line)
            return g_strdup_printf("%s: %.200s%s", tool->name, line,
                                   strlen(line) > 200 ? "..." : "");
    }
    return g_strdup(tool->name);
}

/* A rule that spells out a secret cannot be stored. */
static json_t *storable_rules(const fp_petition *petition)
{
    json_t *rules = petition->ruling->only_once ? NULL : petition->ruling->rules;
    g_autoptr(json_t) redacted = rules ? fp_call_redact(petition->call, rules) : NULL;
    return json_equal(rules, redacted) ? rules : NULL;
}

static int submit(fp_petition *petition, fp_question question, fp_answer *answer, fp_error *err)
{
    const fp_call *call = petition->call;
    g_autoptr(json_t) why = fp_json_bytes(petition->ruling->why);
    g_autoptr(json_t) safe_why = fp_call_redact(call, why);
    json_t *notes = json_array();
    g_autoptr(json_t) shown = json_pack("{ss ss so so}", "tool", call->tool->name, "role",
                                        fp_role_name(call->caller->role), "args",
                                        shown_arguments(call, notes), "notes", notes);
    g_autoptr(json_t) effect = petition->prepare ? json_object() : NULL;
    g_autofree char *subject = subject_of(call->tool, json_object_get(shown, "args"));
    question.subject = subject;
    question.why = json_string_value(safe_why);
    question.rules = storable_rules(petition);
    question.shown = shown;
    question.effect = effect;
    /* Before the work of preparing, and again as it is added. */
    if (fp_approvals_check_room(question.realm, err) < 0 ||
        (petition->prepare && petition->prepare(petition, &question, err) < 0))
        return -1;
    int status = fp_approval_ask(&question, answer, err);
    if (status == 0)
        fp_unwritten_keep(answer->id, secret_inputs(call));
    if (status < 0 && question.fork)
        fp_trial_discard(question.fork->text);
    return status;
}

static int take_current(fp_petition *petition, const fp_question *question, fp_answer *answer,
                        fp_error *err)
{
    if (fp_approval_take(question, answer, err) < 0)
        return -1;
    if (answer->state != FP_APPROVAL_NONE && answer->state != FP_APPROVAL_DENIED &&
        petition->is_outdated && petition->is_outdated(petition, answer)) {
        fp_approval_withdraw(answer->id);
        fp_answer_clear(answer);
    }
    return 0;
}

static int await(fp_call *call, const fp_question *question, fp_answer *answer, fp_error *err)
{
    const fp_caller *caller = call->caller;
    if (!caller->asker && caller->approval_wait_s == 0)
        return 0;
    fp_call_mark_started(call);
    if (caller->asker)
        caller->asker->ask(caller->asker, answer->id);
    else
        fp_approval_wait(answer->id, fp_deadline(g_get_monotonic_time(), caller->approval_wait_s),
                         caller->connection, 0);
    return fp_approval_take(question, answer, err);
}

static int conclude(const fp_petition *petition, const fp_answer *answer, fp_error *err)
{
    const fp_call *call = petition->call;
    if (answer->state == FP_APPROVAL_NONE)
        return fp_fail(err, FP_CONFLICT,
                       "the request for approval expired or is out of date; repeat the call");
    fp_record_note(call, "approval_id", json_string(answer->id));
    if (answer->state == FP_APPROVAL_APPROVED)
        return 0;
    json_object_set_new(call->details, "approval_id", json_string(answer->id));
    if (answer->state == FP_APPROVAL_PENDING)
        return fp_fail(err, FP_APPROVAL_REQUIRED,
                       "this needs approval (%.600s); repeat it once the operator has run "
                       "`forkpen approve %s`",
                       petition->ruling->why, answer->id);
    if (answer->reason)
        json_object_set_new(call->details, "reason", fp_json_bytes(answer->reason));
    return fp_fail(err, FP_DENIED, "the operator denied this%s%.900s", answer->reason ? ": " : "",
                   answer->reason ? answer->reason : "");
}

int fp_consent_obtain(fp_petition *petition, fp_answer *answer, fp_error *err)
{
    fp_call *call = petition->call;
    const fp_target *target = petition->target;
    const fp_policy *one = call->policy, *other = call->caller_policy ? call->caller_policy : one;
    g_autofree char *identity = identify(petition);
    g_autofree char *realm = fp_target_realm(target, call->caller);
    fp_question question = {
        .kind = petition->kind,
        .realm = realm,
        .sandbox = target->settings ? &target->sandbox : NULL,
        .identity = identity,
        .pending_s = fp_tighter(one->approvals.pending_s, other->approvals.pending_s),
        .always_s = fp_tighter(one->approvals.always_s, other->approvals.always_s),
    };
    if (take_current(petition, &question, answer, err) < 0 ||
        (answer->state == FP_APPROVAL_NONE && submit(petition, question, answer, err) < 0) ||
        (answer->state == FP_APPROVAL_PENDING && await(call, &question, answer, err) < 0))
        return -1;
    return conclude(petition, answer, err);
}
