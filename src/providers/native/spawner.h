/* The server's handle on one spawner process. */
#pragma once

#include "isolate/protocol.h"
#include "limits/cgroup.h"
#include "store/layer.h"
#include "view/system.h"

typedef struct {
    const fp_system_request *request;
    const GArray *entries; /* of fp_view_entry */
    const char *shims[FP_TREE_COUNT];
    char **image_layers; /* folders in the state folder, newest first; NULL for no image */
    bool map_tree_owners;
    char **warm_command; /* as in fp_warm, or NULL. If it fails, the spawner is a plain one */
} fp_spawner_plan;

typedef struct fp_spawner fp_spawner;

fp_spawner *fp_spawner_start(const fp_spawner_plan *plan, fp_failure_cause *cause, fp_error *err);

/* Also ends every sandbox that it made. */
void fp_spawner_stop(fp_spawner *spawner);

bool fp_spawner_is_alive(const fp_spawner *spawner);

/* Asks for a new init, and returns the socket to it without waiting. */
int fp_spawner_create(fp_spawner *spawner, const fp_limits *limits,
                      const fp_cgroup_entrance *entrance, fp_error *err);
