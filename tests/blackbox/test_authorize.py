"""`authorize` with nothing running: its answer, and the questions that it refuses."""

import json

import pytest
from granting import issue, under
from test_rules import ask, rule


def test_authorize_names_the_rule_and_audit_mode_waives_it(scene):
    rules = [rule("deny", "tool.call", "a", contain="stop"), rule("approve", "tool.call", "b", "s")]
    policy = ["--policy", scene.policy(name="x", rules=rules)]
    assert ask(scene, "Tool.Call", "a", *policy) == {
        "decision": "deny",
        "reason": f"the rule r denies it ({policy[1]}:2)",
        "rule": "rules",
        "pattern": "r",
        "origin": f"{policy[1]}:2",
        "finding": "AS011",
        "contain": "stop",
        "waived": False,
        "approved": False,
    }
    assert ask(scene, "tool.call", "b", *policy)["decision"] == "approve"
    scene.policy(mode="audit", rules=rules)
    for tool in "ab":
        answer = ask(scene, "tool.call", tool, *policy)
        assert (answer["decision"], answer["waived"], "contain" in answer) == ("allow", True, False)


def test_authorize_follows_links_as_the_broker_would(scene):
    scene.put("data/list", "")
    scene.put(scene.root / "real/x", "")
    scene.outside(
        "ln -s data/list alias; ln -s data/new dangling; ln -s ../real out; ln -s y data/z"
    )
    scene.outside("ln -s real ../linked; ln -s ../plain data/away")
    rules = [rule("deny", ["file.read", "file.write"], ["data/*", f"{scene.root}/linked/x"])]
    policy = [
        "--policy",
        scene.policy(rules=rules, allowed_paths_read=["**", f"{scene.root}/real"]),
    ]
    for path in ("alias", "dangling", "data/away", "out/x"):
        assert ask(scene, "file.read", path, *policy)["rule"] == "rules", path
    assert ask(scene, "file.read", "out/y", *policy)["decision"] == "allow"
    assert ask(scene, "file.write", "out/../a", *policy)["finding"] == "AS002"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--args", '{"a": 1, "a": 2}'], "duplicate"),
        (["--args", '{"a": {"to": 1, "TO": 2}}'], "twice"),
        (["--args", '{"ks": 1, "\u212a\u017f": 2}'], "twice"),
        (["--args", '{"a": 9007199254740993}'], "rounded"),
        (["--args", '{"a": 100.000000000000000001}'], "rounded"),
        (["--args", '{"a": "x\\u0000y"}'], "NUL"),
        (["--args", "[1]"], "JSON object"),
        (["--args", "{} {}"], "column"),
        (["--args", '{"a":' + "[" * 40 + "]" * 40 + "}"], "nested"),
        (["--args", json.dumps({"a": "x" * 70000})], "64 KiB"),
        (["--method", "GET"], "only http.request"),
        (["--action", "process.exec", "--target", "make; curl x"], "agent-sandbox inspect"),
        (["--action", "http.request", "--target", "https://a.test/x/../y"], "URL"),
        (["--action", "host.control", "--target", "x"], "not an action"),
        (["--action", "tool.call", "--target", "email.send "], "no spaces"),
        (["--action", "tool.call"], "--target"),
    ],
)
def test_authorize_refuses_a_question_that_could_be_read_two_ways(scene, words, cause):
    call = [] if "--action" in words else ["--action", "tool.call", "--target", "t"]
    done = scene.run("authorize", *call, *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_with_no_supervisor_to_ask_the_answer_is_deny(scene):
    assert ask(scene, "tool.call", "t")["decision"] == "allow"
    for name in ("AGENT_SANDBOX_RUN", "AGENT_SANDBOX_SOCKET"):
        answer = ask(scene, "tool.call", "t", env=scene.env | {name: str(scene.root / "gone")})
        assert (answer["decision"], answer["rule"]) == ("deny", "builtin.supervisor")


def test_a_grant_narrows_even_audit_mode_and_rules_that_allow(scene):
    grant = issue(scene, read=["src/**"], tools=["search"], hosts=["a.test:443"], commands=["make"])
    rules = [rule("allow", ["tool.call", "file.read"])]
    policy = scene.policy(mode="audit", allow_network=True, allowed_tools=[], rules=rules)
    flags = ["--policy", policy, *under(scene, grant)]
    for action, within, beyond in [
        ("file.read", "src/a", "b"),
        ("file.read", "/usr/bin/env", "/var/log/x"),
        ("tool.call", "search", "mail"),
        ("process.exec", "make", "cc"),
        ("net.connect", "a.test:443", "a.test:80"),
        ("http.request", "https://a.test/", "https://b.test/"),
    ]:
        assert ask(scene, action, within, *flags)["decision"] == "allow", within
        answer = ask(scene, action, beyond, *flags)
        assert (answer["decision"], answer["rule"]) == ("deny", "grant"), beyond
    assert "finding" not in ask(scene, "file.write", "src/__pycache__/a.pyc", *flags)
    assert ask(scene, "file.read", grant, *flags)["rule"] == "builtin.secret"
    assert scene.run("grant", "revoke", grant).returncode == 0
    assert "revoked" in ask(scene, "tool.call", "search", *flags)["reason"]
