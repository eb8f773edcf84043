#pragma once

#include "sandbox/settings.h"

/*
 * What a step wrote or removed in an image's working folder, of which history keeps no record:
 * [{status, path}], sorted. A folder that was removed is one entry. NULL if it cannot be told.
 */
json_t *fp_workdir_changes(const fp_id *sandbox, const fp_settings *settings, int64_t step);
