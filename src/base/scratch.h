#pragma once

#include "base/error.h"

/* A nameless file in the state folder, open for reading and writing. */
int fp_scratch_file(fp_error *err);
