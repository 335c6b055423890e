"""Slow clients, floods and broken HTTP, on a server with room for 32 connections."""

import contextlib
import re
import select
import socket

import pytest
from serving import API_KEY, Server, eventually
from signed_runs import TELEMETRY, Run


@pytest.fixture
def small(scene):
    server = Server(scene, None, "--max-connections", "32", key=API_KEY)
    with server, contextlib.ExitStack() as server.sockets:
        yield server


def dial(server, text, source="127.0.0.1"):
    peer = socket.create_connection(("127.0.0.1", server.port), 30, (source, 0))
    server.sockets.enter_context(peer).sendall(text)
    return peer


def head(length, path=TELEMETRY, more=""):
    fields = f"Host: 127.0.0.1\r\nAuthorization: Bearer {API_KEY}\r\n{more}"
    fields += f"Content-Length: {length}\r\n" if length else ""
    return f"POST {path} HTTP/1.1\r\n{fields}\r\n".encode()


def status(peer):
    return int(peer.recv(4096).split()[1])


def begin_upload(server, body):
    """Returns once the request is admitted, with ten bytes of its body sent."""
    peer = dial(server, head(len(body), more="Expect: 100-continue\r\n"))
    assert status(peer) == 100
    peer.sendall(body[:10])
    return peer


def metric(server, name, **options):
    text = server.get("/metrics", **options).body.decode()
    return int(re.search(rf"^agent_sandbox_{name} (\d+)", text, re.M)[1])


def closed(peers):
    return select.select(peers, [], [], 0)[0]


def test_a_crowd_of_silent_and_slow_strangers_keeps_nobody_out(small):
    regular = small.connect()
    small.get("/api/v1/runs", connection=regular)
    body = Run().sealed()
    uploading = begin_upload(small, body)
    eventually(lambda: metric(small, "http_requests_in_progress", connection=regular) == 2)
    starts = [b"", b"GET /healthz HTTP/1.1\r\nX: ", head(99).replace(b"Bearer", b"Nobody")]
    crowd = [dial(small, starts[number % 3]) for number in range(150)]
    Run().send(small)
    assert small.get("/api/v1/runs", connection=regular).status == 200
    uploading.sendall(body[10:])
    assert status(uploading) == 201
    eventually(lambda: len(closed(crowd)) >= 150 - 32)
    assert metric(small, "http_connections") <= 32


def test_one_sender_gets_half_and_all_senders_leave_room_for_readers(small):
    reader = small.connect(source_address=("127.0.0.9", 0))

    def hold(count, source):
        """Returns the server's first word to each: go on, or too many."""
        waiting = head(10, more="Expect: 100-continue\r\n")
        return [status(dial(small, waiting, source)) for _ in range(count)]

    assert hold(17, "127.0.0.2") == [100] * 16 + [429]
    assert small.post(TELEMETRY, Run().sealed(), connection=reader).status == 201
    assert hold(13, "127.0.0.3") == [100] * 12 + [429]
    assert len(small.get("/api/v1/runs", connection=reader).json["runs"]) == 1


ALMOST_A_MIB = head(1 << 20, "/api/v1/runs/x/events") + b"\n" * ((1 << 20) - 1)


def test_stalled_bodies_give_their_memory_to_those_that_move(scene):
    with Server(scene, None, key=API_KEY) as server, contextlib.ExitStack() as server.sockets:
        stalled = [dial(server, ALMOST_A_MIB, f"127.0.0.{2 + n % 4}") for n in range(32)]
        run = Run()
        eventually(lambda: server.post(TELEMETRY, run.sealed()).status < 300 and closed(stalled))
        assert len(closed(stalled)) < 8


def test_one_senders_bodies_push_out_only_its_own(scene):
    with Server(scene, None, key=API_KEY) as server, contextlib.ExitStack() as server.sockets:
        body = Run().sealed()
        slow = begin_upload(server, body)
        eventually(lambda: metric(server, "http_requests_in_progress") == 2)
        flood = [dial(server, ALMOST_A_MIB, "127.0.0.2") for _ in range(40)]
        eventually(lambda: closed(flood))
        slow.sendall(body[10:])
        assert status(slow) == 201


def test_broken_http_gets_a_4xx(small):
    chunked = "Transfer-Encoding: chunked\r\n"
    too_long = b"100001\r\n" + b"\n" * 0x100001 + b"\r\n0\r\n\r\n"
    for text, wanted in [
        (head((1 << 30) + 1), 413),
        (head(0, "/api/v1/runs/x/events", chunked) + too_long, 413),
        (head(1, "/healthz").replace(b"POST", b"GET") + b"x", 413),
        (head(1, more="Content-Encoding: gzip\r\n") + b"x", 415),
        (head(5, "/api/v1/runs/x/events", chunked) + b"0\r\n\r\n", 400),
        (head("-1"), 400),
        (head(0, more=chunked) + b"zz\r\n", 400),
        (b"GET /healthz HTTP/1.1\r\n\r\n", 400),
        (head(0, more="X: " + "x" * 17_000 + "\r\n"), 431),
    ]:
        assert status(dial(small, text)) == wanted, text[:200]
    cut = dial(small, head(5000) + Run().sealed())
    cut.shutdown(socket.SHUT_WR)
    assert cut.recv(1) == b""
    assert small.get("/api/v1/runs").json["runs"] == []
