"""A stand-in for E2B with faults to order. tests/clients/test_mock_e2b.py shows that the official
SDK accepts it."""

import base64
import json
import select
import struct
import uuid
from urllib.parse import parse_qs, parse_qsl, urlsplit

from mock_service import Machine, Service

API_KEY = "e2b_" + "0123456789" * 4


def frame(message, flags=0):
    text = json.dumps(message).encode()
    return struct.pack(">BI", flags, len(text)) + text


class MockE2b(Service):
    def __init__(self, folder, creates_at="/sandboxes"):
        super().__init__(folder)
        self.creates_at = creates_at
        self.streams = []
        self.settings = {"api_key": API_KEY, "api_url": self.url, "sandbox_url": self.url}

    def refuse(self, exchange, status, message="as the test asked"):
        exchange.reply(status, {"code": status, "message": message})

    def answer(self, exchange):
        words = urlsplit(exchange.path).path.split("/")
        is_inside = words[1] == "process.Process"
        path = "/sandboxes/" if words[1] == "sandboxes" and words[2:] else "/".join(words)
        operation = words[2] if is_inside else {
            f"POST {self.creates_at}": "create", "GET /v2/sandboxes": "list",
            "DELETE /sandboxes/": "kill", "POST /sandboxes/": "renew",
        }[f"{exchange.command} {path}"]
        fault = self.fault_for(operation, exchange)
        name = exchange.headers["E2b-Sandbox-Id"] if is_inside else "".join(words[2:3])
        machine = self.machines.get(name)
        if isinstance(fault, int):
            self.refuse(exchange, fault)
        elif exchange.headers["X-API-Key"] != (None if is_inside else API_KEY):
            self.refuse(exchange, 401, "Invalid API key")
        elif operation in ("create", "list"):
            getattr(self, operation)(exchange)
        elif not machine:
            self.refuse(exchange, 502 if is_inside else 404, "The sandbox was not found")
        elif not is_inside:
            self.destroy(name if operation == "kill" else None)
            exchange.reply(204)
        elif exchange.headers["X-Access-Token"] != machine.described["envdAccessToken"]:
            self.refuse(exchange, 401, "Invalid access token")
        else:
            {"Start": self.start, "SendInput": self.send_input}[operation](exchange, machine)

    def create(self, exchange):
        name, machine = "i" + uuid.uuid4().hex[:20], Machine(self.folder)
        machine.request = json.loads(exchange.body)
        machine.described = {
            "sandboxID": name, "templateID": machine.request["templateID"], "clientID": "mock",
            "envdVersion": "0.5.2", "envdAccessToken": uuid.uuid4().hex, "state": "running",
            "metadata": machine.request.get("metadata") or {},
            "startedAt": "2026-01-01T00:00:00Z", "endAt": "2026-01-01T00:05:00Z"}
        self.machines[name] = machine
        exchange.reply(201, machine.described)

    def list(self, exchange):
        wanted = parse_qsl(parse_qs(urlsplit(exchange.path).query).get("metadata", [""])[0])
        exchange.reply(200, [machine.described for machine in list(self.machines.values())
                             if set(wanted) <= machine.described["metadata"].items()])

    def start(self, exchange, machine):
        config = json.loads(exchange.body[5:])["process"]
        process = machine.run([config["cmd"], *config["args"]])
        self.streams.append(exchange)
        exchange.reply(200, None, "application/connect+json")
        exchange.chunk(frame({"event": {"start": {"pid": process.pid}}}))
        names = {process.stdout: "stdout", process.stderr: "stderr"}
        while names:
            for pipe in select.select(list(names), [], [])[0]:
                if data := pipe.read(32768):
                    text = base64.b64encode(data).decode()
                    exchange.chunk(frame({"event": {"data": {names[pipe]: text}}}))
                else:
                    del names[pipe]
        end = {"exitCode": process.wait(), "exited": True, "status": "exit status"}
        exchange.chunk(frame({"event": {"end": end}}) + frame({}, flags=2))
        exchange.chunk(b"")

    def send_input(self, exchange, machine):
        body = json.loads(exchange.body)
        data = base64.b64decode(body["input"]["stdin"])
        while data:
            data = data[machine.processes[body["process"]["pid"]].stdin.write(data):]
        exchange.reply(200, {})
