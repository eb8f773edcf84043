/* Removing a tenant. */
#pragma once

#include "base/error.h"

/*
 * Shuts it out, ends what it runs, and erases its data. If that fails or the server dies, it stays
 * shut out, and another call goes on from there.
 */
int fp_tenant_erase(const char *name, fp_error *err);
