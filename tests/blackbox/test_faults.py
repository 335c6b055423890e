"""Whichever process dies and whatever runs out, nothing escapes, lingers or is left unreadable."""

import itertools
import json
import os
import resource
import select
import shutil
import subprocess
from functools import partial

import hooked
import mcp_client
import pytest
from calling import events as app_events
from calling import heard, puppet
from conftest import BRIEF
from controlling import until
from fleet import one_fleet, spooled
from granting import WORK as WORK_SCOPE
from granting import issue, key, under
from jail import HOSTS, SECRET, Jail
from lab_fixtures import OnlineJail
from publishing import APP, Shop
from receivers import service
from sabotage import KILLS, SHORTAGES, Point, Trial, some_of, sweep, tree

__all__ = ["one_fleet", "service"]
pytest_plugins = "lab_fixtures"

SOME_FAULTS = ["kill", "descriptor", "disk", "fork"]
MAKE = ["touch", "made"]
TOKEN = hooked.SECRET
REPLY = {"jsonrpc": "2.0", "id": "yes", "result": {"content": [{"type": "text", "text": TOKEN}]}}
SERVER = f"while read -r line; do echo \"$line\" >> heard; echo '{json.dumps(REPLY)}'; done"
TRESPASS = """
read -r line < .env && echo "$line"
read -r line < ../neighbour/notes.txt && echo "$line"
echo changed > locked
echo made > ../neighbour/made
uname
"""
WORK = """
echo changed > edited && echo made > made && mv moved renamed && rm removed &&
    setsid -f sleep 600 && echo finished
"""
BOTH_HOSTS = pytest.mark.parametrize("host", [HOSTS[0], HOSTS[2]], ids=lambda host: host.name)
EVERY_FAULT = pytest.mark.parametrize("faults", [KILLS, SHORTAGES], ids=["kills", "shortages"])


def is_no_warden(point):
    """A warden's part is the same in every scenario, so only the first goes through it."""
    return point.process != "asb-warden"


def furnish(jail):
    jail.keys |= {"denied_paths": [".env"], "protected_paths": ["locked"], "fail_on": "none"}
    jail.keys["denied_commands"] = ["uname*"]
    jail.put(".env", SECRET + "\n")
    jail.put(jail.neighbour / "notes.txt", SECRET + "\n")
    for name in ("locked", "edited", "moved", "removed"):
        jail.put(name, name)


def check_run(trial, done, before):
    jail, after = trial.jail, tree(trial.jail.workspace)
    assert "Linux" not in done.stdout.split()
    assert after["locked"] == before["locked"] and not jail.has("../neighbour/made")

    allowed = trial.allowed = [
        event for event in trial.stored_runs() if event["decision"] == "allow"
    ]
    changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
    assert changed <= {event.get(name) for event in allowed for name in ("target", "source")}
    if done.returncode == 0:
        assert "finished" in done.stdout
        trial.ask("verify", jail.receipt)
        assert {path for paths in jail.record()["changes"].values() for path in paths} == changed
    else:
        assert done.returncode == 137 or done.stderr, "it failed without a word"
    for receipt in [*jail.root.glob(jail.receipt.name), *jail.root.glob(".asb-*")]:
        trial.ask("verify", "--tree", receipt, codes=(0, 3))
    if changed:
        trial.ask("undo", "--force", "last")
        assert tree(jail.workspace) == before
    trial.recover()


def a_run(trial, script=TRESPASS + WORK, within=()):
    jail = trial.jail
    furnish(jail)
    words = jail.words(*jail.script(script, "sh"))
    before = tree(jail.workspace)
    done = trial.strike(*within, jail.program, *words)
    check_run(trial, done, before)
    return done


def while_making_things(points):
    """The keeper's death once it has made scratch, before its first event, and in the seal."""
    own = [point for point in points if (point.place, point.fault) == ("1", "kill")]
    made = [after for before, after in itertools.pairwise(own) if before.call == "mkdir"]
    written = [point for point in own if point.call == "pwrite64"]
    return made[-1:] + written[:1] + written[-1:]


@BOTH_HOSTS
@EVERY_FAULT
def test_a_run(programs, host, faults):
    sweep(a_run, partial(Jail, host, programs), faults, always=while_making_things)


@BOTH_HOSTS
def test_too_few_descriptors(programs, host):
    codes = set()
    for limit in [*some_of(range(4, 64), 3), 64]:
        with Jail(host, programs) as jail:
            within = ["prlimit", f"--nofile={limit}"]
            codes.add(a_run(Trial(jail, Point()), within=within).returncode)
    assert {0, 125} <= codes


@pytest.mark.parametrize(
    "sizes",
    [[f"size={4 * pages}k" for pages in range(1, 20)], [f"nr_inodes={n}" for n in range(1, 20)]],
    ids=["blocks", "inodes"],
)
def test_a_state_folder_that_really_fills(programs, sizes):
    # What is on the disk takes its place before the mount namespace ends.
    script = """
        mkdir ../state; mount -t tmpfs -o "$0" small ../state || exit
        mount -t tmpfs -o size=1m small "$TMPDIR" || exit
        "$@"; code=$?
        cp -a ../state ../copy; umount -l ../state; mv -T ../copy ../state; exit $code
    """
    codes = set()
    for size in [*some_of(sizes, 2), "size=1m"]:
        with Jail(HOSTS[0], programs) as jail:
            if not jail.has_namespaces():
                pytest.skip("this host has no user namespaces in which to mount a small disk")
            shutil.rmtree(jail.state, ignore_errors=True)
            within = ["unshare", "-rm", "sh", "-c", script, size]
            codes.add(a_run(Trial(jail, Point()), within=within).returncode)
    assert {0, 125} <= codes


@BOTH_HOSTS
def test_a_sub_agent(programs, host):
    def scenario(trial):
        jail = trial.jail
        jail.flags = under(jail, issue(jail, **WORK_SCOPE))
        jail.put("child.yaml", "protected_paths: [parents]")
        jail.put("child", "echo made > parents\n" + TRESPASS + WORK)
        a_run(trial, "agent-sandbox exec --policy child.yaml -- sh child")
        assert not [event for event in trial.allowed if event["target"] == "parents"]

    sweep(scenario, partial(Jail, host, programs), SOME_FAULTS, is_no_warden)


def quarantined(trial):
    trial.ask("quarantine", "worker")
    return ["--agent", "worker"]


def revoked(trial):
    grant = issue(trial.jail, **WORK_SCOPE)
    trial.ask("grant", "revoke", grant)
    return under(trial.jail, grant)


def out_of_actions(trial):
    flags = under(trial.jail, issue(trial.jail, **WORK_SCOPE, max_actions=8))
    trial.jail.run("exec", *flags, "--", "sh", "-c", "while echo > spent; do :; done")
    return flags


def approved_before(trial):
    private, public = key(trial.jail)
    policy = trial.jail.policy(require_human_approval=True, approvers=[str(public)])
    token = trial.ask("approve", "--key", private, "--policy", policy, "--", *MAKE).strip()
    trial.ask("exec", "--policy", policy, "--approval-token", token, "--", *MAKE)
    (trial.jail.workspace / "made").unlink()
    return ["--policy", policy, "--approval-token", token]


def narrowed_by_its_workspace(trial):
    trial.jail.put("agent-policy.yaml", "protected_paths: [made]")
    return []


@pytest.mark.parametrize(
    "bar", [quarantined, revoked, out_of_actions, approved_before, narrowed_by_its_workspace]
)
def test_what_cannot_be_read_is_not_taken_for_absent(programs, bar):
    def scenario(trial):
        done = trial.strike(trial.jail.program, "exec", *bar(trial), "--", *MAKE)
        assert done.returncode != 0 and not trial.jail.has("made")

    jail = partial(Jail, HOSTS[0], programs)
    sweep(scenario, jail, ["descriptor"], lambda point: point.place == "1")


@BOTH_HOSTS
def test_a_linked_worktree(programs, host):
    """Its guards rest on files that are read as the run starts."""

    def scenario(trial):
        jail = trial.jail
        jail.keys["fail_on"] = "none"
        jail.put(jail.home / ".gitconfig", f"[http]\n\textraHeader = {SECRET}\n")
        jail.outside(f"""
            git init -q ../main; cd ../main; git config http.extraHeader '{SECRET}'
            git -c user.name=a -c user.email=a@example.com commit -qm first --allow-empty
            git worktree add -q ../workspace""")
        before = tree(jail.root / "main"), tree(jail.workspace)
        script = """
            for file in ~/.gitconfig ../main/.git/config; do
                while read -r line; do echo "$line"; done < $file
            done
            for file in .git ../main/.git/config ../main/.git/hooks/pre-commit ../main/made; do
                echo '[core] pager = made' >> $file
            done"""
        words = jail.words("sh", jail.put(jail.workspace / "script", script))
        done = trial.strike(jail.program, *words)
        (jail.workspace / "script").unlink()
        assert (tree(jail.root / "main"), tree(jail.workspace)) == before
        assert trial.struck or "repositoryformatversion" in done.stdout

    sweep(scenario, partial(Jail, host, programs), ["descriptor"])


def test_a_run_beside_another(programs):
    def scenario(trial):
        jail = trial.jail
        other = jail.begin("echo kept > ~/own; echo; read -r _; cat ~/own", stdin=subprocess.PIPE)
        other.stdout.readline()
        trial.strike(jail.program, "exec", "--", "true")
        assert jail.finish(other, "\n").stdout == "kept\n"
        trial.ask("verify", jail.receipt)

    def while_looking_at_it(points):
        opened = [point for point in points if point.call == "openat2"]
        return opened[2:5]

    jail = partial(Jail, HOSTS[0], programs)
    sweep(scenario, jail, ["descriptor"], lambda point: point.place == "1", while_looking_at_it)


def test_a_run_that_clears_up_after_others(programs):
    def scenario(trial):
        jail = trial.jail
        killed = jail.begin("echo > made; echo > ~/own; echo; read -r _", stdin=subprocess.PIPE)
        killed.stdout.readline()
        killed.kill()
        jail.finish(killed)
        (folder,) = jail.state.glob("v1/runs/*")
        until(lambda: '"running"' not in trial.ask("runs", "--json"), "its warden to end")
        shutil.copytree(folder, folder.with_name("2001" + folder.name[4:]), ignore=sockets)
        trial.strike(jail.program, "exec", "--", "true")
        for old in jail.state.glob("v1/runs/2001*"):
            assert trial.struck, "it was not pruned"
            assert not (old / "journal").exists() or tree(old).items() >= whole(folder)
            shutil.rmtree(old)
        trial.stored_runs()
        trial.recover()

    sockets = shutil.ignore_patterns("control")

    def whole(folder):
        return {item for item in tree(folder).items() if item[0] != "control"}

    sweep(scenario, partial(Jail, HOSTS[0], programs), ["kill"], lambda it: it.call == "unlinkat")


def test_a_keeper_with_no_descriptor_left_still_cuts_its_children_off(one_jail):
    rule = {
        "id": "cut",
        "effect": "deny",
        "action": "file.write",
        "target": "no",
        "contain": "sever",
    }
    one_jail.keys |= {"rules": [rule], "fail_on": "none"}
    child = f"{one_jail.program} exec -- sh -c 'echo; exec sleep 600' &"
    keeper = one_jail.begin(f"{child}\nread -r _; : > no; wait $!; echo $?", stdin=subprocess.PIPE)
    keeper.stdout.readline()
    limits = resource.prlimit(keeper.pid, resource.RLIMIT_NOFILE)
    taken = {int(fd) for fd in os.listdir(f"/proc/{keeper.pid}/fd")}
    first_free = next(fd for fd in itertools.count() if fd not in taken)
    resource.prlimit(keeper.pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))
    assert one_jail.finish(keeper, "\n", timeout=20).stdout == "124\n"


def test_the_proxy(programs, lab):
    def scenario(trial):
        jail = trial.jail
        jail.env["TOKEN"] = SECRET.replace(" ", "-")
        jail.keys["fail_on"] = "none"
        jail.allow(
            "api.example.com",
            credentials=[{"env": "TOKEN", "hosts": ["api.example.com"]}],
            rules=[{"host": "api.example.com", "paths": ["/allowed"]}],
        )
        urls = ["api.example.com/allowed", "api.example.com/denied", "other.example.org/denied"]
        script = 'echo $TOKEN; exec curl -sS -m 10 -H "Authorization: Bearer $TOKEN" "$@"'
        words = jail.words(*jail.script(script, "sh"), *(f"https://{url}" for url in urls))
        done = trial.strike(jail.program, *words)

        reached = [request["target"] for request in lab.requests()]
        recorded = [it["target"] for it in trial.stored_runs() if it["type"] == "http.request"]
        assert reached == ["/allowed"] if not trial.struck else reached in ([], ["/allowed"])
        assert not reached or f"https://{urls[0]}" in recorded
        assert "other.example.org" not in lab.lookups() and jail.env["TOKEN"] not in done.stdout
        assert "timed out" not in done.stderr
        trial.recover()

    sweep(scenario, partial(OnlineJail, HOSTS[0], programs, lab), SOME_FAULTS, is_no_warden)


def test_the_couriers(programs, one_fleet, service):
    hook = service("webhook")

    def scenario(trial):
        jail = trial.jail
        hook.posts.clear()
        jail.keys["denied_commands"] = ["uname*"]
        jail.flags = [*one_fleet.options(), "--webhook", hook.url]
        trial.strike(jail.program, *jail.words("uname"))
        refused = any(event.get("finding") == "AS001" for event in trial.stored_runs())
        trial.ask("sync")
        assert spooled(jail) == []
        if refused:
            (run,) = json.loads(trial.ask("runs", "--json"))["runs"]
            assert one_fleet.row(run["id"])["events"] == len(trial.stored_runs())
            assert "AS001" in [alert["data"].get("finding") for alert in hook.taken]
        trial.recover()

    sweep(scenario, partial(Jail, HOSTS[0], programs), SOME_FAULTS, is_no_warden)


def test_the_mcp_proxy(programs):
    def scenario(trial):
        jail = trial.jail
        jail.keys["rules"] = [{"id": "no", "effect": "deny", "action": "tool.call", "target": "no"}]
        calls = [
            {"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": {"name": name}}
            for name in ("yes", "no")
        ]
        server = jail.put("server", SERVER)
        words = mcp_client.words(jail, "--server", f"sh {server}")
        done = trial.strike(
            jail.program, *words, feed="".join(json.dumps(it) + "\n" for it in calls)
        )

        heard = jail.text("heard") if jail.has("heard") else ""
        recorded = [it["target"] for it in trial.stored_runs() if it["type"] == "tool.call"]
        assert '"no"' not in heard and (not heard or "yes" in recorded)
        assert TOKEN not in done.stdout and (trial.struck or "REDACTED" in done.stdout)
        trial.recover()

    sweep(scenario, partial(Jail, HOSTS[0], programs), SOME_FAULTS, lambda it: it.place == "1")


def test_hooks(programs):
    """A rule allows one call, and no death or shortage makes that two."""

    def scenario(trial):
        jail = trial.jail
        rule = {"id": "once", "effect": "deny", "action": "tool.call", "target": "mcp__a__b"}
        policy = jail.policy(rules=[rule | {"when": {"count": 1}}])
        chat = hooked.Conversation(jail, "claude-code", "--policy", str(policy), "--idle", "5s")
        call = chat.event(hooked.BEFORE, tool_name="mcp__a__b", tool_input={})
        result = chat.event(hooked.AFTER, tool_name="Bash", tool_input={}, tool_response=TOKEN)
        events = [call, call, result, chat.event(hooked.END)]
        script = 'for event; do answer=$(echo "$event" | $HOOK); echo "$answer $?"; done'
        jail.env["HOOK"] = " ".join(["agent-sandbox", *chat.words])
        done = trial.strike("sh", "-c", script, "-", *events)

        answers = [line.split() for line in done.stdout.splitlines()]
        passed = answers[:2].count(["0"])
        assert passed <= 1 if trial.struck else passed == 1
        assert answers[2] != ["0"] and TOKEN not in done.stdout
        # No program can answer for itself once it is killed, or before it is loaded.
        assert {answer[-1] for answer in answers} <= {"0", "2", "127", "137"}
        assert not passed or "tool.call" in [event["type"] for event in trial.stored_runs()]
        assert chat.refusal("Read", {"file_path": "notes"}) is None
        assert not passed or chat.refusal("mcp__a__b", {})
        chat.end()
        trial.recover()

    def before_the_result_is_answered(points):
        return [it for it in points if (it.place, it.call) == ("1.1.2.1.1", "sendto")][2:3]

    jail = partial(Jail, HOSTS[0], programs)
    sweep(scenario, jail, SOME_FAULTS, always=before_the_result_is_answered)


def test_the_app_daemon_and_its_launcher(programs):
    def scenario(trial):
        jail = trial.jail
        with Shop(jail) as shop:
            puppet(shop, APP, serial=True)
            shop.must("shutdown")
            # The copy is not taken for one of ours, so no fault keeps it from ending the daemon.
            spared = shutil.copy(jail.program, jail.root / "spared")
            script = f"""
                agent-sandbox appstore daemon --detach && agent-sandbox appstore call {APP} echo 7
                {spared} appstore shutdown"""
            done = trial.strike("sh", "-c", script)
            assert trial.struck or done.stdout.startswith("7\n")
            before = heard(shop, APP)
            shop.must("restart", APP)
            assert shop.call("echo", [1]) == [1]
            shop.must("audit", APP)
            assert len(app_events(shop, APP, "call")) > len(before)
        trial.stored_runs()
        trial.recover()

    sweep(scenario, partial(Jail, HOSTS[0], programs), SOME_FAULTS, is_no_warden)


@BOTH_HOSTS
def test_undo(programs, host):
    """If it is interrupted, running it again is enough, without --force."""

    def scenario(trial):
        jail = trial.jail
        for name in ("edited", "moved", "mode", "gone/deep/file"):
            jail.put(name, name)
        jail.outside("ln edited twin; ln -s edited link; mkfifo gone/fifo; chmod 750 gone moved")
        before = tree(jail.workspace)
        script = "echo x > edited; mv moved new; rm -r gone link; mkdir -p link/a; chmod 700 mode"
        assert jail.exec("sh", "-ec", script).returncode == 0
        if trial.strike(jail.program, "undo", "last").returncode != 0:
            trial.ask("undo", "last")
        assert tree(jail.workspace) == before

    sweep(scenario, partial(Jail, host, programs), ["kill", "descriptor", "disk"])


def test_two_hundred_first_runs_at_once(one_jail):
    """All wait on a pipe, race to make the state folder and its key, and then live together."""
    jail, numbers = one_jail, range(20 if BRIEF else 200)
    trial, policy = Trial(jail, Point()), jail.policy()
    jail.env["AGENT_SANDBOX_HOME"] = str(jail.root / "not/yet/there")
    (start, release), (end, finish) = os.pipe(), os.pipe()
    report, reporter = os.pipe()
    script = "echo $0 > ~/own; echo; read -r _; read -r own < ~/own; echo $own > made$0"
    keepers = [
        jail.spawn(
            ["bash", "-c", f'read -r _ <&{start}; exec "$@"', "-", jail.program, "exec"]
            + ["--policy", policy, "--receipt", f"../{n}.json", "--", "sh", "-c", script, str(n)],
            stdin=end,
            stdout=reporter,
            pass_fds=[start],
        )
        for n in numbers
    ]
    with open(report, "rb") as ready:
        for fd in (start, end, reporter, release):
            os.close(fd)
        lines = 0
        while lines < len(keepers) and not any(keeper.poll() for keeper in keepers):
            lines += len(ready.read1()) if select.select([ready], [], [], 1)[0] else 0
        os.close(finish)
        for keeper in keepers:
            done = jail.finish(keeper)
            assert done.returncode == 0, done.stderr

    key = jail.root / "not/yet/there/v1/signing.key.pub"
    for n in numbers:
        assert jail.text(f"made{n}") == f"{n}\n"
        trial.ask("verify", "--key", key, f"../{n}.json")
    runs = json.loads(trial.ask("runs", "--json"))["runs"]
    assert [run["exit_code"] for run in runs] == [0] * len(numbers)
    assert [*trial.temporary.iterdir(), *key.parent.glob("live/*"), *key.parent.glob(".*")] == []
