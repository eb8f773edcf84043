"""A client that speaks MCP to `forkpen mcp` line by line, so that a test chooses every message."""

import itertools
import json
import queue
import subprocess
import threading

KEY = "io.modelcontextprotocol/"


def stateless(**capabilities):
    """The `_meta` of a request in the revision that has no handshake."""
    return {KEY + "protocolVersion": "2026-07-28", KEY + "clientCapabilities": capabilities}


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


class Mcp:
    def __init__(self, pen, *flags, **options):
        self.process = pen.start("mcp", *flags, stdin=subprocess.PIPE, **options)
        self.ids = itertools.count()
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.put(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.reader.join()
        self.process.communicate(timeout=30)

    def write(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def receive(self):
        return json.loads(self.lines.get(timeout=30))

    def begin(self, method, **params):
        self.send(**request(id := next(self.ids), method, **params))
        return id

    def ask(self, method, **params):
        """Returns the whole response, which has to be the next message."""
        id = self.begin(method, **params)
        response = self.receive()
        assert response["id"] == id, response
        return response

    def greet(self, **capabilities):
        return self.ask("initialize", protocolVersion="2025-11-25", capabilities=capabilities)

    def begin_call(self, tool, /, **args):
        return self.begin("tools/call", name=tool, arguments=args)

    def call(self, tool, /, ok=True, **args):
        """Returns the envelope's result, or its error when `ok` is false."""
        return unwrap(self.ask("tools/call", name=tool, arguments=args), ok)


def unwrap(response, ok=True):
    result = response["result"]
    envelope = result["structuredContent"]
    assert envelope["ok"] is ok and result["isError"] is not ok, envelope
    assert json.loads(result["content"][0]["text"]) == envelope
    return envelope["result" if ok else "error"]
