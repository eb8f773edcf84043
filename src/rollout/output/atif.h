#pragma once

#include "base/json.h"

/* A record in Harbor's Agent Trajectory Interchange Format; NULL if it has no message. */
json_t *fp_atif(json_t *record);
