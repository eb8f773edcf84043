"""Runs in the session's interpreter, for relay.c. Each call may be made twice, and so may this."""

import base64
import json
import select
import socket
import subprocess
import tempfile


class ForkpenRelay:
    MOST_OUTPUT = 512 << 10
    child: "subprocess.Popen[bytes] | None" = None

    def start(self, script: str) -> None:
        if self.child:
            return
        self.near, far = socket.socketpair()
        self.near.setblocking(False)
        self.words = tempfile.TemporaryFile()
        self.taken, self.given, self.out, self.ended = 0, 0, b"", False
        with far:
            self.child = subprocess.Popen(["/bin/sh", "-c", script], stdin=far.fileno(),
                                          stdout=far.fileno(), stderr=self.words,
                                          start_new_session=True)

    def move(self, data: bytes) -> None:
        """After input it lingers for the answer. Otherwise it returns, to let more input by."""
        wait = 0.05 if data else 0
        while not self.ended and len(self.out) < self.MOST_OUTPUT:
            readable, writable, _ = select.select([self.near], [self.near] * bool(data), [], wait)
            if writable:
                count = self.near.send(data)
                data, self.taken = data[count:], self.taken + count
            elif readable:
                more = self.near.recv(256 << 10)
                self.out, self.ended, wait = self.out + more, not more, 0.001
            else:
                return

    def exchange(self, sent: int, data: str, received: int) -> None:
        """`data` starts `sent` bytes into the input; the server has `received` of the output."""
        self.out, self.given = self.out[received - self.given:], received
        try:
            self.move(base64.b64decode(data)[self.taken - sent:])
        except ConnectionError:
            self.ended = True
        answer = {"taken": self.taken, "out": base64.b64encode(self.out).decode()}
        if self.ended:
            self.words.seek(0)
            answer["ended"] = self.words.read(400).decode(errors="replace").strip()
        print(json.dumps(answer))


forkpen_relay = globals().get("forkpen_relay") or ForkpenRelay()
