/* Finds the member that has a sandbox, a job, a request for approval or a task. */
#pragma once

#include "cluster/documents.h"
#include "core/tool.h"

typedef struct {
    const char *kind; /* as its argument is named: sandbox, job_id, approval_id or task_id */
    const char *key;  /* a sandbox's is as from fp_sandbox_key */
} fp_subject;

bool fp_subject_is_here(fp_subject subject);

typedef enum {
    FP_FOUND_FAILED = -1,
    FP_FOUND_HERE, /* or nowhere that the caller reaches, which this member can say as well */
    FP_FOUND_THERE,
    FP_FOUND_LOST, /* `err` says so */
} fp_finding;

typedef struct {
    fp_subject subject;
    const fp_caller *caller; /* NULL if it is not known yet, and may hear of no snapshot */
    /* Tries a member. Returns 1 if that took it, 0 if it has done nothing and says why, or -1. */
    int (*attempt)(const json_t *member, void *context, fp_error *err);
    void *context;
    fp_document entry; /* of one that is lost */
} fp_search;

/* It waits for a sandbox that is moving, and takes one that is parked. */
fp_finding fp_locate(fp_search *search, fp_error *err);
