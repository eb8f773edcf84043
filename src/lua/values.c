#include "lua/values.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <string.h>

enum {
    DEEPEST = 100,
    STACK_PER_LEVEL = 4,
};

static json_t *refuse(const char **why, const char *reason)
{
    *why = reason;
    return NULL;
}

static json_t *convert(lua_State *lua, int index, int depth, const char **why);

/* Whether its keys are 1 to N, and it has any. */
static bool is_sequence(lua_State *lua, int table)
{
    lua_Integer length = (lua_Integer)lua_rawlen(lua, table), count = 0;
    for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1)) {
        lua_Integer key = lua_isinteger(lua, -2) ? lua_tointeger(lua, -2) : 0;
        if (key < 1 || key > length) {
            lua_pop(lua, 2);
            return false;
        }
        count++;
    }
    return count > 0 && count == length;
}

static int fill_array(lua_State *lua, int table, json_t *array, int depth, const char **why)
{
    for (lua_Unsigned i = 1, length = lua_rawlen(lua, table); i <= length; i++, lua_pop(lua, 1)) {
        lua_rawgeti(lua, table, (lua_Integer)i);
        if (json_array_append_new(array, convert(lua, lua_gettop(lua), depth, why)) < 0)
            return -1;
    }
    return 0;
}

static int fill_object(lua_State *lua, int table, json_t *object, int depth, const char **why)
{
    for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1)) {
        char number[32];
        size_t size = 0;
        const char *key = number;
        if (lua_isinteger(lua, -2))
            size = (size_t)snprintf(number, sizeof number, LUA_INTEGER_FMT, lua_tointeger(lua, -2));
        else if (lua_type(lua, -2) == LUA_TSTRING)
            key = lua_tolstring(lua, -2, &size);
        else
            key = NULL;
        /* jansson would write such a key, but reads none. */
        if (!key || memchr(key, '\0', size)) {
            *why = key ? "a key holds a zero byte" : "a key is neither a string nor an integer";
            return -1;
        }
        if (json_object_setn_new(object, key, size, convert(lua, lua_gettop(lua), depth, why)) < 0)
            return -1;
    }
    return 0;
}

static json_t *convert_table(lua_State *lua, int table, int depth, const char **why)
{
    if (depth > DEEPEST || !lua_checkstack(lua, STACK_PER_LEVEL))
        return refuse(why, "a table holds itself, or is nested too deeply");
    int top = lua_gettop(lua);
    bool is_array = is_sequence(lua, table);
    json_t *filled = is_array ? json_array() : json_object();
    int status = (is_array ? fill_array : fill_object)(lua, table, filled, depth, why);
    lua_settop(lua, top);
    if (status == 0)
        return filled;
    json_decref(filled);
    return NULL;
}

static json_t *convert(lua_State *lua, int index, int depth, const char **why)
{
    switch (lua_type(lua, index)) {
    case LUA_TNIL:
    case LUA_TLIGHTUSERDATA:
        return json_null();
    case LUA_TBOOLEAN:
        return json_boolean(lua_toboolean(lua, index));
    case LUA_TNUMBER:
        return lua_isinteger(lua, index) ? json_integer(lua_tointeger(lua, index))
                                         : json_real(lua_tonumber(lua, index));
    case LUA_TSTRING:
        return json_stringn(lua_tostring(lua, index), lua_rawlen(lua, index));
    case LUA_TTABLE:
        return convert_table(lua, index, depth + 1, why);
    default:
        return refuse(why, "it holds a function or a coroutine");
    }
}

json_t *fp_value_to_json(lua_State *lua, int index, const char **why)
{
    *why = "a string is not UTF-8, a number is not finite, or there is not enough memory";
    return convert(lua, lua_absindex(lua, index), 0, why);
}

static void push_json(lua_State *lua, json_t *value)
{
    const char *key;
    size_t place;
    json_t *member;
    luaL_checkstack(lua, STACK_PER_LEVEL, "JSON");
    if (json_is_string(value))
        lua_pushlstring(lua, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        lua_pushinteger(lua, json_integer_value(value));
    else if (json_is_real(value))
        lua_pushnumber(lua, json_real_value(value));
    else if (json_is_boolean(value))
        lua_pushboolean(lua, json_is_true(value));
    else if (json_is_null(value))
        lua_pushlightuserdata(lua, NULL);
    else
        lua_newtable(lua);
    json_array_foreach (value, place, member) {
        push_json(lua, member);
        lua_rawseti(lua, -2, (lua_Integer)place + 1);
    }
    json_object_foreach (value, key, member) {
        push_json(lua, member);
        lua_setfield(lua, -2, key);
    }
}

static int push_decoded(lua_State *lua)
{
    push_json(lua, lua_touserdata(lua, 1));
    return 1;
}

static int push_encoded(lua_State *lua)
{
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS;
    luaL_Buffer text;
    const json_t *value = lua_touserdata(lua, 1);
    size_t size = json_dumpb(value, NULL, 0, flags);
    if (size == 0 || json_dumpb(value, luaL_buffinitsize(lua, &text, size), size, flags) != size)
        return luaL_error(lua, "not enough memory");
    luaL_pushresultsize(&text, size);
    return 1;
}

/* Frees the value also if Lua runs out of memory. */
static void push_and_free(lua_State *lua, lua_CFunction push, json_t *value)
{
    lua_pushcfunction(lua, push);
    lua_pushlightuserdata(lua, value);
    int status = lua_pcall(lua, 1, 1, 0);
    json_decref(value);
    if (status != LUA_OK)
        lua_error(lua);
}

void fp_value_encode(lua_State *lua, int index)
{
    const char *why;
    json_t *value = fp_value_to_json(lua, index, &why);
    if (!value)
        luaL_error(lua, "cannot write that as JSON: %s", why);
    push_and_free(lua, push_encoded, value);
}

void fp_value_decode(lua_State *lua, const char *text, size_t size)
{
    json_error_t failure;
    json_t *value = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &failure);
    if (!value)
        luaL_error(lua, "cannot read that as JSON: %s", failure.text);
    push_and_free(lua, push_decoded, value);
}

static int encode(lua_State *lua)
{
    luaL_checkany(lua, 1);
    fp_value_encode(lua, 1);
    return 1;
}

static int decode(lua_State *lua)
{
    size_t size;
    const char *text = luaL_checklstring(lua, 1, &size);
    fp_value_decode(lua, text, size);
    return 1;
}

int fp_open_json(lua_State *lua)
{
    static const luaL_Reg functions[] = { { "encode", encode }, { "decode", decode }, { 0 } };
    luaL_newlib(lua, functions);
    lua_pushlightuserdata(lua, NULL);
    lua_setfield(lua, -2, "null");
    return 1;
}
