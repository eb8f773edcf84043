"""The three ways in. Each notes in `took_s` how long its last call took, less its own JSON."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from api import served

Json = dict[str, Any]


class Failed(Exception):
    pass


class Http:
    def __init__(self, project: Path) -> None:
        self.stack = ExitStack()
        port, token = self.stack.enter_context(served(project))
        self.connection = HTTPConnection("127.0.0.1", port)
        self.headers = {"Authorization": f"Bearer {token}"}
        self.used_at = self.took_s = 0.0

    def __call__(self, tool: str, args: Json) -> Json:
        if time.monotonic() - self.used_at > 20:  # the server closes idle connections
            self.connection.close()
            self.connection.connect()
        body = json.dumps(args).encode()
        began = time.monotonic()
        self.connection.request("POST", f"/v1/tools/{tool}", body, self.headers)
        answer = self.connection.getresponse().read()
        self.used_at = time.monotonic()
        self.took_s = self.used_at - began
        return json.loads(answer)

    def result(self, tool: str, /, **args: Any) -> Json:
        envelope = self(tool, args)
        if not envelope["ok"]:
            raise Failed(f"{tool}: {envelope['error']['message']}")
        return envelope["result"]

    def close(self) -> None:
        self.connection.close()
        self.stack.close()


class Mcp:
    def __init__(self, project: Path) -> None:
        self.server = subprocess.Popen(["forkpen", "mcp", "--all-tools", "--name", "work"],
                                       cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.took_s = 0.0
        self.tools = {tool["name"]: tool["inputSchema"]["properties"]
                      for tool in self.request("tools/list", {})["tools"]}

    def request(self, method: str, params: Json) -> Json:
        assert self.server.stdin and self.server.stdout
        line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        began = time.monotonic()
        self.server.stdin.write(line + b"\n")
        self.server.stdin.flush()
        answer = self.server.stdout.readline()
        self.took_s = time.monotonic() - began
        return json.loads(answer)["result"]

    def result(self, tool: str, /, **args: Any) -> Json:
        """Leaves out what only an operator can say, such as the project: an agent is given it."""
        args = {name: value for name, value in args.items() if name in self.tools[tool]}
        result = self.request("tools/call", {"name": tool, "arguments": args})
        if result.get("isError"):
            raise Failed(f"{tool}: {result['content'][0]['text'][-200:]}")
        return result

    def close(self) -> None:
        self.server.communicate()


def run_command(words: str, given: str) -> float:
    with tempfile.TemporaryFile("w+") as stdin, tempfile.TemporaryFile("w+") as stderr:
        stdin.write(given)
        stdin.seek(0)
        streams = [(os.POSIX_SPAWN_DUP2, stdin.fileno(), 0),
                   (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                   (os.POSIX_SPAWN_DUP2, stderr.fileno(), 2)]
        argv, environment = ["forkpen", *shlex.split(words)], dict(os.environ)
        began = time.monotonic()
        _, status = os.waitpid(os.posix_spawnp(argv[0], argv, environment, file_actions=streams), 0)
        took_s = time.monotonic() - began
        stderr.seek(0)
        if status:
            raise Failed(f"forkpen {words[:200]}: {stderr.read()}")
        return took_s
