"""A secret reaches its hosts, and never the sandbox."""

import base64
import contextlib
import json
import os
import pty
import sqlite3
import subprocess
import termios
import urllib.parse

import pytest

from harness import wait_for
from network import PUBLIC

pytestmark = pytest.mark.needs("curl", "ip", "openssl")

VALUE = "r3al/va1ue+of-the-token"
BEARER = 'curl -sS -H "Authorization: Bearer $TOKEN"'
CLIENT = """import http.client, os, ssl
def connect(port, server_name="api.example.org", protocols=["http/1.1"]):
    client = http.client.HTTPConnection(os.environ["https_proxy"].split("//")[1])
    client.set_tunnel("api.example.org", port)
    client.connect()
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.check_hostname = server_name == "api.example.org"
    context.set_alpn_protocols(protocols)
    client.sock = context.wrap_socket(client.sock, server_hostname=server_name)
    return client
def get(client, host, target="/"):
    client.request("GET", target, headers={"Host": host, "Authorization": os.environ["TOKEN"]})
    with client.getresponse() as response:
        response.read()
        print(response.status, flush=True)
"""


@pytest.fixture
def api(net):
    """A TLS server, and the sandbox `box` with a secret for two of its names."""
    net.env["SSL_CERT_FILE"] = str(net.network.certificate[0])
    site = net.serve(tls=True)
    site.host = f"api.example.org:{site.port}"
    site.url = f"https://{site.host}"
    net("secret", "set", "TOKEN", "--host", "api.example.org", "--host", "example.net", "--host",
        "localhost", input=VALUE + "\n")
    net("create", "box", "--secret", "TOKEN", "--allow-net", "public", "--allow-net",
        f"localhost:{site.port}")
    return site


def credentials(site):
    return [request.get("Authorization") for request in site.requests]


def placeholder(net):
    return net.call("secret_list")["secrets"][0]["placeholder"]


def test_the_host_gets_the_value_and_nothing_else_holds_it(net, api):
    done = net.exec("box", f"""env; cat $SSL_CERT_FILE; {BEARER} {api.url}/
        {BEARER} https://localhost:{api.port}/; curl -sS -u "me:$TOKEN" {api.url}/""")
    basic = base64.b64encode(f"me:{VALUE}".encode()).decode()
    assert credentials(api) == [f"Bearer {VALUE}"] * 2 + [f"Basic {basic}"]
    assert f"TOKEN={placeholder(net)}" in done.stdout and "PRIVATE KEY" not in done.stdout
    shown = done.stdout + net("secret", "ls").stdout + net("info", "box").stdout
    assert VALUE not in shown + net("ledger", "export").stdout
    net("server", "stop")
    stored = [path for path in net.state.iterdir() if path.is_file()]
    assert stored and not [path for path in stored if VALUE.encode() in path.read_bytes()]
    uses = [row["result"] for row in net.connections() if row["args"]["via"] == "secret"]
    assert uses == [{"name": "TOKEN"}] * 3
    assert net.exec("box", f"{BEARER} {api.url}/").stdout == "home\n"


def test_it_goes_nowhere_else(net, api):
    plain, stand_in = net.serve(), placeholder(net)
    net.write("cert.pem", net.network.certificate[0].read_bytes())
    done = net.exec("box", f"""{BEARER} --cacert cert.pem https://other.example.org:{api.port}/
        {BEARER} http://api.example.org:{plain.port}/; {BEARER} -p api.example.org:{plain.port}/
        curl -sS -d "$TOKEN" "{api.url}/body?$TOKEN" """)
    assert done.stdout == "home\n" * 3 + stand_in
    net.sh(f"{BEARER} --cacert cert.pem {api.url}/", "--env", f"TOKEN={stand_in}", "--allow-net",
           "public")
    assert VALUE not in json.dumps(api.requests + plain.requests) and len(api.requests) == 3


def test_a_server_that_cannot_prove_its_name_gets_nothing(net, api):
    assert "not trusted" in net.exec("box", f"{BEARER} -k https://example.net:{api.port}/").stdout
    del net.env["SSL_CERT_FILE"]
    done = net.sh(f"{BEARER} {api.url}/", "--secret", "TOKEN", "--allow-net", "public")
    assert "not trusted" in done.stdout and api.requests == []


def test_target_server_name_and_host_must_agree_on_every_request(net, api):
    done = net("exec", "box", "--", "python3", "-c", CLIENT + f"""
client = connect({api.port})
for host in "{api.host}", "{api.host}".upper(), "example.net:{api.port}":
    get(client, host)
get(connect({api.port}), "{api.host}", "https://other.example.org/")
for name in "example.net", None:
    get(connect({api.port}, name), "{api.host}")
try:
    connect({api.port}, protocols=["h2"])
except ssl.SSLError:
    print("refused")
""")
    assert done.stdout.split() == ["200", "200", "403", "400", "403", "403", "refused"]
    assert credentials(api) == [VALUE] * 2


def test_echoes_are_replaced_or_refused(net, api):
    stand_in = placeholder(net)
    done = net.exec("box", f"{BEARER} -i --compressed -r 0-9 {api.url}/echo {api.url}/drip; "
                           f"{BEARER} -0 {api.url}/drip")
    assert done.stdout.count(f"Bearer {stand_in}\n") == 4
    assert api.requests[0]["Accept-Encoding"] == "identity" and "Range" not in api.requests[0]
    done = net.exec("box", f"{BEARER} {api.url}/encoded; " + "".join(
        f'curl -sS -u "{user}:$TOKEN" {api.url}/echo; ' for user in ("a", "ab", "abc")))
    assert done.stdout.count(stand_in) == 5 and urllib.parse.quote(VALUE, "") not in done.stdout
    for page in "gzip", "partial", "upgrade":
        done = net.exec("box", f"{BEARER} -H 'Upgrade: echo' -H 'Connection: upgrade' "
                               f"{api.url}/{page}")
        assert "cannot be searched" in done.stdout and "Upgrade" not in api.requests[-1]


def test_a_stream_of_events_is_not_held_back(net, api):
    with net.start("exec", "box", "--", "curl", "-sSN", f"{api.url}/events") as run:
        assert run.stdout.readline() == "data: first\n"
        api.go_on.set()
        assert run.stdout.read() == "\ndata: second\n\n"


def test_replacing_or_removing_it_takes_effect_on_an_open_connection(net, api):
    stand_in = placeholder(net)
    code = CLIENT + f"client = connect({api.port})\nwhile input(): get(client, '{api.host}')"
    with net.start("exec", "box", "--", "python3", "-c", code, stdin=subprocess.PIPE) as run:
        for change in (["ls"], ["set", "TOKEN", "--host", "*.example.org"], ["rm", "TOKEN"]):
            net("secret", *change, input="the-next-value")
            print("go", file=run.stdin, flush=True)
            assert run.stdout.readline() == "200\n"
        run.communicate("\n")
    assert credentials(api) == [VALUE, "the-next-value", stand_in]


def test_http_request_treats_it_the_same(net, api):
    headers = {"Authorization": placeholder(net)}
    result = net.call("http_request", sandbox="box", url=f"{api.url}/echo", headers=headers)
    assert result["body"].strip() == result["headers"]["x-echo"] == headers["Authorization"]
    net.call("http_request", sandbox="box", url=f"https://example.org:{api.port}", headers=headers)
    assert credentials(api) == [VALUE, headers["Authorization"]]


def test_so_does_an_https_url_sent_to_the_proxy_without_a_tunnel(net, api):
    done = net.exec("box", f"{BEARER} --request-target {api.url}/echo http://example.org")
    assert (done.stdout, credentials(api)) == (f"Bearer {placeholder(net)}\n", [f"Bearer {VALUE}"])


def test_its_hosts_cannot_be_changed_behind_its_back(net, api):
    net("server", "stop")
    with contextlib.closing(sqlite3.connect(net.state / "forkpen.db")) as database, database:
        database.execute("UPDATE secrets SET hosts = 'example.org'")
    done = net.exec("box", f"{BEARER} https://example.org:{api.port}/", status=None)
    assert done.returncode != 0 and api.requests == []
    assert "altered" in net.sh("true", "--secret", "TOKEN", status=125).stderr


@pytest.mark.parametrize("args, value, words", [
    (["T", VALUE, "--host", "example.org"], "", "stdin"), (["T"], VALUE, "--host"),
    (["T", "--host", "public"], VALUE, "too wide"), (["T", "--host", "*.org"], VALUE, "too wide"),
    (["a-b", "--host", "example.org"], VALUE, "variable"),
    (["T", "--host", "example.org"], "short", "8"),
    (["T", "--host", "example.org"], f"{VALUE}\r\nX: y", "one line")])
def test_a_bad_secret_is_refused_without_being_quoted(pen, args, value, words):
    done = pen("secret", "set", *args, input=value, status=None)
    assert done.returncode in (1, 2) and words in done.stderr
    assert VALUE not in done.stderr + pen("ledger", "export").stdout
    assert pen.call("secret_list")["secrets"] == []


def test_a_value_in_place_of_the_name_stays_out_of_the_ledger(pen):
    pen("run", "--secret", "4f9a0c77d1e2", "--", "true", status=125)
    pen("secret", "rm", "4f9a0c77d1e2", status=1)
    pen.call("secret_set", name="4f9a0c77d1e2-x", value="API_TOKEN", hosts=["a.org"], ok=False)
    pen.call("secret_set", name="lower_case", value="12345678", hosts=["a.org"])
    ledger = pen("ledger", "export").stdout
    assert "4f9a0c77d1e2" not in ledger and "lower_case" in ledger


def test_a_value_that_is_joined_to_the_name_stays_out_of_the_ledger(pen):
    slip = "STRIPE=correct-horse"
    done = pen("secret", "set", slip, "--host", "example.org", status=2)
    assert "give the value on stdin" in done.stderr
    pen.call("secret_set", name=slip, value="12345678", hosts=["example.org"], ok=False)
    pen("secret", "rm", slip, status=1)
    pen("run", "--secret", slip, "--", "true", status=125)
    pen("run", "--secret", "PLAIN_NAME", "--", "true", status=125)
    ledger = pen("ledger", "export").stdout
    assert "correct-horse" not in ledger and "PLAIN_NAME" in ledger


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_terminal_does_not_show_the_value(pen, interrupted):
    ours, theirs = pty.openpty()
    with pen.start("secret", "set", "T", "--host", "example.org", stdin=theirs) as run:
        assert run.stderr.read(5) == "Value"
        if interrupted:
            run.kill()
        else:
            os.write(ours, VALUE.encode() + b"\n")
            assert os.read(ours, 100) == b"\r\n"
    wait_for(lambda: termios.tcgetattr(theirs)[3] & termios.ECHO)
    os.close(ours)
    os.close(theirs)
    assert len(pen.call("secret_list")["secrets"]) == (0 if interrupted else 1)


def test_one_secret_cannot_be_used_to_cut_up_another(net, api):
    stand_in = net.call("secret_set", name="B", value=VALUE, hosts=["*.example.org"])["placeholder"]
    tail = "0123456789_abcdefghijklm"
    value = stand_in[-1] + tail
    net("secret", "set", "A", "--host", "api.example.org", input=value)
    net("create", "two", "--secret", "A", "--secret", "B", "--allow-net", "public")
    hidden = base64.b64encode(f"{stand_in}:".encode().ljust(48)).decode()
    done = net.exec("two", f"""for text in "${{B%?}}$A" "Basic {hidden}$A" "$B $A"; do
        curl -sS -H "Authorization: $text" {api.url}/echo; done""")
    assert "abcdefg" not in done.stdout and "01234567" not in done.stdout
    assert credentials(api) == [stand_in[:-1] + value, f"Basic {hidden}{value}", f"{VALUE} {value}"]


def test_a_server_that_is_named_by_address_must_prove_that(net, api):
    addresses = "127.0.0.1", PUBLIC
    net("secret", "set", "BY_ADDRESS", *(f"--host={each}" for each in addresses), input=VALUE)
    flags = ["--secret", "BY_ADDRESS", *(f"--allow-net={each}:{api.port}" for each in addresses)]
    send = BEARER.replace("TOKEN", "BY_ADDRESS") + " --noproxy ''"
    assert "not trusted" in net.sh(f"{send} https://{PUBLIC}:{api.port}/", *flags).stdout
    assert api.requests == []
    net.sh(f"{send} https://127.0.0.1:{api.port}/", *flags)
    assert credentials(api) == [f"Bearer {VALUE}"]
