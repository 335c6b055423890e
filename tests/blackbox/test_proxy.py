"""What the proxy does with bytes: tunnels, HTTP, bad input from either side, and time limits."""

import base64
import contextlib
import json
import os
import socket
import ssl
import threading
from pathlib import Path

import lab as names
import pytest
from networking import PATIENCE, allow, notices, opened, proxy_of, step, targets, tell
from proxy_client import CHUNK, Client, flood, inside

pytest_plugins = "lab_fixtures"

KEY = "sk-live/pickled+walnut"


@pytest.mark.parametrize("port", [80, 443])
def test_one_connection_carries_every_kind_of_message(one_online, port):
    allow(one_online, rules=opened("raw.example.com"))

    @inside(one_online, port=port)
    def _(port):
        client = Client("raw.example.com", port)
        for byte in client.head("/slowly"):
            client.send(byte)
        client.reply().says(200, '"/slowly"')
        assert "Content-Length: 5" in client.ask("/bytes/5", method="HEAD").head
        assert client.ask("/bytes/3000000").body == b"x" * 3000000
        assert client.ask("/chunks/3").body == b"0\n1\n2\n"

        pieces = "3;note\r\nabc\r\n20000\r\n" + "x" * 0x20000 + "\r\n0\r\nLate: 1\r\n\r\n"
        sent = client.ask("/up", "Transfer-Encoding: chunked", method="PUT", body=pieces)
        sent.says(200, '"size": 131075, "body": "abcx')

        client.ask("/wait", "Content-Length: 2", "Expect: 100-continue", method="PUT").says(100, "")
        client.send("ok").reply().says(200, '"body": "ok"')

        client.send("".join(client.head(f"/bytes/{size}") for size in range(20)))
        assert [len(client.reply().body) for _ in range(20)] == list(range(20))

        # The server closes after each of these, and the client's connection stays.
        assert client.verbatim("HTTP/1.0 200 OK\r\n\r\nto the end").body == b"to the end"
        client.verbatim("HTTP/1.1 204 None\r\nConnection: close\r\n\r\n").says(204, "None")
        client.send("GET /chunks/2 HTTP/1.0\r\n\r\n")
        assert client.reply().body == b"0\n1\n"

    assert len(one_online.events(type="http.request", decision="allow")) == 29


def test_only_what_was_judged_goes_upstream(one_online):
    allow(one_online, "raw.example.com", rules=[{"host": "raw.example.com", "paths": ["/ok/**"]}])

    @inside(one_online)
    def _():
        tricks = ["Connection: Upgrade, X-Hop", "Upgrade: h2c", "X-Hop: 1", "X-Original-URL: /no"]
        tricks += ["X-HTTP-Method-Override: DELETE", "Proxy-Authorization: Basic eA=="]
        for port in (80, 443):
            client = Client("raw.example.com", port)
            assert list(json.loads(client.ask("/ok/1", *tricks).body)["headers"]) == ["host"]
            client.send(client.head("/ok/2") + client.head("/no") + client.head("/ok/after"))
            client.reply().says(200, "/ok/2")
            client.reply().says(403, "network.rules")
            assert client.rest() == b""

            for host in ("www.example.com", "raw.example.com:81"):
                client = Client("raw.example.com", port)
                client.ask("/ok/3").says(200, "")
                client.ask("/ok/other", host=host).says(403, "agent-sandbox: ")
        Client("raw.example.com").ask("a.test:80", method="CONNECT", host="a.test:80").says(405, "")

        # A client that sends all before it reads still gets the reason.
        body = "x" * 8_000_000
        refused = Client("raw.example.com").ask(
            "/no", "Content-Length: 8000000", method="PUT", body=body
        )
        refused.says(403, "network.rules")

        client = Client.of_proxy()
        client.ask("http://raw.example.com/ok/4", host="raw.example.com").says(200, "/ok/4")
        client.ask("https://raw.example.com/ok/5", host="raw.example.com").says(200, "/ok/5")
        client.ask("http://www.example.com/ok/6", host="www.example.com").says(
            403, "allowed_domains"
        )

    assert targets(one_online) == [f"/ok/{n}" for n in (1, 2, 3, 3, 1, 2, 3, 3, 4, 5)]


def test_bad_requests_are_refused_and_harm_no_other_connection(one_online):
    allow(one_online, rules=opened("raw.example.com"))

    @inside(one_online)
    def _():
        bystander = Client("raw.example.com", 443)
        head = bystander.head
        chunked = "Transfer-Encoding: chunked"
        cases = [
            (400, head("/", "Content-Length: 3", chunked, method="POST") + "0\r\n\r\n"),
            (400, head("/", "Content-Length: 1", "Content-Length: 2", method="POST") + "ab"),
            (400, head("/", "Content-Length: +1", method="POST") + "a"),
            (400, head("/", "Transfer-Encoding : chunked", method="POST")),
            (400, head("/", "A: b", " folded")),
            (400, head("/", "A: b\rC: d")),
            (400, head("/", "Host: www.example.com")),
            (400, head("/", host="raw.example.com\0.example.org")),
            (400, head("/", host="raw.example.com\xe9")),
            *[
                (400, head(path))
                for path in ("/a/../b", "/a/%2e%2E/b", "/a/..%2fb", "/%252e%252e/")
            ],
            (414, head("/" + "a" * 5000)),
            (431, head("/", "A: " + "b" * 70000)),
            (431, head("/", *["A: b"] * 200)),
        ]
        for status, text in cases:
            for port in (80, 443):
                client = Client("raw.example.com", port)
                reply = client.send(text + head("/smuggled")).reply()
                assert (reply.status, client.rest()) == (status, b""), (text[:80], reply)
        for target in ("raw.example.com\0x:443", "raw.example.com", "0x7f.1:443", "a@b.test:443"):
            Client.of_proxy().ask(target, method="CONNECT", host="b.test").says(
                400, "agent-sandbox"
            )
        Client.of_proxy().ask("/nowhere").says(400, "a whole URL")
        broken = Client("raw.example.com").ask("/stall", chunked, method="PUT", body="-1\r\n")
        broken.says(400, "agent-sandbox")
        assert Client("raw.example.com", 7).send(b"\x16\3\1\0\4\1\0\0\0").rest() == b""
        bystander.ask("/fine").says(200, "/fine")

    assert set(targets(one_online)) - {"/stall"} == {"/fine"}


def test_a_bad_upstream_gives_a_502_that_says_why(one_online):
    hosts = ["company.example.com", "mismatch.example.net", "down.example.com", "raw.example.com"]
    allow(one_online, "*.example.com", "*.example.net", rules=opened(*hosts[:2]))

    @inside(one_online)
    def _():
        Client("company.example.com", 443).ask("/").says(502, "unable to get local issuer")
        Client("mismatch.example.net", 443).ask("/").says(502, "hostname mismatch")
        Client("company.example.com", 80, tls=True).ask("/").says(
            502, "TLS with company.example.com"
        )
        Client("absent.example.com").ask("/").says(502, "cannot reach absent.example.com:80")
        for port in (80, 443):
            Client("down.example.com", port).ask("/").says(502, "Connection refused")
        tunnel = Client.of_proxy().ask(
            "down.example.com:22", method="CONNECT", host="down.example.com:22"
        )
        assert tunnel.status == 502 and "Connection refused" in tunnel.head

        ok = "HTTP/1.1 200 OK\r\n"
        for text in (
            "",
            "nonsense\r\n\r\n",
            ok + "Cut: short",
            ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
            "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        ):
            Client("raw.example.com").verbatim(text).says(502, "agent-sandbox: ")
        for text in (
            "Content-Length: 9\r\n\r\nabc",
            "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
        ):
            assert not Client("raw.example.com").verbatim(ok + text).whole

    assert "cannot reach down.example.com:443" in notices(one_online)
    assert "the certificate of company.example.com was refused" in notices(one_online)


@pytest.mark.parametrize("source", ["ca_file", "SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_private_authority_can_be_trusted(one_online, source):
    pem = one_online.put(one_online.root / "cas/own.pem", one_online.lab.company_ca.read_text())
    keys = {"ca_file": str(pem)} if source == "ca_file" else {}
    allow(one_online, rules=opened("company.example.com"), **keys)
    if not keys:
        one_online.outside(f"openssl rehash {pem.parent}")
        one_online.env[source] = str(pem if source == "SSL_CERT_FILE" else pem.parent)
    assert one_online.sh("curl -sS https://company.example.com/").stdout.startswith("company")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_the_sandbox_cannot_plant_an_authority_for_the_proxy(one_online, variable):
    pem = one_online.put("src/cas/own.crt", one_online.lab.company_ca.read_text())
    one_online.outside("openssl rehash src/cas; mv src/cas/own.crt src/; touch src/cas/own.crt")
    one_online.env[variable] = str(pem) if variable == "SSL_CERT_FILE" else f"/none:{pem.parent}"
    allow(one_online, rules=opened("company.example.com", "www.example.com"))
    done = one_online.sh("""
        cat src/own.crt > src/cas/own.crt && curl -s https://{www,company}.example.com/hello
    """)
    assert done.stdout.startswith("hello") and "network.ca_file" in done.stdout


def test_the_proxy_can_read_no_file_but_those_that_it_began_with(one_online):
    folder = one_online.put(one_online.root / "cas/ca.pem", one_online.lab.ca.read_text()).parent
    one_online.outside(f"openssl rehash {folder}")
    one_online.env["SSL_CERT_DIR"] = str(folder)
    allow(one_online, rules=opened("company.example.com", "www.example.com"))
    script = "pause()\npause([os.popen(f'curl -s https://{name}.example.com/hello').read()"
    keeper = step(one_online, script + " for name in ('www', 'company')])")
    tell(keeper, None)
    one_online.put(folder / "late.pem", one_online.lab.company_ca.read_text())
    one_online.outside(f"openssl rehash -n {folder}")
    early, late = tell(keeper)
    assert early == "hello\n" and "unable to get local issuer" in late


def test_a_setting_that_the_proxy_cannot_use_stops_the_run(one_online):
    damaged = one_online.lab.company_ca.read_text().replace("MI", "xx", 1)
    allow(one_online, ca_file=str(one_online.put(one_online.root / "own.pem", damaged)))
    done = one_online.sh("echo ran")
    assert (done.returncode, done.stdout) == (125, "") and "network.ca_file" in done.stderr

    allow(one_online)
    one_online.env["HTTPS_PROXY"] = "socks5://me:lanyard@proxy.example.com:3128"
    done = one_online.sh("echo ran")
    assert (done.returncode, done.stdout) == (125, "") and "only an http:// proxy" in done.stderr
    assert "lanyard" not in done.stderr


def test_a_client_that_cannot_use_ended_tls_is_explained(one_online):
    allow(one_online, rules=opened("www.example.com"))

    @inside(one_online)
    def _():
        only_h2 = ssl.create_default_context()
        only_h2.set_alpn_protocols(["h2"])
        for context in (only_h2, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)):
            client = Client("www.example.com")
            try:
                context.wrap_socket(client.socket, server_hostname=client.host)
            except ssl.SSLError:
                continue
            raise AssertionError("the handshake went through")
        Client("www.example.com", 443).ask("/hello").says(200, "hello")

    assert "the client does not offer HTTP/1.1" in notices(one_online)
    assert "the run's own CA: tlsv1 alert unknown ca" in notices(one_online)


@pytest.mark.parametrize(("denied", "peer"), [(names.WEB, names.HOST6), (names.WEB6, names.HOST)])
def test_only_an_address_that_was_allowed_is_dialled(one_online, denied, peer):
    allow(one_online, denied_addresses=[denied])
    assert json.loads(one_online.sh("curl -sS https://both.example.com/").stdout)["peer"] == peer


def test_leaves_suit_addresses_and_long_names(one_online):
    long = ".".join(["a" * 60] * 3) + ".example.com"
    hosts = [names.WEB, long]
    allow(one_online, long, allowed_addresses=[names.WEB], rules=opened(*hosts))

    @inside(one_online, address=names.WEB, long=long)
    def _(address, long):
        client = Client(address, 443)
        assert ("organizationName", "agent-sandbox") in client.socket.getpeercert()["issuer"][0]
        client.ask("/hello").says(200, "hello")
        Client(long, 443).ask("/").says(502, "cannot reach")


def test_an_upstream_that_closes_or_says_too_much_never_answers_the_wrong_request(one_online, odd):
    allow(one_online)

    @inside(one_online, port=odd["plain"])
    def _(port):
        client = Client("loopback.example.com", port)
        pages = ["/then-close", "/", "/then-more", "/", "/then-close"]
        bodies = [client.ask(page).body for page in pages]
        assert bodies == [b"once", b"fresh", b"asked", b"fresh", b"once"]
        # This one may have had its effect, so it is not sent again.
        assert client.send(client.head("/", "Content-Length: 0", method="POST")).rest() == b""

        client = Client("loopback.example.com", port)
        client.send(client.head("/abandon")).reply(bodiless=True)
        client.close()
        assert Client("loopback.example.com", port).ask("/abandoned").body == b"yes"


def test_tunnels_carry_anything_whoever_speaks_first(one_online, odd):
    allow(one_online, blocked_protocols=["!smtp", "!ssh"])

    @inside(one_online, counter=odd["counter"])
    def _(counter):
        mail = Client("raw.example.com", 8025)
        assert mail.file.readline() == b"220 lab ESMTP\r\n"
        assert mail.send("EHLO me\r\n").file.readline() == b"EHLO me\r\n"
        assert Client("git.example.com", 22).file.readline().startswith(b"SSH-2.0")

        unsure = Client("raw.example.com", 7)
        assert unsure.send("ping").file.read(4) == b"ping"
        assert unsure.send("\0more").file.read(5) == b"\0more"

        for data in (b"", b"\0" * 5_000_000):
            client = Client("loopback.example.com", counter).send(data)
            client.socket.shutdown(socket.SHUT_WR)
            assert client.rest() == b"%d" % len(data)

        data = b"\0" + os.urandom(8 << 20)
        echo = Client("raw.example.com", 7)
        threading.Thread(target=echo.send, args=[data]).start()
        assert echo.file.read(len(data)) == data


def test_a_client_that_leaves_without_a_word_costs_no_dial(one_online):
    allow(one_online)

    @inside(one_online)
    def _():
        client = Client("www.example.com")
        client.socket.shutdown(socket.SHUT_WR)
        assert client.rest() == b""

    assert one_online.lab.lookups() == []


def test_a_tunnel_cannot_hide_a_name_or_a_protocol(one_online):
    allow(one_online, blocked_protocols=["smtp", "ssh"])

    @inside(one_online)
    def _():
        Client("www.example.com", 443, name="api.example.com").ask("/sni").says(
            403, "agent-sandbox"
        )
        nameless = ssl._create_unverified_context()
        client = Client("www.example.com")
        client.take(nameless.wrap_socket(socket.create_connection(("www.example.com", 443))))
        client.ask("/nameless").says(403, "agent-sandbox")

        assert Client("raw.example.com", 8025).rest() == b""
        # If this client is slow, the server is heard first and the send itself fails.
        with contextlib.suppress(ConnectionError):
            assert Client("raw.example.com", 8025).send("\0\0\0\n").rest() == b""
        assert Client("raw.example.com", 7).send("SSH-2.0-x\r\n").rest() == b""

        # The echo shows that the first letters went ahead as a protocol that nobody knows.
        ssh, http = Client("raw.example.com", 7).send("SS"), Client("raw.example.com", 7).send("GE")
        assert (ssh.file.read(2), http.file.read(2)) == (b"SS", b"GE")
        assert ssh.send("H-2.0-x\r\n").rest() == b""
        http.send(http.head("/", host="a.test")[2:]).reply().says(403, "agent-sandbox")

    assert targets(one_online) == []


def test_no_byte_over_the_payload_limit_is_sent(one_online):
    allow(one_online, max_payload_bytes=1000)

    @inside(one_online)
    def _():
        client = Client("raw.example.com")
        chunked, half = "Transfer-Encoding: chunked", "1f4\r\n" + "x" * 500 + "\r\n"
        for _ in range(2):
            client.ask("/", chunked, method="PUT", body=half * 2 + "0\r\n\r\n").says(200, ": 1000,")
        client.ask("/stall", chunked, method="PUT", body=half * 2 + "1\r\nx").says(
            403, "max_payload"
        )

        tunnel = Client("raw.example.com", 7)
        assert tunnel.send(bytes(1000)).file.read(1000) == bytes(1000)
        assert tunnel.send("x").rest() == b""

        web = Client("raw.example.com")
        upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: x"]
        web.ask("/socket", *upgrade).says(101, "")
        assert len(web.send((b"\x82\xe4" + bytes(104)) * 20).rest()) < 1000


def test_stalled_peers_time_out_and_quiet_streams_live_on(one_online, odd):
    allow(one_online, rules=opened("www.example.com"))
    one_online.env[PATIENCE] = "1500"

    @inside(one_online, **odd)
    def _(plain, secure, counter):
        events = Client("raw.example.com")
        events.send(events.head("/events/quiet")).reply(bodiless=True)
        assert events.chunk() == b"data: first\n\n"
        tunnel = Client("raw.example.com", 7)
        assert tunnel.send("\0\n").file.readline() == b"\0\n"

        head, body, reply, idle = (Client("raw.example.com") for _ in range(4))
        head.send("GET / HTTP/1.1\r\nHost: raw")
        body.send(body.head("/stall", "Content-Length: 9", method="PUT") + "abc")
        reply.send(reply.head("/stall"))
        idle.ask("/")
        hello = Client("raw.example.com", 7).send(b"\x16\3\1\1\0\1")
        half = Client("loopback.example.com", plain)
        half.send(half.head("/half"))

        head.reply().says(408, "head stalled")
        body.reply().says(408, "body stalled")
        reply.reply().says(504, "in time")
        assert (idle.rest(), hello.rest(), half.reply().whole) == (b"", b"", False)

        Client("raw.example.com").ask("/release/quiet")
        assert events.chunk() == b"data: second\n\n"
        assert tunnel.send("still\n").file.readline() == b"still\n"


def with_key(jail, **entry):
    jail.env["API_KEY"] = KEY
    hosts = ["raw.example.com", "loopback.example.com"]
    credentials = [{"env": "API_KEY", "hosts": hosts, **entry}]
    allow(jail, credentials=credentials, rules=opened("www.example.com"))


def test_a_key_goes_only_in_a_field_for_keys_to_its_host_over_tls(one_online):
    with_key(one_online)

    @inside(one_online)
    def _():
        held = os.environ["API_KEY"]
        fields = [f"Authorization: Bearer {held}", f"User-Agent: {held}", "Range: bytes=1-2"]
        fields += ["Accept-Encoding: gzip", f"Content-Length: {len(held)}"]
        for host, port in (("raw", 443), ("raw", 80), ("www", 443)):
            client = Client(f"{host}.example.com", port)
            reply = client.ask(f"/{held}?{held}", *fields, method="PUT", body=held)
            assert json.loads(reply.body)["body"] == held

    real, cleartext, other = one_online.lab.requests()
    assert real["headers"]["authorization"] == f"Bearer {KEY}"
    assert json.dumps([real, cleartext, other]).count("pickled") == 1
    assert (real["headers"].get("range"), real["headers"]["accept-encoding"]) == (None, "identity")
    assert other["headers"]["accept-encoding"] == "gzip"


def test_a_key_is_taken_out_of_every_part_of_a_reply(one_online, odd):
    with_key(one_online, allow_http=True)

    # The client looks for itself, since the run's output is scrubbed as well.
    @inside(one_online, size=len(KEY), **odd)
    def _(size, plain, secure, counter):
        field, stars = f"X-Api-Key: {os.environ['API_KEY']}", "*" * size
        for port in (plain, secure):
            client = Client("loopback.example.com", port, tls=port == secure)
            client.ask("/echo", field).says(103, f"Link: {stars}\r\n")
            reply = client.reply()
            reply.says(200, f"OK {stars}\r\nX-Key: {stars}\r\n")
            assert (reply.body.decode(), reply.whole) == (f"<{stars}|{stars}****>", True)

            client.ask("/socket", field, "Connection: Upgrade", "Upgrade: websocket").says(101, "")
            assert client.file.read(2 + size) == b"\x81%c%s" % (size, stars.encode())
            assert client.send("?").rest() == b""

        basic = base64.b64encode(b"me:" + os.environ["API_KEY"].encode()).decode()
        reply = Client("raw.example.com", 443).ask("/", f"Authorization: Basic {basic}")
        assert set(json.loads(reply.body)["headers"]["authorization"][6:]) == {"*"}
        Client("raw.example.com", 443).ask("/gzip", field).says(502, "compressed")

        # What a server has kept is taken out too, though this request carries no key.
        kept = Client("raw.example.com", 443).verbatim(
            "HTTP/1.0 200 OK\r\n\r\nsk-live/pickled" + "+walnut"
        )
        assert kept.body.decode() == stars

    assert "a reply held a credential" in notices(one_online)


def test_a_company_proxy_that_refuses_or_is_down_is_named(one_online):
    allow(one_online)
    for port, words in ((3129, "407"), (3127, "the company proxy proxy.example.com:3127")):
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            one_online.env[name] = f"http://proxy.example.com:{port}"

        @inside(one_online, words=words)
        def _(words):
            for port in (80, 443):
                Client("www.example.com", port).ask("/").says(502, words)

    assert one_online.lab.requests() == []


def test_a_peer_that_does_not_read_holds_the_other_back(one_online, odd):
    allow(one_online, rules=opened("loopback.example.com"))

    @inside(one_online, port=odd["secure"])
    def _(port):
        def near():
            return Client("loopback.example.com", port, tls=True)

        deaf = near()
        deaf.send(deaf.head("/flood"))
        assert flood(Client("raw.example.com", 7).socket, bytes(65536))
        for framing in ("Content-Length: 9000000000", "Transfer-Encoding: chunked"):
            client = near()
            client.send(client.head("/deaf", framing, method="PUT"))
            assert flood(client.socket, CHUNK)
        assert near().ask("/flooded").body == b"True"


def test_the_proxy_is_confined_and_holds_a_thousand_connections(one_online):
    allow(one_online)
    keeper = step(
        one_online,
        """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
address = socket.gethostbyname("www.example.com")
clients = [connect(address, 80) for _ in range(1000)]
for _ in range(2):
    for client in clients:
        client.sendall(b"GET /hello HTTP/1.1\\r\\nHost: www.example.com\\r\\n\\r\\n")
    answered = sum(client.recv(999).startswith(b"HTTP/1.1 200") for client in clients)
pause(answered)
""",
    )
    assert tell(keeper, None) == 1000
    process = Path(f"/proc/{proxy_of(keeper)}")
    for thread in (process / "task").iterdir():
        status = dict(line.split(":\t") for line in (thread / "status").read_text().splitlines())
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("2", "1", 0)
