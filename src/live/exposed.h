/*
 * Overlayfs remembers which layers have a folder for as long as the folder is cached or in use. A
 * secret that the host then makes there is out of the shim's reach, so it is removed from the
 * sandbox's own view instead. The host's file is not touched.
 */
#pragma once

#include "live/live.h"

/* Call with `live->lock` held. False if one is still in view, and the sandbox must end. */
bool fp_live_remove_exposed(fp_live *live);
