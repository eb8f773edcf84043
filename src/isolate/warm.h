/*
 * A spawner may become an interpreter that has done its slow imports. It then loads this program's
 * code again as forkpen-warm.so, and goes on as the spawner. So a warm run is a descendant of init
 * like any command, confined by the same calls, and differs only in that it skips the exec.
 *
 * The interpreter starts in the spawner's root, where the system folders are mounted read-only and
 * the places of the project, the home folder and toolchains are empty. It has the spawner's
 * privileges, and runs none of its own code again until they are gone.
 */
#pragma once

#include "isolate/plan.h"
#include "isolate/spawn.h"

/* Becomes this command, keeping the spawner's capabilities. It fails in an image. */
_Noreturn void fp_warm_become(const fp_plan *built, char **command);

/*
 * What the interpreter calls. It returns only in a command, which is fully confined, with that
 * command's arguments, and with `environ` set.
 */
__attribute__((visibility("default"))) char **fp_warm_serve(void);

/* Whether a keeper is to fork and call fp_warm_resume, in place of an exec. */
bool fp_warm_takes(const fp_spawn *cmd);

/* Does what an exec would, and returns to the interpreter. */
_Noreturn void fp_warm_resume(const fp_spawn *cmd);
