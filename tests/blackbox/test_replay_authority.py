"""Receipts that are validly signed, and lie about the authority of their run."""

import json

from granting import WORK, issue, key, under
from made_runs import sign_anew, verdict
from test_replay import change, find
from test_rules import rule


def complaint(jail, edit):
    receipt = jail.record()
    edit(receipt)
    answer = verdict(jail, sign_anew(jail, receipt), "--replay")
    assert answer["exit"] == 1, answer
    return answer["reason"]


def test_an_approval_is_for_its_own_action_and_needs_its_quorum(one_jail):
    pairs = [key(one_jail, name) for name in ("bob", "carol")]
    one_jail.keys |= {"approvers": [str(public) for _, public in pairs], "approvals_required": 2}
    one_jail.keys["rules"] = [rule("approve", "file.write", "*.txt")]
    keeper = one_jail.begin(": > out.txt")
    while not (held := json.loads(one_jail.run("pending", "--json").stdout)["pending"]):
        assert keeper.poll() is None, keeper.stderr.read()
    for private, _ in pairs:
        one_jail.run("approve", "--key", private, held[0]["id"])
    assert one_jail.finish(keeper).returncode == 0
    for edit in [
        change({"type": "file.write", "decision": "allow"}, target="other.txt"),
        change({"operation": "given"}, operation="rejected"),
    ]:
        assert "no approval was given for it, or too few" in complaint(one_jail, edit)


def test_no_fact_lifts_a_rule_unremarked(one_jail):
    one_jail.keys["rules"] = [rule("deny", "file.write", "denied")]
    one_jail.keys["allowed_paths_write"] = ["denied", "free"]
    one_jail.sh(": > free")
    again = change({"target": "free"}, target="denied", pattern="denied", facts=1 << 25)
    assert "only a connection or request" in complaint(one_jail, again)

    receipt = one_jail.record()
    alias = {"target": "unlisted", "facts": 1 << 6, "rule": "denied_paths", "pattern": None}
    index = change({"target": "free"}, **alias)(receipt)
    answer = verdict(one_jail, sign_anew(one_jail, receipt), "--replay")
    assert index in answer.get("replay", {}).get("host", {}).get("events", []), answer


def test_a_grant_is_needed_where_required_and_its_budget_binds(one_jail):
    one_jail.keys["identity"] = {"require_grant": True}
    one_jail.flags = under(one_jail, issue(one_jail, **WORK, max_actions=5))
    assert one_jail.sh(": > out").returncode == 0

    def overdraw(receipt):
        event = find(receipt, target="out")
        receipt["events"][event["index"] : event["index"]] = [dict(event) for _ in range(5)]

    def disown(receipt):
        del receipt["run"]["grant"], receipt["run"]["identity"]
        for event in receipt["events"]:
            del event["principal"], event["agent"], event["chain"]

    assert "max_actions" in complaint(one_jail, overdraw)
    assert "requires a grant" in complaint(one_jail, disown)


def test_verify_can_require_the_issuer_of_the_grant(one_jail):
    def status(public):
        return verdict(one_jail, one_jail.receipt, "--trust", public)["status"]

    alice, mallory = key(one_jail)[1], key(one_jail, "mallory")[1]
    narrower = one_jail.put(one_jail.root / "bob.pub", "Principal: bob\n" + alice.read_text())
    one_jail.exec("true")
    assert status(alice) == "invalid"
    one_jail.flags = under(one_jail, issue(one_jail, **WORK))
    one_jail.exec("true")
    expected = {alice: "valid", mallory: "invalid", narrower: "invalid", "absent": "unreadable"}
    assert {public: status(public) for public in expected} == expected
