/* Collects and squashes layers on a thread that lives only while there is such work. */
#pragma once

#include "base/id.h"

/* A step has added this layer. */
void fp_upkeep_notice_layer(const fp_id *layer, int depth);
