#include "lua/libraries.h"

#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "call/protocol.h"
#include "lua/values.h"

/* Bytecode is not verified, and can break out of Lua. */
static const char trimming[] =
    "local load = load\n"
    "_G.load = function(chunk, name, _, ...) return load(chunk, name, 't', ...) end\n"
    "dofile, loadfile, string.dump = nil\n"
    "os = {clock = os.clock, date = os.date, difftime = os.difftime, time = os.time}\n";

static const char calling[] =
    "local request = ...\n"
    "local function call(tool, arguments)\n"
    "  local envelope = request(tool, arguments or {})\n"
    "  if envelope.ok then return envelope.result end\n"
    "  return nil, envelope.error.message, envelope.error\n"
    "end\n"
    "forkpen = {call = call}\n"
    "http = {}\n"
    "function http.get(url, headers)\n"
    "  return call('http_request', {url = url, headers = headers})\n"
    "end\n"
    "function http.post(url, body, headers)\n"
    "  return call('http_request', {method = 'POST', url = url, body = body, headers = headers})\n"
    "end\n";

/* Takes a tool's name and its arguments, and returns the envelope. */
static int request(lua_State *lua)
{
    /* Kept here, because an error leaves this function at once. */
    static char *answer;
    size_t size, answer_size;
    const char *tool = luaL_checkstring(lua, 1);
    luaL_checktype(lua, 2, LUA_TTABLE);
    fp_value_encode(lua, 2);
    const char *arguments = lua_tolstring(lua, -1, &size);
    free(answer);
    answer = NULL;
    int status = fp_call_request(tool, arguments, size, &answer, &answer_size);
    if (status != 200)
        return luaL_error(lua, "cannot call %s: %s", tool, status < 0 ? strerror(errno) : answer);
    fp_value_decode(lua, answer, answer_size);
    return 1;
}

static void run(lua_State *lua, const char *source)
{
    if (luaL_loadbufferx(lua, source, strlen(source), "=forkpen", "t") != LUA_OK)
        lua_error(lua);
    lua_pushcfunction(lua, request);
    lua_call(lua, 1, 0);
}

void fp_libraries_open(lua_State *lua, bool may_call)
{
    static const luaL_Reg libraries[] = {
        { LUA_GNAME, luaopen_base },       { LUA_COLIBNAME, luaopen_coroutine },
        { LUA_TABLIBNAME, luaopen_table }, { LUA_STRLIBNAME, luaopen_string },
        { LUA_MATHLIBNAME, luaopen_math }, { LUA_UTF8LIBNAME, luaopen_utf8 },
        { LUA_OSLIBNAME, luaopen_os },     { "json", fp_open_json },
    };
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
        lua_pop(lua, 1);
    }
    run(lua, trimming);
    if (may_call)
        run(lua, calling);
}
