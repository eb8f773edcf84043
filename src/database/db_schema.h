#pragma once

#include <stddef.h>

/* Migration N turns format N into format N + 1. One that was released never changes. */
extern const char *const fp_db_migrations[];
extern const size_t fp_db_format;
