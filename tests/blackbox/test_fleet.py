"""Fleet control: orders and marks reach runs, and held actions reach approvers."""

import json
import os
import signal
import subprocess
from base64 import urlsafe_b64decode
from concurrent.futures import ThreadPoolExecutor

import granting
import hooked
import pytest
from controlling import begin_python, operations, rule, shown, until
from fleet import NAMES, Relay, fleet, one_fleet
from guarding import jail_of, state
from jail import HOSTS, Jail
from serving import Server, port

__all__ = ["fleet", "one_fleet", "port"]

ASK_OUT = [rule("approve", "file.write", "out*")]
NAME_RUN = 'show(os.environ["AGENT_SANDBOX_RUN"])\n'
IDLE = "sys.stdin.readline()\n"
BEAT = 'beats = open("beats", "ab", 0)\nwhile True:\n    beats.write(b".")\n    time.sleep(0.002)\n'


def begin(jail, script=IDLE):
    keeper = begin_python(jail, NAME_RUN + script, stdin=subprocess.PIPE)
    return keeper, shown(keeper)[0]


def who(jail, kind="containment"):
    return [(it["operation"], it.get("approver")) for it in jail.events(type=kind)]


def claims_of(token):
    return json.loads(urlsafe_b64decode(token.split(b".")[1] + b"=="))


def beats(jail):
    return (jail.workspace / "beats").stat().st_size if jail.has("beats") else 0


def test_a_stop_reaches_a_run_and_its_sub_agents(one_jail, fleet):
    jail = one_jail
    fleet.join(jail)
    child = f"[{str(jail.program)!r}, 'exec', '--', 'sh', '-c', 'echo [1]; sleep 60']"
    keeper, run = begin(jail, f"subprocess.run({child})")
    shown(keeper)
    assert fleet.control(run)["in_contact"]
    for key in fleet.ingest, fleet.new_key("viewer", "vic"):
        assert fleet.other.post(f"/api/v1/runs/{run}/stop", key=key).status == 403
    assert fleet.order(f"runs/{run}/stop").status in (200, 202)
    assert keeper.wait(15) == 124 and "by bob" in keeper.stderr.read().decode()
    assert who(jail) == [("stop", "bob")]
    assert jail.events(type="child.end")[0]["exit_code"] == 124
    assert [(it["by"], it["status"]) for it in fleet.control(run)["orders"]] == [("bob", "done")]
    assert fleet.order(f"runs/{run}/stop").status == 409
    assert fleet.order("runs/unknown/stop").status == 404
    assert run.encode() in fleet.server.get("/api/v1/admin-log").body


def test_held_actions_are_queued_and_answered(one_jail, fleet):
    jail = one_jail
    fleet.join(jail)
    jail.keys |= {"approvers": [str(fleet.public_key)]}
    jail.keys["rules"] = [*ASK_OUT, rule("approve", "process.exec", "echo*")]
    script = f"""
show(attempt(open, "out\\x1b[2J", "w"))
show(attempt(subprocess.run, ["/bin/echo", "--token", {hooked.SECRET!r}]))
"""
    keeper, run = begin(jail, script)
    action = fleet.held(run)
    assert action["approvable"] and action["rule"] == "approve-file-write"
    assert action["text"].startswith("file.write") and "\x1b" not in action["text"]
    assert fleet.order(f"approvals/{action['id']}/refuse").status in (200, 202)
    assert shown(keeper) == ["EACCES"] and fleet.outcome(run)["status"] == "done"
    assert fleet.order(f"approvals/{action['id']}/approve").status == 404
    action = fleet.held(run)
    assert "--token" in action["text"] and hooked.SECRET not in json.dumps(action)
    fleet.order(f"approvals/{action['id']}/approve")
    assert jail.finish(keeper).stdout.endswith('["ok"]\n') and fleet.queue(run) == []
    (given,) = jail.record()["run"]["approved_by"]
    assert given.startswith("bob via SHA256:")
    assert who(jail, "approval")[1:] == [("refused", "bob"), ("asked", None), ("given", given)]
    assert fleet.server.database.sql(f"SELECT id FROM control_holds WHERE run = '{run}'") == []


def test_the_queue_comes_in_pages(one_jail, fleet):
    fleet.join(one_jail)
    one_jail.keys["rules"] = ASK_OUT
    threads = (
        "[threading.Thread(target=attempt, args=(open, f'out{i}', 'w')).start() for i in 'abc']"
    )
    keeper, run = begin(one_jail, threads)
    until(lambda: len(fleet.queue(run)) == 3, "three actions")
    first = fleet.other.get(f"/api/v1/approvals?run={run}&limit=2").json
    second = fleet.other.get(f"/api/v1/approvals?run={run}&limit=2&cursor={first['next']}").json
    assert first["approvals"] + second["approvals"] == fleet.queue(run) and second["next"] is None
    assert fleet.other.get("/api/v1/approvals?cursor=x").status == 400
    assert fleet.other.get("/api/v1/approvals", key=fleet.ingest).status == 403
    keeper.terminate()
    one_jail.finish(keeper)


def test_the_policy_decides_whether_the_server_may_approve(one_jail, one_fleet):
    jail, fleet = one_jail, one_fleet
    fleet.join(jail)
    jail.keys["rules"] = ASK_OUT
    keeper, run = begin(jail, 'show(attempt(open, "out", "w"))')
    action = fleet.held(run)
    reply = fleet.order(f"approvals/{action['id']}/approve")
    assert not action["approvable"] and reply.status == 403

    def approve_unchecked():
        """As if the server forgot its own check. The run's next call may undo this."""
        fleet.server.database.sql("UPDATE control_holds SET approvable = 1")
        return fleet.order(f"approvals/{action['id']}/approve").status != 403

    until(approve_unchecked, "the order")
    order = fleet.outcome(run)
    assert order["status"] == "failed" and "not among the policy's approvers" in order["reason"]
    fleet.order(f"approvals/{fleet.held(run)['id']}/refuse")
    assert shown(keeper) == ["EACCES"] and jail.finish(keeper).returncode == 123
    assert operations(jail, "approval") == ["asked", "rejected", "refused"]


def test_the_server_is_one_approver_and_never_for_the_requester(one_jail, one_fleet):
    jail, fleet = one_jail, one_fleet
    fleet.join(jail)
    private, public = granting.key(jail, "carol")
    jail.flags += ["--principal", "Dave"]
    jail.keys |= {"approvers": [str(fleet.public_key), str(public)], "approvals_required": 2}
    jail.keys["rules"] = ASK_OUT
    keeper, run = begin(jail, 'show(attempt(open, "out", "w"))')
    for name in "dave", "erin", "frank":
        path = f"/api/v1/approvals/{fleet.held(run)['id']}/approve"
        fleet.server.post(path, key=fleet.new_key("approver", name))
        fleet.outcome(run)
    action = fleet.held(run)
    assert [it["status"] for it in fleet.control(run)["orders"]] == ["failed", "done", "failed"]
    assert action["approvals_needed"] == 1 and not jail.has("out")
    assert jail.run("approve", "--key", private, action["id"]).returncode == 0
    assert shown(keeper) == ["ok"] and jail.finish(keeper).returncode == 0
    assert jail.record()["run"]["approved_by"][0].startswith("erin via")


def test_a_quarantine_freezes_and_refuses_on_every_machine(one_jail, fleet, programs):
    jail = one_jail
    agent = fleet.join(jail)
    keeper, run = begin(jail, BEAT)
    until(lambda: beats(jail), "a beat")
    fleet.mark("quarantine", agent=agent.upper())
    fleet.await_state(run, "frozen")
    marks = fleet.other.get("/api/v1/containment?limit=1").json["marks"]
    assert [(it["kind"], it["target"], it["by"]) for it in marks] == [("quarantine", agent, "bob")]
    assert jail.run("release", agent).returncode == 1
    # The server hears of it as the warden does, which has then still to freeze the command.
    until(lambda: state(jail_of(keeper)[1]) == "t", "the freeze")
    frozen_at = beats(jail)
    with Jail(HOSTS[0], programs) as elsewhere, Relay(fleet.server) as relay:
        elsewhere.flags = [*fleet.options(relay.url), "--agent", agent]
        done = elsewhere.exec("touch", "ran")
        assert done.returncode == 126 and "across the fleet, by bob" in done.stderr
        relay.answer = relay.out
        assert elsewhere.exec("touch", "ran").returncode == 126 and not elsewhere.has("ran")
        assert beats(jail) == frozen_at

        fleet.mark("release", agent=agent)
        until(lambda: beats(jail) > frozen_at, "the run to go on")
        relay.answer = relay.forward
        assert elsewhere.exec("true").returncode == 0
        relay.answer = relay.out
        assert elsewhere.exec("true").returncode == 0
    keeper.terminate()
    jail.finish(keeper)
    assert who(jail) == [("quarantine", "bob"), ("release", "bob")]
    assert fleet.order("containment/release", agent=agent).status == 404


def test_a_sub_agent_is_frozen_even_if_its_own_calls_fail(one_jail, one_fleet):
    jail, fleet = one_jail, one_fleet
    with Relay(fleet.server) as relay:
        agent = fleet.join(jail, relay.url)
        relay.answer = lambda it: (
            relay.out(it) if it.is_call and "-s" in claims_of(it.body)["run"] else relay.forward(it)
        )
        child = f"[{str(jail.program)!r}, 'exec', '--', 'sh', '-c', 'echo [1]; sleep 60']"
        keeper, run = begin(jail, f"subprocess.run({child})")
        shown(keeper)
        fleet.mark("quarantine", agent=agent)
        (journal,) = jail.state.glob("v1/runs/*-s*/journal")
        until(lambda: '"operation":"quarantine"' in journal.read_text(), "the child's freezing")
        fleet.order(f"runs/{run}/stop")
        assert keeper.wait(15) == 124


@pytest.mark.parametrize("listed", [True, False])
def test_lifting_a_machines_own_quarantine_takes_an_approver(one_jail, one_fleet, listed):
    jail, fleet = one_jail, one_fleet
    agent = fleet.join(jail)
    jail.keys |= {"approvers": [str(fleet.public_key)] * listed, "fail_on": "none"}
    jail.keys["rules"] = [rule("deny", "file.write", "trap", contain="quarantine")]
    keeper, run = begin(jail, 'attempt(open, "trap", "w")')
    fleet.await_state(run, "frozen")
    fleet.mark("release", agent=agent)
    order = fleet.outcome(run)
    assert order["status"] == ("done" if listed else "failed")
    if not listed:
        assert jail.run("release", agent).returncode == 0
    assert keeper.wait(15) == 0 and who(jail)[-1] == ("release", "bob" if listed else None)


def test_a_revocation_stops_and_refuses_on_every_machine(one_jail, fleet, programs):
    jail = one_jail
    top = granting.issue(jail, next(NAMES), **granting.WORK)
    grant = granting.delegate(jail, top, "worker", **granting.WORK)
    jail.flags = [*fleet.options(), *granting.under(jail, grant)]
    keeper, run = begin(jail)
    links = [link["id"] for link in granting.shown(jail, grant)["links"]]
    assert fleet.control(run)["grant"] == links[1]
    fleet.mark("revoke", grant=links[0])
    assert keeper.wait(15) == 124 and who(jail) == [("revoke", "bob")]
    with Jail(HOSTS[0], programs) as elsewhere:
        elsewhere.flags = jail.flags
        done = elsewhere.exec("touch", "ran")
        assert done.returncode == 126 and "revoked" in done.stderr and not elsewhere.has("ran")
        assert who(elsewhere) == [("revoke", "bob")]


def test_sever_ends_sub_agents_and_a_mark_holds_for_later_runs(one_jail, fleet):
    jail = one_jail
    agent = fleet.join(jail)
    jail.keys["fail_on"] = "none"
    child = f"[{str(jail.program)!r}, 'exec', '--', 'sh', '-c', 'echo [1]; sleep 60']"
    for sever in (
        lambda run: fleet.order(f"runs/{run}/sever"),
        lambda _: fleet.mark("sever", agent=agent),
    ):
        keeper, run = begin(jail, f"show(*[subprocess.run({child}).returncode for _ in 'ab'])")
        shown(keeper)
        sever(run)
        assert shown(keeper) == [124, 126]
        assert jail.finish(keeper).returncode == 0 and who(jail) == [("sever", "bob")]
        journal = jail.state / "v1/runs" / jail.events(type="child.end")[0]["target"] / "journal"
        assert '"approver":"bob"' in journal.read_text()
    assert jail.exec(jail.program, "exec", "--", "true").returncode == 126
    fleet.mark("release", agent=agent)
    assert jail.exec(jail.program, "exec", "--", "true").returncode == 0


@pytest.mark.parametrize("fleet", ["postgres"], indirect=True)
def test_an_order_waits_for_a_run_whose_replica_was_killed(one_jail, fleet, port):
    jail = one_jail
    with Server(jail, fleet.server.database, key=fleet.server.key, port=port) as replica:
        fleet.join(jail, replica.url)
        keeper, run = begin(jail)
        replica.stop(signal.SIGKILL)
    with ThreadPoolExecutor() as pool:
        pool.submit(fleet.order, f"runs/{run}/stop")
        until(lambda: fleet.control(run)["orders"], "the order")
        with Server(jail, fleet.server.database, key=fleet.server.key, port=port):
            assert keeper.wait(30) == 124 and who(jail) == [("stop", "bob")]


def test_a_suspended_keeper_and_a_hooks_obey(one_jail, one_fleet):
    jail, fleet = one_jail, one_fleet
    agent = fleet.join(jail)
    keeper, run = begin(jail)
    os.kill(keeper.pid, signal.SIGSTOP)
    until(lambda: state(keeper.pid) == "T", "its stop")
    fleet.order(f"runs/{run}/stop")
    assert keeper.wait(15) == 124
    talk = hooked.Conversation(jail, "codex", *jail.flags)
    assert talk.shell("ls") is None
    fleet.mark("quarantine", agent=agent)
    until(lambda: "quarantine" in (talk.shell("ls") or ""), "a refusal")
    talk.end()
