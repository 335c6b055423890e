"""Ways round the rules that depend on what a server makes of the bytes, and a proxy in distress."""

import base64
import json
import os
import resource
import signal
import ssl

from lab import HOST, PROXY, RAW, WEB
from networking import PATIENCE, allow, notices, opened, proxy_of, refusals, step, tell
from proxy_client import Client, inside

pytest_plugins = "lab_fixtures"


def test_tls_in_disguise_is_no_way_round_the_server_name(one_online):
    allow(one_online, "www.example.com")

    @inside(one_online)
    def _():
        sent = ssl.MemoryBIO()
        tls = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, False, "a.example.org")
        try:
            tls.do_handshake()
        except ssl.SSLWantReadError:
            hello = sent.read()
        warning, empty = b"\x15\3\1\0\2\1\x5a", b"\x17\3\1\0\0"
        nameless = b"\x80\x2c\1\3\3\0\3\0\0\0\x20\0\xc0\x2b" + bytes(32)
        for opening in (warning + hello, empty + hello, b"\x16\4" + hello[2:], nameless):
            client = Client("www.example.com", 443, tls=False).send(opening)
            assert client.rest() == b"", opening[:8]

    assert one_online.lab.lookups() == []


def test_where_replies_must_be_read_nothing_on_a_web_port_is_a_tunnel(one_online):
    one_online.env["API_KEY"] = "pickled-walnut"
    keyed = [{"env": "API_KEY", "hosts": ["www.example.com", "raw.example.com"]}]
    script = """
        curl -s --noproxy '*' --http2-prior-knowledge http://www.example.com/hello || echo no
        exec 3<>/dev/tcp/raw.example.com/7; printf '\\1echo\\n' >&3; head -1 <&3
    """
    for credentials, packages in ((keyed, {}), ([], {"npm": ["left-pad"]})):
        allow(one_online, credentials=credentials)
        one_online.keys["packages"] = packages
        assert one_online.sh(script).stdout == "no\n\1echo\n"
        assert [target for target, _ in refusals(one_online)] == ["www.example.com:80"]


def test_no_field_names_another_method_path_or_host(one_online):
    allow(one_online, rules=opened("raw.example.com"))

    @inside(one_online)
    def _():
        names = ["X_HTTP_Method_Override", "x-original_url", "X-Forwarded-Host", "Forwarded"]
        reply = Client("raw.example.com").ask("/", *[f"{name}: a" for name in names])
        assert list(json.loads(reply.body)["headers"]) == ["host"]


def test_a_body_that_the_server_ignores_never_becomes_a_request(one_online, odd):
    allow(one_online, rules=[{"host": "loopback.example.com", "paths": ["/**", "!/admin"]}])

    @inside(one_online, port=odd["plain"])
    def _(port):
        client = Client("loopback.example.com", port)
        hidden = client.head("/admin")
        for method in ("GET", "DELETE", "OPTIONS"):
            client.ask("/", f"Content-Length: {len(hidden)}", method=method, body=hidden)
        for body in (hidden, "\r\n" + hidden):
            client.ask("/", f"Content-Length: {len(body)}", method="POST", body=body)
        assert b"/admin" not in client.ask("/pages").body

        # What is left of a refused body must not swallow the next request, and its credential.
        def port_seen(status):
            return client.ask(f"/port/{status}", "Content-Length: 3", method="PUT", body="{} ").body

        client = Client("loopback.example.com", port)
        assert int(port_seen(404)) != int(port_seen(302)) != int(port_seen(200))


def test_a_body_that_could_be_no_request_leaves_its_connection_open(one_online):
    allow(one_online, "raw.example.com")

    @inside(one_online)
    def _():
        client = Client("raw.example.com")
        for body, closes in ('{"a": 1}', False), ("a=1 2", False), ("PUT /", True), ("PU", True):
            reply = client.ask("/", f"Content-Length: {len(body)}", method="POST", body=body)
            assert ("connection" in json.loads(reply.body)["headers"]) == closes, body
        # This head must go before its body can be seen.
        waits = "Content-Length: 2", "Expect: 100-continue"
        assert client.ask("/", *waits, method="POST").status == 100
        assert "connection" in json.loads(client.send("{}").reply().body)["headers"]


def test_a_key_cannot_be_had_in_parts_or_in_another_alphabet(one_online):
    one_online.env["API_KEY"] = "pickled-walnut"
    allow(one_online, credentials=[{"env": "API_KEY", "hosts": ["raw.example.com"]}])

    @inside(one_online)
    def _():
        fields = "Accept-Charset: utf-16", "Request_Range: 1-2", "grpc-accept-encoding: gzip"
        reply = Client("raw.example.com").ask("/", *fields)
        assert list(json.loads(reply.body)["headers"]) == ["host", "accept-encoding"]
        Client("raw.example.com").verbatim("HTTP/1.0 206 OK\r\n\r\npickled").says(502, "a part")


def test_a_client_cannot_make_replies_costly_to_search(one_online):
    one_online.env["API_KEY"] = "pickled-walnut"
    allow(one_online, credentials=[{"env": "API_KEY", "hosts": ["raw.example.com"]}])

    @inside(one_online)
    def _():
        held = os.environ["API_KEY"]
        names = ["Api-Key", "Apikey", "X-Api-Key", "Job-Token", "Private-Token"]
        fields = [f"Authorization: Basic {'a' * 1024}{held}", *[f"{n}: {held}" for n in names]]
        sent = json.loads(Client("raw.example.com", 443).ask("/", *fields).body)["headers"]
        assert [name for name in sent if held in sent[name]] == ["authorization", "private-token"]


def test_a_company_proxy_cannot_quote_its_password(one_online, odd):
    allow(one_online)
    one_online.env["http_proxy"] = f"http://me:lanyard@127.0.0.1:{odd['plain']}"

    @inside(one_online)
    def _():
        page = Client("www.example.com").ask("/", "Range: bytes=1-2").body.decode()
        assert page.count("Proxy-Authorization") == 2 and "Range" in page
        login = base64.b64encode(b"me:lanyard").decode().rstrip("=")
        assert login not in page
        for page, fields in (("/bare", []), ("/", ["Accept-Encoding: gzip"])):
            body = Client("www.example.com").ask(page, *fields).body
            assert b"****" in body and login.encode() not in body
        assert b"utf-16" not in Client("www.example.com").ask("/", "Accept-Charset: utf-16").body


def test_a_name_that_is_pinned_goes_the_way_of_its_address(one_online, odd):
    hosts = {"near.test": "127.0.0.1", "listed.test": RAW, "far.test": WEB}
    allow(one_online, "*.test", hosts=hosts, proxy=f"http://{PROXY}:3128", no_proxy=[f"{RAW}/32"])
    done = one_online.sh(f"curl -s near.test:{odd['plain']} listed.test far.test")
    assert done.stdout.startswith("fresh"), done.stdout
    assert [request["peer"] for request in one_online.lab.requests()] == [HOST, PROXY]


def test_a_proxy_that_stalls_is_given_up(one_online):
    allow(one_online)
    one_online.env[PATIENCE] = "500"
    keeper = step(
        one_online,
        """
address = socket.gethostbyname("www.example.com")
pause()
first = connect(address, 80)
while attempt(connect, address, 80) == "ok":
    pass
pause(has_ended(first))
""",
    )
    tell(keeper, None)
    os.kill(proxy_of(keeper), signal.SIGSTOP)
    assert tell(keeper) is True
    assert "the proxy stopped listening" in one_online.finish(keeper, "\n").stderr


def test_the_network_recovers_when_descriptors_have_run_out(one_online):
    allow(one_online)
    keeper = step(
        one_online,
        """
import time
def outcome(host):
    try:
        return fetch(host)
    except (OSError, IndexError):
        return "failed"

for target in ((socket.gethostbyname("www.example.com"), 80), ("127.0.0.53", 53)):
    pause()
    held = []
    for _ in range(80):
        attempt(lambda: held.append(connect(*target)))
    pause(outcome("www.example.com"))
    held.clear()
    while outcome("www.example.com") != "hello":
        time.sleep(0.01)
""",
    )
    for pid in (proxy_of, lambda keeper: keeper.pid):
        tell(keeper, None if pid is proxy_of else "\n")
        resource.prlimit(pid(keeper), resource.RLIMIT_NOFILE, (64, 64))
        assert tell(keeper) == "failed"
    assert one_online.finish(keeper, "\n").returncode == 0
    assert "the proxy has no room" in notices(one_online)
