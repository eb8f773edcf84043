"""The conformance suite cannot send a token, so this adds one and changes nothing else."""

import contextlib
import re
import select
import socket
import socketserver
import threading


@contextlib.contextmanager
def token_relay(served):
    """Gives the loopback port that leads to `served`."""
    header = f"Authorization: Bearer {served.token}\r\n".encode()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", served.port)) as far, \
                    contextlib.suppress(ConnectionError):
                while True:
                    source = select.select([self.request, far], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is far:
                        self.request.sendall(data)
                    else:
                        far.sendall(re.sub(rb" HTTP/1\.1\r\n", lambda line: line[0] + header, data))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
