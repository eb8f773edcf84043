#include "tasks/rights.h"

#include "tenants/tokens.h"

json_t *fp_giver_describe(const fp_caller *caller)
{
    return json_pack("{ss* ss* ss* ss* sI sI si ss*}", "front", caller->front, "tenant",
                     caller->tenant, "user", caller->user, "token", caller->token, "uid",
                     (json_int_t)caller->uid, "pid", (json_int_t)caller->pid, "umask",
                     (int)caller->umask, "policy",
                     caller->scope && !caller->tenant ? caller->scope->policy->text : NULL);
}

static int check_token(const fp_caller *giver, fp_error *err)
{
    g_auto(fp_access) access = { 0 };
    if (!giver->token || fp_token_admit_id(giver->token, giver, &access, err) == 0)
        return 0;
    return err->code == FP_DENIED
               ? fp_fail(err, FP_DENIED, "the token that started the task is no longer in force")
               : -1;
}

fp_actor *fp_task_actor(const fp_task *task, bool a_model, fp_error *err)
{
    static char *nothing[] = { NULL };
    const json_t *saved = json_object_get(task->brief, "giver");
    fp_autopolicy policy = fp_policy_parse(fp_member_text(saved, "policy"), err);
    fp_caller giver = { .front = fp_member_text(saved, "front"),
                        .tenant = fp_member_text(saved, "tenant"),
                        .user = fp_member_text(saved, "user"),
                        .token = fp_member_text(saved, "token"),
                        .uid = (uid_t)fp_member_count(saved, "uid"),
                        .pid = (pid_t)fp_member_count(saved, "pid"),
                        .umask = (mode_t)fp_member_count(saved, "umask"),
                        .environment = nothing,
                        .connection = task->line[0],
                        .scope = &(fp_scope){ .policy = policy } };
    if (!policy || check_token(&giver, err) < 0)
        return NULL;
    return fp_actor_new(&giver, task->sandbox.text, a_model ? NULL : (const char **)nothing, err);
}
