/* What a folder of the host is, judged by where it lies. All paths are canonical. */
#pragma once

#include <stdbool.h>

/* Why a sandbox must not see all of `folder`, as words that follow its name; NULL if it may. */
const char *fp_place_objection(const char *folder, const char *home);

/* Whether `path` holds forkpen's state or lies in it. */
bool fp_place_overlaps_state(const char *path);

/* Notes in the state folder that sandboxes work on `folder`, and so that `apply` may write it. */
int fp_place_mark_project(const char *folder);
bool fp_place_was_project(const char *folder);
