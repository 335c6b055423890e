"""Starting, stopping and operating the server."""

import http.client
import json
import os
import re
import resource
import signal
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest
from fleet import spooled
from serving import API_KEY, ENGINES, Database, Server, database, eventually, port, postgres, server
from signed_runs import READ, TELEMETRY, Run, check_proof, finding, open_checkpoint, pages

__all__ = ["database", "port", "server"]


def test_it_starts_with_no_set_up_and_keeps_what_it_has(scene, port):
    run = Run()
    with Server(scene, None, key=API_KEY, port=port) as server:
        assert server.url == f"http://127.0.0.1:{server.port}"
        assert API_KEY not in Path(f"/proc/{server.process.pid}/cmdline").read_text()
        assert server.get("/healthz", key=None).json == {"status": "ok"}
        assert server.request("HEAD", "/livez", key=None).status == 200
        run.send(server)
        for words, reason in [
            (["--port", "0"], "replicas need PostgreSQL"),
            (["--port", str(server.port)], "Address already in use"),
        ]:
            done = scene.run("server", *words)
            assert (done.returncode, reason in done.stderr) == (2, True), done.stderr
        files = list((scene.state / "v1/server").iterdir())
        assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
        server.stop(signal.SIGKILL)
    with Server(scene, None, key=API_KEY, port=port) as server:
        assert server.get(f"/api/v1/runs/{run.id}/receipt").body == run.sealed()


def test_a_bad_option_names_the_cause_and_no_password(scene):
    scene.put("notes.txt", "these are not the tables that you are looking for\n" * 9)
    for words, reason in [
        (["--listen", "127.0.0.1:80"], "IP address with no port"),
        (["--max-connections", "1e3"], "a number from 16 to 65536"),
        (["--database", "mysql://user:hunter2@db/x"], "a URL that starts postgres://"),
        (["--database", "postgres://user:hunter2@[db/x"], "not of the form"),
        (["--database", f"postgres://user:hunter2@/x?host={scene.root}"], "No such file"),
        (["--database", "missing/db"], "cannot open the database missing/db"),
        (["--database", "notes.txt"], "not a database"),
        (["--tls-cert", "notes.txt"], "go together"),
        (["--tls-cert", "notes.txt", "--tls-key", "notes.txt"], "must hold a certificate"),
        (["--signing-key", "notes.txt"], "notes.txt"),
    ]:
        done = scene.run("server", "--port", "0", *words)
        assert (done.returncode, reason in done.stderr) == (2, True), done.stderr
        assert "hunter2" not in done.stderr


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls(scene):
    scene.outside(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
        " -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    context = ssl.create_default_context(cafile=scene.workspace / "cert.pem")
    options = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    with Server(scene, None, *options, key=API_KEY, tls=context) as server:
        run = Run([READ] * 3000)
        run.send(server)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        assert server.get(f"/api/v1/runs/{run.id}/receipt").body == run.sealed()
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
        with pytest.raises(ssl.SSLError, match="EOF|ALERT"):
            server.get("/healthz")
        server.tls = None
        with pytest.raises((http.client.HTTPException, ConnectionError)):
            server.get("/healthz")


def test_a_request_that_has_begun_is_finished_before_it_stops(server):
    body, idle, busy = Run().sealed(), server.connect(), server.connect()
    server.get("/livez", connection=idle)
    busy.request("POST", TELEMETRY, b"", {"Content-Length": len(body), "Expect": "100-continue"})
    # The count alone would not do: it includes a request that has only just been answered.
    assert busy.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100"
    busy.send(body[:100])
    eventually(lambda: b"in_progress 2\n" in server.get("/metrics").body)
    server.process.terminate()
    assert idle.sock.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        server.get("/livez")
    busy.send(body[100:])
    reply = busy.getresponse()
    assert (reply.status, reply.headers["Connection"]) == (201, "close")
    assert server.process.wait(30) == 0


def test_tables_are_brought_up_to_date_and_later_ones_are_left_alone(scene, database):
    with Server(scene, database) as server:
        Run().send(server)
    [(version,)] = database.sql("SELECT version FROM versions WHERE module = 'runs'")
    database.sql("DROP TABLE seats")
    database.sql("UPDATE versions SET version = 13 WHERE module = 'runs'")
    scene.env["AGENT_SANDBOX_DATABASE"] = database.location
    with Server(scene, None) as server:
        Run(principal="ann").send(server)
        assert len(server.get("/api/v1/runs").json["runs"]) == 2
    assert database.sql("SELECT holder FROM seats") == [("principal:ann",)]
    assert database.sql("SELECT version FROM versions WHERE module = 'runs'") == [(version,)]

    database.sql("UPDATE versions SET version = 999 WHERE module = 'runs'")
    done = scene.run("server", "--port", "0")
    assert (done.returncode, "needs a later agent-sandbox" in done.stderr) == (2, True)


def test_with_postgres_down_it_answers_503_and_then_recovers(scene):
    database, run = Database("postgres", scene.root), Run()
    with Server(scene, database, key=API_KEY) as server:
        Run().send(server)
        with database.down():
            for reply in [
                server.post(TELEMETRY, run.sealed()),
                server.post(f"/api/v1/runs/{run.id}/events"),
                server.get("/api/v1/runs"),
                server.get("/healthz"),
            ]:
                assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
                assert reply.json == {"error": "the database is unavailable"}
            assert server.get("/livez").status == 200
        eventually(lambda: server.get("/healthz").status == 200)
        run.send(server)
        with database.down():
            pass
        eventually(lambda: server.get("/api/v1/log").json.get("size") == 2)


def test_with_postgres_down_a_real_run_keeps_its_spool_and_sync_delivers_it(scene):
    database = Database("postgres", scene.root)
    with Server(scene, database, key=API_KEY) as server:
        options = ["--cloud-endpoint", server.url, "--cloud-api-key", API_KEY]
        with database.down():
            done = scene.run("exec", *options, "--receipt", "../receipt", "--", "true")
            assert (done.returncode, scene.run("sync").returncode) == (0, 1), done.stderr
        (run,) = spooled(scene)
        eventually(lambda: server.get("/healthz").status == 200)
        assert (scene.run("sync").returncode, spooled(scene)) == (0, [])
        assert server.get(f"/api/v1/runs/{run}/receipt").body.decode() == scene.text("../receipt")


def test_with_sqlites_disk_full_it_answers_503_and_then_recovers(scene):
    with Server(scene, Database("sqlite", scene.root)) as server:
        run, limit = Run(), resource.RLIMIT_FSIZE
        before = resource.prlimit(server.process.pid, limit)
        resource.prlimit(server.process.pid, limit, (10_000, before[1]))
        assert server.post(TELEMETRY, run.sealed()).status == 503
        assert server.post(TELEMETRY, Run([READ] * 2000).sealed()).status == 429
        resource.prlimit(server.process.pid, limit, before)
        run.send(server)
        assert server.get("/api/v1/log").json["size"] == 1


def test_killing_a_replica_under_load_loses_no_acknowledged_receipt(scene):
    database = Database("postgres", scene.root)
    with ThreadPoolExecutor(2) as pool:  # Both find it empty.
        doomed, survivor = pool.map(lambda _: Server(scene, database), range(2))
    runs, proofs, served = [Run() for _ in range(300)], {}, {doomed: [], survivor: []}
    killing = threading.Lock()

    def send(number):
        run, replica = runs[number], [doomed, survivor][number % 2]
        try:
            reply = replica.post(TELEMETRY, run.sealed())
        except (ConnectionError, http.client.HTTPException):
            reply = (replica := survivor).post(TELEMETRY, run.sealed())
        proofs[run.id] = reply.json["proof"]
        served[replica].append(run)
        if len(served[doomed]) >= 50 and killing.acquire(blocking=False):
            doomed.stop(signal.SIGKILL)

    with doomed, survivor, ThreadPoolExecutor(16) as pool:
        list(pool.map(send, range(len(runs))))
        assert 50 <= len(served[doomed]) < 150
        log = survivor.get("/api/v1/log").json
        assert open_checkpoint(log["checkpoint"], log["public_key"])[0] == len(runs)
        entries = pages(survivor, "/api/v1/log/entries", "entries")
        for run in runs:
            entry, index, _ = check_proof(proofs[run.id], log["public_key"])
            assert (entry["run"], json.loads(entries[index]["entry"])) == (run.id, entry)
        for run in served[doomed]:
            assert survivor.get(f"/api/v1/runs/{run.id}/receipt").body == run.sealed()
        assert len(pages(survivor, "/api/v1/runs", "runs")) == len(runs)
        assert survivor.get("/api/v1/filters/repository").json["values"][0]["runs"] == len(runs)


def test_what_postgres_acknowledged_outlasts_its_crash_even_if_it_was_set_not_to_wait(scene):
    cluster, database, run = postgres(), Database("postgres", scene.root), Run()
    database.sql(f"ALTER DATABASE {database.name} SET synchronous_commit = off")
    with Server(scene, database) as server:
        run.send(server)
        cluster.stop(signal.SIGQUIT)
        assert server.get("/healthz").status == 503
        cluster.start()
        eventually(lambda: server.get("/healthz").status == 200)
        assert server.get(f"/api/v1/runs/{run.id}/receipt").body == run.sealed()


def fill(server):
    """Gives most tables a row. Returns a sealed run of several parts, and a live one."""
    sealed = Run([finding("AS005"), *[READ] * 2000], changes={"added": ["a"]}, agent="\xe9\\n")
    live = Run([READ] * 3, parent=sealed.id)
    sealed.send(server)
    live.send(server, sealed=False)
    server.post(f"/api/v1/runs/{live.id}/events", live.lines(1, 3))
    assert server.post("/api/v1/keys", {"name": "ci", "role": "ingest"}).status == 201
    return sealed, live


@pytest.mark.parametrize(("source", "target"), [ENGINES, ENGINES[::-1]])
def test_a_backup_of_a_running_server_moves_to_the_other_engine(scene, source, target):
    source, target = Database(source, scene.root), Database(target, scene.root)

    def back_up(database, file):
        return scene.run("server", "backup", "--database", database.location, file)

    def restore(text):
        return scene.run("server", "restore", "--database", target.location, "-", feed=text)

    with Server(scene, source, key=API_KEY) as server:
        sealed, live = fill(server)
        paths = ["runs", "log", "counts", "keys", f"runs/{sealed.id}/receipt"]
        before = [server.get(f"/api/v1/{path}").body for path in paths]
        assert back_up(source, "backup").returncode == 0
    text = scene.text("backup")
    assert os.stat(scene.workspace / "backup").st_mode & 0o777 == 0o600
    assert ("File exists" in back_up(source, "backup").stderr, scene.text("backup")) == (True, text)
    for damaged, reason in [
        ("", "cut short"),
        (text[: text.rindex("{")], "cut short"),
        (text + text, "checksum"),
        (text.replace("make test", "make tesT"), "checksum"),
        (text.replace("backup/1", "backup/2"), ":1: its format"),
        (text.replace('"log":', '"log":9'), "needs a later"),
        (text.replace('"table":"seats"', '"table":"x\\"; --"'), "has no table"),
    ]:
        done = restore(damaged)
        assert (done.returncode, reason in done.stderr) == (2, True), done.stderr
    assert restore("\ufeff" + text.replace("\n", "\r\n")).returncode == 0
    assert "not empty" in restore(text).stderr
    again = back_up(target, "-").stdout
    assert sorted(again.splitlines()[:-1]) == sorted(text.splitlines()[:-1])

    with Server(scene, target, key=API_KEY) as server:
        found = [server.get(f"/api/v1/{path}").body for path in paths]
        assert [found[i] for i in (0, 1, 4)] == [before[i] for i in (0, 1, 4)]
        assert server.post(f"/api/v1/runs/{live.id}/events", live.lines(3)).json["events"] == 5
        live.send(server)
        assert server.post("/api/v1/keys", {"name": "more", "role": "viewer"}).status == 201


def test_a_backup_of_nothing_makes_no_file(scene):
    done = scene.run("server", "backup", "--database", "typo.sqlite", "backup")
    assert (done.returncode, list(scene.workspace.iterdir())) == (2, [])


def test_a_backup_does_not_replace_a_file_that_came_while_it_was_made(scene):
    database = Database("postgres", scene.root)
    with Server(scene, database):
        pass
    with database.holding("BEGIN; LOCK TABLE seats; SELECT 1"):
        backup = scene.start("server", "backup", "--database", database.location, "backup")
        database.await_waiters(1)
        scene.put("backup", "another")
    assert (backup.wait(60), scene.text("backup")) == (2, "another")
    assert len(list(scene.workspace.iterdir())) == 1


def test_metrics(server):
    run = Run()
    for body in (run.sealed(), run.sealed(), b"{"):
        server.post(TELEMETRY, body)
    text = server.get("/metrics").body.decode().replace("agent_sandbox_", "")
    samples = dict(line.split(" ") for line in text.splitlines() if not line.startswith("#"))
    wanted = {
        "database_up": "1",
        "receipts_stored_total": "1",
        "receipts_repeated_total": "1",
        "events_stored_total": "3",
        'http_requests_total{code="400"}': "1",
        'http_request_duration_seconds_bucket{le="+Inf"}': "3",
    }
    assert {name: samples[name] for name in wanted} == wanted
    typed = re.findall(r"^# TYPE (\w+) (?:counter|gauge|histogram)$", text, re.M)
    assert len(typed) == len(set(typed))
    assert [name for name in samples if not name.startswith(tuple(typed))] == []


def test_every_route_is_described_guarded_and_answers_as_described(scene):
    with Server(scene, None, key=API_KEY) as server:
        sealed, _ = fill(server)
        described = server.get("/api/v1/openapi.json", key=None).json
        schemas = described["components"]["schemas"]
        assert set(re.findall(r'schemas/(\w+)"', json.dumps(described))) == set(schemas)
        for schema in schemas.values():
            jsonschema.Draft202012Validator.check_schema(schema)
            if "properties" in schema:
                schema.setdefault("additionalProperties", False)
        unguarded, checked = set(), set()
        for pattern, methods in described["paths"].items():
            path = re.sub(r"\{\w+\}", "finding" if "filters" in pattern else sealed.id, pattern)
            for method, operation in methods.items():
                assert operation["summary"], pattern
                if server.request(method.upper(), path, key=None).status != 401:
                    unguarded.add((method, pattern))
                    assert operation["security"] == []
                if method != "get" and path != TELEMETRY:
                    continue
                reply = server.request(method.upper(), path, Run().sealed() * (method == "post"))
                answers = operation["responses"]
                content = answers.get(str(reply.status), answers["default"]).get("content", {})
                if schema := content.get("application/json", {}).get("schema"):
                    if pattern.startswith("/api/"):
                        jsonschema.validate(reply.json, described | schema)
                    checked.add(schema["$ref"].rsplit("/", 1)[1])
    assert checked >= {"Runs", "Run", "Events", "Changes", "Values", "Counts", "Acknowledgement"}
    assert {route for route in unguarded if route[1].startswith(("/api/", "/metrics"))} == {
        ("get", "/api/v1/openapi.json"),
        ("get", "/api/v1/sign-in"),
        ("post", "/api/v1/session"),
    }
