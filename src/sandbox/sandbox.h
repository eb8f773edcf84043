/* The sandboxes that exist. Safe on any thread. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "store/layer.h"
#include "view/project.h"

typedef struct {
    fp_id id;
    char *name;
    fp_project project;
    json_t *options;    /* as `sandbox_info` shows them */
    GArray *layers;     /* of fp_id, oldest first */
    int64_t created_us; /* since the epoch */
    char *command;      /* the latest, quoted for a shell */
    int exit_code;      /* of that command; -1 while it runs */
    bool held;
} fp_sandbox;

/* A copy of the record. An unknown name or id is not_found, with the nearest name. */
fp_sandbox *fp_sandbox_find(const char *name_or_id, fp_error *err);

/*
 * The same, and no other call changes or removes the sandbox until the copy is freed. One whose
 * command is still running is a conflict.
 */
fp_sandbox *fp_sandbox_hold(const char *name_or_id, fp_error *err);

void fp_sandbox_free(fp_sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_sandbox, fp_sandbox_free)

/* Copies of the records over `project_path`, or of all if it is NULL, newest first. */
GPtrArray *fp_sandbox_list(const char *project_path, size_t offset, size_t limit, fp_error *err);

/* Borrows from the record. */
fp_stack fp_sandbox_stack(const fp_sandbox *sandbox);

/*
 * Gives a held sandbox other layers, and removes those that nothing refers to any more. A layer
 * that no sandbox refers to is also removed when the server starts.
 */
int fp_sandbox_set_layers(fp_sandbox *sandbox, const fp_id *layers, size_t count, fp_error *err);

/* Ends its command if one is running, and removes it. Gives the id that it had. */
int fp_sandbox_remove(const char *name_or_id, fp_id *id, fp_error *err);

/* Removes the layers that no sandbox refers to. Call it before any sandbox is made. */
void fp_sandbox_sweep_layers(void);
