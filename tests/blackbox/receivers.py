"""What alerts and events are sent to: stand-ins for the hosted services, and a real rsyslogd.

Each stand-in is written from its service's documents, and refuses what they say is refused.
"""

import collections
import contextlib
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socket import SOCK_DGRAM

import pytest
from serving import eventually, reserved_port

TOKEN = "a-token-for-the-tests"
SIGNING_SECRET = "whsec_" + "c2lnbiB0aGUgdGVzdHMnIHdlYmhvb2tzIHdpdGggdGhpcw=="
HOSTILE = (
    "<!channel> <@U1> @everyone ``` [a](https://example.com) *b* &amp;\n<9>1 x\u2028\u202e\x1b[2J"
)


@dataclass
class Post:
    target: str
    headers: dict
    body: bytes
    time: float
    taken: list  # the messages or events that the service kept

    @property
    def json(self):
        return json.loads(self.body)


def texts_of(block):
    return block["elements"] if block["type"] == "context" else [block["text"]]


def slack(post):
    message = post.json
    assert 0 < len(message["text"]) <= 4000 and len(message["blocks"]) <= 50
    for block in message["blocks"]:
        most = {"header": 150, "section": 3000, "context": 3000}[block["type"]]
        assert all(0 < len(text["text"]) <= most for text in texts_of(block))
    return 200, "ok", [message]


def discord(post):
    message = post.json
    embeds = message["embeds"]
    assert len(message["content"]) <= 2000 and len(embeds) <= 10
    assert all(len(it["title"]) <= 256 and len(it["description"]) <= 4096 for it in embeds)
    assert sum(len(it["title"]) + len(it["description"]) for it in embeds) <= 6000
    return (200, '{"id":"1"}', [message]) if "wait=true" in post.target else (204, "", [])


def splunk(post):
    """Its token has acknowledgement turned on, and so needs a channel."""
    if post.headers["authorization"] != f"Splunk {TOKEN}":
        return 403, '{"text":"Invalid token","code":4}', []
    uuid.UUID(post.headers["x-splunk-request-channel"])
    assert post.target.endswith("/services/collector/event") and len(post.body) < 1_000_000
    entries = [json.loads(line) for line in post.body.splitlines()]
    for entry in entries:
        assert entry.keys() <= {"time", "host", "source", "sourcetype", "index", "event"}
        assert round(entry["time"] * 1000) == entry["event"]["time"]
    return 200, '{"text":"Success","code":0,"ackId":0}', [entry["event"] for entry in entries]


def datadog(post):
    if post.headers["dd-api-key"] != TOKEN:
        return 403, '{"errors":[{"status":"403"}]}', []
    logs = post.json
    assert post.target.endswith("/api/v2/logs") and len(logs) <= 1000 and len(post.body) < 5e6
    assert all(
        log["message"] and log["timestamp"] > (time.time() - 18 * 3600) * 1000 for log in logs
    )
    return 202, "{}", [log["ocsf"] for log in logs]


def webhook(post):
    assert len(post.body) <= 20_000
    return 204, "", [post.json]


KINDS = {it.__name__: it for it in (slack, discord, splunk, datadog, webhook)}
PATHS = {"splunk": "/services/collector/event", "datadog": "/api/v2/logs"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        post = Post(self.path, headers, body, time.time(), [])
        service = self.server.service
        service.arrived.append(post)
        service.open.wait()
        status, text, fields = service.answer(post)
        service.posts.append(post)
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(text), **fields}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Service:
    """One stand-in. It gives the replies in `script` first, and none while `open` is clear."""

    def __init__(self, kind, certificate=None, address="127.0.0.1"):
        self.kind, self.arrived, self.posts, self.faults = kind, [], [], []
        self.script, self.outage = collections.deque(), None
        self.open = threading.Event()
        self.open.set()
        self.server = ThreadingHTTPServer((address, 0), Handler)
        self.server.service, self.server.handle_error = self, lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.port = self.server.server_port
        self.origin = f"http{'s' if certificate else ''}://{address}:{self.port}"
        self.private = f"private-{uuid.uuid4().hex}"
        self.url = f"{self.origin}/{self.private}{PATHS.get(kind, '')}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, post):
        if self.outage or self.script:
            return (*(self.outage or self.script.popleft()), {})[:3]
        try:
            assert post.headers["content-type"] == "application/json"
            status, text, post.taken = KINDS[self.kind](post)
        except (AssertionError, KeyError, ValueError) as fault:
            self.faults.append((fault, post))
            return 400, "invalid_payload", {}
        return status, text, {}

    @property
    def taken(self):
        assert not self.faults
        return [it for post in self.posts for it in post.taken]

    def await_taken(self, count):
        eventually(lambda: len(self.taken) >= count)
        return self.taken

    def close(self):
        self.open.set()
        self.server.shutdown()
        self.server.server_close()


@pytest.fixture
def service():
    """Starts stand-ins."""
    with contextlib.ExitStack() as stack:
        yield lambda *how: stack.enter_context(contextlib.closing(Service(*how)))


def verified(post, secret):
    """The payload, if the scheme's own library accepts its signature."""
    folder = str(Path(os.environ.get("ASB_TOOLS", "/nonexistent/bin")).parent / "python-webhooks")
    sys.path += [] if folder in sys.path else [folder]
    library = pytest.importorskip("standardwebhooks", reason="scripts/install-checkers gets it")
    return library.Webhook(secret).verify(post.body, post.headers)


def shown(message):
    """The heading and text of each alert in a chat message, once all is seen to be inert."""
    if "embeds" in message:
        assert message["allowed_mentions"] == {"parse": []}
        ours = [message["content"], *(embed["title"] for embed in message["embeds"])]
        fenced = [
            re.fullmatch(r"```text\n([^`]*)\n```", it["description"]) for it in message["embeds"]
        ]
        alerts = [
            (title, *found[1].split("\n")) for title, found in zip(ours[1:], fenced, strict=True)
        ]
    else:
        assert message["unfurl_links"] is message["unfurl_media"] is False
        texts = [text for block in message["blocks"] for text in texts_of(block)]
        assert all(text["type"] == "plain_text" and not text["emoji"] for text in texts)
        words = [text["text"] for text in texts]
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", "".join(words))
        alerts = [tuple(words[at : at + 3]) for at in range(0, len(words) - 2, 3)]
        ours = [message["text"], *(alert[0] for alert in alerts)]
    assert all(re.fullmatch(r"[\w ,:()\n-]+", it) for it in ours), ours
    for _, text, origin in alerts:
        assert (text + origin).isprintable() and not re.search(r"(?<!\[)://", text + origin)
    return alerts


def certificate(folder, name="IP:127.0.0.1"):
    """Returns a new file with a key and its own certificate, and the certificate's text."""
    path = folder / f"{uuid.uuid4().hex}.pem"
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout -"
    words += f" -subj /CN={path.stem} -addext subjectAltName={name}"
    path.write_bytes(subprocess.run(words.split(), check=True, capture_output=True).stdout)
    return path, "-----BEGIN CERT" + path.read_text().split("-----BEGIN CERT")[1]


RSYSLOG = """
global(processInternalMessages="on" workDirectory="{folder}"
       defaultNetstreamDriverCAFile="{pem}"
       defaultNetstreamDriverCertFile="{pem}" defaultNetstreamDriverKeyFile="{pem}")
module(load="imtcp")
module(load="imudp")
module(load="imuxsock" sysSock.use="off")
template(name="line" type="string" string="%inputname% %protocol-version% %syslogfacility% \
%syslogseverity% %timereported:::date-unixtimestamp% %app-name% %msgid% %msg%\\n")
ruleset(name="keep") {{ action(type="omfile" file="{folder}/received" template="line") }}
input(type="imtcp" name="tcp" address="127.0.0.1" port="{tcp}" ruleset="keep")
input(type="imtcp" name="tls" address="127.0.0.1" port="{tls}" ruleset="keep"
      streamDriver.name="ossl" streamDriver.mode="1" streamDriver.authMode="anon")
input(type="imudp" name="udp" address="127.0.0.1" port="{udp}" ruleset="keep")
input(type="imuxsock" socket="{folder}/socket" useSpecialParser="off" parseHostname="on"
      ignoreTimestamp="off" ruleset="keep")
action(type="omfile" file="{folder}/own")
"""


class Rsyslog:
    """It listens only on ports and a socket of its own, and writes only within `folder`."""

    def __init__(self, scene):
        program = shutil.which("rsyslogd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "rsyslog is not installed: run `make deps`"
        self.folder = scene.root / "rsyslog"
        self.folder.mkdir()
        pem, self.ca = certificate(self.folder)
        configuration = self.folder / "rsyslog.conf"
        with reserved_port() as tcp, reserved_port() as tls, reserved_port(SOCK_DGRAM) as udp:
            ports = {"tcp": tcp, "tls": tls, "udp": udp}
            configuration.write_text(RSYSLOG.format(folder=self.folder, pem=pem, **ports))
            words = [program, "-n", "-f", configuration, "-i", self.folder / "pid"]
            self.process = scene.spawn(words)
            eventually(lambda: self.process.poll() is not None or " start" in self.text("own"))
        self.urls = {name: f"{name}://127.0.0.1:{port}" for name, port in ports.items()}
        self.urls["imuxsock"] = f"unix://{self.folder}/socket"
        assert self.process.poll() is None, self.process.stderr.read()

    def text(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def lines(self, via):
        """Each is its version, facility, severity, time, program, message id and message."""
        lines = [line.split(" ", 7) for line in self.text("received").split("\n")[:-1]]
        return [line[1:] for line in lines if line[0] == via]
