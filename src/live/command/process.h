/* One program started in a mounted sandbox, with all that it starts in turn. */
#pragma once

#include "live/command/streams.h"
#include "live/live.h"

typedef struct {
    char **argv;
    char **environment;
    char *folder;
    char **places; /* where to find it, each marked as in isolate/protocol.h; NULL for anywhere */
    mode_t umask;
    fp_limits limits;    /* of these, only those for one command count */
    const int *keeper;   /* as in fp_launch */
    bool leaves_nothing; /* what it started is killed when it ends */
} fp_program;

/* Frees `argv`, `environment` and `folder`. */
void fp_program_clear(fp_program *program);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_program, fp_program_clear)

typedef struct {
    fp_live *live;
    int keeper;      /* readable when there is news */
    unsigned number; /* of that keeper */
    bool ended;
    fp_exit_report report; /* once it has ended */
    bool lost;             /* and the whole sandbox ended with it */
} fp_process;

/* Opens streams of this shape, whose far ends are then the caller's. */
fp_process *fp_process_start(fp_live *live, const fp_program *program, const fp_terminal *shape,
                             fp_streams *streams, fp_error *err);

/* Call when `keeper` is readable. Returns the signal that stopped it; or 0, and it has ended. */
int fp_process_hear(fp_process *process);

/* Ends it and all that it started, or if that cannot be assured, the whole sandbox. */
void fp_process_kill(fp_process *process);

/* Kills it unless it has ended. What it left running stays. */
void fp_process_free(fp_process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_process, fp_process_free)
