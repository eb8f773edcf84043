/*
 * What the operator has to read before answering but that must not reach the disk, such as the
 * input for a shell. It is lost with the server, and when newer requests need the room.
 */
#pragma once

#include "base/json.h"

/* Takes over `value`, an object of strings. */
void fp_unwritten_keep(const char *id, json_t *value);

/* A copy, or NULL. */
json_t *fp_unwritten_find(const char *id);
