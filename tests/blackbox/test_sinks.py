"""The server's sinks: alerts to chat and webhooks, and OCSF to Splunk, Datadog and syslog."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from jail import HOSTS, Jail
from lab import PATH, unshare_flags
from receivers import HOSTILE, TOKEN, Rsyslog, Service, certificate, service, shown, verified
from scene import Scene
from serving import API_KEY, Database, Server, database, eventually, shared
from test_ocsf_schema import faults

__all__ = ["database", "faults", "service", "shared"]

SINKS = "/api/v1/sinks"
LINK_LOCAL = "169.254.77.7"
NOISE = """
import os, subprocess, sys
for name in [sys.argv[1], *range(1200)]:
    try: open(f"no{name}".replace("/", ""), "w")
    except OSError: pass
try: subprocess.run(["uname", sys.argv[1], *["\\u00e9\\x01" * 500] * 20])
except OSError: pass
"""


class Run:
    def __init__(self, jail, *argv):
        jail.exec(*argv)
        self.receipt, self.id = jail.receipt.read_bytes(), jail.record()["run"]["id"]
        self.journal = (jail.state / "v1/runs" / self.id / "journal").read_bytes()
        lines = jail.run("show", self.id, "--format", "ocsf").stdout.split("\n")[:-1]
        self.events = [json.loads(line) for line in lines]
        for event in self.events:
            event["unmapped"]["repository"] = "shop"

    def send(self, server):
        assert server.post("/api/v1/telemetry?repository=shop", self.receipt).status in (200, 201)


@pytest.fixture(scope="module")
def runs(programs):
    """One noisy and hostile run, and some with a finding each."""
    with Jail(HOSTS[0], programs) as jail:
        jail.keys |= {"denied_commands": ["uname*"], "denied_paths": ["no*"]}
        jail.flags = ["--principal", "<!here> `@everyone` https://example.com"]
        yield [Run(jail, *jail.script(NOISE, "python3"), HOSTILE)] + [
            Run(jail, "uname", str(number)) for number in range(3)
        ]


@pytest.fixture
def server(scene, database):
    with Server(scene, database, key=API_KEY) as started:
        yield started


def add(server, to, name=None, **settings):
    secret = {"secret": TOKEN} if to.kind in ("splunk", "datadog") else {}
    body = {"name": name or to.kind, "kind": to.kind, "url": to.url} | secret | settings
    reply = server.post(SINKS, body)
    assert reply.status == 201, reply.body
    return reply.json


def sinks(server):
    return {sink["name"]: sink for sink in server.get(SINKS).json["sinks"]}


def drained(server):
    eventually(lambda: not any(sink["backlog"]["runs"] for sink in sinks(server).values()))
    return sinks(server)


def test_each_service_gets_a_noisy_run_within_its_limits(server, service, runs):
    run = runs[0]
    to = {kind: service(kind) for kind in ("slack", "discord", "webhook", "splunk", "datadog")}
    secret = {kind: add(server, it) for kind, it in to.items()}["webhook"]["secret"]
    grave, alarms = service("webhook"), service("splunk")
    add(server, grave, "grave", level="High")
    add(server, alarms, "alarms", level="high")
    run.send(server)
    run.send(server)
    listed = drained(server)

    assert to["splunk"].taken == to["datadog"].taken == run.events
    assert len(run.events) > 1200 and listed["splunk"]["delivered"] == len(run.events)
    assert alarms.taken == [event for event in run.events if event["severity_id"] >= 4] != []

    alerts = [verified(post, secret) for post in to["webhook"].posts]
    assert len({post.headers["webhook-id"] for post in to["webhook"].posts}) == len(alerts) < 20
    totals = [it["data"]["count"] for it in alerts if it["type"] == "finding.total"]
    assert max(totals) == 1201
    assert {(it["data"]["run"], it["data"]["repository"]) for it in alerts} == {(run.id, "shop")}
    assert grave.taken == [it for it in alerts if it["data"]["level"] != "medium"] != alerts

    for chat in ("slack", "discord"):
        [message] = to[chat].taken
        told = shown(message)
        assert len(told) == min(len(alerts), 10)
        assert any("AS001" in heading and "@everyone" in text for heading, text, _ in told)
        assert all(run.id in origin for _, _, origin in told)

    everything = server.log.read_text() + json.dumps(listed)
    everything += server.get("/api/v1/admin-log").body.decode()
    assert "sink.add" in everything and to["slack"].origin in everything
    assert not any(it in everything for it in [TOKEN, secret, "private-"])
    assert "sink_backlog_events 0\n" in server.get("/metrics").body.decode()


def test_a_live_run_is_told_as_it_goes_and_nothing_twice(server, service, runs):
    run, hook, splunk = runs[0], service("webhook"), service("splunk")
    add(server, hook)
    add(server, splunk)
    first, checkpoint, *lines = run.journal.splitlines(keepends=True)
    opening = json.loads(checkpoint) | {"events": [json.loads(first)]}
    assert server.post("/api/v1/telemetry?repository=shop", opening).status == 201
    middle = len(lines) // 2
    for part in (lines[: middle - 50], lines[middle - 60 : middle]):
        assert server.post(f"/api/v1/runs/{run.id}/events", b"".join(part)).status == 200
        drained(server)
    assert splunk.taken == run.events[: middle + 1]
    early = [it["data"]["finding"] for it in hook.taken]
    assert max(map(early.count, early)) == 5

    run.send(server)
    drained(server)
    assert splunk.taken == run.events
    assert max(it["data"].get("count", 0) for it in hook.taken) == 1201
    assert len(hook.taken) < 20 and not server.database.sql("SELECT * FROM sink_queue")


def test_refusals_are_heeded_and_a_stopped_sink_keeps_its_queue(server, service, runs):
    slack, splunk, datadog, gone, moved = map(
        service, ["slack", "splunk", "datadog", "discord", "webhook"]
    )
    elsewhere = service("webhook")
    slack.script.append((429, "rate_limited", {"Retry-After": "1.3"}))
    splunk.script.append((400, '{"code":6,"invalid-event-number":1}'))
    datadog.script.append((413, "[" * 5000))
    gone.outage = (404, f"no such page: {gone.url}")
    moved.outage = (307, "", {"Location": elsewhere.url})
    for it in (slack, splunk, datadog, gone, moved):
        add(server, it)
    add(server, mistyped := service("splunk"), "mistyped", secret="another")
    run = runs[1]
    run.send(server)

    slack.await_taken(1)
    assert slack.posts[1].time - slack.posts[0].time >= 1.3
    assert splunk.await_taken(len(run.events) - 2) == run.events[2:]
    assert datadog.await_taken(len(run.events)) == run.events
    assert len(datadog.posts[1].taken) == len(run.events) // 2
    eventually(lambda: sinks(server)["webhook"]["failures"] > 1)
    eventually(lambda: not sinks(server)["splunk"]["backlog"]["runs"])
    eventually(lambda: [it["health"] for it in sinks(server).values()].count("stopped") == 2)
    now = sinks(server)
    assert (now["splunk"]["rejected"], now["splunk"]["delivered"]) == (1, len(run.events) - 1)
    assert now["webhook"]["health"] == "failing" and "redirects" in now["webhook"]["last_error"]
    assert len({post.headers["webhook-id"] for post in moved.posts}) == 1 and not elsewhere.posts
    for name, it in (("discord", gone), ("mistyped", mistyped)):
        assert (now[name]["health"], now[name]["backlog"]["runs"]) == ("stopped", 1)
        assert len(it.posts) == 1
    assert "private-" not in json.dumps(now) + server.log.read_text()

    assert server.post(f"{SINKS}/discord/test").json["reason"].startswith("HTTP 404")
    gone.outage = (503, "")
    assert server.post(f"{SINKS}/discord/test").json["sink"]["health"] == "stopped"
    gone.outage = None
    assert server.post(f"{SINKS}/discord/test").json["sink"]["health"] == "working"
    assert shown(gone.taken[0])[0][0] == "Test"
    mended = {"kind": "splunk", "url": mistyped.url}
    assert server.request("PUT", f"{SINKS}/mistyped", mended).status == 400
    assert server.request("PUT", f"{SINKS}/mistyped", mended | {"secret": TOKEN}).status == 200
    assert mistyped.await_taken(len(run.events)) == run.events

    assert server.request("DELETE", f"{SINKS}/webhook").status == 204
    assert server.request("DELETE", f"{SINKS}/webhook").status == 404
    orphans = "SELECT * FROM sink_queue WHERE sink NOT IN (SELECT id FROM sinks)"
    assert not server.database.sql(orphans)
    log = server.get("/api/v1/admin-log").body.decode()
    assert all(f"sink.{action}" in log for action in ("test", "change", "remove"))


def test_replicas_send_once_and_a_killed_sender_loses_nothing(scene, database, service, runs):
    stuck, quick = service("splunk"), service("datadog")
    stuck.open.clear()
    with Server(scene, database) as first:
        add(first, stuck)
        add(first, quick)
        runs[1].send(first)
        quick.await_taken(len(runs[1].events))
        eventually(lambda: stuck.arrived and not sinks(first)["datadog"]["backlog"]["runs"])
        first.stop(signal.SIGKILL)
    stuck.script.append((500, ""))
    stuck.open.set()

    # Only PostgreSQL is for replicas. On SQLite, this is a restart.
    with Server(scene, database) as second:
        third = Server(scene, database) if database.engine == "postgres" else second
        runs[2].send(second)
        quick.await_taken(len(runs[1].events) + len(runs[2].events))
        assert len(stuck.arrived) == 1
        database.sql("UPDATE sinks SET leased_until = 1 WHERE name = 'splunk'")
        runs[3].send(third)
        runs[0].send(second)
        drained(second)
        assert third is second or third.stop() == 0
    expected = sorted(event["metadata"]["uid"] for run in runs for event in run.events)
    for it in (stuck, quick):
        assert sorted(event["metadata"]["uid"] for event in it.taken) == expected


def test_a_queue_is_bounded_by_age_and_length(scene, database, service, runs):
    splunk = service("splunk")
    splunk.outage = (403, "")
    with Server(scene, database) as server:
        add(server, splunk)
        for run in runs:
            run.send(server)
        eventually(lambda: sinks(server)["splunk"]["health"] == "stopped")
    now, day = int(time.time() * 1000), 86_400_000
    for run, age in zip(runs, [8, 3, 2, 1], strict=True):
        database.sql(f"UPDATE sink_queue SET queued = {now - age * day} WHERE run = '{run.id}'")
    for options, lost in ([], runs[:1]), (["--sink-backlog", "2"], runs[:2]):
        with Server(scene, database, *options) as server:
            eventually(lambda server=server: "lost 1 of its runs" in server.log.read_text())
            sink = sinks(server)["splunk"]
        assert sink["dropped"] == sum(len(run.events) for run in lost)
        assert sink["backlog"]["runs"] == len(runs) - len(lost)


def test_a_damaged_run_is_counted_and_blocks_no_other(server, service, runs):
    splunk = service("splunk")
    splunk.outage = (403, "")
    add(server, splunk)
    for run in runs[1:3]:
        run.send(server)
    eventually(lambda: sinks(server)["splunk"]["health"] == "stopped")
    server.database.sql(f"UPDATE receipt_parts SET layout = 'x' WHERE run = '{runs[1].id}'")
    splunk.outage = None
    assert server.post(f"{SINKS}/splunk/test").json["delivered"]
    assert drained(server)["splunk"]["dropped"] == len(runs[1].events)
    assert splunk.taken[1:] == runs[2].events


def test_a_waiting_approval_reaches_chat_past_a_sink_that_hangs(one_jail, service):
    hung, slack = service("splunk"), service("slack")
    hung.open.clear()
    with Server(one_jail, Database("sqlite", one_jail.root), key=API_KEY) as server:
        add(server, hung)
        add(server, slack, level="none")
        one_jail.flags = ["--cloud-endpoint", server.url, "--cloud-api-key", API_KEY]
        one_jail.keys["rules"] = [{"id": "ask", "effect": "approve", "action": "file.write"}]
        keeper = one_jail.begin(": > out")
        [(heading, text, _)] = shown(slack.await_taken(1)[0])
        eventually(lambda: hung.arrived)
        assert text.endswith(" out") and not hung.posts
        assert one_jail.run("approve", heading.split()[-1]).returncode == 0
        assert one_jail.finish(keeper).returncode == 0

        # A message that is under way may finish, and so is not sent again.
        server.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(0.3)
        hung.open.set()
        assert server.process.wait(60) == 0
    delivered = server.database.sql("SELECT delivered FROM sinks WHERE name = 'splunk'")
    assert delivered == [(str(len(hung.taken)),)] != [("0",)]


def test_rsyslog_receives_every_event_whole_and_no_forged_line(scene, runs, faults):
    rsyslog, run = Rsyslog(scene), runs[0]
    with Server(scene, Database("sqlite", scene.root)) as server:
        for name, url in rsyslog.urls.items():
            # UDP may lose some of a flood, so it gets only the gravest events.
            more = {"tls": {"ca": rsyslog.ca}, "udp": {"level": "high"}}.get(name, {})
            assert (
                server.post(SINKS, {"name": name, "kind": "syslog", "url": url} | more).status
                == 201
            )
        run.send(server)
        assert {it["health"] for it in drained(server).values()} == {"working"}
        assert server.post(f"{SINKS}/tls/test").json["delivered"]

    for via in rsyslog.urls:
        expected = [it for it in run.events if via != "udp" or it["severity_id"] >= 4]
        count = len(expected) + (via == "tls")
        lines = eventually(lambda v=via, n=count: len(got := rsyslog.lines(v)) >= n and got)
        assert len(lines) == count
        cut = []
        for (*head, text), event in zip(lines, expected, strict=False):
            severity, seconds = str(7 - event["severity_id"]), str(event["time"] // 1000)
            assert head == ["1", "13", severity, seconds, "agent-sandbox", "ocsf"]
            assert text.isascii() and text.isprintable()
            received = json.loads(text)
            cut += [received] if received != event else []
        assert cut and all(it["metadata"]["is_truncated"] and not faults(it) for it in cut)
    assert not faults(json.loads(rsyslog.lines("tls")[-1][-1]))
    assert "error" not in rsyslog.text("own").lower()


def tried(server, kind, url, **more):
    """Why a test message to such a sink was not delivered; "" if it was."""
    assert server.post(SINKS, {"name": "tried", "kind": kind, "url": url} | more).status == 201
    answer = server.post(f"{SINKS}/tried/test").json
    assert server.request("DELETE", f"{SINKS}/tried").status == 204
    assert answer["delivered"] != bool(answer["reason"])
    return answer["reason"]


def test_a_receiver_must_be_the_one_that_was_meant(shared, service):
    pem, ca = certificate(shared.scene.root)
    other_pem, other_ca = certificate(shared.scene.root, "DNS:other.example.com")
    hook, other = service("webhook", pem), service("webhook", other_pem)
    assert tried(shared, "webhook", hook.url, ca=ca) == ""
    for to, trusted in (hook, other_ca), (other, other_ca):
        assert "certificate" in tried(shared, "webhook", to.url, ca=trusted)
        assert "TLS with" in tried(shared, "syslog", f"tls://127.0.0.1:{to.port}", ca=trusted)
    assert len(hook.posts) == 1 and not other.posts

    splunk = service("splunk")
    assert tried(shared, "splunk", splunk.origin, secret=f" {TOKEN}\r\n") == ""
    assert "no syslog server" in tried(shared, "syslog", f"tcp://127.0.0.1:{splunk.port}")
    with socket.socket(socket.AF_UNIX) as stream:
        stream.bind(path := f"{shared.scene.root}/stream")
        stream.listen()
        assert "wrong type" in tried(shared, "syslog", f"unix://{path}")


def test_bad_settings_are_refused_with_the_reason(shared, service):
    hook = service("webhook")
    good = {"name": "good", "kind": "webhook", "url": hook.url}
    for change, words in [
        ({"name": "../x"}, "the name must"),
        ({"name": "x" * 65}, "the name must"),
        ({"kind": "pager"}, "the kind must"),
        ({"token": "x"}, 'no "token"'),
        ({"level": 3}, "must be a string"),
        ({"level": "all"}, "the level must"),
        ({"url": hook.url.replace("http", "ftp")}, "must start with"),
        ({"url": hook.url.replace("//", "//user:private-word@")}, "user name"),
        ({"url": hook.url + "\r\nX: y"}, "control byte"),
        ({"url": hook.url + "x" * 2048}, "longer than"),
        ({"secret": "whsec_private-"}, "24 to 64 bytes"),
        ({"ca": "x"}, "only with https"),
        ({"kind": "slack", "secret": "private-"}, "takes no secret"),
        ({"kind": "datadog"}, "needs its API key"),
        ({"kind": "splunk", "secret": "private-\r\nX: y"}, "one word"),
        ({"kind": "syslog"}, "tcp://"),
        ({"kind": "syslog", "url": "unix://relative"}, "absolute path"),
    ]:
        reply = shared.post(SINKS, good | change)
        assert reply.status == 400 and words in reply.json["error"], (change, reply.body)
        assert b"private-" not in reply.body
    assert b"private" not in shared.post(SINKS, '{"url": private}').body
    statuses = [shared.post(SINKS, good | {"name": f"n{n}"}).status for n in [0, *range(17)]]
    assert statuses == [201, 409, *[201] * 15, 409]
    for name in sinks(shared):
        shared.request("DELETE", f"{SINKS}/{name}")


def test_only_administrators_see_or_change_sinks(scene, service):
    with Server(scene, Database("sqlite", scene.root), key=API_KEY) as server:
        add(server, hook := service("webhook"))
        key = server.post("/api/v1/keys", {"name": "a", "role": "approver"}).json["key"]
        one = f"{SINKS}/webhook"
        calls = [("GET", SINKS), ("POST", SINKS), ("PUT", one), ("DELETE", one)]
        for method, path in [*calls, ("POST", f"{one}/test")]:
            assert server.request(method, path, key=key).status == 403
        assert not hook.posts


def test_nothing_is_sent_to_a_link_local_address(scene):
    """In a network of its own, whose loopback has that address and a stand-in on it."""
    hosts = scene.put(
        "hosts", f"127.0.0.1 localhost near.example.com\n{LINK_LOCAL} far.example.com\n"
    )
    script = f"""ip link set lo up; ip address add {LINK_LOCAL}/32 dev lo
        mount --bind {hosts} /etc/hosts
        mount --bind {scene.put("order", "hosts: files")} /etc/nsswitch.conf
        if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
        exec {sys.executable} -B {__file__}"""
    words = ["unshare", *unshare_flags(), "--net", "--mount", "sh", "-ec", script]
    done = subprocess.run(words, env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def within_its_own_network():
    near, far = Service("webhook"), Service("webhook", address=LINK_LOCAL)
    with Scene() as scene, Server(scene, Database("sqlite", scene.root)) as server:
        assert tried(server, "webhook", f"http://near.example.com:{near.port}") == ""
        for kind, scheme in ("webhook", "http"), ("syslog", "tcp"), ("syslog", "udp"):
            assert "link-local" in tried(server, kind, f"{scheme}://far.example.com:{far.port}")
            for host in (LINK_LOCAL, f"[::ffff:{LINK_LOCAL}]"):
                settings = {"name": "a", "kind": kind, "url": f"{scheme}://{host}:{far.port}"}
                assert "link-local" in server.post(SINKS, settings).json["error"]
        settings = {"name": "a", "kind": "slack", "url": f"http://near.example.com:{near.port}"}
        assert "in the clear" in server.post(SINKS, settings).json["error"]
    assert not far.arrived


if __name__ == "__main__":
    within_its_own_network()
