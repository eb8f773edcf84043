/*
 * The folders of the cache that a sandbox mounts, such as a skill's packages. One never changes, so
 * it is uploaded once: `cached/TENANT/KEY` names its archive.
 */
#pragma once

#include "sandbox/settings.h"

int fp_cached_upload(const fp_settings *settings, fp_error *err);

/* Puts them in this member's cache, and pins them in settings that are not yet in use. */
int fp_cached_fetch(fp_settings *settings, fp_error *err);

int fp_cached_remove_of_tenant(const char *tenant, fp_error *err);
