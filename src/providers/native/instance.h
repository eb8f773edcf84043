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
} fp_instance;

typedef struct {
    char **argv;
    char **environment;
    const char *folder;
    mode_t umask;
    int streams[3];
    int terminal; /* the stream that becomes the controlling terminal, or -1 */
} fp_instance_command;

/*
 * Starts building one over these sealed layers, oldest first, and does not wait for it. It takes
 * over the workspace, and creates it if it is only a shape so far.
 */
fp_instance *fp_instance_order(fp_spawner *spawner, const fp_limits *limits, fp_workspace workspace,
                               const fp_id *layers, size_t layer_count, fp_error *err);

int fp_instance_await_ready(fp_instance *instance, fp_error *err);

int fp_instance_spawn(fp_instance *instance, const fp_instance_command *command, fp_error *err);
void fp_instance_signal(fp_instance *instance, int signal_number);

typedef enum {
    FP_INIT_STOPPED,
    FP_INIT_EXITED,
    FP_INIT_LOST, /* it died, or said something that it should not */
} fp_init_news;

/* Call when the socket is readable. Never blocks. */
fp_init_news fp_instance_hear(fp_instance *instance, fp_exit_report *report, int *stop_signal);

/* Kills the command. Init gets a moment to report what it used; then the instance is ended. */
void fp_instance_kill(fp_instance *instance, fp_exit_report *report);

/* Kills it, and returns once no process is left. */
void fp_instance_end(fp_instance *instance);

/* Ends it, and hands over its workspace if that is as good as new. */
bool fp_instance_salvage(fp_instance *instance, fp_workspace *workspace);

/* Ends it if need be, and removes its layer unless that was kept. */
void fp_instance_free(fp_instance *instance);
