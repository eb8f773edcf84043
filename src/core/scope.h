/* What a front gives its caller to work in, and which sandboxes an agent reaches from there. */
#pragma once

#include "core/tool.h"
#include "sandbox/sandbox.h"

struct fp_scope {
    char *realm;             /* see fp_settings */
    fp_project project;      /* that new sandboxes lie over; it may have no path */
    const fp_policy *policy; /* holds for every call, beside the sandbox's own */
    char *sandbox;           /* the default sandbox's id, or NULL */
    fp_settings *given;      /* and its settings */
    char *sandbox_settings;  /* the same, as they are stored */
    char *lineage;           /* if set, only that sandbox and its forks are in reach */
    bool is_inside;          /* the caller is code in that sandbox, and reaches no other */
    bool is_lent;            /* by a caller, to a model or a task; so it is less than its token's */
};

typedef struct {
    bool empty;              /* give no project */
    const char *policy_file; /* NULL for the operator's default */
    const char *sandbox;     /* a name or id, or NULL */
} fp_scope_request;

/* The scope of the project that `giver` stands in. Outside any project it has none. */
int fp_scope_open(fp_scope *scope, const fp_caller *giver, const fp_scope_request *request,
                  fp_error *err);

/* A tenant's scope has no project. `only` is the id of the one sandbox to give, or NULL. */
int fp_scope_open_for_tenant(fp_scope *scope, const char *tenant, const char *only, fp_error *err);

/* The realm of all its sandboxes, which no project's path can equal; NULL for no tenant. */
char *fp_tenant_realm(const char *tenant);

/* For code inside a sandbox that is mounted. */
int fp_scope_open_inside(fp_scope *scope, const fp_id *sandbox, fp_settings *settings,
                         fp_error *err);

static inline bool fp_caller_is_inside(const fp_caller *caller)
{
    return caller->scope && caller->scope->is_inside;
}

/* Whether the tool is of a kind that can be called from there. `scope` may be NULL. */
bool fp_scope_offers(const fp_scope *scope, const fp_tool *tool);

/* That of the given sandbox's skill, if it limits the tools. `scope` may be NULL. */
const fp_grant *fp_scope_grant(const fp_scope *scope);

void fp_scope_clear(fp_scope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_scope, fp_scope_clear)

/* The realm of a sandbox that this caller makes over `project`. */
char *fp_caller_realm(const fp_caller *caller, const fp_project *project);

/* Whether what is this tenant's and user's (each may be NULL) is on the caller's side of the wall.
 */
bool fp_caller_owns(const fp_caller *caller, const char *tenant, const char *user);

/* Whether a sandbox, or a snapshot, with these settings exists as far as the caller can tell. */
bool fp_caller_reaches(const fp_caller *caller, const fp_settings *settings);

/* The same words for what is absent and for what is another's, and no nearest name. */
int fp_fail_out_of_scope(const char *argument, const char *name, fp_error *err);

/* Narrows a listing to what it reaches. It borrows the caller. */
void fp_caller_narrow(const fp_caller *caller, fp_sandbox_filter *filter);

/*
 * A new reference to the policy in `file`, or if that is NULL to the operator's default. That one
 * is refused if it lies in `project`.
 */
const fp_policy *fp_operator_policy(const fp_caller *caller, const char *file, const char *project,
                                    fp_error *err);

/* The file that holds the operator's default, or NULL if there is none. */
char *fp_operator_policy_file(const fp_caller *caller);
