/* Where a sandbox has forkpen's own programs. */
#pragma once

#define FP_FILES_PROGRAM "/run/forkpen/files"
#define FP_LUA_PROGRAM "/run/forkpen/lua"
#define FP_WARM_LIBRARY "/run/forkpen/warm.so"
