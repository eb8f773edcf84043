"""Runs a command beside a model that follows a script: scripted_model.py SCRIPT LOG COMMAND...

Start it in a new network namespace. It speaks the Responses API on that namespace's loopback, gives
the script's next item to each request, and logs the requests as JSON Lines.
"""

import http.server
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

PORT = 8099
FAREWELL = {"type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": "done"}]}


def main(script, log, *command):
    items = iter(json.loads(Path(script).read_text()))

    class Model(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with open(log, "a") as file:
                print(json.dumps({**body, "login": self.headers["Authorization"]}), file=file)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in [{"type": "response.output_item.done", "item": next(items, FAREWELL)},
                          {"type": "response.completed", "response": {"id": "scripted"}}]:
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
