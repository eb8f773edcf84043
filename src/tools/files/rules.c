#include "tools/files/rules.h"

#include "base/path.h"
#include "core/args.h"
#include "policy/judge.h"
#include "providers/admission.h"
#include "providers/site/site.h"

static bool isolates(const fp_file_session *session)
{
    return !fp_provider_of(session->settings)->unconfined;
}

bool fp_file_rules_apply(const fp_file_session *session)
{
    const fp_call *call = session->call;
    return !isolates(session) || call->policy != fp_policy_default() || call->caller_policy ||
           call->skill_rules;
}

static bool writes(const fp_call *call)
{
    return call->tool->family == FP_FAMILY_WRITES;
}

static char *named_path(const fp_file_session *session)
{
    const fp_call *call = session->call;
    fp_meaning meaning = writes(call) ? FP_IS_WRITTEN_PATH : FP_IS_READ_PATH;
    return fp_file_session_named_path(session, fp_tool_arg_meaning(call->tool, meaning)->name);
}

static char *absolute(const fp_file_session *session, const char *path)
{
    return g_canonicalize_filename(path, fp_settings_root(session->settings));
}

fp_verdict fp_file_rules_verdict(const fp_file_session *session, const char *path, bool to_write)
{
    const fp_call *call = session->call;
    const fp_policy *policies[] = { call->policy, call->caller_policy, call->skill_rules };
    g_autofree char *usual = session->site ? fp_site_usual_path(session->site, path) : NULL;
    g_autofree char *whole = absolute(session, usual ? usual : path);
    fp_verdict verdict = FP_VERDICT_ALLOW;
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
        if (!policies[i])
            continue;
        fp_judge judge = { .policy = policies[i],
                           .isolates = isolates(session),
                           .project = fp_settings_root(session->settings),
                           .home = session->settings->home };
        g_auto(fp_judgement) judgement = fp_judge_file(&judge, call->tool->name, whole, to_write);
        if (policies[i] == call->skill_rules && judgement.verdict != FP_VERDICT_ALLOW)
            return FP_VERDICT_DENY;
        verdict = MAX(verdict, judgement.verdict);
    }
    return verdict;
}

static fp_verdict verdict_on(const fp_file_session *session, const char *path)
{
    return fp_file_rules_verdict(session, path, writes(session->call));
}

int fp_file_rules_check_links(fp_file_session *session, fp_error *err)
{
    if (!fp_file_rules_apply(session))
        return 0;
    fp_frame answer;
    const char *reached;
    g_autofree char *named = named_path(session), *judged = absolute(session, named);
    g_autofree char *there = session->site ? fp_site_path(session->site, named) : NULL;
    if (fp_link_send(session->link, FP_FRAME_RESOLVE, NULL, 0,
                     FP_FRAME_STRINGS(there ? there : named), err) < 0 ||
        fp_link_receive(session->link, &answer, err) < 0 ||
        fp_frame_open(&answer, FP_FRAME_DONE, NULL, 0, &reached, 1, err) < 0)
        return -1;
    session->reached = g_strdup(reached);
    g_autofree char *usual = there ? fp_site_usual_path(session->site, reached) : NULL;
    if (g_str_equal(usual ? usual : reached, judged) ||
        verdict_on(session, reached) == FP_VERDICT_ALLOW)
        return 0;
    return fp_fail(err, FP_DENIED,
                   "%.300s leads through a link to %.400s, which the policy restricts; name that "
                   "path itself",
                   named, reached);
}

/* Where an entry below the named folder really is, if that was reached through a link. */
static char *past_links(const fp_file_session *session, const char *named, const char *path)
{
    g_autofree char *usual = session->site ? fp_site_usual_path(session->site, path) : NULL;
    g_autofree char *folder = absolute(session, named);
    g_autofree char *whole = absolute(session, usual ? usual : path);
    return session->reached && !g_str_equal(session->reached, folder) &&
                   fp_path_within(whole, folder)
               ? g_build_filename(session->reached, whole + strlen(folder), NULL)
               : NULL;
}

bool fp_file_rules_admit(const fp_file_session *session, const char *path)
{
    if (!fp_file_rules_apply(session))
        return true;
    g_autofree char *named = named_path(session);
    g_autofree char *real = past_links(session, named, path);
    fp_verdict verdict = verdict_on(session, path);
    verdict = MAX(verdict, real ? verdict_on(session, real) : verdict);
    return verdict == FP_VERDICT_ALLOW || verdict <= verdict_on(session, named);
}
