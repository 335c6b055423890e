"""`verify --replay`, on real runs and on what a lying keeper could have signed."""

import json
import shutil

import pytest
import receipt_verifier as reference
from granting import delegate, issue, key, under
from jail import HOSTS, Jail
from made_runs import record, sign_anew, verdict

TOKEN = "ghp_" + "a1B2c3" * 6
KEYS = {
    "denied_commands": ["curl*", "env *a1B2c3*"],
    "redact_patterns": ["pickled [a-z]+"],
    "anomalies": {"rapid_file_access": {"threshold": 3}},
    "rules": [
        {
            "id": "no-export",
            "effect": "deny",
            "action": "tool.call",
            "target": "email.send",
            "when": {"after": {"action": "file.read", "target": "data/customers*"}},
            "unless": {"args": {"to": "*@example.com"}},
        }
    ],
}
WORK = """
ask="agent-sandbox authorize --action tool.call --target email.send"
mail() { $ask --args "{\\"to\\": \\"$1\\"}"; }
mail first@example.org; cat data/customers.csv; mail second@example.org; mail third@example.com
cat .env; cat .env.a; cat .env.b; cat .env.link
echo x > out.txt; /bin/echo TOKEN; env X=TOKEN true
"""
SCOPE = {"read": ["**"], "write": ["**"], "commands": ["*"], "tools": ["*"]}


def grant(jail, **scope):
    """Returns the options of a run under a chain of two links."""
    first = issue(jail, "planner", principal="alice", **SCOPE)
    return under(jail, delegate(jail, first, "worker", **SCOPE | scope))


def find(receipt, **members):
    return next(event for event in receipt["events"] if members.items() <= event.items())


@pytest.fixture(scope="module")
def worked(programs):
    """One run under rules and a grant, which the tests only read."""
    with Jail(HOSTS[0], programs) as jail:
        for name in ["data/customers.csv", ".env", ".env.a", ".env.b"]:
            jail.put(name, "x")
        (jail.workspace / ".env.link").symlink_to("data/customers.csv")
        jail.keys |= KEYS
        jail.env["PATH"] += f":{programs}"
        jail.flags = grant(jail, write=["src/**"])
        done = jail.sh(WORK.replace("TOKEN", TOKEN))
        assert jail.events(type="run.end"), done.stderr
        yield jail


def test_a_run_replays_from_its_receipt_alone(worked, scene):
    receipt = worked.record()
    path = shutil.copy(worked.receipt, scene.workspace)
    signer = worked.state / "v1/signing.key.pub"
    answer = verdict(scene, path, "--replay", "--key", signer)
    assert answer["status"] == "valid", answer
    assert reference.verify(worked.receipt.read_text())[1]

    replay = answer["replay"]
    calls = worked.events(type="tool.call")
    assert [call["decision"] for call in calls] == ["allow", "deny", "allow"]
    assert {calls[1]["index"], calls[2]["index"]} <= set(replay["hashed"]["events"])
    assert (
        find(receipt, aliases=[str(worked.workspace / ".env.link")])["index"]
        in (replay["host"]["events"])
    )
    assert find(receipt, redacted=True, decision="allow")["index"] in replay["redacted"]["events"]
    assert replay["undecided"]["events"] == [find(receipt, redacted=True, decision="deny")["index"]]
    decided = [e for e in receipt["events"] if "rule" in e and e["type"] != "anomaly"]
    assert replay["decisions"] == len(decided) - 1

    text = scene.run("verify", path, "--replay", "--key", signer).stdout
    assert "2 links with good signatures" in text and "arguments that were only hashed" in text


def test_a_receipt_names_its_authority_and_no_secret(worked):
    receipt, text = worked.record(), worked.receipt.read_text()
    assert receipt["run"]["identity"]["principal"] == {"name": "alice", "proof": "grant"}
    chain = json.loads(worked.run("show", worked.receipt, "--json").stdout)["chain"]
    assert {(e["principal"], e["agent"], e["chain"]) for e in receipt["events"]} == {
        ("alice", "planner/worker", chain[1]["id"])
    }
    assert not any(secret in text for secret in [TOKEN, "pickled", "PRIVATE"])
    shown = worked.run("show", worked.receipt, "--event", "out.txt").stdout
    assert "outcome    blocked" in shown and "link 2 of the chain" in shown
    assert "from alice to planner" in shown and "from planner to worker" in shown
    last = json.loads(
        worked.run("show", worked.receipt, "--format", "ocsf").stdout.splitlines()[-1]
    )
    assert last["unmapped"]["chain"] == chain


def change(where, **members):
    def edit(receipt):
        event = find(receipt, **where)
        event |= members
        for name in [name for name, value in members.items() if value is None]:
            del event[name]
        return event["index"]

    return edit


def remove(blamed=None, **where):
    def edit(receipt):
        event = find(receipt, **where)
        receipt["events"].remove(event)
        return find(receipt, **blamed)["index"] - 1 if blamed else event["index"]

    return edit


def repeat_anomaly(receipt):
    event = find(receipt, type="anomaly")
    receipt["events"].insert(event["index"], dict(event))
    return event["index"] + 1


DENIED, EXPORT = {"target": ".env"}, {"type": "tool.call", "decision": "deny"}
ALLOWED = {"target": "data/customers.csv"}
LIES = {
    "verdict": (change(DENIED, decision="allow"), "replays as deny by denied_paths"),
    "waived": (change(DENIED, waived=True), "(waived)"),
    "rule": (change(DENIED, rule="protected_paths"), "replays as"),
    "entry": (change(DENIED, pattern="*.pem"), "replays as"),
    "finding": (change(DENIED, finding=None), "AS005"),
    "target": (change(ALLOWED, target="server.pem"), "replays as deny"),
    "grant": (change({"target": "out.txt"}, link=1), "link 2"),
    "command": (change({"type": "command.start"}, argv=["sh", "-c", "curl x"]), "denied_commands"),
    "expiry": (change(ALLOWED, time=2**52), "grant.expired"),
    "long name": (change(ALLOWED, target="a" * 5000), "no file could have"),
    "relative alias": (change(ALLOWED, aliases=["x"]), "no file could have"),
    "revision": (change(ALLOWED, revision=1), "not in force"),
    "imposed": (change(ALLOWED, imposed=True), "only a refusal"),
    "approved": (change(ALLOWED, facts=1 << 23, cause=1), "no approval was given"),
    "history": (remove(EXPORT, **ALLOWED), "does not follow"),
    "anomaly gone": (remove(type="anomaly"), "rapid_file_access should stand"),
    "anomaly added": (repeat_anomaly, "no action sets it off"),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_validly_signed_wrong_decision_is_caught(worked, lie):
    edit, reason = LIES[lie]
    receipt = worked.record()
    index = edit(receipt)
    forged = sign_anew(worked, receipt)
    assert verdict(worked, forged)["status"] == "valid"
    answer = verdict(worked, forged, "--replay")
    assert (answer["exit"], answer["intact"], answer["event"]) == (1, True, index), answer
    assert reason in answer["reason"] and f"event {index} " in answer["reason"]


def test_terms_that_were_tampered_with_are_caught(worked):
    run = worked.record()["run"]
    first, second = run["grant"]
    spoilt = second[:-10] + ("A" if second[-10] != "A" else "B") + second[-9:]
    mallory = {"name": "mallory", "proof": "grant"}
    for members, options, reason in [
        ({"policy": run["policy"].replace("curl*", "wget*")}, ["--replay"], "recorded hash"),
        ({"policy": "{"}, ["--replay"], "its policy"),
        ({"mode": "audit"}, ["--replay"], "recorded mode"),
        ({"grant": [first, spoilt]}, [], "signature"),
        ({"grant": [second, first]}, [], "out of order"),
        ({"grant": [first]}, [], "does not prove the agent"),
        ({"grant": []}, [], "does not prove the principal"),
        ({"identity": run["identity"] | {"principal": mallory}}, [], "not prove the principal"),
        ({"identity": run["identity"] | {"lineage": "root/worker"}}, [], "not prove the agent"),
        ({"identity": run["identity"] | {"voucher": "SHA256:x"}}, [], "not from the key"),
        ({"layout": {}}, [], "not in the form"),
        ({"layout": run["layout"] | {"sealed": ["x"]}}, ["--replay"], "no file could have"),
    ]:
        answer = verdict(
            worked, sign_anew(worked, worked.record() | {"run": run | members}), *options
        )
        assert answer["exit"] == 1 and reason in answer["reason"], (members, answer)
    with pytest.raises(reference.Invalid, match="link"):
        reference.check_grant(run | {"grant": [first, spoilt]})


def test_a_receipt_with_no_policy_cannot_be_replayed(scene):
    answer = verdict(scene, record(scene).receipt, "--replay")
    assert answer["exit"] == 2 and "holds no policy" in answer["reason"]


def test_the_firewall_replays_without_the_files_that_it_asked_about(one_jail):
    absent = one_jail.neighbour / "absent"
    assert one_jail.exec("sh", "-c", f"cat {absent}").returncode == 1
    one_jail.put(absent, "now it is here")
    assert verdict(one_jail, one_jail.receipt, "--replay")["replay"]["host"]["events"][:1] == [1]
    assert one_jail.exec("sh", "-c", f"cat {absent}").returncode == 126
    absent.unlink()
    assert verdict(one_jail, one_jail.receipt, "--replay")["status"] == "valid"


def test_a_budget_is_paid_once_for_each_action_that_goes_ahead(one_jail):
    one_jail.put(".env", "x")
    one_jail.flags = grant(one_jail, max_actions=8)
    one_jail.sh("for n in 1 2 3 4 5 6 7 8 9; do read -r x < .env; : > $n.txt; done")
    made = len(list(one_jail.workspace.glob("*.txt")))
    assert made == len(one_jail.events(type="file.write", decision="allow")) and 3 < made < 8
    refused = one_jail.events(type="file.write", rule="grant.max_actions")
    assert len(refused) == 9 - made
    replay = verdict(one_jail, one_jail.receipt, "--replay")["replay"]
    assert {event["index"] for event in refused} <= set(replay["host"]["events"])
    assert one_jail.exec("true").returncode == 126
    assert one_jail.events(type="command.start", rule="grant.max_actions")
    assert verdict(one_jail, one_jail.receipt, "--replay")["replay"]["host"]["events"] == [1]


def test_an_approval_is_needed_and_counts_once(one_jail):
    private, public = key(one_jail, "bob")
    rule = {"id": "ask", "effect": "approve", "action": "file.write", "target": "out.txt"}
    one_jail.keys |= {"approvers": [str(public)], "require_human_approval": True, "rules": [rule]}
    argv = one_jail.script(": > out.txt")
    policy = one_jail.policy(**one_jail.keys)
    token = one_jail.run("approve", "--key", private, "--policy", policy, "--", *argv).stdout
    one_jail.flags = ["--approval-token", token.strip()]
    keeper = one_jail.start(*one_jail.words(*argv))
    while not (held := json.loads(one_jail.run("pending", "--json").stdout)["pending"]):
        assert keeper.poll() is None, keeper.stderr.read()
    assert one_jail.run("approve", "--key", private, held[0]["id"]).returncode == 0
    assert "approval was given for out.txt, by " in one_jail.finish(keeper).stderr
    assert len(one_jail.record()["run"]["approved_by"]) == 1
    assert verdict(one_jail, one_jail.receipt, "--replay")["status"] == "valid"

    def twice(receipt):
        done = find(receipt, target="out.txt", type="file.write", decision="allow")
        receipt["events"].insert(done["index"], dict(done))

    for edit, reason in [
        (twice, "no approval was given"),
        (change({"operation": "given", "target": "out.txt"}, operation="refused"), "no approval"),
        (change({"operation": "given", "target": "bash"}, operation="refused"), "needs approval"),
    ]:
        edit(receipt := one_jail.record())
        assert reason in verdict(one_jail, sign_anew(one_jail, receipt), "--replay")["reason"]


def test_replay_follows_a_reload(one_jail):
    """The keeper answers a lookup by itself, and nothing is dialled."""
    ask = "getent hosts b.example"
    one_jail.keys |= {"allow_network": True, "network": {"allowed_domains": ["a.example"]}}
    keeper = one_jail.begin(f"{ask}; touch asked; until {ask}; do sleep 0.05; done")
    one_jail.wait_for("asked")
    one_jail.policy(**one_jail.keys | {"network": {"allowed_domains": ["b.example"]}})
    assert "reloaded " in one_jail.finish(keeper).stderr
    assert verdict(one_jail, one_jail.receipt, "--replay")["status"] == "valid"

    for edit, reason in [
        (change({"type": "net.lookup", "decision": "allow"}, revision=None), "replays as deny"),
        (change({"type": "policy.reload", "revision": 1}, policy_hash="0" * 64), "recorded hash"),
    ]:
        edit(receipt := one_jail.record())
        assert reason in verdict(one_jail, sign_anew(one_jail, receipt), "--replay")["reason"]
