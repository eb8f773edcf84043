/* Which folders of the host a sandbox sees copy-on-write. */
#pragma once

#include "base/error.h"

/* Where a sandbox with no project works. */
#define FP_EMPTY_WORKSPACE "/workspace"

typedef struct {
    char *path;    /* canonical; NULL for a sandbox with no project */
    char *git_dir; /* the repository of a linked worktree or submodule, if it lies outside `path` */
} fp_project;

/* The project that holds `cwd`, a canonical path. Refuses a folder that is not safe to expose. */
int fp_project_find(const char *cwd, const char *home, fp_project *project, fp_error *err);

void fp_project_clear(fp_project *project);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_project, fp_project_clear)
