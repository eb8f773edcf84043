"""A network of the tests' own, with names, addresses and servers.

forkpen's server runs in a namespace that has no route out and no DNS, so even a refusal that failed
could reach only these servers. They listen on every address there, and note what they are asked.
"""

import base64
import contextlib
import functools
import gzip
import http.server
import json
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import tempfile
import threading
import urllib.parse
from pathlib import Path
from socket import AF_INET

import pytest

from harness import FORKPEN, Pen

PUBLIC, PRIVATE, LINK_LOCAL = "203.0.113.10", "10.9.0.1", "169.254.7.7"
PUBLIC_V6, PRIVATE_V6 = "2001:db8::10", "fd00:9::1"
HOSTS = f"""127.0.0.1 localhost loop.example.org
{PUBLIC} example.org api.example.org other.example.org example.net
{PRIVATE} rebound.example.org printer.local corp.example.com
{LINK_LOCAL} near.example.org
{PUBLIC_V6} six.example.org
{PRIVATE_V6} rebound6.example.org
"""
SETUP = f"""ip link set lo up
for address in {PUBLIC} {PRIVATE} {LINK_LOCAL}; do ip address add $address dev lo; done
if [ -e /proc/net/if_inet6 ]; then
    for address in {PUBLIC_V6} {PRIVATE_V6}; do ip address add $address dev lo nodad; done
fi
mount --bind hosts /etc/hosts
mount --bind nsswitch.conf /etc/nsswitch.conf
exec "$@"
"""
TRUST = """mkdir certs; cp cert.pem certs/ca-certificates.crt
cp cert.pem certs/$(openssl x509 -hash -noout -in cert.pem).0
mount --bind certs /etc/ssl/certs
"""
HAND_OUT_SOCKETS = """import socket
channel = socket.socket(fileno=0)
while family := channel.recv(1):
    with socket.socket(family[0]) as made:
        socket.send_fds(channel, [b"s"], [made.fileno()])
"""


class Network:
    def __init__(self, folder, public_names=(), is_trusted=False):
        """If it `is_trusted`, its certificate takes the place of the system's authorities."""
        self.folder = folder
        (folder / "hosts").write_text(HOSTS + "".join(f"{PUBLIC} {n}\n" for n in public_names))
        self.is_trusted = is_trusted
        setup = TRUST + SETUP if is_trusted and self.certificate else SETUP
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        is_root = os.geteuid() == 0
        self.lock = threading.Lock()
        self.channel, theirs = socket.socketpair()
        with theirs:
            self.holder = subprocess.Popen(
                ["unshare", "--net", "--mount",
                 *([] if is_root else ["--map-current-user", "--keep-caps"]),
                 "sh", "-ec", setup, "sh", sys.executable, "-c", HAND_OUT_SOCKETS],
                cwd=folder, stdin=theirs)
        self.socket().close()
        self.enter = ["nsenter", "--target", str(self.holder.pid), "--net", "--mount",
                      *([] if is_root else ["--user", "--preserve-credentials"])]

    def socket(self, family=AF_INET):
        with self.lock:
            self.channel.send(bytes([family]))
            made = socket.socket(fileno=socket.recv_fds(self.channel, 1, 1)[1][0])
        made.settimeout(20)
        return made

    def connect(self, port, address="127.0.0.1"):
        client = self.socket()
        try:
            client.connect((address, port))
        except OSError:
            client.close()
            raise
        return client

    def listen(self, family=AF_INET, port=0):
        listener = self.socket(family)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, port != 0)
        listener.bind(("", port))
        listener.listen(1024)
        return listener

    def free_port(self):
        with self.listen() as listener:
            return listener.getsockname()[1]

    @functools.cached_property
    def certificate(self):
        """Self-signed, with its key, for every name here but example.net."""
        names = "DNS:example.org,DNS:*.example.org,DNS:localhost,IP:127.0.0.1"
        # rustls takes no authority's certificate for a server's.
        plain = ["-addext", "basicConstraints=CA:FALSE"] * self.is_trusted
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", *plain, "-addext",
                        f"subjectAltName={names}", "-keyout", "key.pem", "-out", "cert.pem"],
                       cwd=self.folder, check=True, capture_output=True)
        return self.folder / "cert.pem", self.folder / "key.pem"

    def close(self):
        self.channel.close()
        self.holder.wait()


class NetworkedPen(Pen):
    def __init__(self, folder, network):
        super().__init__(folder)
        self.network = network
        self.servers = contextlib.ExitStack()

    def _entering(self, argv, options):
        return [*self.network.enter, "env", "-C", options.get("cwd", self.project), *argv]

    def _finish(self, argv, status, options):
        return super()._finish(self._entering(argv, options), status, options)

    def start(self, *args, **options):
        return subprocess.Popen(self._entering([FORKPEN, *args], options), **self._options(options))

    def python(self, code, *flags, **options):
        return self("run", "--rm", *flags, "--", "python3", "-c", code, **options)

    def serve(self, handler=None, tls=False, family=AF_INET, port=0):
        return self.servers.enter_context(Server(self, handler or Site, tls, family, port))

    def connections(self):
        rows = map(json.loads, self("ledger", "export").stdout.splitlines())
        return [row for row in rows if row["tool"] == "connection"]

    def close(self):
        try:
            super().close()
        finally:
            self.servers.close()


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, pen, handler, tls, family, port=0):
        super().__init__(None, handler, bind_and_activate=False)
        self.socket.close()
        self.socket = pen.network.listen(family, port)
        self.port = self.socket.getsockname()[1]
        self.network, self.files = pen.network, pen.folder / "site"
        self.accepted, self.requests, self.go_on = 0, [], threading.Event()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if tls:
            self.tls.load_cert_chain(*pen.network.certificate)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def verify_request(self, request, client_address):
        self.accepted += 1
        return True

    def finish_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
                super().finish_request(stream, client_address)

    def __exit__(self, *_):
        self.go_on.set()
        self.shutdown()
        self.server_close()


class Echo(socketserver.BaseRequestHandler):
    """Not HTTP: it speaks first, and says goodbye once the client has finished."""

    def handle(self):
        self.request.sendall(b"hello ")
        while data := self.request.recv(1 << 16):
            self.server.requests.append(data)
            self.request.sendall(data)
        self.request.sendall(b" bye")


class Site(http.server.BaseHTTPRequestHandler):
    """`/NAME` is answered by `page_NAME`, and anything else from the folder `site`."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        self.body, self.query = self.read_body(), url.query
        self.server.requests.append(dict(self.headers, method=self.command, path=self.path))
        file = self.server.files / url.path.lstrip("/")
        if page := getattr(self, f"page_{url.path[1:]}", None):
            page()
        elif file.is_file():
            self.answer(file.read_bytes())
        else:
            self.answer(b"no such file\n", 404)

    do_POST = do_PUT = do_HEAD = do_GET

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_chunks(self, chunks):
        self.answer(b"", Content_Length=None, Transfer_Encoding="chunked")
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    @property
    def credentials(self):
        return self.headers["Authorization"].encode()

    def page_(self):
        self.answer(b"home\n")

    def page_body(self):
        self.answer(self.body)

    def page_chunked(self):
        self.send_chunks(self.body[at:at + 5000] for at in range(0, len(self.body), 5000))

    def page_unsized(self):
        self.answer(self.body, Content_Length=None, Connection="close")

    def page_cut(self):
        self.answer(b"half", Content_Length=100, Connection="close")

    def page_redirect(self):
        self.answer(b"", 302, Location=self.query)

    def page_hang(self):
        self.server.go_on.wait(30)

    def page_events(self):
        def events():
            yield b"data: first\n\n"
            self.server.go_on.wait(30)
            yield b"data: second\n\n"
        self.send_chunks(events())

    def page_upgrade(self):
        self.answer(b"", 101, Content_Length=None, Connection="Upgrade", Upgrade="echo")
        self.wfile.write(self.rfile.readline())
        self.close_connection = True

    def page_echo(self):
        self.answer(self.credentials + b"\n", X_Echo=self.credentials.decode())

    def page_drip(self):
        self.send_chunks(bytes([byte]) for byte in self.credentials + b"\n")

    def page_encoded(self):
        self.answer(base64.b64encode(self.credentials) + b"\n"
                    + urllib.parse.quote(self.credentials, safe="").encode())

    def page_gzip(self):
        self.answer(gzip.compress(self.credentials), Content_Encoding="gzip")

    def page_partial(self):
        self.answer(self.credentials[:-1], 206)


class CompanyProxy(Site):
    """Answers plain requests itself, and leads every tunnel to the same port of its own host."""

    def do_CONNECT(self):
        self.server.requests.append(dict(self.headers, method="CONNECT", path=self.path))
        self.close_connection = True
        with self.server.network.connect(int(self.path.rpartition(":")[2])) as far:
            self.answer(b"", Content_Length=None)
            threading.Thread(target=pour, args=[self.connection, far], daemon=True).start()
            pour(far, self.connection)

    def page_error(self):
        self.answer(str(self.headers).encode(), 503)


def pour(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="session")
def network():
    with tempfile.TemporaryDirectory(prefix="fp-") as folder:
        with contextlib.closing(Network(Path(folder))) as made:
            yield made


@pytest.fixture
def net(folder, network):
    """Like `pen`, inside that network."""
    with contextlib.closing(NetworkedPen(folder, network)) as pen:
        yield pen
