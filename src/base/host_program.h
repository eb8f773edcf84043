/* Asks a program of the user's, on the host and as the user would run it. */
#pragma once

#include <glib.h>
#include <poll.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    FP_HOST_PROGRAM_PATIENCE_S = 60,
    FP_HOST_PROGRAM_ABSENT = 127,
    FP_HOST_PROGRAM_KILLED = -1,
};

typedef struct {
    char *const *argv; /* the first is looked up on the environment's PATH */
    char **environment;
    const char *folder; /* NULL for the root */
    mode_t umask;
    const char *input; /* or NULL. It stays in memory, so it may be a secret */
    size_t max_output;
    /* It is killed when its time is up, or one of these is ready. Unused ones stay zero. */
    struct pollfd interruptions[2];
} fp_host_program;

typedef struct {
    int status; /* its exit status, or one of the above */
    GString *output, *complaints;
} fp_host_answer;

void fp_host_answer_clear(fp_host_answer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_host_answer, fp_host_answer_clear)

/* Any status is success. */
int fp_host_program_ask(const fp_host_program *program, fp_host_answer *answer, fp_error *err);
