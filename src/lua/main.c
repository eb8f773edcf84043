/*
 * forkpen-lua runs Lua inside a sandbox, which ends it at its time limit: a pattern can spin where
 * no hook reaches. With an argument, the code may call tools.
 */
#include <ctype.h>
#include <lauxlib.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "lua/libraries.h"
#include "lua/line.h"
#include "lua/memory.h"
#include "lua/values.h"

enum {
    EXIT_INTERRUPTED = 130
};

static lua_State *state;
static bool is_malformed;
static volatile sig_atomic_t is_interrupted;

static void stop(lua_State *lua, lua_Debug *where)
{
    (void)where;
    luaL_error(lua, "interrupted");
}

/* The hook stays until the call ends, so that pcall cannot swallow the interrupt. */
static void interrupt(int number)
{
    (void)number;
    is_interrupted = true;
    lua_sethook(state, stop, LUA_MASKCOUNT, 1); /* NOLINT(bugprone-signal-handler): Lua allows it */
}

static bool load_text(lua_State *lua, const char *text, size_t size, const char *name)
{
    return luaL_loadbufferx(lua, text, size, name, "t") == LUA_OK;
}

static bool load_returning(lua_State *lua, const char *code, const char *from, const char *name)
{
    lua_pushlstring(lua, code, (size_t)(from - code));
    lua_pushfstring(lua, "return %s", from);
    lua_concat(lua, 2);
    return load_text(lua, lua_tostring(lua, -1), lua_rawlen(lua, -1), name);
}

static const char *last_line(const char *code)
{
    const char *end = code + strlen(code);
    while (end > code && isspace((unsigned char)end[-1]))
        end--;
    const char *newline = memrchr(code, '\n', (size_t)(end - code));
    return newline ? newline + strspn(newline, " \t\n") : code;
}

/* Pushes the code as a function that returns its last line, if that is an expression of its own. */
static bool load_code(lua_State *lua, const char *code, const char *name)
{
    const char *last = last_line(code);
    if (load_returning(lua, code, code, name))
        return true;
    bool may_continue = !isalpha((unsigned char)*last) && load_text(lua, code, strlen(code), name);
    return (!may_continue && load_text(lua, code, (size_t)(last - code), name) &&
            load_returning(lua, code, last, name)) ||
           load_text(lua, code, strlen(code), name);
}

static json_t *text_at(lua_State *lua, int index)
{
    size_t size = 0;
    const char *text = lua_type(lua, index) == LUA_TSTRING ? lua_tolstring(lua, index, &size) : "";
    return fp_line_text(text, size);
}

/* A table that has no __tostring is shown as JSON, if it can be. */
static void push_shown(lua_State *lua, int index)
{
    const char *why;
    int top = lua_gettop(lua);
    bool is_plain = lua_istable(lua, index) && !luaL_getmetafield(lua, index, "__tostring");
    json_t *json = is_plain ? fp_value_to_json(lua, index, &why) : NULL;
    lua_settop(lua, top);
    json_decref(json);
    if (json)
        fp_value_encode(lua, index);
    else
        luaL_tolstring(lua, index, NULL);
}

/* The values are all of the stack. */
static void send_values(lua_State *lua)
{
    const char *why;
    int count = lua_gettop(lua);
    if (count == 0 || (count == 1 && lua_isnil(lua, 1)))
        return;
    luaL_checkstack(lua, LUA_MINSTACK, "values");
    push_shown(lua, 1);
    for (int i = 2; i <= count; i++) {
        lua_pushliteral(lua, "\t");
        push_shown(lua, i);
        lua_concat(lua, 3);
    }
    json_t *json = count == 1 ? fp_value_to_json(lua, 1, &why) : NULL;
    fp_memory_set_cap(SIZE_MAX);
    fp_line_send(STDOUT_FILENO, json_pack("{ss sb so so*}", "type", "result", "is_main_result",
                                          true, "text", text_at(lua, -1), "json", json));
}

/* Gives a table of the message and the traceback. */
static int describe_error(lua_State *lua)
{
    lua_sethook(lua, NULL, 0, 0);
    lua_newtable(lua);
    push_shown(lua, 1);
    luaL_traceback(lua, lua, lua_tostring(lua, -1), 1);
    lua_rawseti(lua, 2, 2);
    lua_rawseti(lua, 2, 1);
    return 1;
}

static void send_error(lua_State *lua, const char *name)
{
    int error = lua_gettop(lua);
    for (int i = 1; i <= 2; i++) {
        if (lua_istable(lua, error))
            lua_rawgeti(lua, error, i);
        else
            lua_pushvalue(lua, error);
    }
    fp_line_send(STDOUT_FILENO, json_pack("{ss ss so so}", "type", "error", "name", name, "value",
                                          text_at(lua, -2), "traceback", text_at(lua, -1)));
}

static int evaluate(lua_State *lua)
{
    char name[32];
    const json_t *request = lua_touserdata(lua, 1);
    snprintf(name, sizeof name, "=cell %d",
             (int)json_integer_value(json_object_get(request, "count")));
    is_malformed = !load_code(lua, json_string_value(json_object_get(request, "code")), name);
    if (is_malformed)
        return lua_error(lua);
    lua_replace(lua, 1);
    lua_settop(lua, 1);
    lua_call(lua, 0, LUA_MULTRET);
    send_values(lua);
    return 0;
}

static const char *error_name(int status)
{
    if (is_interrupted)
        return "Interrupt";
    return status == LUA_ERRMEM ? "MemoryError" : is_malformed ? "SyntaxError" : "Error";
}

static int run(lua_State *lua, const json_t *request)
{
    lua_settop(lua, 0);
    lua_pushcfunction(lua, describe_error);
    lua_pushcfunction(lua, evaluate);
    lua_pushlightuserdata(lua, (void *)request);
    is_interrupted = false;
    signal(SIGINT, interrupt);
    fp_line_send(STDOUT_FILENO, json_pack("{ss}", "type", "started"));
    fp_memory_set_cap((size_t)json_integer_value(json_object_get(request, "memory")));
    int status = lua_pcall(lua, 1, 0, 1);
    signal(SIGINT, SIG_IGN);
    lua_sethook(lua, NULL, 0, 0);
    fp_memory_set_cap(SIZE_MAX);
    if (status == LUA_OK)
        return 0;
    send_error(lua, error_name(status));
    return is_interrupted ? EXIT_INTERRUPTED : 1;
}

/* Lua's own seed is the time in seconds and an address. */
static void seed(lua_State *lua)
{
    lua_Integer numbers[2] = { 0 };
    (void)!getrandom(numbers, sizeof numbers, 0);
    lua_getglobal(lua, "math");
    lua_getfield(lua, -1, "randomseed");
    lua_pushinteger(lua, numbers[0]);
    lua_pushinteger(lua, numbers[1]);
    lua_call(lua, 2, 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    json_set_alloc_funcs(fp_memory_take, fp_memory_give_back);
    if (!(state = lua_newstate(fp_memory_for_lua, NULL)))
        return 1;
    fp_libraries_open(state, argc > 1);
    seed(state);
    for (;;) {
        const json_t *request = fp_line_receive();
        int status = run(state, request);
        if (!json_is_true(json_object_get(request, "stays")))
            return status;
        for (int stream = STDERR_FILENO; stream >= STDOUT_FILENO; stream--)
            fp_line_send(stream, json_pack("{ss si}", "type", "done", "status", status));
    }
}
