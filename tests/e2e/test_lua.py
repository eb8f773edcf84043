"""lua_eval, which reaches nothing, and Lua under run_code, which calls tools."""

import json

import pytest

from policies import policy_file


def lua(pen, code, **args):
    return pen.call("run_code", language="lua", code=code, **args)


def test_values_output_and_errors(pen):
    values = {
        "_VERSION": "Lua 5.4",
        "return 7 // 2, 2^53, nil": "3\t9.007199254741e+15\tnil",
        "local x <const> = 2\n  x * 21\n": "42",
        "function f() return 'f' end\nf()": "f",
        "x = 1\n- 2": None,
        "x = [[\nlong]]": None,
        "{1, {b = true, a = json.null}, 'é'}": '[1,{"a":null,"b":true},"é"]',
        "json.decode('{\"a\": [1.5]}').a[1]": "1.5",
        "setmetatable({}, {__tostring = function() return 'own' end})": "own",
        "'a\\xff'": "a?",
        "local t = {}; t[1] = t; return pcall(json.encode, t) or 'refused'": "refused",
    }
    for code, value in values.items():
        done = pen.call("lua_eval", code=code)
        assert (done["exit_code"], done["value"]) == (0, value), code
    done = pen.call("lua_eval", code="print('a', 1); return {n = 1}")
    assert (done["stdout"], done["results"][0]["json"]) == ("a\t1\n", {"n": 1})
    error = pen.call("lua_eval", code="local function f()\nerror('no')\nend\nf()")["error"]
    assert error["value"] == "cell 1:2: no" and "stack traceback" in error["traceback"]
    assert pen.call("lua_eval", code="x =")["error"]["name"] == "SyntaxError"
    assert len({pen.call("lua_eval", code="math.random(0)")["value"] for _ in range(3)}) == 3


def test_it_has_no_files_processes_or_bytecode(pen):
    absent = """io, require, package, debug, dofile, loadfile, string.dump, ('').dump, os.execute,
        os.exit, os.getenv, os.remove, os.rename, os.tmpname"""
    for done in pen.call("lua_eval", code=absent), lua(pen, absent):
        assert done["value"].split("\t") == ["nil"] * 14
    assert pen.call("lua_eval", code="http, forkpen")["value"] == "nil\tnil"
    assert "binary chunk" in pen.call("lua_eval", code="load('\\27Lua', 'x', 'b')")["value"]
    assert "binary chunk" in pen.call("lua_eval", code="\x1bLua")["error"]["value"]
    assert pen.call("lua_eval", code="load('return x', 'x', 'b', {x = 5})()")["value"] == "5"


def test_time_and_memory_are_capped(pen):
    for spin in "while true do end", "('a'):rep(99):find(('a*'):rep(99) .. 'b')":
        assert pen.call("lua_eval", code=spin, timeout_s=0.1)["timed_out"]
    grow = "#('x'):rep(40 << 20)"
    assert pen.call("lua_eval", code=grow)["error"]["name"] == "MemoryError"
    assert pen.call("lua_eval", code=grow, max_memory="100m")["value"] == str(40 << 20)
    doubling = "local t = {} for _ = 1, 90 do t = {t, t} end return (pcall(json.encode, t))"
    assert pen.call("lua_eval", code=doubling, max_memory="2m")["value"] == "false"


def test_a_context_outlasts_its_caps(pen):
    def run(code, **args):
        return pen.call("lua_eval", sandbox="box", context="c", code=code, **args)

    pen("create", "box")
    run("x = 41")
    stubborn = "while true do pcall(function() while true do end end) end"
    assert run(stubborn, timeout_s=0.1)["error"]["name"] == "Interrupt"
    assert run("local t = {} while true do t = {t} end", max_memory="1m")["exit_code"] == 1
    assert run("x + 1")["value"] == "42"
    other = pen.call("run_code", sandbox="box", context="c", code="x", ok=False)
    assert other["code"] == "conflict"


def test_a_policy_switches_lua_off(pen):
    pen("create", "no-lua", "--policy", policy_file(pen, "tools: {deny: [lua]}\n"))
    assert pen.call("lua_eval", sandbox="no-lua", code="1", ok=False)["code"] == "denied"
    assert lua(pen, "1", sandbox="no-lua", ok=False)["code"] == "denied"
    pen("create", "only-lua", "--policy", policy_file(pen, "tools: {deny: [commands]}\n"))
    assert pen.call("lua_eval", "--agent", sandbox="only-lua", code="1")["value"] == "1"
    assert pen.call("lua_eval", "--agent", code="1")["value"] == "1"


def test_tool_calls_are_those_of_the_sandboxes_agent(pen):
    pen.write("notes", "text")
    pen("create", "box", "--policy", policy_file(pen, "tools: {deny: [write_file]}\n"))
    pen("create", "other")
    done = lua(pen, """
        local function refusal(...) return select(3, forkpen.call(...)).code end
        return {forkpen.call('read_file', {path = 'notes'}).content,
                refusal('write_file', {path = 'a', content = 'b'}),
                refusal('read_file', {sandbox = 'other', path = 'notes'}),
                refusal('token_create')}""", sandbox="box")
    assert json.loads(done["value"]) == ["text", "denied", "not_found", "denied"]


@pytest.mark.needs("ip")
@pytest.mark.parametrize("kept", [False, True])
def test_http_follows_the_sandboxes_rules(net, kept):
    site = net.serve()
    where = {"allow_net": ["example.org"]}
    if kept:
        where = {"sandbox": net.call("sandbox_create", **where)["name"]}
    done = lua(net, f"""
        local posted = assert(http.post('http://example.org:{site.port}/body', 'hi', {{A = '1'}}))
        local got = assert(http.get('http://example.org:{site.port}/body'))
        local _, _, refusal = http.get('http://example.net:{site.port}/body')
        return {{posted.body, got.status, refusal.code}}""", **where)
    assert json.loads(done["value"] or "null") == ["hi", 200, "denied"], done
    assert [request.get("A") for request in site.requests] == ["1", None]
