"""Code, custom tools, calls from inside a sandbox, and the LoRA tools."""

import json
import struct

from adapters import WEIGHTS, factor_names
from lab import KIB, MIB, refuse_if
from table import counted, names, nested, padded, past_only, sized, trial

from .connections import site


def value_of(result):
    refuse_if(result.get("message") or result.get("error") and str(result["error"]))
    return result["value"]


@sized("Code", "4 MiB at most")
def _(lab, size):
    assert value_of(lab.box("run_code", code=padded("#@\n6 * 7", size))) == "42"


sized("The results of one call of code", "left out", under=KIB, memory=256 * MIB,
      attempt=lambda lab, size: value_of(lab.box("run_code", code=(
          f"class A:\n def _repr_html_(self): return 'x' * {size}\nA()"))))
counted("Contexts in a sandbox", "32 contexts", lambda lab, number: lab.box(
    "run_code", language="lua", context=f"c{number}", code="1"))
sized("Nesting of a Lua value", "nested too deeply", far=100_000,
      attempt=lambda lab, depth: value_of(lab.tool("lua_eval", timeout_s=120, code=(
          f"local t = 1 for _ = 1, {depth} do t = {{t}} end return json.encode(t)"))))


def add(lab, name="t", description="d", command=("echo", "1"), **properties):
    lab.tool("tool_add", name=name, description=description, command=command, replace=True,
             input_schema={"type": "object", "properties": properties})
    return name


counted("A tenant's registered tools", "200 tools", lambda lab, number: add(lab, f"t{number}"))
sized("A tool's manifest", "over 64KiB", under=200,
      attempt=lambda lab, size: add(lab, description="x" * size))
sized("Nesting of its schema", "more than 16 deep",
      lambda lab, depth: add(lab, a=nested(depth - 1, lambda inner: {"items": inner}, {})))
sized("Parts of its schema", "over 2000 parts",
      lambda lab, count: add(lab, **dict.fromkeys(names(count - 1), {})))
sized("A string that a `pattern` checks", "too long to match",
      lambda lab, size: lab.box(add(lab, a={"pattern": "^[a-z]+$"}), a="x" * size))
sized("The output of a tool's program", "over 4MiB",
      lambda lab, size: lab.box(add(lab, command=["printf", f"%{size}s", "1"])))


@sized("The answer to a callback", "too large")
def _(lab, size):
    lab.tool("tool_add", name="t", description="d", input_schema={"type": "object"}, replace=True,
             url=f"http://{site(lab)}/bytes/{size}")
    assert len(lab.box("t")["value"]) == size - 2


sized("Arguments of a call from inside a sandbox", "4 ?MiB", lambda lab, size: lab.run(
    "forkpen call write_file -", stdin=padded('{"path": "a", "content": "@"}', size)))


@sized("Such calls at once", "8 calls from this sandbox")
def _(lab, depth):
    lab.write("nest", """[ $1 = 0 ] && exec echo innermost
        forkpen call run '{"argv": ["sh", "nest", "'$(($1 - 1))'"]}' 2>&1 | tr -d '\\\\'""")
    printed = lab.run(f"sh nest {depth}")
    refuse_if("innermost" not in printed and printed)


@trial("Such calls in a second")
def _(lab, most):
    """A second's worth is saved up, so three seconds' worth take two."""
    assert float(lab.python(f"""import http.client, time
client, start = http.client.HTTPConnection("127.0.0.1", 61080), time.monotonic()
for _ in range({3 * most}):
    client.request("POST", "/v1/tools/sandbox_info", "{{}}", {{"Forkpen-Call": "1"}})
    assert client.getresponse().read().startswith(b'{{"ok":true')
print(time.monotonic() - start)""")) > 1.9


def choose_rank(lab, rank=1, inputs=1, header_size=0):
    """Of an adapter that is all holes but for its first elements."""
    sizes = [4 * rank * inputs, 4 * rank]
    header = json.dumps({name: {"dtype": "F32", "shape": shape, "data_offsets": offsets}
                         for name, shape, offsets in zip(
                             factor_names("q"), [(rank, inputs), (1, rank)],
                             [(0, sizes[0]), (sizes[0], sum(sizes))])}).ljust(header_size)
    lab.write("a/adapter_config.json",
              json.dumps({"peft_type": "LORA", "r": rank, "lora_alpha": 1}))
    start = struct.pack("<Q", len(header)) + header.encode()
    with lab.write(f"a/{WEIGHTS}", start + struct.pack("<2f", 1, 1)).open("ab") as file:
        file.truncate(len(start) + sum(sizes))
    lab.box("lora_choose_rank", adapter="a", min_energy=0.9)


sized("A safetensors header", "safetensors format",
      lambda lab, size: choose_rank(lab, header_size=size))
past_only("The rank of an adapter", "rank over 4096", choose_rank)
past_only("Elements of one factor", r"over 2\^28", lambda lab, size: choose_rank(lab, inputs=size))
