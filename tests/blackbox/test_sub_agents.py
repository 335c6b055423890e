"""exec inside a sandbox: a child run, with at most its parent's authority."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from granting import WORK, issue, under
from jail import SECRET
from nesting import RAW_CLIENT, child_record, nest, one_parent, parent
from networking import allow, opened

__all__ = ["one_parent", "parent"]
pytest_plugins = "lab_fixtures"

# Holds a lock for as long as it lives, which shows from outside whether it does.
LINGER = "flock {0}.lock sh -c 'touch {0}.up; exec sleep 600'"


def is_alive(jail, name):
    return subprocess.run(["flock", "-n", jail.workspace / f"{name}.lock", "true"]).returncode != 0


def start_three_levels(jail):
    jail.put("middle", f"$SUB --agent low -- {LINGER.format('low')} &\n{LINGER.format('middle')}")
    keeper = jail.begin(
        f"$SUB --agent middle -- bash middle &\n{LINGER.format('top')} &\n"
        "until [ -e go ]; do sleep 0.02; done; $SUB -- touch again"
    )
    for name in ("top", "middle", "low"):
        jail.wait_for(f"{name}.up")
    return keeper


@pytest.mark.parametrize("demand", ["require_grant", "require_principal"])
def test_a_childs_own_policy_can_demand_proof(one_parent, demand):
    jail = one_parent
    jail.put("own.yaml", f"identity: {{{demand}: true}}")
    jail.put("scope.yaml", json.dumps(WORK))
    for between in ("", "$SUB --scope scope.yaml --"):
        done = jail.sh(f"{between} $SUB --policy own.yaml --scope scope.yaml -- touch ran")
        assert (done.returncode, demand in done.stderr, jail.has("ran")) == (126, True, False)
    jail.flags = under(jail, issue(jail, **WORK))
    done = jail.sh("$SUB --policy own.yaml -- touch ran")
    assert done.returncode == 0 and jail.has("ran"), done.stderr


def test_a_child_is_like_any_command(parent):
    parent.put("folder/input", "text\n")
    done = parent.sh(
        "cd folder; umask 027; echo own > $TMPDIR/private\n"
        "GIVEN=value $SUB -- sh -c "
        "'cat; echo $GIVEN $PWD; ls $TMPDIR; echo err >&2; : > made; exit 7'"
        " < input > output 2> errors; echo $?\n"
        "head -c 300000 /dev/urandom > bytes; cat bytes | $SUB -- cat | cmp - bytes && echo same\n"
        "$SUB -- no-such-program; echo $?"
    )
    assert done.stdout == "7\nsame\n127\n"
    assert parent.text("folder/output") == f"text\nvalue {parent.workspace}/folder\n"
    assert parent.text("folder/errors").startswith("err\nagent-sandbox: added")
    assert (parent.workspace / "folder/made").stat().st_mode & 0o777 == 0o640
    assert parent.findings() == set()


def test_receipts_link_into_a_tree_and_undo_covers_it(parent):
    parent.put("old", "before\n")
    parent.put("middle", "$SUB --agent low -- sh -c 'echo after > old'; touch new")
    done = parent.sh("$SUB --agent middle --receipt middle.json --sarif middle.sarif -- sh middle")
    assert done.returncode == 0, done.stderr

    middle = json.loads(parent.text("middle.json"))
    assert middle == child_record(parent)
    assert json.loads(parent.text("middle.sarif"))["version"] == "2.1.0"
    (end,) = parent.events(type="child.end")
    assert (end["target"], end["root"]) == (middle["run"]["id"], middle["root"])
    assert middle["run"]["parent"] == parent.record()["run"]["id"]
    verdict = parent.run("verify", "--tree", "--replay", parent.receipt)
    assert (verdict.returncode, verdict.stdout.count("valid")) == (0, 3), verdict.stdout

    assert parent.run("undo", "last").returncode == 0
    assert (parent.text("old"), parent.has("new")) == ("before\n", False)


def test_a_child_narrows_and_cannot_widen(parent):
    parent.keys |= {"allowed_paths_write": ["src/**", "docs/**"], "denied_commands": ["id"]}
    parent.put(".env", SECRET)
    parent.put("docs/page", "")
    parent.put("narrow.yaml", "\ufeffallowed_paths_write: [src/**]\r\n")
    wide = {
        "mode": "audit",
        "allowed_paths_write": ["**", f"{parent.neighbour}/**"],
        "allowed_paths_read": ["**", f"{parent.neighbour}/**"],
        "denied_paths": ["!.env"],
        "denied_commands": ["!id"],
        "allow_network": True,
        "network": {"credentials": [{"env": "K", "hosts": ["a.test"], "command": "touch ran"}]},
    }
    parent.put("wide.yaml", json.dumps(wide))
    parent.put("tries", f"touch src/$1 docs/$1 $1; cat .env {parent.neighbour}/notes.txt; id; :")
    done = parent.sh("for name in narrow wide; do $SUB --policy $name.yaml -- sh tries $name; done")

    paths = [folder + name for folder in ("src/", "docs/", "") for name in ("narrow", "wide")]
    made = set(filter(parent.has, paths))
    assert made == {"src/narrow", "src/wide", "docs/wide"}
    assert SECRET not in done.stdout and "uid=" not in done.stdout
    assert not parent.has("ran") and not (parent.home / "ran").exists()
    assert "a sub-agent can only narrow" in done.stderr
    assert child_record(parent, 1)["run"]["mode"] == "enforce"


def test_a_child_gains_no_toolchain_and_no_secret(one_parent):
    tool = one_parent.put(one_parent.neighbour / "bin/tool", f"#!/bin/sh\necho {SECRET}")
    tool.chmod(0o755)
    one_parent.env["MY_API_KEY"] = "wicker-basket-1234567890"
    one_parent.put("child.yaml", "allowed_env: [MY_API_KEY]")
    done = one_parent.sh(
        f"$SUB -- {tool}; PATH={tool.parent}:$PATH $SUB -- tool\n"
        "$SUB --policy child.yaml -- sh -c 'echo ${#MY_API_KEY}'"
    )
    assert done.stdout == "0\n"


def test_a_childs_finding_fails_its_parent(one_parent):
    one_parent.put("tries", "mkdir -p .github/workflows; touch .github/workflows/ci.yml; :")
    assert one_parent.sh("$SUB -- sh tries; exit 0").returncode == 123


def test_what_a_child_did_counts_in_its_parents_rules(one_parent):
    one_parent.keys["rules"] = [
        {
            "id": "no-export",
            "effect": "deny",
            "action": "file.write",
            "target": "export*",
            "when": {"after": {"action": "file.read", "target": "customers"}},
        }
    ]
    one_parent.put("customers", "")
    one_parent.sh("touch export1; $SUB -- cat customers; touch export2; $SUB -- touch export3")
    assert [one_parent.has(f"export{n}") for n in (1, 2, 3)] == [True, False, False]


def test_a_scope_hands_on_part_of_the_grant(one_parent):
    grant = issue(one_parent, **WORK | {"write": ["src/**", "docs/**"]}, max_depth=1)
    one_parent.flags = under(one_parent, grant)
    one_parent.put("docs/page", "")
    one_parent.put("less.yaml", json.dumps(WORK | {"write": ["src/**"]}))
    one_parent.put("more.yaml", json.dumps(WORK))
    one_parent.put("tries", "touch src/made docs/made; $SUB -- touch src/deeper")
    done = one_parent.sh(
        "$SUB --agent tester --scope less.yaml --ttl 5m -- sh tries; echo $?\n"
        "$SUB --agent greedy --scope more.yaml -- touch src/greedy; echo $?"
    )
    assert done.stdout == "126\n126\n"
    made = [one_parent.has(path) for path in ("src/made", "docs/made", "src/deeper", "src/greedy")]
    assert made == [True, False, False, False]
    (refused,) = one_parent.events(type="child.start", decision="deny")
    assert (refused["agent"], refused["rule"]) == ("planner/greedy", "grant")
    first = child_record(one_parent)["events"][0]
    assert (first["principal"], first["agent"]) == ("alice@example.com", "planner/tester")


def test_a_child_may_have_a_plan(one_parent):
    steps = [
        {"action": "process.exec", "target": "sh touches"},
        {"action": "file.read", "target": "touches"},
        {"action": "file.write", "target": "a"},
    ]
    one_parent.put("plan.yaml", json.dumps({"purpose": "one file", "steps": steps}))
    one_parent.put("touches", "touch a b")
    one_parent.sh("$SUB --plan plan.yaml -- sh touches")
    assert (one_parent.has("a"), one_parent.has("b")) == (True, False)


@pytest.mark.parametrize(
    "key, value, each",
    [
        ("processes", 12, "sleep 30 & sleep 30 & sleep 30 & wait"),
        (
            "memory_bytes",
            "100MB",
            "python3 -c 'import time; x = b\"x\" * 50_000_000; time.sleep(30)'",
        ),
        ("disk_bytes", "10MB", "head -c 4000000 /dev/zero > $(mktemp big.XXXXXX); sleep 30"),
        (
            "cpu_seconds",
            1,
            "python3 -c 'import time\nwhile time.process_time() < 0.5: pass'; sleep 30",
        ),
    ],
)
def test_limits_hold_for_the_whole_tree(one_parent, key, value, each):
    one_parent.keys["limits"] = {key: value}
    one_parent.put("each", each)
    # A build with sanitizers cannot itself start under a limit on memory.
    one_parent.put("sub.py", RAW_CLIENT + 'ask(order("sh", "each"), empty, 2, 2)')
    done = one_parent.sh("for n in 1 2 3; do python3 sub.py & done; wait")
    assert done.returncode == 124
    assert [event["target"] for event in one_parent.events(type="limit")] == [f"limits.{key}"]


def test_signals_reach_the_child_and_it_ends_with_its_starter(parent):
    parent.put("waits", "trap 'echo caught; exit 5' TERM; touch ready; sleep 600 & wait")
    done = parent.sh(
        "$SUB -- sh waits & until [ -e ready ]; do sleep 0.01; done; kill $!; wait $!; echo $?\n"
        f"$SUB -- {LINGER.format('one')} & until [ -e one.up ]; do sleep 0.01; done\n"
        "kill -9 $!; flock one.lock echo gone\n"
        f"$SUB -- {LINGER.format('two')} & until [ -e two.up ]; do sleep 0.01; done"
    )
    assert (done.returncode, done.stdout) == (0, "caught\n5\ngone\n")
    assert not is_alive(parent, "two")
    assert [end["exit_code"] for end in parent.events(type="child.end")] == [5, 124, 124]
    assert parent.run("verify", "--tree", parent.receipt).returncode == 0


def test_the_tree_dies_with_its_keeper(parent):
    start_three_levels(parent).kill()
    parent.outside("for name in top middle low; do flock -w 20 $name.lock true; done")


@pytest.mark.parametrize("how", ["stop", "revoke"])
def test_stopping_the_top_ends_every_level_before_it_returns(parent, how):
    grant = issue(parent, **WORK)
    parent.flags = under(parent, grant)
    keeper = start_three_levels(parent)
    done = parent.run(*(["stop", "last"] if how == "stop" else ["grant", "revoke", grant]))
    assert done.returncode == 0, done.stderr
    assert not any(is_alive(parent, name) for name in ("top", "middle", "low"))
    assert parent.finish(keeper).returncode == 124
    assert parent.run("verify", "--tree", parent.receipt).returncode == 0


def test_severing_ends_the_subtree_and_bars_another(one_parent):
    keeper = start_three_levels(one_parent)
    assert one_parent.run("sever", "last").returncode == 0
    assert [is_alive(one_parent, name) for name in ("top", "middle", "low")] == [True, False, False]
    one_parent.put("go", "")
    assert one_parent.finish(keeper).returncode == 126
    assert not one_parent.has("again")


def test_quarantine_freezes_the_children_too(one_parent):
    one_parent.flags = ["--agent", "boss"]
    one_parent.put("ticks", "exec 3>> log; until [ -e go ]; do echo >&3; done")
    keeper = one_parent.begin("$SUB -- sh ticks")
    one_parent.wait_for("log")
    assert one_parent.run("quarantine", "boss").returncode == 0
    size = len(one_parent.text("log"))
    one_parent.put("go", "")
    time.sleep(0.1)
    assert (len(one_parent.text("log")), keeper.poll()) == (size, None)
    one_parent.run("release", "boss")
    assert one_parent.finish(keeper).returncode == 0


def test_a_childs_keeper_that_is_killed_leaves_the_tree_incomplete(one_parent):
    keeper = one_parent.begin(f"$SUB -- {LINGER.format('child')}; echo $?; flock child.lock true")
    one_parent.wait_for("child.up")
    for pid in Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").read_text().split():
        if Path(f"/proc/{pid}/comm").read_text() == "asb-sub-agent\n":
            os.kill(int(pid), signal.SIGKILL)
    assert one_parent.finish(keeper).stdout == "125\n"
    assert one_parent.run("verify", "--tree", one_parent.receipt).returncode == 3


def test_a_child_has_its_parents_network_or_less(online):
    nest(online).env["KEY"] = "pickled-walnut"
    credential = {"env": "KEY", "hosts": ["api.example.com"]}
    online.allow("api.example.com", "www.example.com", credentials=[credential])
    online.put("less.yaml", "network: {allowed_domains: [www.example.com, down.example.com]}")
    online.put(
        "fetch",
        'for host in api www down; do curl -H "Authorization: Bearer $KEY" '
        "https://$host.example.com/$1; done; echo $KEY | rev",
    )
    done = online.sh("$SUB -- sh fetch all; $SUB --policy less.yaml -- sh fetch less")
    seen = [(r["target"], "pickled-walnut" in str(r["headers"])) for r in online.lab.requests()]
    assert seen == [("/all", True), ("/all", False), ("/less", False)]
    assert "tunlaw" not in done.stdout


def test_a_parent_cannot_plant_an_authority_for_its_childs_proxy(one_online):
    pem = one_online.put(one_online.home / "cas/ca.crt", one_online.lab.company_ca.read_text())
    nest(one_online).env["SSL_CERT_FILE"] = str(pem)
    allow(one_online, rules=opened("company.example.com"))
    one_online.keys["allowed_paths_write"] = ["**", "~/cas/**"]
    one_online.put("less.yaml", "allowed_paths_write: [src/**]")
    done = one_online.sh("$SUB --policy less.yaml -- curl -s https://company.example.com/hello")
    assert "network.ca_file" in done.stdout, done.stderr


def test_a_reload_binds_children_old_and_new(one_online):
    nest(one_online).allow("api.example.com")
    one_online.put("fetch", "curl https://api.example.com/$1 https://www.example.com/$1")
    keeper = one_online.begin(
        "$SUB -- sh -c 'touch up; until [ -e go ]; do sleep 0.02; done; sh fetch old' &\n"
        "until curl -sf https://www.example.com/parent; do sleep 0.1; done\n"
        "touch go; wait; $SUB -- sh fetch new"
    )
    one_online.wait_for("up")
    one_online.allow("www.example.com")
    one_online.policy(**one_online.keys)
    one_online.finish(keeper)
    assert [request["target"] for request in one_online.lab.requests()] == ["/parent", "/new"]
    assert "www" in str(one_online.lab.requests()[-1]["headers"])


def test_their_number_has_a_limit(one_parent):
    done = one_parent.sh(
        'mkdir up; for n in $(seq 64); do $SUB -- sh -c "touch up/$n; exec sleep 600" &\n'
        "until [ -e up/$n ]; do sleep 0.01; done; done; $SUB -- true; echo $?"
    )
    assert done.stdout == "126\n"
    assert "64 sub-agents at once" in done.stderr


def test_depth_has_a_limit(one_parent):
    one_parent.put("deeper", "echo >> levels; $SUB -- sh deeper")
    done = one_parent.exec("sh", "deeper")
    assert len(one_parent.text("levels")) == 17
    assert "may be nested 16 deep" in done.stderr


def test_bad_usage_says_why_and_starts_nothing(one_parent):
    one_parent.put("wrong.yaml", "\nalowed_commands: []")
    one_parent.put("extends.yaml", f"extends: {one_parent.neighbour}/notes.txt")
    one_parent.put(".env", SECRET)
    steps = [{"action": "process.exec", "target": "touch*"}]
    drift = {"threshold": 1, "respond": "quarantine"}
    one_parent.put("lasting.yaml", json.dumps({"purpose": "p", "steps": steps, "drift": drift}))
    cases = {
        "--plan lasting.yaml": "would outlast its run",
        "--policy wrong.yaml": "wrong.yaml:2: unknown key",
        "--policy extends.yaml": "always extends its parent's",
        "--policy .env": "cannot read .env: Permission denied",
        "--grant x": "takes no --grant",
        "--allow-host a.test": "takes no --allow-host",
        "--ttl soon": "--ttl",
        "--agent 'a/b'": "a/b",
        "--receipt /etc/receipt/x": "cannot write the receipt",
    }
    done = one_parent.sh("".join(f"$SUB {words} -- touch ran 2>&1; echo =$?\n" for words in cases))
    answers = done.stdout.split("=125\n")
    assert [part in answer for part, answer in zip(cases.values(), answers[:-1], strict=True)] == [
        True
    ] * len(cases)
    assert not one_parent.has("ran") and SECRET not in done.stdout
    assert "inside a sandbox" in one_parent.run("exec", "--ttl", "1h", "--", "true").stderr


def test_a_childs_reports_need_no_other_name_than_their_own(one_parent):
    one_parent.keys["allowed_paths_write"] = ["*.json"]
    one_parent.put("child.json", "an older and longer text " * 9999)
    done = one_parent.sh("$SUB --receipt child.json -- true")
    assert (done.returncode, one_parent.findings()) == (0, set()), done.stderr
    assert json.loads(one_parent.text("child.json")) == child_record(one_parent)
