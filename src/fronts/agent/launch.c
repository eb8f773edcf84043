#include "fronts/agent/launch.h"

#include "base/host_program.h"
#include "base/stopping.h"

enum {
    LONGEST_ANSWER = 16 << 20
};

char *fp_agent_ask(const fp_launch_plan *plan, char *const *args, fp_error *err)
{
    const fp_caller *caller = plan->caller;
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    g_strv_builder_add(line, plan->program);
    g_strv_builder_addv(line, (const char **)args);
    g_auto(GStrv) argv = g_strv_builder_end(line);
    fp_host_program program = { argv,
                                caller->environment,
                                caller->cwd,
                                caller->umask,
                                .max_output = LONGEST_ANSWER,
                                .interruptions = { { caller->connection, POLLRDHUP },
                                                   { fp_stopping_fd(), POLLIN } } };
    g_auto(fp_host_answer) answer = { 0 };
    if (fp_host_program_ask(&program, &answer, err) < 0)
        return NULL;
    if (answer.status == 0)
        return g_strdup(answer.output->str);
    const char *said = g_strdelimit(g_strstrip(answer.complaints->str), "\n", ' ');
    fp_error_set(err, FP_UNSUPPORTED, "%s failed when forkpen checked it; is it up to date? %.600s",
                 plan->program, said);
    return NULL;
}

const char *fp_flag_value(char *const *word, const char *flag)
{
    if (!g_str_has_prefix(*word, flag))
        return NULL;
    const char *rest = *word + strlen(flag);
    if (!*rest)
        return word[1] ? word[1] : "";
    return *rest == '=' ? rest + 1 : flag[1] == '-' ? NULL : rest;
}

int fp_agent_refuse_flags(const fp_launch_plan *plan, const char *const *flags, fp_error *err)
{
    for (char **word = plan->args; *word && !g_str_equal(*word, "--"); word++)
        for (const char *const *flag = flags; *flag; flag++)
            if (fp_flag_value(word, *flag))
                return fp_fail(err, FP_DENIED,
                               "%s would let the agent work outside the sandbox; leave it out",
                               *flag);
    return 0;
}
