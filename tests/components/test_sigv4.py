"""src/base/sigv4.c, built as a library of its own, against botocore on seeded random requests."""

import calendar
import ctypes
import random
import subprocess
import time
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from botocore import auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

SOURCES = Path(__file__).parents[2] / "src"
TEXT, TEXTS = ctypes.c_char_p, ctypes.POINTER(ctypes.c_char_p)


class Request(ctypes.Structure):
    _fields_ = [("method", TEXT), ("url", TEXT), ("headers", TEXTS), ("body", TEXT),
                ("body_size", ctypes.c_size_t), ("body_hash", TEXT), ("time", ctypes.c_long)]


@pytest.fixture
def library(folder):
    glib = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0"], text=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{SOURCES}",
                    SOURCES / "base/sigv4.c", "-o", folder / "sigv4.so", *glib.split()], check=True)
    loaded = ctypes.CDLL(folder / "sigv4.so")
    loaded.fp_sigv4_sign.restype, loaded.fp_sigv4_presign.restype = TEXTS, TEXT
    return loaded


def cases():
    chance = random.Random(4)

    def word():
        return "x" + "".join(chance.choices("aZ09-_.~ +%:=&?*é@", k=chance.randrange(5)))

    for _ in range(300):
        host = chance.choice(["https://example.org", "https://example.org:443",
                              "http://example.org:443", "http://[::1]:9000"])
        path = "".join("/" + quote(word()) for _ in range(chance.randrange(4))) or "/"
        query = "&".join(f"{quote(name)}={quote(chance.choice(['', word()]))}"
                         for name in sorted({word() for _ in range(chance.randrange(4))})[::-1])
        headers = chance.sample([("Range", "bytes=0-9"), ("X-Amz-Meta-A", " two   words "),
                                 ("x-amz-meta-a-b", "c:d")], chance.randrange(4))
        method = chance.choice(["GET", "PUT", "POST"])
        yield (chance.choice(["s3", "bedrock-agentcore"]), chance.choice([None, "to+k/en="]),
               method, host + path + "?" * bool(query) + query, dict(headers),
               b"" if method == "GET" else chance.randbytes(chance.randrange(9)))


def ours(service, token, method, url, headers, body, stamp):
    lines = [f"{name}: {value}".encode() for name, value in headers.items()]
    signer = (TEXT * 5)(b"id", b"secret", token and token.encode(), b"eu-west-1", service.encode())
    when = calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ"))
    return signer, ctypes.byref(Request(method.encode(), url.encode(),
                                        (TEXT * (len(lines) + 1))(*lines), body, len(body), None,
                                        when))


def test_signed_headers_match(library):
    for service, token, *parts in cases():
        theirs = AWSRequest(*parts)
        kind = auth.S3SigV4Auth if service == "s3" else auth.SigV4Auth
        kind(Credentials("id", "secret", token), service, "eu-west-1").add_auth(theirs)
        lines = library.fp_sigv4_sign(*ours(service, token, *parts, theirs.headers["X-Amz-Date"]))
        signed = next(line for line in lines if line.startswith(b"authorization: "))
        assert signed.decode() == "authorization: " + theirs.headers["Authorization"], parts


def test_presigned_urls_match(library):
    for service, token, method, url, headers, _ in cases():
        theirs = AWSRequest(method, url, headers)
        kind = auth.S3SigV4QueryAuth if service == "s3" else auth.SigV4QueryAuth
        kind(Credentials("id", "secret", token), service, "eu-west-1", 90).add_auth(theirs)
        query = parse_qs(urlsplit(theirs.url).query, keep_blank_values=True)
        given = ours(service, token, method, url, headers, b"", query["X-Amz-Date"][0])
        signed = urlsplit(library.fp_sigv4_presign(*given, 90).decode())
        assert parse_qs(signed.query, keep_blank_values=True) == query, url
        assert signed[:3] == urlsplit(url)[:3]
