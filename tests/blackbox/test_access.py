"""Keys, roles, sessions and the administrators' log, and a server with no authentication."""

import hashlib
import json
import re
from contextlib import ExitStack

import pytest
from lab import unshare_flags
from scene import PROGRAM, Scene
from serving import API_KEY, ENGINES, Database, Server, eventually

PUBLIC = "https://sandbox.test"
BEHIND_PROXY = ("--public-url", PUBLIC, "--trusted-proxy", "127.0.0.0/8")
PERMISSIONS = {
    "ingest": {"ingest"},
    "monitor": {"monitor"},
    "viewer": {"monitor", "read"},
    "approver": {"monitor", "read", "approve"},
    "admin": {"monitor", "read", "approve", "ingest", "administer"},
}


@pytest.fixture(scope="module", params=ENGINES)
def replicas(request):
    with Scene() as scene, ExitStack() as stack:
        database = Database(request.param, scene.root)
        count = 2 if request.param == "postgres" else 1
        made = [stack.enter_context(Server(scene, database, key=API_KEY)) for _ in range(count)]
        yield made[0], made[-1]


def new_key(server, role, name="a key", **more):
    made = server.post("/api/v1/keys", {"name": name, "role": role} | more)
    assert made.status == 201, made.body
    return made.json


def who(server, **options):
    return server.get("/api/v1/session", **options)


def sign_in(server, key, **headers):
    """The options with which a request is made in the new session."""
    reply = server.post("/api/v1/session", {"key": key}, key=None, headers=headers)
    assert reply.status == 200, reply.body
    cookie = reply.headers["Set-Cookie"].split(";")[0]
    return {"key": None, "headers": {"Cookie": cookie, "X-CSRF-Token": reply.json["csrf_token"]}}


def log_of(server, count):
    entries = server.get(f"/api/v1/admin-log?limit={count}").json["entries"]
    return [(entry["actor"], entry["action"], entry["target"]) for entry in entries]


def test_each_role_may_do_just_its_part(replicas):
    server, other = replicas
    needs = {
        ("POST", "/api/v1/telemetry"): "ingest",
        ("GET", "/metrics"): "monitor",
        ("GET", "/api/v1/runs"): "read",
        ("GET", "/api/v1/runs/none/receipt"): "read",
        **{
            ("GET", f"/api/v1/{list_}"): "administer" for list_ in ("keys", "sessions", "admin-log")
        },
        ("POST", "/api/v1/keys"): "administer",
        ("DELETE", "/api/v1/keys/none"): "administer",
        ("DELETE", "/api/v1/sessions/0"): "administer",
    }
    for role, permissions in PERMISSIONS.items():
        key = new_key(server, role.upper())["key"]
        assert set(who(other, key=key).json["permissions"]) == permissions
        for (method, path), needed in needs.items():
            status = other.request(method, path, key=key).status
            assert (status in (401, 403)) == (needed not in permissions), (role, path, status)
        signed_in = other.post("/api/v1/session", {"key": key}, key=None)
        assert signed_in.status == (200 if "read" in permissions else 403)


def test_a_stranger_is_asked_for_a_key(replicas):
    server, _ = replicas
    for key in (None, "asb_" + "A" * 43):
        reply = server.get("/api/v1/runs", key=key)
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert server.get("/healthz", key=None).status == 200


def test_an_outage_neither_admits_nor_condemns_a_caller(scene):
    database = Database("postgres", scene.root)
    with Server(scene, database) as unguarded, Server(scene, database, key=API_KEY) as server:
        key, session = new_key(server, "ingest")["key"], sign_in(server, API_KEY)
        with database.down():
            replies = [who(server, key=key), who(server, **session), who(unguarded)]
        assert [reply.status for reply in replies] == [503] * 3
        eventually(lambda: who(server, key=key).status == 200)
        eventually(lambda: who(unguarded).status == 401)


def test_only_hashes_are_stored(replicas):
    server, _ = replicas
    key = new_key(server, "viewer")["key"]
    cookie = sign_in(server, key)["headers"]["Cookie"].split("=")[1]
    tables = ("api_keys", "sessions", "admin_log")
    stored = str([server.database.sql(f"SELECT * FROM {table}") for table in tables])
    shown = server.get("/api/v1/keys").body + server.get("/api/v1/sessions").body
    for secret in (key, cookie, API_KEY):
        digest = hashlib.sha256(secret.encode()).hexdigest()
        # One that a person chose may be guessable, so its hash is salted and slow.
        assert (digest in stored) == (secret != API_KEY)
        assert digest not in shown.decode()
        assert secret not in stored + shown.decode() + server.log.read_text()
    assert "$argon2id$v=19$m=19456,t=2," in stored
    assert who(server, key=hashlib.sha256(key.encode()).hexdigest()).status == 401


def test_a_key_and_its_sessions_end_everywhere(replicas):
    server, other = replicas
    made, brief = new_key(server, "admin", "deploy"), new_key(server, "viewer", ttl="1s")
    session = sign_in(server, made["key"])
    assert (
        who(other, **session).json["key"] == who(other, key=made["key"]).json["key"] == made["id"]
    )
    for _ in range(2):
        assert server.request("DELETE", f"/api/v1/keys/{made['id']}").status == 204
        assert who(server, key=made["key"]).json == {"error": "this key is revoked"}
    assert who(other, **session).status == 401
    eventually(lambda: who(other, key=made["key"]).status == 401)
    eventually(lambda: "expired at" in who(other, key=brief["key"]).json.get("error", ""))
    listed = server.get("/api/v1/keys?limit=2").json["keys"]
    assert [key["status"] for key in listed] == ["expired", "revoked"]
    assert listed[1]["created"] <= listed[1]["last_used"] <= listed[1]["revoked"]
    assert log_of(other, 4) == [
        ("first-admin", "key.revoke", made["id"]),
        ("deploy", "session.start", "deploy"),
        ("first-admin", "key.create", brief["id"]),
        ("first-admin", "key.create", made["id"]),
    ]


def test_bad_orders_for_keys_say_why(replicas):
    server, _ = replicas
    for change, cause in [
        ({"role": "root"}, "not a role"),
        ({"ttl": "soon"}, "not a length of time"),
        ({"ttl": 5}, "ttl"),
        ({"name": ""}, "from 1 to 255"),
        ({"name": "x" * 256}, "from 1 to 255"),
        ({"name": "a\x1b[2Jb"}, "invisible"),
        ({"scope": "all"}, "scope"),
    ]:
        reply = server.post("/api/v1/keys", {"name": "n", "role": "viewer"} | change)
        assert (reply.status, cause in reply.json["error"]) == (400, True), reply.body
    assert server.request("DELETE", "/api/v1/keys/none").status == 404


def test_the_log_comes_in_pages(replicas):
    server, _ = replicas
    for _ in range(5):
        new_key(server, "ingest")
    seen, page = [], {"next": ""}
    while page["next"] is not None:
        page = server.get(f"/api/v1/admin-log?limit=2&cursor={page['next']}").json
        seen += page["entries"]
    assert seen == server.get("/api/v1/admin-log?limit=1000").json["entries"]
    assert (seen[0]["address"], seen[0]["key"]) == ("127.0.0.1", "first")
    assert (seen[-1]["method"], seen[-1]["target"]) == ("command", "first")
    assert server.get("/api/v1/admin-log?limit=0").status == 400


def test_a_forged_request_cannot_use_a_session(replicas):
    server, _ = replicas
    good = sign_in(server, API_KEY)["headers"]
    foreign = sign_in(server, API_KEY)["headers"]["X-CSRF-Token"]

    def status(headers):
        body = {"name": "n", "role": "viewer"}
        return server.post("/api/v1/keys", body, key=None, headers=headers).status

    assert status(good | {"Origin": server.url, "Sec-Fetch-Site": "same-origin"}) == 201
    assert status({"Cookie": good["Cookie"]}) == status(good | {"X-CSRF-Token": foreign}) == 403
    for elsewhere in [
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": server.url + ".other.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert status(good | elsewhere) == 403
        signed_in = server.post("/api/v1/session", {"key": API_KEY}, key=None, headers=elsewhere)
        assert signed_in.status == 403


def test_the_ways_that_a_session_ends(replicas):
    server, other = replicas
    key = new_key(server, "viewer", "kiosk", ttl="1h")
    sessions = [sign_in(server, key["key"]) for _ in range(33)]
    assert [who(other, **each).status for each in sessions[:2]] == [401, 200]

    newest = server.get("/api/v1/sessions").json["sessions"][0]
    assert (newest["name"], newest["expires"]) == ("kiosk", key["expires"])
    assert server.request("DELETE", f"/api/v1/sessions/{newest['id']}").status == 204
    left = other.request("DELETE", "/api/v1/session", **sessions[1])
    assert (left.status, "Max-Age=0" in left.headers["Set-Cookie"]) == (204, True)
    assert log_of(server, 2) == [(by, "session.end", "kiosk") for by in ("kiosk", "first-admin")]
    sign_in(server, key["key"], Cookie=sessions[2]["headers"]["Cookie"])
    assert [who(server, **sessions[i]).status for i in (32, 1, 2, 3)] == [401, 401, 401, 200]
    server.database.sql("UPDATE sessions SET expires = created")
    assert who(server, **sessions[3]).status == 401


def test_cookies_and_headers_are_strict(scene, replicas):
    plain, _ = replicas
    body = {"key": API_KEY}
    with Server(scene, None, *BEHIND_PROXY, "--api-key", API_KEY) as secure:
        reply = secure.post("/api/v1/session", body, headers={"Origin": PUBLIC})
        cookie, *marks = reply.headers["Set-Cookie"].split("; ")
        assert cookie.startswith("__Host-")
        assert set(marks) == {"Path=/", "Max-Age=43200", "HttpOnly", "SameSite=Strict", "Secure"}
        assert "max-age" in reply.headers["Strict-Transport-Security"]
        assert who(secure, headers={"Cookie": cookie}).status == 200
        assert who(secure, headers={"Cookie": cookie.removeprefix("__Host-")}).status == 401
    afar = {"key": None, "headers": {"Host": "sandbox.test"}}
    assert "needs https" in plain.post("/api/v1/session", body, **afar).json["error"]
    assert plain.get("/api/v1/sign-in", **afar).json == {"key": False, "providers": []}
    for path in ("/healthz", "/nothing", "/api/v1/keys"):
        headers = plain.get(path, key=None).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_guessing_is_slowed_for_each_client(scene):
    def limit(server, claim):
        """How many guesses it takes to be told to wait, or None."""
        tries = (who(server, key=f"guess{n}", headers=claim(n)).status for n in range(60))
        return next((n for n, status in enumerate(tries) if status == 429), None)

    with Server(scene, None, key=API_KEY) as direct:
        generated = new_key(direct, "monitor")["key"]
        assert limit(direct, lambda n: {"X-Forwarded-For": f"192.0.2.{n}"}) >= 20
        # A try comes free every few seconds, so the budget is used up again each time.
        refused = eventually(
            lambda: who(direct, key="wrong") and (reply := who(direct)).status == 429 and reply
        )
        assert 1 <= int(refused.headers["Retry-After"]) <= 3
        eventually(lambda: who(direct, key="asb_" + "A" * 43).status == 429)
        metrics = direct.get("/metrics", key=generated).body.decode()
        assert int(re.search(r"authentication_failures_total (\d+)", metrics)[1]) >= 20
    with Server(scene, None, *BEHIND_PROXY, key=API_KEY) as proxied:
        assert limit(proxied, lambda n: {"X-Forwarded-For": f"192.0.2.{n}"}) is None
        chain = "192.0.2.{}, 198.51.100.7,127.0.0.9"
        assert limit(proxied, lambda n: {"X-Forwarded-For": chain.format(n)}) >= 20


def test_with_no_authentication_no_web_page_gets_in(scene):
    with Server(scene, Database("sqlite", scene.root)) as server:
        assert "no authentication" in server.log.read_text()
        for host in ("localhost", f"[::1]:{server.port}", "127.0.0.1"):
            assert who(server, headers={"Host": host}).json["method"] == "local"
        for headers, status in [
            ({"Host": f"rebound.test:{server.port}"}, 421),
            ({"Host": "127.0.0.1.rebound.test"}, 421),
            ({"X-Forwarded-For": "192.0.2.1"}, 421),
            ({"Forwarded": "for=192.0.2.1"}, 421),
            ({"Origin": "https://other.test"}, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
        ]:
            body = {"name": "n", "role": "admin"}
            assert server.post("/api/v1/keys", body, headers=headers).status == status
            assert who(server, headers=headers).status == status

        assert server.post("/api/v1/keys", {"name": "n", "role": "ingest"}).status == 409
        made = new_key(server, "admin")
        assert who(server).status == 401
        assert server.request("DELETE", f"/api/v1/keys/{made['id']}", key=made["key"]).status == 204
        assert who(server).status == 401
    with Server(scene, server.database) as again:
        assert who(again).status == 401


def test_it_will_not_serve_others_without_authentication(scene):
    # In a network of its own, so that even a broken guard would expose nothing.
    alone = ["unshare", *unshare_flags(), "--net", PROGRAM, "server", "--port", "0"]
    for words, cause in [
        (["--listen", "0.0.0.0"], "without authentication"),
        (["--listen", "::", "--api-key", ""], "without authentication"),
        (["--listen", "0.0.0.0", "--api-key", "short"], "at least 16"),
        (["--public-url", PUBLIC], "without authentication"),
        (["--trusted-proxy", "127.0.0.1"], "without authentication"),
        (["--trusted-proxy", "10.0.0.0/33"], "a range such as"),
        (["--public-url", PUBLIC + "/sub"], "with no path"),
        (["--api-key", "pasted\n"], "no space or line end"),
    ]:
        done = scene.finish(scene.spawn([*alone, *words]), timeout=20)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_the_first_key_can_be_replaced_and_revoked(scene):
    database = Database("postgres", scene.root)
    with Server(scene, database, env=scene.env | {"AGENT_SANDBOX_SERVER_API_KEY": "old"}) as server:
        session = sign_in(server, "old")
    with Server(scene, database, key="old") as server:
        assert who(server, **session).status == 200
    with Server(scene, database) as other:
        statuses = [who(other, key=key).status for key in ("new", "old", "new", "old")]
        assert statuses == [401, 200, 401, 200]
        Server(scene, database, key="new").stop()
        eventually(lambda: who(other, key="old").status == 401)
        assert who(other, key="new").status == 200
    with Server(scene, database, key="new") as server:
        assert [who(server, key="old").status, who(server, **session).status] == [401, 401]
        assert server.request("DELETE", "/api/v1/keys/first").status == 204
    with Server(scene, database, key="new") as server:
        assert (who(server).status, "was revoked" in server.log.read_text()) == (401, True)


def test_keys_from_the_command_line(scene, replicas):
    server, _ = replicas

    def run(*words):
        return scene.run("api-key", *words, "--database", server.database.location)

    key = run("new", "ci für all", "--role", "ingest", "--ttl", "2d").stdout.strip()
    caller = who(server, key=key).json
    assert (caller["name"], caller["role"]) == ("ci für all", "ingest")
    assert re.search(rf"{caller['key']} +ingest +active +20\S+ +20\S+ +ci für", run("list").stdout)
    # The request goes first, since it may itself change when its key was last used.
    assert server.get("/api/v1/keys?limit=1000").json == json.loads(run("list", "--json").stdout)
    assert "is revoked" in run("revoke", caller["key"].upper()).stdout
    assert json.loads(run("revoke", caller["key"], "--json").stdout)["already"] is True
    assert log_of(server, 1)[0][1:] == ("key.revoke", caller["key"])
    for words, cause in [(["new", "n"], "--role"), (["revoke", key], "no key has that id")]:
        done = run(*words)
        assert (done.returncode, cause in done.stderr, key in done.stderr) == (2, True, False)
