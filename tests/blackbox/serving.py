"""Servers on loopback, and their databases: SQLite files, or a PostgreSQL that the tests start.

Import the fixtures that a test file needs, and list them in its __all__:

    database    an empty database, once for each engine; `.location` is for --database
    port        a port that stays free for a server to come back to
    server      a server of the test's own on it
    shared      a server for the whole module, once for each engine
"""

import atexit
import contextlib
import functools
import http.client
import itertools
import json
import os
import pwd
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from scene import Scene

ENGINES = ["sqlite", "postgres"]
API_KEY = "an-administrators-key-for-the-tests"


def eventually(check, seconds=30):
    """Returns the first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def reserved_port(kind=socket.SOCK_STREAM):
    """A port on loopback for a server that sets SO_REUSEADDR. Nobody else is given it meanwhile."""
    with socket.socket(type=kind) as holder:
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield holder.getsockname()[1]


class Postgres:
    """A cluster in a folder of its own, reached only by a socket there."""

    def __init__(self, durable=False):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = installed[-1] if installed else shutil.which("initdb")
        assert initdb, "PostgreSQL is not installed: run `make deps`"
        self.programs = Path(initdb).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="asb-postgres-", dir="/var/tmp"))
        self.numbers = itertools.count()
        self.durable, self.process, self.owner = durable, None, {}
        if os.geteuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        atexit.register(self.remove)
        words = [initdb, "data", "--no-sync", "--auth=trust", "-U", "test", "-E", "UTF8"]
        subprocess.run([*words, "--locale=C"], check=True, capture_output=True, **self.place())
        self.start()

    def place(self):
        return {"cwd": self.folder, "env": {"PATH": "/usr/bin:/bin"}, **self.owner}

    def start(self):
        words = [self.programs / "postgres", "-D", "data", "-k", self.folder, "-h", ""]
        words += [] if self.durable else ["-F"]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(words, stdout=log, stderr=log, **self.place())
        eventually(lambda: "ready to accept connections" in (self.folder / "log").read_text())

    def stop(self, how=signal.SIGINT):
        """SIGINT ends it in good order, and SIGQUIT as a crash would."""
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)
        self.process = None

    def remove(self):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, name):
        return f"postgres:///{name}?host={self.folder}&user=test"

    def sql(self, name, statement):
        words = [self.programs / "psql", "-XAtq", "-F", "\x1f", "-R", "\x1e", self.url(name)]
        done = subprocess.run([*words, "-c", statement], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        text = done.stdout.removesuffix("\n")
        return [tuple(row.split("\x1f")) for row in text.split("\x1e")] if text else []


@functools.cache
def postgres():
    """The session's cluster."""
    return Postgres()


class Database:
    def __init__(self, engine, folder, cluster=None):
        self.engine = engine
        if engine == "sqlite":
            self.location = str(Path(tempfile.mkdtemp(dir=folder)) / "server.sqlite")
            return
        self.cluster = cluster or postgres()
        self.name = f"test{next(self.cluster.numbers)}"
        self.cluster.sql("postgres", f"CREATE DATABASE {self.name}")
        self.location = self.cluster.url(self.name)

    def sql(self, statement):
        """Runs one statement behind the server's back. Every value comes as a string."""
        if self.engine == "postgres":
            return self.cluster.sql(self.name, statement)
        with contextlib.closing(sqlite3.connect(self.location, 60, isolation_level=None)) as db:
            rows = db.execute(statement).fetchall()
        return [tuple("" if cell is None else str(cell) for cell in row) for row in rows]

    @contextlib.contextmanager
    def holding(self, statements):
        """PostgreSQL holds the locks that these take meanwhile. The last one gives a row."""
        words = [self.cluster.programs / "psql", "-XAtq", self.location]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as psql:
            psql.stdin.write(f"{statements};\n".encode())
            psql.stdin.flush()
            psql.stdout.readline()
            yield

    def await_waiters(self, count):
        eventually(lambda: len(self.sql("SELECT pid FROM pg_locks WHERE NOT granted")) >= count)

    @contextlib.contextmanager
    def down(self):
        """PostgreSQL ends this database's connections, and takes no new ones meanwhile."""
        allow = f"ALTER DATABASE {self.name} ALLOW_CONNECTIONS"
        others = f"FROM pg_stat_activity WHERE datname = '{self.name}'"
        self.cluster.sql("postgres", f"{allow} false")
        self.cluster.sql("postgres", f"SELECT pg_terminate_backend(pid) {others}")
        eventually(lambda: not self.cluster.sql("postgres", f"SELECT pid {others}"))
        try:
            yield
        finally:
            self.cluster.sql("postgres", f"{allow} true")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    """`agent-sandbox server` on a free port. `key` is its --api-key, and goes with each request."""

    def __init__(self, scene, database, *options, key=None, tls=None, port=0, **popen):
        self.scene, self.database, self.key, self.tls = scene, database, key, tls
        descriptor, name = tempfile.mkstemp(prefix="server-log-", dir=scene.root)
        self.log = Path(name)
        words = ["server", "--port", str(port), *options]
        words += ["--database", database.location] if database else []
        words += ["--api-key", key] if key else []
        self.process = scene.start(*words, stdout=descriptor, stderr=descriptor, **popen)
        os.close(descriptor)
        self.url, port = eventually(self.listening).groups()
        self.port = int(port)

    def listening(self):
        ended = self.process.poll() is not None
        found = re.search(r"listening on (\S+:(\d+)),", self.log.read_text())
        assert found or not ended, self.log.read_text()
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            assert self.stop() == 0, self.log.read_text()
        assert self.process.returncode in (0, -signal.SIGKILL), self.log.read_text()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def connect(self, **options):
        """`tls` is an ssl.SSLContext."""
        options = {"host": "127.0.0.1", "port": self.port, "timeout": 60} | options
        if self.tls:
            return http.client.HTTPSConnection(context=self.tls, **options)
        return http.client.HTTPConnection(**options)

    def request(self, method, path, body=None, headers=None, key=..., connection=None):
        """A dict is sent as JSON. `key=None` sends no key."""
        key = self.key if key is ... else key
        fields = {"Authorization": f"Bearer {key}"} if key else {}
        if isinstance(body, dict):
            body, fields["Content-Type"] = json.dumps(body), "application/json"
        with contextlib.ExitStack() as stack:
            connection = connection or stack.enter_context(contextlib.closing(self.connect()))
            body = body.encode() if isinstance(body, str) else body
            connection.request(method, path, body, fields | (headers or {}))
            answer = connection.getresponse()
            return Reply(answer.status, answer.headers, answer.read())

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=b"", **options):
        return self.request("POST", path, body, **options)


@pytest.fixture
def port():
    with reserved_port() as number:
        yield number


@pytest.fixture(params=ENGINES)
def database(request, scene):
    return Database(request.param, scene.root)


@pytest.fixture
def server(scene, database):
    with Server(scene, database) as started:
        yield started


@pytest.fixture(scope="module", params=ENGINES)
def shared(request):
    with Scene() as scene, Server(scene, Database(request.param, scene.root)) as started:
        yield started
