#pragma once

#include "images/layers.h"
#include "sandbox/settings.h"

/*
 * The mode of `path`, which starts with a slash, in that folder of a sandbox's layers, or else in
 * the image, which may be NULL. 0 if nothing is there.
 */
mode_t fp_mode_in_layers(const GArray *layers, const char *folder, const fp_image_layers *image,
                         const char *path);

/*
 * What a step wrote or removed in an image's working folder, of which history keeps no record:
 * [{status, path}], sorted. A folder that was removed is one entry. NULL if it cannot be told.
 */
json_t *fp_workdir_changes(const fp_id *sandbox, const fp_settings *settings, int64_t step);
