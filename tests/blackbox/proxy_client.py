"""A client that speaks HTTP byte by byte, for the parts of the proxy's tests that run inside."""

import inspect
import os
import socket
import ssl
import textwrap
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

PREAMBLE = (
    "import base64, contextlib, json, os, socket, ssl, threading\nfrom proxy_client import *\n"
)
CHUNK = b"10000\r\n%s\r\n" % bytes(0x10000)


def inside(jail, **values):
    """Runs the decorated function in the sandbox, with `values` as its arguments."""

    def run(function):
        source = textwrap.dedent(inspect.getsource(function))
        jail.put("src/proxy_client.py", Path(__file__).read_text())
        call = f"{function.__name__}(**{values!r})\n"
        done = jail.python(PREAMBLE + source[source.index("def ") :] + call)
        assert done.returncode == 0, done.stderr
        return done

    return run


def flood(peer, piece):
    """Whether sending is held up, well before more has gone than the kernel's buffers explain."""
    peer.settimeout(0.2)
    try:
        for _ in range((256 << 20) // len(piece)):
            peer.sendall(piece)
    except TimeoutError:
        return True
    return False


@dataclass
class Reply:
    status: int
    head: str
    body: bytes
    whole: bool

    def says(self, status, words):
        assert (self.status, words in self.head + self.body.decode()) == (status, True), self


class Client:
    def __init__(self, host, port=80, tls=None, name=None):
        self.host = host
        self.take(socket.create_connection((host, port), 30))
        if tls or (tls is None and port == 443):
            self.secure(name or host)

    @classmethod
    def of_proxy(cls):
        host, port = os.environ["http_proxy"].removeprefix("http://").split(":")
        return cls(host, int(port))

    def take(self, made):
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.file = made, made.makefile("rb")

    def secure(self, name):
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        self.take(context.wrap_socket(self.socket, server_hostname=name))

    def close(self):
        self.file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return self

    def head(self, target, *fields, method="GET", host=None):
        return "\r\n".join(
            [f"{method} {target} HTTP/1.1", f"Host: {host or self.host}", *fields, "\r\n"]
        )

    def ask(self, target, *fields, method="GET", host=None, body=""):
        self.send(self.head(target, *fields, method=method, host=host) + body)
        return self.reply(bodiless=method == "HEAD")

    def verbatim(self, text, *fields):
        """The reply to a request that makes the lab's origin send `text`."""
        return self.ask("/verbatim?" + quote(text), *fields)

    def reply(self, bodiless=False):
        head = ""
        while (line := self.file.readline()).strip():
            head += line.decode("latin-1")
        reply = Reply(int(head[9:12] or 0), head, b"", bool(line))
        if not bodiless and reply.status >= 200 and reply.status not in (204, 304):
            try:
                self.read_body(reply)
            except (ConnectionError, ssl.SSLError, ValueError):
                reply.whole = False
        return reply

    def read_body(self, reply):
        fields = dict(line.lower().split(": ", 1) for line in reply.head.splitlines()[1:])
        if "transfer-encoding" in fields:
            while chunk := self.chunk():
                reply.body += chunk
            return
        wanted = int(fields.get("content-length", -1))
        while len(reply.body) != wanted:
            piece = self.file.read1(wanted - len(reply.body) if wanted > 0 else 65536)
            reply.body += piece
            if not piece:
                reply.whole = wanted < 0
                return

    def chunk(self):
        return self.file.read(int(self.file.readline(), 16) + 2)[:-2]

    def rest(self):
        """All that comes until the connection ends, in whatever way."""
        data = b""
        try:
            while piece := self.file.read1(65536):
                data += piece
        except (ConnectionError, ssl.SSLError):
            pass
        return data
