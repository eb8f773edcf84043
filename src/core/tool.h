/* What a tool is, and what it receives. Validation, help and schemas derive from the declaration.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"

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
} fp_arg_type;

typedef struct {
    const char *name;
    fp_arg_type type;
    const char *help;
    bool required;
    bool secret;                /* its values never reach the ledger */
    fp_role role;               /* the least that may pass it */
    const char *const *choices; /* for FP_STRING: the values allowed, or NULL */
} fp_arg;

typedef enum {
    FP_READS,
    FP_CHANGES_SANDBOX,
    FP_CHANGES_HOST,
} fp_effect;

typedef struct fp_attachment fp_attachment;

/* Who is calling, as the front that took the call knows it. */
typedef struct {
    const char *front;
    fp_role role;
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
    void *progress_context;
} fp_caller;

/* A host path as the caller means it, made absolute; NULL if it is relative to a lost folder. */
char *fp_caller_path(const fp_caller *caller, const char *path, fp_error *err);

typedef struct fp_tool fp_tool;
typedef struct fp_record fp_record;

typedef struct {
    const fp_tool *tool;
    const fp_caller *caller;
    fp_id request_id;
    json_t *args;    /* validated, with durations and sizes as numbers */
    json_t *result;  /* an empty object for the tool to fill */
    json_t *details; /* an empty object; if the call fails, its members join `error` */
    /* For the ledger: a tool that acts in a sandbox fills these in. */
    fp_id sandbox;
    const char *isolation;
    fp_record *record; /* the dispatcher's */
} fp_call;

struct fp_tool {
    const char *name;
    const char *help;
    fp_role role; /* the least that may call it */
    fp_effect effect;
    const fp_arg *args;        /* ends with a zeroed entry */
    const fp_arg *shared_args; /* a second list that several tools take, or NULL */
    int (*run)(fp_call *call, fp_error *err);
};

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
