#pragma once

#include "isolate/plan.h"

/*
 * Mounts the trees, the home folder and /tmp from `layers`: the one to write to, then the sealed
 * ones, newest first. Needs the stage and the sandbox's /proc.
 */
void fp_layers_mount(const fp_plan *plan, char *const *layers, const fp_mount_header *head);

/* Makes a path of the project read-only, if it is there and no link leads to it. */
void fp_layers_protect(const fp_plan *plan, const char *path);
