/* Lua's values as JSON, and back. */
#pragma once

#include <jansson.h>
#include <lua.h>

/* Raises no error. NULL, with the reason, for a value that JSON cannot hold. */
json_t *fp_value_to_json(lua_State *lua, int index, const char **why);

/* These push their result, or raise an error. */
void fp_value_encode(lua_State *lua, int index);
void fp_value_decode(lua_State *lua, const char *text, size_t size);

/* The library `json`: encode, decode and null. */
int fp_open_json(lua_State *lua);
