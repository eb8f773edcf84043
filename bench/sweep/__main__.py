"""Times every tool through the command line, HTTP and MCP, in a small world and a large one."""

import itertools
import json
import os
import re
import statistics
import string
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))
from cases import CASES, UNTIMED, Call, Case  # noqa: E402
from fronts import Failed, Http, Mcp, run_command  # noqa: E402
from projects import live_in, sh  # noqa: E402
from world import LARGE, SMALL, Size, World  # noqa: E402

FRONTS = "CLI", "HTTP", "MCP"
MOST_RUNS, FEWEST_RUNS, ENOUGH_MS = 7, 3, 500
serial = itertools.count()


def fill(value: Any, things: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: fill(member, things) for key, member in value.items()}
    if isinstance(value, list):
        return [fill(member, things) for member in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"{[^{}]+}", value):  # alone, it keeps its type
        return string.Formatter().get_field(value[1:-1], (), things)[0]
    return value.format_map(things)


def arrange(world: World, calls: list[Call], things: dict[str, Any]) -> None:
    for tool, args in calls:
        if tool == "sh":
            sh(world.project, fill(args["script"], things))
            continue
        envelope = world.http(tool, fill(args, things))
        if not envelope["ok"] and envelope["error"]["code"] != "approval_required":
            raise Failed(f"{tool}: {envelope['error']['message']}")
        things.update({**envelope.get("result", envelope.get("error")), **world.things})


def time_once(world: World, case: Case, front: str) -> float:
    things = {**world.things, "n": next(serial)}
    arrange(world, case.before, things)
    try:
        args = fill(case.args, things)
        if front == "CLI" and case.command:
            return run_command(fill(case.command, things), args.get("value", ""))
        if front == "CLI":
            return run_command(f"call {case.tool} -", json.dumps(args))
        caller: Http | Mcp = world.http if front == "HTTP" else world.mcp
        caller.result(str(case.tool), **args)
        return caller.took_s
    finally:
        arrange(world, case.after, things)


def is_offered(world: World, case: Case, front: str) -> bool:
    if front == "MCP":  # An agent's apply waits for a person, and these sandboxes are not its own.
        return (case.tool in world.mcp.tools and case.tool != "sandbox_apply"
                and case.args.get("sandbox") != "lora")
    return front == "CLI" or case.tool is not None


def measure(world: World, case: Case, front: str) -> str:
    times: list[float] = []
    if not is_offered(world, case, front):
        return ""
    try:
        while len(times) < FEWEST_RUNS or (len(times) < MOST_RUNS and sum(times) < ENOUGH_MS):
            times.append(1000 * time_once(world, case, front))
    except Failed as failure:
        print(f"{front}: {failure}", file=sys.stderr)
        return "failed"
    median = statistics.median(times)
    return f"{median:,.{1 if median < 10 else 0}f}"


def sweep(size: Size, cases: list[Case]) -> list[list[str]]:
    with tempfile.TemporaryDirectory(prefix="forkpen-bench-", dir="/var/tmp") as folder:
        live_in(Path(folder))
        world = World(Path(folder), size)
        try:
            os.chdir(world.project)
            known = {case.tool for case in CASES} | set(UNTIMED)
            tools = {tool["name"] for tool in world.http.result("manifest")["tools"]}
            if missing := {name for name in tools - known if not re.fullmatch(r"tool\d+", name)}:
                raise SystemExit(f"no case for {', '.join(missing)}")
            return [[measure(world, case, front) for front in FRONTS] for case in cases]
        finally:
            world.close()


def main(pattern: str = "") -> None:
    cases = [case for case in CASES if re.search(pattern, f"{case.tool} {case.command}")]
    small, large = sweep(SMALL, cases), sweep(LARGE, cases)
    print(f"| Tool | Command | {' | '.join(FRONTS)} | {' | '.join(f'{f}, large' for f in FRONTS)} |"
          f"\n|---|---|{'--:|' * 6}")
    for case, *cells in zip(cases, small, large):
        command = re.sub(r"{home}/|[{}]", "", case.command or "")
        names = [f"`{name}`" if name else "" for name in (case.tool, command)]
        print(f"| {' | '.join(names + cells[0] + cells[1])} |")
    sys.exit(any("failed" in row for row in small + large))


main(*sys.argv[1:])
