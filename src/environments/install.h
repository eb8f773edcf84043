/*
 * Runs uv, pip or npm in a sandbox of their own. It has no project, none of the skill's files and
 * no variable or secret of the sandbox that it works for, and reaches only the index. Of the
 * index's own secret it has the placeholder.
 */
#pragma once

#include "base/onlooker.h"
#include "environments/indexes.h"
#include "packages/requirements.h"
#include "sandbox/settings.h"

typedef struct {
    fp_requirements *requirements;
    fp_index indexes[FP_ECOSYSTEM_COUNT]; /* empty where nothing is fetched */
    fp_settings *settings;                /* of the sandbox that needs them */
    int64_t most_bytes;
    const fp_onlooker *onlooker;
} fp_install_job;

/* Where a sandbox has the result. Node looks for packages in every folder above a script. */
static inline const char *fp_install_place(fp_ecosystem ecosystem)
{
    return ecosystem == FP_PYTHON ? "/run/forkpen/venv" : "/node_modules";
}

bool fp_install_is_needed(const fp_requirements *requirements, fp_ecosystem ecosystem);

/* Whether it has anything to fetch: a Python version alone needs no index. */
bool fp_install_fetches(const fp_requirements *requirements, fp_ecosystem ecosystem);

/* Stands for all that decides what an install leaves. */
fp_id fp_install_key(const fp_install_job *job, fp_ecosystem ecosystem);

/* Fills an empty folder. The error of a failed install ends with the installer's output. */
int fp_install(const fp_install_job *job, fp_ecosystem ecosystem, int dir, fp_error *err);

/* Installs nothing, and gives a requirements.txt with hashes, or a package-lock.json. */
GString *fp_install_resolve(const fp_install_job *job, fp_ecosystem ecosystem, fp_error *err);
