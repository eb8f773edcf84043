/* The sandboxes that exist. Safe on any thread. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "sandbox/settings.h"
#include "store/layer.h"

typedef enum {
    FP_STARTING,
    FP_READY,
    FP_FAILED,
    FP_CANCELLED,
    FP_STOPPED,
    FP_FIRST_RUN, /* `run` made it for a command that is still running; it is only in memory */
} fp_sandbox_state;

const char *fp_sandbox_state_name(fp_sandbox_state state);

typedef struct {
    fp_id id;
    char *name;
    fp_settings *settings;
    json_t *labels;
    fp_sandbox_state state;
    char *failure;                  /* why it failed */
    int64_t created_us, expires_us; /* since the epoch; 0 for never */
    GArray *layers;                 /* from fp_history_layers */
    char *first_command;            /* in FP_FIRST_RUN */
    bool held;
} fp_sandbox;

/* What to look up for a tenant's name or id. Wherever one is taken, a name is TENANT/NAME. */
char *fp_sandbox_key(const char *tenant, const char *name_or_id);

/* A copy of the record. An unknown name or id is not_found, with the nearest name. */
fp_sandbox *fp_sandbox_find(const char *name_or_id, fp_error *err);

/* Only its id and a reference to its settings, which costs much less. */
fp_settings *fp_sandbox_settings(const char *name_or_id, fp_id *id, fp_error *err);

/*
 * A copy, and no other call changes the sandbox or its history until the copy is freed. Commands
 * run unheld. One in FP_FIRST_RUN is a conflict. A thread holds at most one, and new ones.
 */
fp_sandbox *fp_sandbox_hold(const char *name_or_id, fp_error *err);

void fp_sandbox_free(fp_sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_sandbox, fp_sandbox_free)

typedef struct {
    const char *project_path; /* NULL for all */
    const json_t *labels;     /* that each must have, or NULL */
    bool (*admits)(const fp_settings *settings, const void *context); /* or NULL */
    const void *context;
    const char *tenant; /* NULL for all */
} fp_sandbox_filter;

/* Copies of the records, newest first. */
GPtrArray *fp_sandbox_list(const fp_sandbox_filter *filter, size_t offset, size_t limit,
                           fp_error *err);

/* Borrows from the record. */
fp_stack fp_sandbox_stack(const fp_sandbox *sandbox);

/* Reads `layers` again, after the history has moved. */
int fp_sandbox_reload_layers(fp_sandbox *held, fp_error *err);

typedef struct {
    const char *name; /* NULL to make one up */
    fp_settings *settings;
    json_t *labels; /* or NULL */
    double ttl_s;
    bool replaces_one; /* so it takes no more of a quota */
} fp_sandbox_spec;

/* A new sandbox, held and FP_STARTING. Unless it is saved, it is gone once it is freed. */
fp_sandbox *fp_sandbox_new(const fp_sandbox_spec *spec, fp_error *err);

/* The same in FP_FIRST_RUN. `*cancel`, which it owns, becomes readable if it should end early. */
fp_sandbox *fp_sandbox_new_running(const fp_sandbox_spec *spec, const char *command, int *cancel,
                                   fp_error *err);

/* Replaces a held sandbox's settings, in memory. */
void fp_sandbox_set_settings(fp_sandbox *held, fp_settings *settings);

/* Writes a held sandbox's record, in this state. */
int fp_sandbox_save(fp_sandbox *held, fp_sandbox_state state, fp_error *err);

/* If it is in FP_FIRST_RUN, cancels its command, waits for that, gives its id and returns true. */
bool fp_sandbox_cancel_run(const char *name_or_id, fp_id *id);

/* Cancels every such command, and refuses new sandboxes. */
void fp_sandboxes_close(void);
