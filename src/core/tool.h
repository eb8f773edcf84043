/* What a tool is, and what it receives. Validation, help and schemas derive from the declaration.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"
#include "policy/grant.h"
#include "quota/tenant.h"

typedef enum {
    FP_AGENT,
    FP_OPERATOR,
} fp_role;

typedef enum {
    FP_STRING, /* no NUL */
    FP_TEXT,   /* any bytes */
    FP_BOOLEAN,
    FP_INTEGER,  /* 0 or more */
    FP_NUMBER,   /* above 0 */
    FP_DURATION, /* seconds above 0, or text such as "500ms"; the tool sees seconds */
    FP_SIZE,     /* bytes above 0, or text such as "2GiB"; the tool sees bytes */
    FP_STRINGS,  /* an array of FP_STRING */
    FP_STRING_MAP,
    FP_OBJECT, /* any */
} fp_arg_type;

/* What the gate has to know of an argument. One named `sandbox` always names a sandbox. */
typedef enum {
    FP_IS_PLAIN,
    FP_IS_ARGV,
    FP_IS_SCRIPT,      /* for a shell */
    FP_IS_CODE,        /* runs, but no rule can judge it: another language, or a process's input */
    FP_IS_ENVIRONMENT, /* for what is run */
    FP_IS_FOLDER,      /* where that starts */
    FP_IS_READ_PATH,   /* in the sandbox; the project if it is left out */
    FP_IS_WRITTEN_PATH,
    FP_IS_RUN_TIME, /* the gate refuses more than the policy's, which it fills in */
    FP_IS_IDLE_TIME,
    FP_IS_OUTPUT_SIZE, /* the gate lowers it to fit the policy's `response_bytes` */
    FP_IS_OWNER,       /* whom a new sandbox is for, which gives it no rights */
    FP_IS_PROJECT,     /* of a new sandbox */
    FP_IS_POLICY,      /* a file of the host. A tool that takes one needs no sandbox to act in */
    FP_IS_SKILL,       /* a file of the host, which can only narrow a sandbox */
} fp_meaning;

typedef struct fp_call fp_call;

typedef struct {
    const char *name;
    fp_arg_type type;
    const char *help;
    bool required;
    bool secret;                /* its values never reach the ledger */
    fp_role role;               /* the least that may pass it */
    const char *const *choices; /* for FP_STRING: the values allowed, or NULL */
    fp_meaning means;
    /* For the name of something such as a job: finds its sandbox, which is empty if it has none. */
    int (*find_owner)(const fp_call *call, const char *text, fp_id *sandbox, fp_error *err);
    bool for_tenants; /* if it or its tool is the operator's: a tenant's operator may pass it too */
    /* For a list or a map: both, or neither. The bytes are those of its names and values. */
    size_t most_entries, most_bytes;
    bool names_secrets; /* if one seems to hold the value by mistake, it counts as `secret` */
} fp_arg;

typedef enum {
    FP_READS,
    FP_CHANGES_SANDBOX,
    FP_CHANGES_HOST,
} fp_effect;

/* What a policy switches off together. An agent's tool that declares none cannot be called. */
typedef enum {
    FP_FAMILY_NONE,
    /* An operator's calls are judged as well. */
    FP_FAMILY_COMMANDS,
    FP_FAMILY_READS,
    FP_FAMILY_WRITES,
    FP_FAMILY_LUA,
    FP_FAMILY_NETWORK,
    FP_FAMILY_WEIGHTS,
    FP_FAMILY_CUSTOM,
    /* Only an agent's are. */
    FP_FAMILY_JOBS,      /* watching and ending what was started */
    FP_FAMILY_SANDBOXES, /* their lives and histories */
    FP_FAMILY_INFO,
} fp_family;

static inline bool fp_family_binds_operator(fp_family family)
{
    return family != FP_FAMILY_NONE && family < FP_FAMILY_JOBS;
}

typedef struct fp_attachment fp_attachment;
typedef struct fp_scope fp_scope;

/* Someone at the front who can answer a request for approval while the call waits. */
typedef struct fp_asker fp_asker;
struct fp_asker {
    void (*ask)(fp_asker *self, const char *approval_id); /* may return with it unanswered */
};

/* Who is calling, as the front that took the call knows it. */
typedef struct {
    const char *front;
    fp_role role;
    const char *tenant; /* the role holds within it; NULL on the administrator's side */
    const char *user;   /* of that tenant, if the caller is narrowed to one */
    const char *token;  /* the id of the token that it showed, or NULL */
    uid_t uid;
    pid_t pid;
    const char *cwd; /* canonical; NULL if the folder is gone */
    char **environment;
    mode_t umask;
    int connection;            /* hangs up if the caller goes away */
    bool is_watching;          /* a person who can interrupt: commands get no default timeout */
    fp_attachment *attachment; /* set when a command's streams go straight to the caller */
    FILE *stream;              /* set when bulk output, such as a patch, goes straight to it */
    FILE *input;               /* set when bulk input comes straight from it */
    /* Set to hear how far a long copy has come. */
    void (*progress)(void *context, int64_t files, int64_t bytes);
    /* Set to hear what a pull, build or install says. A passing line gives way to the next. */
    void (*tell)(void *context, const char *line, bool is_passing);
    void *progress_context;
    struct fp_code_listener *code_listener; /* see code/listener.h; or NULL */
    const fp_scope *scope;  /* see core/scope.h. An agent with none reaches no sandbox */
    fp_asker *asker;        /* or NULL */
    double approval_wait_s; /* with no asker, how long a call waits for an answer */
    bool ignores_skill;     /* the call is forkpen's own, such as a grader's, and not the agent's */
    bool copies_from_state; /* a grader does, for the tests that forkpen keeps there */
} fp_caller;

/* The one caller who sees every tenant, and the host. */
static inline bool fp_caller_is_administrator(const fp_caller *caller)
{
    return caller->role == FP_OPERATOR && !caller->tenant;
}

/* A host path as the caller means it, made absolute. NULL for a stream, or in a lost folder. */
char *fp_caller_path(const fp_caller *caller, const char *path, fp_error *err);

/* The same with links followed; NULL also if nothing is there. */
char *fp_caller_real_path(const fp_caller *caller, const char *path, fp_error *err);

typedef struct fp_tool fp_tool;
typedef struct fp_record fp_record;

struct fp_call {
    const fp_tool *tool;
    const fp_caller *caller;
    const fp_tenant *tenant; /* the caller's, or NULL */
    fp_id request_id;
    json_t *args;    /* validated, with durations and sizes as numbers */
    json_t *result;  /* an empty object for the tool to fill */
    json_t *details; /* an empty object; if the call fails, its members join `error` */
    /*
     * The policy of the sandbox that it acts in or is to make; and the caller's own if that is
     * another, which then holds as well. Only the second may be NULL.
     */
    const fp_policy *policy, *caller_policy;
    int64_t write_bytes, project_files, response_bytes; /* the tighter of theirs; 0 for no limit */
    bool on_trial;                                      /* and so is a sandbox that it makes */
    const fp_grant *grant;        /* of that sandbox's skill, if it limits the tools */
    const fp_policy *skill_rules; /* or NULL: see fp_grant_rules */
    /* For the ledger: a tool that acts in a sandbox fills these in. */
    fp_id sandbox;
    const char *isolation;
    fp_record *record; /* the dispatcher's */
};

/*
 * Of a tool that a manifest declares. A caller passes `sandbox` and what the schema describes; the
 * gate and the tool see that as `input`, so that no name in a schema means anything to them.
 */
typedef struct {
    json_t *schema; /* prepared: see core/schema.h */
    json_t *argv;   /* joins the arguments, so that the policy judges it; or NULL */
    bool is_shipped;
    void (*free)(const fp_tool *tool);
} fp_custom_part;

struct fp_tool {
    const char *name;
    const char *help;
    fp_role role; /* the least that may call it */
    fp_effect effect;
    const fp_arg *args;        /* ends with a zeroed entry */
    const fp_arg *shared_args; /* a second list that several tools take, or NULL */
    int (*run)(fp_call *call, fp_error *err);
    fp_family family;
    /* For an operator's tool: a tenant's may call it too, and it keeps to the caller's tenant. */
    bool for_tenants;
    bool result_is_secret; /* the ledger gets only its keys */
    /* An agent need name no sandbox: the tool uses none, or asks fp_caller_reaches about each. */
    bool keeps_to_scope;
    /*
     * For a tool that changes the host. An agent's call goes no further than this, which fills in
     * what the operator is to read, and sets arguments that tie the call to just that.
     */
    int (*propose)(fp_call *call, json_t *shown, fp_error *err);
    const fp_custom_part *custom; /* NULL for a tool that is built in */
};

const char *fp_family_name(fp_family family);
const char *fp_role_name(fp_role role);
const char *fp_effect_name(fp_effect effect);

/* An argument's value; NULL, false or `fallback` when it was left out. */
const char *fp_arg_string(const fp_call *call, const char *name);
bool fp_arg_boolean(const fp_call *call, const char *name);
int64_t fp_arg_integer(const fp_call *call, const char *name, int64_t fallback);
double fp_arg_number(const fp_call *call, const char *name, double fallback);

/*
 * Notes a call that is taking long or is about to change the host, so that the ledger shows it as
 * interrupted if the server dies before it ends.
 */
void fp_call_mark_started(fp_call *call);

/* The same for a call that must not go on unless that was written. */
int fp_call_require_started(fp_call *call, fp_error *err);

/* Keeps a value that the call did not pass out of the rest of its ledger row. */
void fp_call_add_secret(const fp_call *call, const char *value);

/* A copy without the call's secrets, for what a tool stores and a later call may return. */
json_t *fp_call_redact(const fp_call *call, json_t *value);
