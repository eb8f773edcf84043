"""Speaks E2B's protocol as its Python SDKs do, which are not packaged outside PyPI."""

import base64
import json
import struct


def frame(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def messages(response):
    while head := response.read(5):
        yield json.loads(response.read(struct.unpack(">BI", head)[1]))


class Account:
    def __init__(self, served, *flags):
        self.served = served
        self.key = served.new_token("--front", "e2b", *flags)

    def __call__(self, method, path, status, **body):
        response = self.served.open(method, path, json.dumps(body), "", X_API_Key=self.key)
        text = response.read()
        assert response.status == status, text
        return text and json.loads(text)

    def create(self, template="base", **options):
        return Box(self.served, self("POST", "/sandboxes", 201, templateID=template, **options))


class Box:
    def __init__(self, served, admission):
        self.served, self.id = served, admission["sandboxID"]
        self.headers = {"E2b-Sandbox-Id": self.id, "E2b-Sandbox-Port": "49983",
                        "X-Access-Token": admission["envdAccessToken"]}

    def open(self, method, path, body=None, **headers):
        return self.served.open(method, path, body, "", **{**self.headers, **headers})

    def rpc(self, method, status=200, **message):
        response = self.open("POST", f"/{method}", json.dumps(message),
                             Content_Type="application/json")
        answer = json.load(response)
        assert response.status == status, answer
        return answer

    def stream(self, method, message, **headers):
        return messages(self.open("POST", f"/{method}", frame(message),
                                  Content_Type="application/connect+json", **headers))

    def start(self, script, headers=None, **more):
        process = {"cmd": "/bin/sh", "args": ["-c", script]}
        return self.stream("process.Process/Start", {"process": process, **more}, **headers or {})

    def run(self, script, **headers):
        """What it printed, or the error with which the stream ended."""
        *events, last = self.start(script, headers, stdin=False)
        return last.get("error") or b"".join(
            base64.b64decode(each["event"].get("data", {}).get("stdout", ""))
            for each in events).decode()
