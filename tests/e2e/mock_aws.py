"""A stand-in for the Bedrock AgentCore Code Interpreter. botocore checks each signature, and
tests/components/test_aws_sdk.py shows that the official SDK accepts it."""

import json
import re
import struct
import sys
import threading
import uuid
import zlib
from urllib.parse import parse_qs, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from mock_service import Machine, Service

KEY_ID, SECRET, TOKEN = "mock-key-id", "mock-secret-of-the-account", "mock-session-token"
REGION, INTERPRETER = "eu-west-1", "aws.codeinterpreter.v1"
ERRORS = {400: "Validation", 402: "ServiceQuotaExceeded", 403: "AccessDenied",
          404: "ResourceNotFound", 429: "Throttling", 500: "InternalServer"}
KERNEL = """
import contextlib, io, json, sys, traceback
names = {}
for line in sys.stdin:
    out, failure = io.StringIO(), ""
    try:
        with contextlib.redirect_stdout(out):
            exec(json.loads(line), names)
    except Exception:
        failure = traceback.format_exc()
    print(json.dumps({"stdout": out.getvalue(), "stderr": failure, "exitCode": int(bool(failure))}),
          flush=True)
"""


def event(payload, **headers):
    def checked(data):
        return data + struct.pack(">I", zlib.crc32(data))

    head = b""
    for name, value in {**headers, "content_type": "application/json"}.items():
        name = ":" + name.replace("_", "-")
        head += bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value))
        head += value.encode()
    body = json.dumps(payload).encode()
    return checked(checked(struct.pack(">II", 16 + len(head) + len(body), len(head))) + head + body)


class MockAws(Service):
    """Also knows the faults "exception", inside a stream, and "damaged"."""

    def __init__(self, folder):
        super().__init__(folder)
        self.by_token, self.page_size = {}, 100
        self.settings = {"region": REGION, "access_key_id": KEY_ID, "secret_access_key": SECRET,
                         "session_token": TOKEN, "endpoint": self.url}

    def is_signed(self, exchange):
        given = re.fullmatch(f"AWS4-HMAC-SHA256 Credential={KEY_ID}/.*, SignedHeaders=(.*), "
                             "Signature=(.*)", exchange.headers["Authorization"] or "")
        if not given or exchange.headers["X-Amz-Security-Token"] != TOKEN:
            return False
        headers = {name: exchange.headers[name] for name in given[1].split(";")}
        request = AWSRequest(exchange.command, self.url + exchange.path, headers, exchange.body)
        request.context["timestamp"] = exchange.headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials(KEY_ID, SECRET), "bedrock-agentcore", REGION)
        text = signer.string_to_sign(request, signer.canonical_request(request))
        return signer.signature(text, request) == given[2]

    def refuse(self, exchange, status, message="as the test asked"):
        exchange.reply(status, {"message": message}, x_amzn_ErrorType=ERRORS[status] + "Exception")

    def answer(self, exchange):
        routes = {"PUT sessions/start": self.start, "POST sessions/list": self.list,
                  "PUT sessions/stop": self.stop, "POST tools/invoke": self.invoke}
        path = urlsplit(exchange.path).path.removeprefix(f"/code-interpreters/{INTERPRETER}/")
        route = routes.get(f"{exchange.command} {path}")
        exchange.fault = self.fault_for(path.split("/")[-1], exchange)
        if not self.is_signed(exchange):
            self.refuse(exchange, 403, f"no match for {exchange.headers['X-Amz-Security-Token']}")
        elif not route or exchange.fault in ERRORS:
            self.refuse(exchange, exchange.fault or 404)
        else:
            route(exchange, json.loads(exchange.body))

    def describe(self, name):
        return {"codeInterpreterIdentifier": INTERPRETER, "sessionId": name,
                "createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z"}

    def start(self, exchange, body):
        if not re.fullmatch("[a-zA-Z0-9-]{33,256}", body["clientToken"]):
            return self.refuse(exchange, 400, "clientToken")
        name = self.by_token.setdefault(body["clientToken"], uuid.uuid4().hex[:26])
        if name not in self.machines:
            machine = self.machines[name] = Machine(self.folder)
            machine.label, machine.turn = body.get("name"), threading.Lock()
            machine.kernel = machine.run([sys.executable, "-c", KERNEL])
            machine.input, machine.output = (
                open(pipe.fileno(), mode, closefd=False)
                for pipe, mode in [(machine.kernel.stdin, "w"), (machine.kernel.stdout, "r")])
        exchange.reply(200, self.describe(name))

    def list(self, exchange, body):
        items = [{**self.describe(name), "name": machine.label, "status": "READY"}
                 for name, machine in list(self.machines.items())]
        first = int(body.get("nextToken", 0))
        end = first + min(body.get("maxResults", 10), self.page_size)
        more = {"nextToken": str(end)} if end < len(items) else {}
        exchange.reply(200, {"items": items[first:end], **more})

    def stop(self, exchange, _):
        name = parse_qs(urlsplit(exchange.path).query)["sessionId"][0]
        if name not in self.machines:
            return self.refuse(exchange, 404, "no such session")
        self.destroy(name)
        exchange.reply(200, self.describe(name))

    def execute(self, machine, code):
        with machine.turn:
            print(json.dumps(code), file=machine.input, flush=True)
            return json.loads(machine.output.readline() or "null")

    def invoke(self, exchange, body):
        kind = "application/vnd.amazon.eventstream"
        machine = self.machines.get(exchange.headers["x-amzn-code-interpreter-session-id"])
        if (body["name"], body["arguments"].get("language")) != ("executeCode", "python"):
            return self.refuse(exchange, 400, "only Python runs here")
        if exchange.fault == "exception":
            return exchange.reply(200, event({"message": "slow down"}, message_type="exception",
                                             exception_type="throttlingException"), kind)
        streams = machine and self.execute(machine, body["arguments"]["code"])
        if not streams:
            return self.refuse(exchange, 404, "no such session")
        result = {"content": [{"type": "text", "text": streams["stdout"]}],
                  "structuredContent": streams, "isError": bool(streams["exitCode"])}
        message = event(result, message_type="event", event_type="result")
        exchange.reply(200, message.replace(b"stdout", b"stdoux") if exchange.fault == "damaged"
                       else message, kind)
