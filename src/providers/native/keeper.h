/* The server's end of one command's keeper. The keeper lives among hostile processes. */
#pragma once

#include "providers/native/instance.h"

typedef struct {
    char **argv;
    char **environment;
    const char *folder;
    mode_t umask;
    int streams[3];    /* -1 for the sandbox's /dev/null */
    int terminal;      /* the stream that becomes the controlling terminal, or -1 */
    char **places;     /* see fp_program */
    const int *keeper; /* a socket from fp_keeper_order_call, or NULL for a new keeper */
} fp_launch;

/* A socket to a new keeper, and one for a call to the shell that it keeps. -1 with errno set. */
int fp_keeper_order(fp_instance *instance);
int fp_keeper_order_call(int keeper, int state);

/*
 * Starts a command, and returns a non-blocking socket to its keeper. With `only`, that is init
 * itself, and the instance can run nothing else.
 */
int fp_keeper_start(fp_instance *instance, const fp_launch *launch, const fp_limits *limits,
                    bool only, fp_error *err);

void fp_keeper_signal(int keeper, int signal_number);

typedef enum {
    FP_KEEPER_STOPPED,
    FP_KEEPER_EXITED,
    FP_KEEPER_LOST, /* it died, or said something that it should not */
} fp_keeper_news;

/* Call when the socket is readable. Never blocks. */
fp_keeper_news fp_keeper_hear(int keeper, fp_exit_report *report, int *stop_signal);

/* Kills the command and all that it started. False unless the keeper soon confirms that. */
bool fp_keeper_kill(int keeper, gint64 travel_us, fp_exit_report *report);

/* The same for what a command left running, after its end was heard. */
bool fp_keeper_kill_leftovers(int keeper);
