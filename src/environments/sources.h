#pragma once

#include "assets/kit.h"
#include "packages/requirements.h"

/*
 * All that a skill declares: in its text, in requirements.txt, pyproject.toml and package.json,
 * and in its scripts' metadata. With `suggested`, also the install lines of its prose. What was
 * left out is told in `notes`, an array.
 */
fp_requirements *fp_requirements_gather(const fp_kit *kit, bool suggested, json_t *notes,
                                        fp_error *err);
