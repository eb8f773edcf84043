/* A policy file, parsed. It never changes, so any thread may read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "limits/limits.h"

#define FP_POLICY_MAX_BYTES (1 << 20)

/* From the loosest to the strictest, so that the verdict on a whole is the MAX over its parts. */
typedef enum {
    FP_VERDICT_ALLOW,
    FP_VERDICT_REVIEW,
    FP_VERDICT_ASK,
    FP_VERDICT_ASK_EVERY_TIME,
    FP_VERDICT_DENY,
} fp_verdict;

/* "allow", "review", "ask", "ask_every_time" or "deny". */
const char *fp_verdict_name(fp_verdict verdict);

typedef struct {
    char *text;
    int line;
} fp_policy_entry;

typedef struct fp_rules fp_rules;

/* The preset is already folded into every field, and no vector or array is NULL. */
typedef struct {
    char *text;                      /* what a sandbox stores; "" for the default */
    char hash[65];                   /* its SHA-256 */
    const char *preset;              /* "default", "strict" or "readonly" */
    GStrv denied_tools, asked_tools; /* names and families: see fp_policy_tool_verdict */
    GStrv programs;                  /* see fp_policy_allows_program */
    struct {
        GStrv hide;      /* .gitignore patterns, as --hide takes */
        GStrv read_only; /* the same; `readonly` gives "**", and counts on the sandbox for it */
        GStrv allow;     /* absolute folders, beside the project, where nothing isolates */
    } paths;
    struct {
        GArray *allow, *deny; /* of fp_policy_entry; each is a valid destination */
        bool asks_unlisted;
    } network;
    /* Zero is no limit. */
    fp_limits limits;
    double ttl_s;
    int64_t write_bytes, project_files, response_bytes;
    struct {
        double pending_s; /* how long a request waits, and then how long its answer holds */
        double always_s;  /* how long an "always" rule lasts; zero is until it is revoked */
    } approvals;
    fp_rules *rules; /* the `commands` section: see judge.h */
} fp_policy;

/* It lives for ever; taking and dropping references to it is harmless. */
const fp_policy *fp_policy_default(void);

/*
 * A new reference, or NULL with an error that starts "line N: ". Recent texts are remembered, and
 * not parsed again. NULL or "" is the default.
 */
const fp_policy *fp_policy_parse(const char *text, fp_error *err);

/* The same for a file of the host, which the error names. An empty file is refused. */
const fp_policy *fp_policy_load(const char *path, fp_error *err);

const fp_policy *fp_policy_ref(const fp_policy *policy);
void fp_policy_unref(const fp_policy *policy);

/* For use as: fp_autopolicy policy = fp_policy_parse(...); */
static inline void fp_policy_cleanup(const fp_policy **policy)
{
    if (*policy)
        fp_policy_unref(*policy);
}
#define fp_autopolicy __attribute__((cleanup(fp_policy_cleanup))) const fp_policy *

/* For `manifest`: all that it says, in the shape of the file, with "sha256". */
json_t *fp_policy_description(const fp_policy *policy);

/* For a ledger row: {"preset": NAME}, and "sha256" unless it is the default. */
json_t *fp_policy_identity(const fp_policy *policy);

/* Allow, ask or deny, by the tool's name and its families. For commands and files see judge.h. */
fp_verdict fp_policy_tool_verdict(const fp_policy *policy, const char *tool);

/*
 * `path` is the absolute path that the program was found at. True if `programs` is empty. An entry
 * is an absolute path, which may hold wildcards, or a name, which stands for that name in the
 * system's own folders of programs and nowhere else.
 */
bool fp_policy_allows_program(const fp_policy *policy, const char *path);
