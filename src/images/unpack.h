#pragma once

#include "images/blob.h"

/*
 * Turns a layer's tar into an overlay folder, for fp_image_layer_order's `make`. Owners, set-id
 * bits, extended attributes and devices are left out.
 */
int fp_image_unpack(int tar, int folder, int64_t most_bytes, const char *doing,
                    fp_image_watcher *watcher, fp_error *err);
