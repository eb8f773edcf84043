"""The proxy, `http_request` and secrets. Every destination is a server of the trial's own."""

import http.server
import resource
import socket
import threading

from lab import MIB, refuse_if
from policies import rows
from table import names, padded, sized, stored, trial


class Site(http.server.BaseHTTPRequestHandler):
    """`/redirect/N` redirects N times, and `/bytes/N` is a JSON string of that size."""

    def handle(self):
        page, _, number = self.rfile.readline().split()[1].decode()[1:].partition("/")
        while self.rfile.readline().strip():
            pass
        body = padded('"@"', int(number)) if page == "bytes" else ""
        onward = page == "redirect" and int(number) and f"Location: {int(number) - 1}\r\n"
        self.wfile.write(f"HTTP/1.1 {302 if onward else 200} OK\r\n{onward or ''}"
                         f"Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        self.rfile.read()


def site(lab):
    """Its address, which the box may reach."""
    server = lab.keep(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    lab.stack.callback(server.shutdown)
    lab.box("network_allow", rules=[address := f"127.0.0.1:{server.server_port}"])
    return address


@sized("A sandbox's network rules", "10000 network rules")
def _(lab, count):
    rules = names(count, "host{}.example.org")
    lab.tool("run", sandbox=lab.create(allow_net=rules), argv=["true"])


@sized("A sandbox's published ports", "64 ports at most")
def _(lab, count):
    taken = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [str(each.getsockname()[1]) for each in taken]
    for each in taken:
        each.close()
    lab.tool("run", argv=["true"], publish=ports)


def ask_proxy(lab, heads, sandbox="box"):
    """The status of the answer to each, from inside. Tunnels stay open."""
    return lab.tool("run", sandbox=sandbox, argv=["python3"], timeout_s=600, stdin=f"""
import os, socket, time
tunnels = []
for head in {heads!r}:
    client = socket.create_connection(("127.0.0.1", 61080))
    client.sendall(head.encode() + b"\\r\\n\\r\\n")
    print(status := client.recv(999)[9:12].decode(), flush=True)
    tunnels += [client] * (status == "200" and "CONNECT" in head)
if tunnels and os.fork() == 0:
    time.sleep(600)
""")["stdout"].split()


def fills_the_proxy(lab, most, share):
    port = lab.keep(socket.create_server(("127.0.0.1", 0), backlog=most)).getsockname()[1]
    heads = [f"CONNECT 127.0.0.1:{port} HTTP/1.1"] * (most + 1)
    statuses = [status for start in range(0, len(heads), share) for status in ask_proxy(
        lab, heads[start:start + share], lab.create(allow_net=[f"127.0.0.1:{port}"]))]
    assert statuses == ["200"] * most + ["503"]


trial("Connections through the proxy from a sandbox", threads=700)(
    lambda lab, most: fills_the_proxy(lab, most, share=most + 1))
trial("Connections through the proxy in all", memory=512 * MIB, threads=4400)(
    lambda lab, most: fills_the_proxy(
        lab, min(most, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 6), share=500))


@trial("The head of a request to the proxy")
def _(lab, most):
    head = f"GET http://{site(lab)}/ HTTP/1.1\r\nA: @"
    assert ask_proxy(lab, [padded(head, most - 4), padded(head, most)]) == ["200", "431"]


@trial("Headers in that head")
def _(lab, most):
    head = f"GET http://{site(lab)}/ HTTP/1.1" + "\r\nA: b" * most
    assert ask_proxy(lab, [head, head + "\r\nA: b"]) == ["200", "431"]


@trial("Ledger rows at once for a sandbox's connections")
def _(lab, most):
    assert set(ask_proxy(lab, ["CONNECT 127.0.0.1:1 HTTP/1.1"] * (most + 500))) == {"403"}
    lab.box("sandbox_stop")
    found = [row for row in rows(lab) if row["tool"] == "connection"]
    counted = [sum(row["result"]["counts"].values()) for row in found if "result" in row]
    assert most <= len(found) - len(counted) == most + 500 - sum(counted) < most + 100


def fetch(lab, path="", size=None, **args):
    url = f"http://{site(lab)}/{path}"
    result = lab.box("http_request", url=padded(url, size) if size else url, **args)
    refuse_if(result["status"] != 200 and f"status {result['status']}")
    return result["body"]


sized("The URL of `http_request`", "16384 bytes", lambda lab, size: fetch(lab, "@", size))
sized("Its headers", "100 headers",
      lambda lab, count: fetch(lab, headers=dict.fromkeys(names(count), "a")))
sized("One of its headers", "16384 bytes",
      lambda lab, size: fetch(lab, headers={"A": "x" * (size - 1)}))
sized("Its redirects", "status 302", lambda lab, count: fetch(lab, f"redirect/{count}"))


@sized("The body that it returns", "16777216 at most", memory=256 * MIB)
def _(lab, size):
    assert len(fetch(lab, f"bytes/{size}", max_bytes=size)) == size


def secret(lab, name, value="not a real one", hosts=("example.org",)):
    lab.tool("secret_set", name=name, value=value, hosts=hosts)
    return name


sized("A secret", "8 to 8192", lambda lab, size: secret(lab, "A", "x" * size))
sized("Hosts of a secret", "1 and 100 hosts",
      lambda lab, count: secret(lab, "A", hosts=names(count, "host{}.example.org")))
sized("Secrets in a sandbox", "64 secrets", lambda lab, count: lab.tool(
    "run", argv=["true"], secrets=[secret(lab, name) for name in names(count)]))
stored("A tenant's secrets", "10000 secrets", lambda lab, number: secret(lab, f"A{number}"),
       "secrets", "1", name="'B' || n")
