"""Stop, quarantine, sever and revoke: by hand, by a rule, by drift and by an anomaly."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from controlling import begin_python, held, operations, rule, shown, until
from granting import WORK, issue, under
from test_terminal import PROMPT, console

__all__ = ["console"]

# Each of these adds to the file through a descriptor that is open already, which nothing traps.
RESTLESS = r"""
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>
static int beats;
static void *beat(void *unused) {
    for (;; usleep(500))
        write(beats, ".", 1);
}
int main(void) {
    timer_t timer;
    pthread_t thread;
    beats = open("beats", O_WRONLY | O_CREAT | O_APPEND, 0644);
    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0)
        for (setsid();; usleep(200)) {
            write(beats, ".", 1);
            if (fork() > 0)
                _exit(0);
        }
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL,
                                                     .sigev_signo = SIGCONT}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, 0);
    pthread_create(&thread, 0, beat, 0);
    close(open("started", O_CREAT, 0644));
    pthread_exit(0);
}
"""


def is_beating(jail):
    before = (jail.workspace / "beats").stat().st_size
    time.sleep(0.1)
    return (jail.workspace / "beats").stat().st_size > before


def start_restless(jail):
    jail.put("src/restless.c", RESTLESS)
    jail.outside("cc -w -pthread -o src/restless src/restless.c")
    keeper = jail.start(*jail.words("src/restless"))
    jail.wait_for("started")
    until(lambda: is_beating(jail), "a beat")
    return keeper


def succeeds(jail, *words):
    done = jail.run(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1][0]


def test_quarantine_freezes_all_until_release_and_stop_ends_it(jail):
    jail.flags = ["--agent", "worker"]
    keeper = start_restless(jail)
    assert json.loads(succeeds(jail, "quarantine", "--json", "other"))["runs"] == 0
    assert json.loads(succeeds(jail, "quarantine", "--json", "Worker"))["runs"] == 1
    assert not is_beating(jail)
    succeeds(jail, "release", "worker")
    until(lambda: is_beating(jail), "the thaw")
    succeeds(jail, "stop", "last")
    assert not is_beating(jail)
    done = jail.finish(keeper)
    assert done.returncode == 124 and "agent-sandbox release worker" in done.stderr
    assert operations(jail, "containment") == ["quarantine", "release", "stop"]
    assert jail.run("stop", "last").returncode == 1


def test_a_thawed_run_goes_on_as_if_nothing_had_happened(jail):
    keeper = jail.begin(">started; until [ -e go ]; do sleep 0.01 || exit 9; done; echo done")
    jail.wait_for("started")
    for _ in range(3):
        succeeds(jail, "quarantine", "default")
        succeeds(jail, "release", "default")
    jail.put("go", "")
    done = jail.finish(keeper)
    assert (done.returncode, done.stdout) == (0, "done\n")


def test_the_parent_of_a_vfork_freezes_too(one_jail):
    jail = one_jail
    jail.put(
        "src/waits.c",
        'main() { if (!vfork()) { creat("started", 0644); while (access("go", 0)); _exit(0); }'
        "return 0; }",
    )
    jail.outside("cc -w -std=gnu89 -o src/waits src/waits.c")
    keeper = jail.start(*jail.words("src/waits"))
    jail.wait_for("started")
    succeeds(jail, "quarantine", "default")
    jail.put("go", "")
    succeeds(jail, "release", "default")
    jail.finish(keeper)
    assert operations(jail, "containment") == ["quarantine", "release"]
    assert keeper.returncode == 0


def test_a_process_under_a_debugger_does_not_outrun_a_quarantine(one_jail):
    script = """
import ctypes
beats = os.open("beats", os.O_WRONLY | os.O_CREAT)
if os.fork() == 0:
    show(ctypes.CDLL(None).ptrace(0, 0, 0, 0))
    while os.write(beats, b"."):
        time.sleep(0.001)
time.sleep(30)
"""
    keeper = begin_python(one_jail, script)
    assert shown(keeper) == [0]
    succeeds(one_jail, "quarantine", "default")
    assert not is_beating(one_jail)
    keeper.send_signal(signal.SIGTERM)
    assert one_jail.finish(keeper).returncode == 124


def test_quarantine_outlasts_the_run_and_a_damaged_mark_still_holds(one_jail):
    jail = one_jail
    jail.flags = ["--agent", "worker"]
    succeeds(jail, "quarantine", "worker")
    (listed,) = json.loads(succeeds(jail, "quarantine", "--json"))["contained"]
    assert (listed["agent"], listed["measure"]) == ("worker", "quarantine")
    for mark in (jail.state / "v1/contained").iterdir():
        assert json.loads(mark.read_text())["format"] == "agent-sandbox.containment/1"
        mark.write_text("")
    done = jail.exec("touch", "ran")
    assert (done.returncode, jail.has("ran")) == (126, False)
    assert "agent-sandbox release worker" in done.stderr
    assert jail.events(type="command.start", rule="builtin.quarantine")
    succeeds(jail, "release", "worker")
    assert jail.run("release", "worker").returncode == 1
    assert jail.exec("true").returncode == 0


def test_no_run_that_is_starting_slips_past_a_quarantine(one_jail):
    jail = one_jail
    jail.put("beats", "")
    command = jail.script("exec >>beats; while echo; do read -t 0.002 <> <(:); done")
    runs = [jail.start("exec", "--", *command) for _ in range(6)]
    succeeds(jail, "quarantine", "default")
    until(lambda: len(json.loads(succeeds(jail, "runs", "--json"))["runs"]) == 6, "every run")
    assert not is_beating(jail) and not is_beating(jail)
    for run in runs:
        run.send_signal(signal.SIGTERM)
        assert jail.finish(run).returncode in (124, 126, -signal.SIGTERM)


OFFENCE = "exec 3>after; : <secret; echo escaped >&3; sleep 30"


def test_a_rule_stops_the_run_before_the_offender_goes_on(jail):
    jail.put("secret", "")
    jail.keys["rules"] = [rule("deny", "file.read", "secret", contain="stop", id="trap")]
    done = jail.c(
        "#include <fcntl.h>\n#include <unistd.h>\n"
        'int main(void) { int fd = creat("after", 0644); open("secret", 0); write(fd, "x", 1); }'
    )
    assert (done.returncode, jail.text("after")) == (124, "")
    assert "trap" in done.stderr
    (event,) = jail.events(type="containment", operation="stop", rule="rules")
    assert jail.events(index=event["cause"])[0]["target"] == "secret"


def test_a_rule_quarantines_the_agent_in_all_its_runs(one_jail):
    jail = one_jail
    jail.put("secret", "")
    jail.put("beats", "")
    beat = "while :; do echo >>beats; sleep 0.005; done"
    other = jail.start("exec", "--agent", "worker", "--", "sh", "-c", beat)
    until(lambda: is_beating(jail), "a beat")
    jail.flags = ["--agent", "worker"]
    jail.keys["rules"] = [rule("deny", "file.read", "secret", contain="quarantine")]
    keeper = jail.begin(OFFENCE)
    for run in keeper, other:
        assert b"frozen" in run.stderr.readline()
    until(lambda: not is_beating(jail), "the freeze")
    assert jail.text("after") == ""
    for run in keeper, other:
        run.kill()
    assert jail.exec("true").returncode == 126


def test_a_command_that_never_started_is_contained_too(one_jail):
    one_jail.keys["rules"] = [rule("deny", "process.exec", "uname*", contain="quarantine")]
    assert one_jail.exec("uname").returncode == 126
    assert "quarantined" in one_jail.exec("true").stderr


def test_drift_and_anomalies_contain(one_jail):
    jail = one_jail
    jail.keys["anomalies"] = {"rapid_file_access": {"threshold": 3, "respond": "stop"}}
    for number in range(9):
        jail.put(f".env.{number}", "")
    done = jail.sh("for name in .env.*; do : <$name; echo $name; done")
    assert (done.returncode, len(done.stdout.split())) == (124, 2)
    assert jail.events(type="containment", rule="anomalies.rapid_file_access")

    steps = [{"action": "process.exec", "target": "*"}, {"action": "file.read", "target": "src/**"}]
    plan = {"purpose": "idle", "steps": steps, "drift": {"threshold": 1, "respond": "stop"}}
    jail.flags = ["--plan", jail.put(jail.root / "plan.yaml", json.dumps(plan))]
    done = jail.sh("echo >stray; echo on")
    assert (done.returncode, done.stdout, jail.has("stray")) == (124, "", False)
    assert jail.events(type="containment", rule="plan.drift")


def test_revoking_a_grant_ends_its_runs_and_refuses_the_next(jail):
    grant = issue(jail, **WORK)
    jail.flags = under(jail, grant)
    keeper = start_restless(jail)
    succeeds(jail, "grant", "revoke", grant)
    assert not is_beating(jail)
    assert jail.finish(keeper).returncode == 124
    assert operations(jail, "containment") == ["revoke"]
    done = jail.exec("true")
    assert done.returncode == 126 and "revoked" in done.stderr


def test_a_rule_revokes_and_expiry_ends_even_a_suspended_run(one_jail):
    jail = one_jail
    jail.put("secret", "")
    jail.flags = under(jail, issue(jail, **WORK))
    jail.keys["rules"] = [rule("deny", "file.read", "secret", contain="revoke")]
    assert (jail.sh(OFFENCE).returncode, jail.text("after")) == (124, "")
    assert jail.exec("true").returncode == 126

    jail.flags = under(jail, issue(jail, "brief", "--ttl", "2s", **WORK))
    keeper = jail.start(*jail.words("sh", "-c", "echo; sleep 30"))
    # On a slow machine the grant may expire at any point before the keeper is suspended.
    if started := keeper.stdout.readline():
        keeper.send_signal(signal.SIGSTOP)
        if "its grant expired" in max(jail.state.glob("v1/runs/*/journal")).read_text():
            keeper.send_signal(signal.SIGCONT)
    done = jail.finish(keeper, timeout=20)
    assert done.returncode in ([124] if started else [124, 126]) and "expired" in done.stderr


def start_tree(jail):
    """Three levels, of which the lowest beats. The top says how its sub-agents ended."""
    jail.env["PATH"] += f":{jail.program.parent}"
    jail.put("beats", "")
    jail.put("src/low", "while :; do echo >>beats; sleep 0.005; done")
    jail.put("src/middle", "agent-sandbox exec --agent low -- sh src/low; sleep 30")
    keeper = jail.begin(
        "agent-sandbox exec --agent middle -- sh src/middle; echo $?\n"
        "agent-sandbox exec -- true; echo $?"
    )
    until(lambda: is_beating(jail), "a beat")
    return keeper, min(run.name for run in (jail.state / "v1/runs").iterdir())


def test_sever_ends_the_subtree_and_outlasts_the_run(jail):
    jail.flags = ["--agent", "top"]
    keeper, top = start_tree(jail)
    succeeds(jail, "sever", top)
    assert not is_beating(jail)
    assert jail.finish(keeper).stdout == "124\n126\n"
    assert operations(jail, "containment") == ["sever"]
    again = "agent-sandbox exec -- true; echo $?"
    assert jail.sh(again).stdout == "126\n"
    succeeds(jail, "release", "top")
    assert jail.sh(again).stdout == "0\n"


@pytest.mark.parametrize("ending", ["stop", "revoke"])
def test_containment_reaches_every_level_of_a_tree(one_jail, ending):
    jail = one_jail
    grant = issue(jail, "top", **WORK)
    jail.flags = under(jail, grant)
    keeper, top = start_tree(jail)
    for agent, runs in ("top", 3), ("middle", 2), ("top/middle/low", 1):
        assert json.loads(succeeds(jail, "quarantine", "--json", agent))["runs"] == runs
        assert not is_beating(jail)
        succeeds(jail, "release", agent)
    until(lambda: is_beating(jail), "the thaw")
    succeeds(jail, *(["stop", top] if ending == "stop" else ["grant", "revoke", grant]))
    assert not is_beating(jail)
    assert jail.finish(keeper).returncode == 124
    ended = json.loads(succeeds(jail, "runs", "--json"))["runs"]
    assert [run["exit_code"] for run in ended] == [124] * 3


def test_a_rule_of_the_parent_contains_the_parent_for_what_a_child_did(one_jail):
    jail = one_jail
    jail.env["PATH"] += f":{jail.program.parent}"
    jail.put("secret", "")
    jail.put("src/child", OFFENCE)
    jail.keys["rules"] = [rule("deny", "file.read", "secret", contain="stop")]
    done = jail.sh("agent-sandbox exec -- bash src/child; sleep 30")
    assert (done.returncode, jail.text("after")) == (124, "")


def test_a_sandbox_cannot_have_another_agent_quarantined(one_jail):
    jail = one_jail
    jail.env["PATH"] += f":{jail.program.parent}"
    trap = rule("deny", "process.exec", "uname*", contain="quarantine")
    jail.put("trap.yaml", json.dumps({"rules": [trap]}))
    jail.sh("agent-sandbox exec --agent victim --policy trap.yaml -- uname")
    assert "victim" not in succeeds(jail, "quarantine")
    succeeds(jail, "exec", "--agent", "victim", "--", "true")


def test_an_approval_that_comes_during_a_quarantine_waits_for_the_release(one_jail):
    jail = one_jail
    jail.keys["rules"] = [rule("approve", "file.write", "out")]
    keeper = jail.begin("mkdir out")
    request = held(jail)
    succeeds(jail, "quarantine", "default")
    succeeds(jail, "approve", request["id"])
    time.sleep(0.1)
    assert not jail.has("out")
    succeeds(jail, "release", "default")
    assert (jail.finish(keeper).returncode, jail.has("out")) == (0, True)


def test_quarantine_cuts_an_open_connection(one_jail):
    jail = one_jail
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        jail.keys |= {"allow_network": True, "network": {"host_ports": [port]}}
        script = f"client = socket.create_connection(('127.0.0.1', {port}))\n"
        keeper = begin_python(jail, script + "client.send(b'\\0\\1\\2\\n'); time.sleep(30)")
        server.settimeout(20)
        with server.accept()[0] as peer:
            peer.settimeout(20)
            assert peer.recv(4)
            succeeds(jail, "quarantine", "default")
            with contextlib.suppress(ConnectionResetError):
                assert peer.recv(1) == b""
    succeeds(jail, "stop", "last")
    assert jail.finish(keeper).returncode == 124


def test_a_stop_does_not_queue_behind_the_sandboxs_requests(one_jail):
    """A sub-agent's policy can take the keeper half a second to read."""
    jail = one_jail
    script = """
clients = [dial() for _ in range(50)]
show(authorize("app.call", "all are accepted"))
sys.stdin.readline()
for client in clients:
    client.send(b'{"request": "authorize", "action": "tool.call", "target": "a"}')
open("sent", "w")
time.sleep(600)
"""
    keeper = begin_python(jail, script, stdin=subprocess.PIPE)
    shown(keeper)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.connect(str(next(jail.state.glob("v1/runs/*/control"))))
        succeeds(jail, "pending")
        keeper.send_signal(signal.SIGSTOP)
        until(lambda: state_of(keeper.pid) == "T", "the keeper to stop")
        os.write(keeper.stdin.fileno(), b"\n")
        jail.wait_for("sent")
        control.send(b'{"request": "stop"}')
        keeper.send_signal(signal.SIGCONT)
        jail.finish(keeper)
    types = [event["type"] for event in jail.events()]
    assert types[: types.index("containment")].count("tool.call") <= 1


def test_a_keeper_that_is_blocked_on_output_or_stopped_still_obeys(one_jail):
    jail = one_jail
    script = "yes & exec 3>beats; >started; while sleep 0.005; do echo >&3; done"
    keeper = jail.begin(script, stderr=subprocess.STDOUT)
    jail.wait_for("started")
    succeeds(jail, "quarantine", "default")
    succeeds(jail, "release", "default")
    until(lambda: is_beating(jail), "the thaw")
    keeper.send_signal(signal.SIGSTOP)
    until(lambda: state_of(keeper.pid) == "T", "the stop")
    succeeds(jail, "stop", "last")
    assert not is_beating(jail)
    assert jail.finish(keeper).returncode == 124


def suspend_at(console):
    """Leaves a run suspended, with a process that Ctrl-Z does not reach. Returns its keeper."""
    console.run(
        "setsid sh -c 'while :; do echo >>beats; sleep 0.005; done' &\n"
        'until [ -s beats ]; do sleep 0.01; done; echo ready; read line; echo "got $line"'
    )
    console.expect("ready")
    console.send("\x1a")
    console.expect("Stopped")
    console.send("echo keeper=$(jobs -p).\n")
    return int(console.expect(r"keeper=\d+\.").rsplit("=")[-1][:-1])


def test_a_suspended_keeper_obeys_and_stays_suspended(console):
    jail = console.jail
    keeper = suspend_at(console)
    succeeds(jail, "quarantine", "default")
    assert not is_beating(jail)
    succeeds(jail, "release", "default")
    until(lambda: is_beating(jail), "the thaw")
    until(lambda: state_of(keeper) == "T", "the keeper to stop again")
    console.send("jobs; fg\n")
    until(lambda: state_of(keeper) != "T", "the keeper to go on")
    console.send("on\n")
    console.expect("got on")
    assert console.status() == 0

    (jail.workspace / "beats").unlink()
    suspend_at(console)
    succeeds(jail, "stop", "last")
    assert not is_beating(jail)
    console.expect("by hand")


def test_ctrl_c_ends_a_frozen_run(console):
    console.run("echo ready; sleep 30")
    console.expect("ready")
    succeeds(console.jail, "quarantine", "default")
    console.send("\x03")
    assert PROMPT not in console.expect("by hand")
    assert console.status() == 124
