"""The web application behind every site of the lab.

/hello                six bytes, from nginx itself
/medium, /large       16 MiB and 1 GiB, from nginx itself
/bytes/N, /chunks/N   N bytes with a length; N small chunks and a trailer
/events/KEY           server-sent events: one at once, and the next only after /release/KEY
/socket               a WebSocket that echoes
/redirect?URL         302
/gzip                 the description below, compressed whatever the client accepts
/verbatim?TEXT        TEXT, percent-decoded, as the whole reply; use raw.example.com
/stall                no reply
/NAME.git/...         git, with Basic authentication
anything else         the request described in JSON; X-Echo repeats its Authorization
"""

import base64
import collections
import gzip
import hashlib
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote_to_bytes

from lab_content import GIT_LOGIN

WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
PATIENCE = 120
releases: dict[str, threading.Event] = collections.defaultdict(threading.Event)


class Origin(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def serve(self) -> None:
        self.route, _, self.query = self.path.partition("?")
        self.description: dict[str, object] = {
            "host": self.headers["Host"],
            "method": self.command,
            "target": self.path,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "peer": self.headers.get("X-Peer", self.client_address[0]),
        }
        with open("requests.log", "a") as log:
            log.write(json.dumps(self.description) + "\n")
        self.body = self.read_body()
        self.description |= {"size": len(self.body), "body": self.body[:4096].decode("latin-1")}
        self.description["sha256"] = hashlib.sha256(self.body).hexdigest()
        name, _, rest = self.route[1:].partition("/")
        getattr(self, "page_git" if name.endswith(".git") else f"page_{name}", self.describe)(rest)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

    def read_body(self) -> bytes:
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.begin(status, {"Content-Length": str(len(body)), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def describe(self, _: str) -> None:
        headers = {"X-Echo": self.headers.get("Authorization", "none")}
        self.reply(json.dumps(self.description).encode() + b"\n", headers=headers)

    def page_gzip(self, _: str) -> None:
        body = gzip.compress(json.dumps(self.description).encode())
        self.reply(body, headers={"Content-Encoding": "gzip"})

    def page_bytes(self, count: str) -> None:
        self.reply(b"x" * int(count))

    def page_chunks(self, count: str) -> None:
        self.begin(200, {"Transfer-Encoding": "chunked"})
        for number in range(int(count)):
            self.chunk(b"%d\n" % number)
        self.wfile.write(b"0\r\nX-Trailer: done\r\n\r\n")

    def page_events(self, key: str) -> None:
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.chunk(b"data: first\n\n")
        self.chunk(b"data: second\n\n" if releases[key].wait(PATIENCE) else b"data: never\n\n")
        del releases[key]
        self.chunk(b"")

    def page_release(self, key: str) -> None:
        releases[key].set()
        self.reply(b"")

    def page_redirect(self, _: str) -> None:
        self.reply(b"", 302, {"Location": self.query})

    def page_verbatim(self, _: str) -> None:
        self.wfile.write(unquote_to_bytes(self.query))
        self.close_connection = True

    def page_stall(self, _: str) -> None:
        self.rfile.read(1)
        self.close_connection = True

    def page_socket(self, _: str) -> None:
        """Echoes frames of under 126 bytes, up to and with the one that closes."""
        key = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT).encode()).digest()
        accept = {"Sec-WebSocket-Accept": base64.b64encode(key).decode()}
        self.begin(101, {"Upgrade": "websocket", "Connection": "Upgrade", **accept})
        self.close_connection = True
        while len(head := self.rfile.read(6)) == 6:
            masked = self.rfile.read(head[1] & 0x7F)
            data = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(masked))
            self.wfile.write(bytes([head[0], len(data)]) + data)
            if head[0] & 0xF == 8:
                return

    def page_git(self, _: str) -> None:
        login = base64.b64encode(":".join(GIT_LOGIN).encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            self.reply(b"who are you?\n", 401, {"WWW-Authenticate": 'Basic realm="git"'})
            return
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": os.path.abspath("repositories"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": GIT_LOGIN[0],
            "REQUEST_METHOD": self.command,
            "PATH_INFO": self.route,
            "QUERY_STRING": self.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        argv = ["git", "http-backend"]
        output = subprocess.run(argv, input=self.body, env=environment, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.reply(body, int(headers.pop("Status", "200")[:3]), headers)
