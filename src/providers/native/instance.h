/* One set of namespaces with its init, cgroup and new layer. It is used once. */
#pragma once

#include "limits/watchdog.h"
#include "providers/native/spawner.h"
#include "providers/native/workspace.h"

typedef struct {
    int socket;
    int handles[FP_READY_FD_COUNT]; /* -1 until it is ready */
    fp_cgroup *cgroup;
    fp_workspace workspace;
    fp_limits limits;
    uint64_t generation; /* of the host's trees, when it was last refreshed */
    uint32_t keepers;    /* how many init has been asked for */
} fp_instance;

typedef struct {
    const fp_id *layers; /* sealed, oldest first */
    size_t count;
    bool frozen;      /* they hold the whole project */
    char **protected; /* from fp_protected_paths; the pool fills it in */
} fp_lower_layers;

/*
 * Starts building one, and does not wait for it. It takes
 * over the workspace, and creates it if it is only a shape so far.
 */
fp_instance *fp_instance_order(fp_spawner *spawner, const fp_limits *limits, fp_workspace workspace,
                               const fp_lower_layers *lower, fp_error *err);

/* One whose init runs elsewhere, and is known only by its socket, which it takes over. */
fp_instance *fp_instance_adopt(int socket);

int fp_instance_await_ready(fp_instance *instance, fp_error *err);

bool fp_instance_is_alive(const fp_instance *instance);

/* Asks init to say when it is alone. Its socket then becomes readable. */
void fp_instance_await_idle(fp_instance *instance);

/* 1 if init is alone, 0 if it has been asked for a keeper since it said so, -1 if it is lost. */
int fp_instance_hear_idle(fp_instance *instance);

/* Waits, for a few seconds at most, while init has a folder in halves for a rename. */
void fp_instance_await_whole_folders(const fp_instance *instance);

/* If init has such a folder, asks it to put that back and exit, and returns true. */
bool fp_instance_call_off_rename(fp_instance *instance);

/* Kills it, and returns once no process is left. */
void fp_instance_end(fp_instance *instance);

/* Ends it, and hands over its workspace if that is as good as new. */
bool fp_instance_salvage(fp_instance *instance, fp_workspace *workspace);

/* Ends it if need be, and removes its layer unless that was kept. */
void fp_instance_free(fp_instance *instance);
