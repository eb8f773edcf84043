#pragma once

#include "sandbox/settings.h"

/* Copies the project into a new, sealed layer. It asks any `is_cancelled` before each entry. */
int fp_frozen_import(const fp_settings *settings, bool (*is_cancelled)(void *context),
                     void *context, const fp_id *layer, fp_error *err);

/* Makes that layer what a saved sandbox begins with. */
int fp_frozen_begin(const fp_id *sandbox, const fp_id *layer, fp_error *err);
