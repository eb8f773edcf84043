/* Values on their way into and out of Lua. No Lua code runs. */
#include <lauxlib.h>

#include "fuzz.h"
#include "lua/values.h"

static lua_State *new_lua(void)
{
    return keep(luaL_newstate(), (GDestroyNotify)lua_close);
}

/* Replaces the value on top with what json.NAME makes of it, or with the error. */
static bool call_json(lua_State *lua, const char *name)
{
    fp_open_json(lua);
    lua_getfield(lua, -1, name);
    lua_remove(lua, -2);
    lua_insert(lua, -2);
    bool is_done = lua_pcall(lua, 1, 1, 0) == LUA_OK;
    MUST(is_done || lua_rawlen(lua, -1) > 0);
    return is_done;
}

/* Lua cannot tell [] from {}, so it is the second trip that must change nothing. */
static bool encodes_stably(lua_State *lua)
{
    if (!call_json(lua, "encode"))
        return false;
    lua_pushvalue(lua, -1);
    MUST(call_json(lua, "decode") && call_json(lua, "encode") && lua_rawequal(lua, -1, -2));
    return true;
}

FUZZ(lua_json)
{
    lua_State *lua = new_lua();
    fuzz_bytes text = take_rest();
    lua_pushlstring(lua, text.data, text.size);
    return call_json(lua, "decode") && encodes_stably(lua);
}

SEEDS(lua_json)
{
    SEED_JSON("{'a': [1, -2.5e3, null, true, [], {}], '1': 'b\\u0000\\u00e9'}");
}

enum {
    MOST_VALUES = 200, /* which is more than may be nested */
    MOST_COPIES = 3,   /* each can double the size of the text */
};

static void set_field(lua_State *lua)
{
    bool is_key = !lua_isnil(lua, -2) && lua_rawequal(lua, -2, -2);
    if (is_key && lua_istable(lua, -3))
        lua_rawset(lua, -3);
}

static void take_step(lua_State *lua, int *copies)
{
    double real = 0;
    uint8_t step = take_byte();
    if (step == '{') {
        lua_newtable(lua);
    } else if (step == 's') {
        fuzz_bytes text = take_bytes(take_byte());
        lua_pushlstring(lua, text.data, text.size);
    } else if (step == 'r') {
        fuzz_bytes bits = take_bytes(sizeof real);
        memcpy(&real, bits.data, bits.size);
        lua_pushnumber(lua, real);
    } else if (step == 'f') {
        lua_pushcfunction(lua, fp_open_json);
    } else if (step == 'c' && ++*copies <= MOST_COPIES) {
        lua_pushvalue(lua, 1 + take_byte() % lua_gettop(lua));
    } else if (step == '=' && lua_gettop(lua) >= 3) {
        set_field(lua);
    } else {
        lua_pushinteger(lua, step - '0');
    }
}

/* The input is steps on Lua's stack, which make what no JSON does: cycles, holes, odd keys. */
FUZZ(lua_values)
{
    const char *why;
    lua_State *lua = new_lua();
    MUST(lua_checkstack(lua, 2 * MOST_VALUES));
    lua_newtable(lua);
    for (int copies = 0; input_remains() && lua_gettop(lua) < MOST_VALUES;)
        take_step(lua, &copies);
    lua_settop(lua, 1);
    g_autoptr(json_t) value = fp_value_to_json(lua, 1, &why);
    MUST(lua_gettop(lua) == 1 && *why);
    if (value)
        must_be_json(value);
    MUST(encodes_stably(lua) == (value != NULL));
    return value;
}

SEEDS(lua_values)
{
    SEED_BYTES("1{1s\1a=3r\0\0\0\0\0\0\4@==2{s\1k7==");
    SEED_BYTES("1c\0=");
    SEED_BYTES("{f=");
    SEED_BYTES("s\2a\0007="); /* a zero byte in a key */
}
