/* Puts bundles into the cache, and names them in settings that are not yet in use. */
#pragma once

#include "assets/kit.h"
#include "sandbox/settings.h"

/* Pins a folder of the cache, and has the sandbox show it at `path` in place of any other. */
void fp_settings_mount(fp_settings *settings, const fp_id *key, const char *path);

/* The assets and skills of the app that the settings name, if it has any. */
int fp_mount_app(fp_settings *settings, bool draft, int64_t cache_size, fp_error *err);

int fp_mount_skill(fp_settings *settings, const fp_kit *kit, int64_t cache_size, fp_error *err);
