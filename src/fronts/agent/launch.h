/* The command line that starts a user's own agent on the host, with forkpen as its only hands. */
#pragma once

#include "core/tool.h"

/* What the agent's configuration calls the server: not a name that the user would have given. */
#define FP_AGENT_SERVER "forkpen_sandbox"

typedef struct {
    const fp_caller *caller;
    const char *program; /* the agent's, as a path */
    char **server;       /* the command line of `forkpen mcp` */
    char **args;         /* the user's, which come last */
    GStrvBuilder *flags; /* gets those that come first */
    bool may_search;     /* the sandbox's skill, if any, allows a search of the web */
} fp_launch_plan;

/* Each fails unless the installed version will heed its flags, and `args` leave them in force. */
int fp_plan_codex(const fp_launch_plan *plan, fp_error *err);
int fp_plan_claude(const fp_launch_plan *plan, fp_error *err);

/* Runs the agent's program as the user would, and returns what it printed; NULL if it failed. */
char *fp_agent_ask(const fp_launch_plan *plan, char *const *args, fp_error *err);

/* If `*word` is this flag, as `-f X`, `-fX`, `--flag X` or `--flag=X`, gives X; "" for none. */
const char *fp_flag_value(char *const *word, const char *flag);

/* Fails if the user's arguments hold one of these flags. */
int fp_agent_refuse_flags(const fp_launch_plan *plan, const char *const *flags, fp_error *err);
