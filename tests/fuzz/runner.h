/* What libFuzzer's entry points and the unit test share. */
#pragma once

#include "fuzz.h"

/* Of const fuzz_target, by name. */
GPtrArray *fuzz_targets(void);

/* Of GString. */
GPtrArray *fuzz_seeds(const fuzz_target *target);

/* Sets up as much of a server as the parsers need, with the state in an empty folder. */
void fuzz_start(const char *folder);

bool fuzz_run(const fuzz_target *target, const void *data, size_t size);

/* For runner.c. */
void fuzz_set_input(const void *data, size_t size);
void fuzz_prepare_folders(const char *folder);
