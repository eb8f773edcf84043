"""`forkpen serve` on a free loopback port, and a client for it."""

import contextlib
import http.client
import http.server
import json
import threading
from urllib.parse import urlsplit


class Served:
    def __init__(self, pen, *flags):
        self.pen = pen
        self.process = pen.start("serve", "--listen", "127.0.0.1:0", *flags)
        self.url = self.process.stderr.readline().split()[-1]
        self.port = urlsplit(self.url).port
        self.token = self.new_token()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=30)

    def new_token(self, *flags):
        return self.pen("token", "create", *flags).stdout.strip()

    def open(self, method, path, body=None, token=None, **headers):
        """Returns the response unread. `token=""` sends none; `_` in a header's name is `-`."""
        token = self.token if token is None else token
        sent = {"Authorization": f"Bearer {token}"} if token else {}
        sent.update({name.replace("_", "-"): value for name, value in headers.items()})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, sent)
        return connection.getresponse()

    def call(self, tool, /, token=None, status=200, **args):
        """Returns the result, or the error when `status` is not 200."""
        response = self.open("POST", f"/v1/tools/{tool}", json.dumps(args), token)
        envelope = json.load(response)
        assert response.status == status, envelope
        return envelope["result" if status == 200 else "error"]


@contextlib.contextmanager
def answering(text):
    """The port of a server on the host's loopback that answers every GET with the text."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_port
        server.shutdown()
