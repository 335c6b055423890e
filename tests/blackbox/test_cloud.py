"""Reporting to a fleet's server: streaming, the proof, outages and the spool."""

import json
import os
import select
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import hooked
import mcp_client
import pytest
from controlling import until
from fleet import Relay, one_fleet, spooled, sync
from serving import API_KEY, Database, Server

__all__ = ["one_fleet"]

WAIT = "echo $AGENT_SANDBOX_RUN; touch first; read -r line; touch second"


def begin(jail, script=WAIT):
    keeper = jail.begin(script, stdin=subprocess.PIPE)
    return keeper, keeper.stdout.readline().decode().strip()


def run_id(jail):
    return jail.record()["run"]["id"]


def is_sealed(fleet, run):
    return fleet.row(run).get("status") == "succeeded"


def couriers(keeper):
    children = Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").read_text().split()
    return [int(it) for it in children if b"-courier" in Path(f"/proc/{it}/cmdline").read_bytes()]


def test_events_stream_and_the_receipt_comes_back_with_a_proof(jail, one_fleet):
    fleet = one_fleet
    jail.outside("git init -q; git remote add origin https://me:walnut@git.example.com/a/b.git")
    fleet.join(jail)
    keeper, run = begin(jail)
    until(lambda: b'"first"' in fleet.server.get(f"/api/v1/runs/{run}/events").body, "the event")
    assert fleet.row(run)["status"] == "live"
    done = jail.finish(keeper, "\n")
    assert done.returncode == 0 and "spool" not in done.stderr and "contact" not in done.stderr
    assert fleet.server.get(f"/api/v1/runs/{run}/receipt").body == jail.receipt.read_bytes()
    assert fleet.row(run)["repository"] == "git.example.com/a/b"
    assert spooled(jail) == []
    key = shutil.copy(fleet.public_key, jail.root)
    assert jail.run("verify", run, "--log-key", key).returncode == 0


def test_a_server_that_is_down_is_named_with_the_cause(one_jail):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        one_jail.flags = ["--cloud-endpoint", f"http://{place}"]
        assert f"cannot reach {place}: Connection refused\n" in one_jail.exec("true").stderr


def test_the_key_reaches_neither_sandbox_nor_receipt(jail, one_fleet):
    jail.keys |= {"mode": "audit", "redact_secrets": False, "allowed_env": ["*"]}
    script = f"env; cat /proc/*/cmdline /proc/*/environ {jail.state}/v1/spool/*/*/label; true"
    jail.flags = one_fleet.options()
    by_option = jail.sh(script, binary=True), run_id(jail)
    jail.flags = []
    jail.env["AGENT_SANDBOX_CLOUD_ENDPOINT"] = one_fleet.server.url + "/"
    jail.env["AGENT_SANDBOX_CLOUD_API_KEY"] = one_fleet.ingest + "\r\n"
    by_variable = jail.sh(script, binary=True), run_id(jail)
    for done, run in by_option, by_variable:
        assert b"AGENT_SANDBOX_RUN" in done.stdout and is_sealed(one_fleet, run)
        assert one_fleet.ingest.encode() not in done.stdout + done.stderr
    files = [path for path in jail.state.rglob("*") if path.is_file()]
    assert not [path for path in files if one_fleet.ingest.encode() in path.read_bytes()]


def test_empty_values_are_absent_and_bad_ones_say_why(one_jail):
    jail = one_jail
    jail.env |= {f"AGENT_SANDBOX_CLOUD_{name}": "" for name in ("ENDPOINT", "API_KEY")}
    jail.flags = ["--cloud-endpoint", "", "--cloud-api-key", "", "--cloud-server-key", ""]
    keeper, _ = begin(jail)
    assert couriers(keeper) == []
    assert jail.finish(keeper, "\n").returncode == 0 and not (jail.state / "v1/spool").exists()
    assert jail.run("sync").stdout == "Nothing is spooled.\n"
    with Relay(None) as relay:
        for words, reason in [
            (["http://me:walnut@127.0.0.1"], "no user name"),
            (["walnut"], "must be a URL"),
            ([relay.url + "?key=walnut"], "no query"),
            ([relay.url, "--cloud-api-key", "walnut\r\nHost: other"], "printable ASCII"),
            ([relay.url, "--cloud-server-key", "missing.pub"], "missing.pub"),
        ]:
            jail.flags = ["--cloud-endpoint", *words]
            done = jail.exec("touch", "ran")
            assert done.returncode == 125 and reason in done.stderr and "walnut" not in done.stderr
        assert not jail.has("ran") and relay.seen == []
    assert jail.run("sync", "--cloud-api-key", "k").returncode == 2


def test_an_outage_fails_no_run_and_each_is_delivered_once(one_jail, one_fleet):
    jail = one_jail
    with Relay(one_fleet.server) as relay:
        jail.flags, relay.answer = one_fleet.options(relay.url), relay.out
        done = jail.exec("sh", "-c", "exit 7")
        assert done.returncode == 7 and "spooled" in done.stderr and "repairs" in done.stderr
        assert "started without signed contact" in jail.events(type="net.notice")[0]["detail"]
        words = ["exec", *jail.flags, "--", "true"]
        assert {jail.finish(it).returncode for it in [jail.start(*words) for _ in range(5)]} == {0}
        waiting = spooled(jail)
        code, outcome = sync(jail)
        assert (code, outcome["kept"], len(waiting)) == (1, 6, 6) and "503" in outcome["reason"]

        shutil.rmtree(jail.state / "v1/runs" / waiting[0])  # as pruning would
        relay.answer, relay.seen[:] = relay.forward, []
        racers = [jail.start(*it) for it in (words, ["sync"], words, ["sync"], words)]
        assert {jail.finish(it).returncode for it in racers} == {0}
        jail.run("sync")
    sent = [json.loads(it.body)["run"] for it in relay.seen if "telemetry" in it.path]
    sent = [run["id"] for run in sent if "ended" in run]
    assert spooled(jail) == [] and [sent.count(run) for run in waiting] == [1] * 6
    assert all((jail.state / "v1/runs" / run / "proof").exists() for run in waiting[1:])


def test_the_next_run_delivers_and_a_silent_server_holds_none_up(one_jail, one_fleet):
    jail = one_jail
    with Relay(one_fleet.server) as relay:
        jail.flags = one_fleet.options(relay.url)
        relay.answer = lambda it: relay.forward(it) if it.is_call else relay.silent(it)
        done = jail.exec("true", timeout=20)
        assert done.returncode == 0 and spooled(jail) == [first := run_id(jail)]
        relay.answer = relay.forward
        assert "spool" not in jail.exec("true").stderr
    assert spooled(jail) == [] and is_sealed(one_fleet, first)


def test_a_killed_runs_journal_is_delivered_and_a_live_one_left_alone(one_jail, one_fleet):
    jail = one_jail
    with Relay(one_fleet.server) as relay:
        jail.flags, relay.answer = one_fleet.options(relay.url), relay.out
        keeper, run = begin(jail)
        jail.wait_for("first")
        assert sync(jail) == (0, sync(jail)[1] | {"busy": 1, "delivered": 0})
        (courier,) = map(os.pidfd_open, couriers(keeper))
        keeper.kill()
        jail.finish(keeper)
        until(lambda: has_ended(courier), "its end")
        os.close(courier)
        until(lambda: '"running"' not in jail.run("runs", "--json").stdout, "its warden to end")
        journal = jail.state / "v1/runs" / run / "journal"
        events = journal.read_text().count("\n") - 1
        with journal.open("a") as torn:
            torn.write('{"decision":')
        relay.answer = relay.forward
        until(lambda: sync(jail)[1]["delivered"], "the delivery")
    assert spooled(jail) == [] and one_fleet.row(run)["events"] == events


def has_ended(pidfd):
    return bool(select.select([pidfd], [], [], 0)[0])


def test_a_long_journal_is_sent_again_to_a_server_that_lost_it(one_jail, one_fleet):
    jail = one_jail
    many = 'python3 -c \'for i in range(3000): open(f"{i:0200}", "w")\'\n'
    with Relay(one_fleet.server) as relay, Server(jail, Database("sqlite", jail.root)) as empty:
        jail.flags = one_fleet.options(relay.url)
        keeper, run = begin(jail, many + WAIT + "; read -r line")
        until(lambda: one_fleet.row(run).get("events", 0) > 3000, "the events")
        relay.answer = lambda it: relay.out(it) if it.is_call else relay.forward(strip_key(it))
        relay.server = empty
        keeper.stdin.write(b"\n")
        keeper.stdin.flush()
        until(lambda: empty.get(f"/api/v1/runs/{run}").json.get("events", 0) > 3000, "them again")
        assert max(len(it.body) for it in relay.seen) <= 1 << 20
        done = jail.finish(keeper, "\n")
        # It is another server, so its proof is not by the key that was pinned.
        assert done.returncode == 0 and "pinned key" in done.stderr and spooled(jail) == [run]
        key = empty.get("/api/v1/log").json["public_key"]
        words = ["sync", "--cloud-endpoint", relay.url, f"--cloud-server-key={key}"]
        traced = ["strace", "-e", "trace=openat,memfd_create", jail.program, *words]
        done = jail.finish(jail.spawn(traced, env=jail.env | {"ASAN_OPTIONS": "detect_leaks=0"}))
        # So large a receipt is put together on disk.
        assert done.returncode == 0 and "O_TMPFILE" in done.stderr and "memfd" not in done.stderr


def strip_key(request):
    request.key = None
    return request


@pytest.mark.parametrize("lie", ["a login page", "no proof", "another run's proof"])
def test_only_the_servers_proof_empties_the_spool(one_jail, one_fleet, lie):
    jail = one_jail
    with Relay(one_fleet.server) as relay:
        jail.flags = one_fleet.options(relay.url)
        jail.exec("true")
        proof = (jail.state / "v1/runs" / run_id(jail) / "proof").read_text()
        body = {"events": 4} | ({"proof": proof} if lie == "another run's proof" else {})
        body = b"<html>" if lie == "a login page" else json.dumps(body).encode()
        relay.answer = lambda it: relay.forward(it) if it.is_call else (200, body)
        assert jail.exec("true").returncode == 0
    assert spooled(jail) == [run_id(jail)]
    assert not (jail.state / "v1/runs" / run_id(jail) / "proof").exists()


def test_a_key_goes_only_to_its_own_endpoint(one_jail, one_fleet):
    jail = one_jail
    with Relay(one_fleet.server) as ours, Relay(None) as other:
        other.answer = other.out
        jail.flags = one_fleet.options(ours.url, "an-outdated-key")
        assert "401" in jail.exec("true").stderr
        first = run_id(jail)
        jail.env["AGENT_SANDBOX_CLOUD_ENDPOINT"] = ours.url
        jail.env["AGENT_SANDBOX_CLOUD_API_KEY"] = one_fleet.ingest
        jail.flags = ["--cloud-endpoint", other.url]
        jail.exec("true")
        assert jail.run("sync").returncode == 1
        assert is_sealed(one_fleet, first) and spooled(jail) == [run_id(jail)]
        assert {it.key for it in other.seen} == {None}


def test_what_is_refused_or_damaged_holds_nothing_up(one_jail, one_fleet):
    jail = one_jail
    with Relay(one_fleet.server) as relay:
        jail.flags, relay.answer = one_fleet.options(relay.url), lambda _: (422, b"")
        runs = [jail.exec("true") and run_id(jail) for _ in range(3)]
        (folder,) = jail.state.glob("v1/spool/*")
        (folder / runs[0] / "label").write_text("{")
        (folder / runs[1] / "journal").write_text("rubbish\n" * 3)
        relay.answer = relay.forward
        assert "3 earlier left in the spool" in jail.exec("true").stderr
        code, outcome = sync(jail)
    assert (code, outcome["delivered"], spooled(jail)) == (1, 1, runs[:2])
    assert "label in the spool is damaged" in outcome["reason"]
    (folder / runs[1] / "label").write_text("{")
    done = jail.run("sync")
    assert (done.returncode, done.stdout) == (1, "") and "2 kept" in done.stderr


def test_a_full_spool_drops_the_oldest_of_its_kind(one_jail, one_fleet):
    jail = one_jail
    with Relay(None) as relay:
        jail.flags, relay.answer = one_fleet.options(relay.url), relay.out
        jail.exec("true")
        (folder,) = jail.state.glob("v1/spool/*")
        children = [f"20250101-000000-000-s{number:07}" for number in range(1002)]
        large = [f"20240101-000000-000-{number:08}" for number in range(3)]
        for name in children + large:
            (folder / name).mkdir()
            os.link(folder / run_id(jail) / "label", folder / name / "label")
            with (folder / name / "journal").open("w") as journal:
                journal.truncate(800 << 20 if name in large else 0)
            (folder / name / "refused").touch()
        assert "its 3 oldest will not be sent" in jail.exec("true").stderr
    assert set(children + large) - set(spooled(jail)) == {*children[:2], large[0]}


def test_a_courier_is_confined_and_replaced_if_it_dies(one_jail, one_fleet):
    one_fleet.join(one_jail)
    keeper, run = begin(one_jail)
    (courier,) = couriers(keeper)
    status = Path(f"/proc/{courier}/status").read_text()
    assert "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status
    os.kill(courier, signal.SIGKILL)
    assert one_fleet.order(f"runs/{run}/stop").status in (200, 202)
    assert keeper.wait(30) == 124 and one_fleet.row(run)["status"] == "stopped"


def test_sub_agents_hooks_and_the_mcp_proxy_report_too(one_jail, one_fleet):
    jail = one_jail
    jail.env |= {"GITHUB_SERVER_URL": "https://git.example.com", "GITHUB_REPOSITORY": "a/b"}
    jail.flags = one_fleet.options()
    inner = f"{jail.program} exec"
    done = jail.sh(f"{inner} -- true; {inner} --cloud-endpoint {one_fleet.server.url} -- true")
    assert done.returncode == 125 and "wherever its parent does" in done.stderr
    client = mcp_client.Client(jail, *one_fleet.options())
    assert jail.finish(client.proxy, "").returncode == 0
    assert jail.run("hook", "codex", "--install", *one_fleet.options()).returncode == 2
    jail.env["AGENT_SANDBOX_CLOUD_API_KEY"] = one_fleet.ingest
    talk = hooked.Conversation(jail, "codex", "--cloud-endpoint", one_fleet.server.url)
    assert talk.shell("ls") is None
    talk.end()
    rows = [one_fleet.row(path.name) for path in (jail.state / "v1/runs").iterdir()]
    assert [(it["repository"], "ended" in it) for it in rows] == [("git.example.com/a/b", True)] * 4


def test_https_checks_the_certificate(one_jail):
    jail = one_jail
    jail.outside(
        "cd ..; openssl req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.crt "
        "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    )
    options = ["--tls-cert", jail.root / "tls.crt", "--tls-key", jail.root / "tls.key"]
    tls = ssl.create_default_context(cafile=jail.root / "tls.crt")
    with Server(jail, Database("sqlite", jail.root), *options, key=API_KEY, tls=tls) as server:
        jail.flags = ["--cloud-endpoint", server.url, "--cloud-api-key", API_KEY]
        assert "certificate" in jail.exec("true").stderr
        jail.env["SSL_CERT_FILE"] = str(jail.root / "tls.crt")
        assert sync(jail)[1]["delivered"] == 1
        # As in the system's folder, where a hash names a link to each authority.
        jail.outside("cd ..; mkdir trusted; ln -s ../tls.crt trusted; openssl rehash trusted")
        jail.env |= {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(jail.root / "trusted")}
        assert jail.exec("true").returncode == 0 and spooled(jail) == []
