/* The AppArmor profile that lets forkpen-init create user namespaces on Ubuntu 24.04 and later. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* {"path": where it belongs, "text": the profile} for the program at the canonical path. */
json_t *fp_apparmor_profile(const char *program, fp_error *err);

/* That for the forkpen-init beside this server; JSON null if none is needed or it is installed. */
json_t *fp_apparmor_missing_profile(fp_error *err);
