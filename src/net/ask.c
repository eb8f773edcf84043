#include "net/ask.h"

#include "approvals/approvals.h"
#include "approvals/standing.h"
#include "base/clock.h"

static int ask_and_wait(const fp_passage *passage, const fp_question *question, fp_answer *answer,
                        fp_error *err)
{
    const fp_patience *patience = &passage->patience;
    if (fp_approval_ask(question, answer, err) < 0)
        return -1;
    if (answer->state != FP_APPROVAL_PENDING || passage->approval_wait_s <= 0)
        return 0;
    gint64 deadline = fp_deadline(g_get_monotonic_time(), passage->approval_wait_s);
    bool is_call = passage->is_call;
    if (fp_approval_wait(answer->id, MIN(deadline, patience->deadline),
                         is_call ? patience->caller : patience->cut,
                         is_call ? 0 : POLLIN) == FP_APPROVAL_PENDING)
        return 0;
    fp_answer_clear(answer);
    return fp_approval_take(question, answer, err);
}

int fp_ask_about(fp_passage *passage, const fp_settings *settings, const fp_destination *to,
                 fp_error *err)
{
    const fp_id *sandbox = fp_egress_sandbox(passage->egress);
    fp_destination_text shown = fp_destination_format(to);
    g_autofree char *rule = g_strconcat("connect to ", shown.text, NULL);
    g_autoptr(json_t) rules = json_pack("[s]", rule);
    fp_question question = { .kind = "host",
                             .realm = settings->realm,
                             .sandbox = sandbox->text[0] ? sandbox : NULL,
                             .identity = rule,
                             .subject = rule,
                             .why = "no network rule lists it",
                             .rules = rules,
                             .pending_s = settings->policy->approvals.pending_s,
                             .always_s = settings->policy->approvals.always_s };
    g_auto(fp_answer) answer = { 0 };
    fp_standing_place place = { settings->realm };
    if (fp_standing_allows(rule, &place))
        return 0;
    if (ask_and_wait(passage, &question, &answer, err) < 0)
        return -1;
    /* Of several connections that waited, one takes the answer; "always" serves them all. */
    if (answer.state == FP_APPROVAL_APPROVED || fp_standing_allows(rule, &place))
        return 0;
    if (answer.state != FP_APPROVAL_PENDING)
        return fp_fail(err, FP_DENIED, "the operator did not approve this connection to %s%s%s",
                       shown.text, answer.reason ? ": " : "", answer.reason ? answer.reason : "");
    g_strlcpy(passage->approval, answer.id, sizeof passage->approval);
    return fp_fail(err, FP_APPROVAL_REQUIRED,
                   "%s needs the operator's approval; try again after `forkpen approve %s`",
                   shown.text, answer.id);
}
