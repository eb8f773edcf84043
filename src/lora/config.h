/* What PEFT's `adapter_config.json` means. */
#pragma once

#include "lora/adapter.h"

json_t *fp_config_read(const char *path, fp_error *err);

/* Sets the module's scale. Fails if the configuration gives it another rank than its tensors. */
int fp_config_apply(json_t *config, fp_module *module, fp_error *err);

/* A copy under which each module has its rank from `ranks`, and a scale of 1. */
json_t *fp_config_with_ranks(const fp_adapter *adapter, const int *ranks);
