/* The disk that sealed layers take, as the limits count it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/id.h"

/* Each layer is walked once in its life. One that is gone takes none. */
int64_t fp_layers_size(const fp_id *layers, size_t count);
