/* What Lua code may use. Of the standard libraries it lacks io, package, debug and most of os. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* `may_call` adds `forkpen.call` and `http`. */
void fp_libraries_open(lua_State *lua, bool may_call);
