/* A keeper's way to start what a SPAWN message asks for. */
#pragma once

#include <sys/types.h>

#include "isolate/request.h"

typedef struct {
    fp_spawn_header head;
    int streams[3];
    const char *folder;
    char **arguments, **variables, **places;
    fp_message message; /* which all of those borrow from */
    int null;
} fp_spawn;

/* Takes over the request. */
fp_spawn fp_spawn_read(fp_request *request);
void fp_spawn_clear(fp_spawn *cmd);

/* Returns the child, or -1. If the program did not start, the report says why. */
pid_t fp_spawn_start(const fp_spawn *cmd, fp_exit_report *report);
