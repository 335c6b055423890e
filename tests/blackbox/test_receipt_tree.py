"""`verify --tree`, on real sub-agents and on what a lying keeper could have signed."""

import copy
import json

import pytest
import receipt_verifier as reference
from jail import HOSTS, Jail
from made_runs import sign_anew, verdict
from test_replay import find


@pytest.fixture(scope="module")
def family(programs):
    """A run, its child and its grandchild. The grandchild is refused by the first one's policy."""
    with Jail(HOSTS[0], programs) as jail:
        jail.put("private.txt", "x")
        jail.put("src/inner", "cat private.txt")
        jail.keys["denied_paths"] = ["private.txt"]
        nested = [jail.program, "exec", "--agent"]
        done = jail.exec(*nested, "child", "--", *nested, "grandchild", "--", "sh", "src/inner")
        jail.receipts = [jail.record()]
        while starts := [e for e in jail.receipts[-1]["events"] if e["type"] == "child.start"]:
            shown = jail.run("show", starts[0]["target"], "--format", "receipt")
            jail.receipts.append(json.loads(shown.stdout))
        assert len(jail.receipts) == 3, done.stderr
        yield jail


def test_a_tree_is_checked_in_the_store_or_from_files(family, scene):
    top, child, grandchild = family.receipts
    reference.check_child(top, child)
    reference.check_child(child, grandchild)
    assert find(grandchild, target="private.txt")["decision"] == "deny"

    def rows(answer):
        return [(row["run"], row["depth"], row["status"]) for row in answer["children"]]

    whole = [(child["run"]["id"], 1, "valid"), (grandchild["run"]["id"], 2, "valid")]
    answer = verdict(family, family.receipt, "--tree", "--replay")
    assert (answer["exit"], rows(answer)) == (0, whole), answer
    assert all(row["decisions"] > 0 for row in answer["children"])

    files = [scene.put(f"{n}.json", json.dumps(each)) for n, each in enumerate(family.receipts)]
    words = [files[0], "--key", family.state / "v1/signing.key.pub"]
    assert rows(verdict(scene, *words, "--child", files[2], "--child", files[1])) == whole
    answer = verdict(scene, *words, "--child", files[1])
    assert (answer["exit"], rows(answer)[1][2]) == (3, "missing")
    assert (
        "which no run that was found started"
        in verdict(scene, *words, "--child", files[2])["reason"]
    )
    assert "1, not checked without --tree" in scene.run("verify", *words).stdout


def test_a_child_that_is_not_the_recorded_one_is_caught(family):
    top, child, _ = family.receipts
    ancestor = child["run"]["ancestors"][0]
    for members, reason in [
        ({"parent": child["run"]["id"]}, "does not name its parent"),
        ({"parent_head": "0" * 63 + "1"}, "none of its events"),
        ({"ancestors": []}, "not bound by"),
        ({"ancestors": [ancestor | {"policy_hash": "0" * 64}]}, "not bound by"),
        ({"ancestors": [ancestor | {"plan": "{}"}]}, "not bound by"),
        (None, "root is not the one"),
    ]:
        forged = copy.deepcopy(child)
        if members:
            forged["run"] |= members
        else:
            forged["events"][-1]["time"] += 1
        answer = verdict(family, family.receipt, "--child", sign_anew(family, forged))
        assert answer["exit"] == 1 and reason in answer["reason"], (members, answer)
    with pytest.raises(reference.Invalid, match="root"):
        reference.check_child(top, forged)


def test_a_childs_own_containment_does_not_mask_its_parents(one_jail):
    """One action sets off a rule of the child's, and an anomaly of the parent's."""
    rule = {"id": "own", "effect": "deny", "action": "file.read", "target": "a.txt"}
    one_jail.put("child.yaml", json.dumps({"rules": [rule | {"contain": "stop"}]}))
    one_jail.put("a.txt", "x")
    one_jail.put("src/inner", "cat a.txt")
    one_jail.keys["anomalies"] = {"rapid_file_access": {"threshold": 1, "respond": "stop"}}
    done = one_jail.exec(
        one_jail.program, "exec", "--policy", "child.yaml", "--", "sh", "src/inner"
    )
    assert one_jail.events(type="containment", rule="anomalies.rapid_file_access"), done.stderr
