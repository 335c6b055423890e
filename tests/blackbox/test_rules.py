"""What rules mean, asked through `policy check` and `authorize` with nothing running."""

import json
import re
import shutil

from policies import refusal, shown
from scene import REPOSITORY

MANUAL = REPOSITORY / "docs/rules.md"


def rule(effect, action, target=None, id="r", **more):
    return {"id": id, "effect": effect, "action": action, **more} | (
        {"target": target} if target else {}
    )


def case(expect, action, target, **more):
    if "args" in more:
        more["args"] = json.dumps(more["args"])
    return {"expect": expect, "action": action, "target": target, **more}


def verdicts(action, deny=(), allow=(), approve=(), **more):
    listed = {"deny": deny, "allow": allow, "approve": approve}
    return [case(word, action, t, **more) for word, targets in listed.items() for t in targets]


def check(scene, rules, *tests, **keys):
    """Asserts that every case gets its answer."""
    tests = [t for group in tests for t in (group if isinstance(group, list) else [group])]
    done = scene.run("policy", "check", "--json", scene.policy(**keys, rules=rules, tests=tests))
    answer = json.loads(done.stdout)
    assert answer.get("failures") == [], json.dumps(answer, indent=1)
    assert (done.returncode, answer["tests"]) == (0, len(tests))


def ask(scene, action, target, *words, **options):
    done = scene.run(
        "authorize", "--json", "--action", action, "--target", target, *words, **options
    )
    answer = json.loads(done.stdout or "{}")
    assert done.returncode == {"allow": 0, "deny": 1, "approve": 3}[answer["decision"]]
    return answer


def test_each_kind_of_action_has_targets_that_suit_it(scene):
    rules = [
        rule("deny", ["file.read", "file.write"], ["data/", "*.so.6", "!data.so.6"], "files"),
        rule("deny", "file.read", "/etc/**", "host"),
        rule("deny", "process.exec", ["git push*", "/usr/bin/nc", "*evil*"], "commands"),
        rule("deny", "net.connect", ["*.a.test", "!ok.a.test", "b.test:8443", "1.1.0.0/16"], "net"),
        rule("deny", "http.request", ["https://c.test/admin", "*.d.test", "e.test/a/*/b"], "web"),
        rule("deny", ["tool.call", "app.call"], ["delete_*", "!delete_draft"], "tools"),
    ]
    check(
        scene,
        rules,
        verdicts("file.read", ["data/a", "x/data/b/c", "lib/z.so.6", "/etc/passwd"]),
        verdicts("file.read", [], ["database", "data.so.6", "/usr/lib/libc.so.6", "/etc/hosts"]),
        verdicts("file.write", ["data/a"], ["src/a"]),
        verdicts("process.exec", ["git -C x push", "/x/git-push", "./nc -l", "ls 'an evil x'"]),
        verdicts("process.exec", [], ["git pull", "ncdu"]),
        verdicts("net.connect", ["x.a.test", "X.Y.A.test.:80", "b.test:8443", "1.1.9.9:443"]),
        verdicts("net.connect", [], ["a.test", "xa.test", "ok.a.test", "b.test", "1.2.0.1:443"]),
        verdicts(
            "http.request",
            ["https://c.test/admin", "https://C.test:443//ADMIN/x?y=1", "https://c.test/%61dmin"],
            ["http://c.test/admin", "https://c.test/administrator", "https://c.test/?q=/admin"],
        ),
        verdicts(
            "http.request",
            ["http://x.d.test:81/", "https://e.test/a/1/b", "https://e.test/a/1%2F2/b"],
            ["https://d.test/", "https://e.test/a/1/2/b"],
        ),
        verdicts("http.request", ["https://x.a.test/", "http://b.test:8443/"], ["https://b.test/"]),
        verdicts("tool.call", ["delete_all", "DELETE_ALL", "delete_DRAFT"], ["delete_draft", "x"]),
        verdicts("app.call", ["delete_app.now"], ["app.delete_x"]),
        allowed_apps=["*"],
        allow_network=True,
    )


def test_deny_beats_approve_beats_allow_in_any_order(scene):
    rules = [
        rule("allow", "tool.call", "a*", "first"),
        rule("approve", "tool.call", "ab*", "second"),
        rule("deny", "tool.call", "abc*", "third"),
        rule("deny", "tool.call", "abcd", "fourth", contain="quarantine"),
        rule("approve", "tool.call", "z", "unlisted"),
    ]
    for order in (rules, rules[::-1]):
        check(
            scene,
            order,
            case("allow", "tool.call", "a", rule="first"),
            case("approve", "tool.call", "ab", rule="second"),
            case("deny", "tool.call", "abc", rule="third", contain="report"),
            case("deny", "tool.call", "abcd", rule="fourth", contain="quarantine"),
            case("deny", "tool.call", "z", rule="allowed_tools"),
            allowed_tools=[],
        )


def test_a_rule_that_allows_only_adds_to_the_allow_list(scene):
    kinds = ["file.read", "file.write", "process.exec", "tool.call"]
    web = rule("allow", "http.request", "https://web.test/v1", "web", when={"method": "get"})
    check(
        scene,
        [rule("allow", kinds), rule("allow", "net.connect", ["*.a.test", "10.0.0.1"], "net"), web],
        verdicts("file.read", [".env", "/var/log/x", "~/.ssh/id_rsa", "/proc/1/mem"], ["a"]),
        verdicts("file.write", [".git/hooks/x", "../x", "/etc/hosts"], ["a"]),
        verdicts("process.exec", ["curl x"], ["make"]),
        verdicts("tool.call", ["Delete_x"], ["search"]),
        verdicts("net.connect", ["no.a.test", "x.a.test:22", "b.test", "10.0.0.1"], ["x.a.test"]),
        verdicts("net.lookup", ["b.test"], ["x.a.test", "web.test"]),
        verdicts("net.connect", [], ["web.test"]),
        verdicts("http.request", ["https://web.test/v2", "https://web.test/v1%2Fx"]),
        verdicts("http.request", [], ["https://web.test/v1/x", "https://x.a.test/"]),
        verdicts("http.request", ["https://web.test/v1/x"], method="POST"),
        **{f"allowed_{key}": [] for key in ("paths_read", "paths_write", "commands", "tools")},
        denied_commands=["curl*"],
        denied_tools=["delete_*"],
        allow_network=True,
        network={"allowed_domains": [], "denied_domains": ["no.a.test"], "allowed_ports": [443]},
    )
    check(scene, [rule("allow", "net.connect")], verdicts("net.connect", ["a.test"]))


def calls(deny, allow):
    return [
        case(word, "tool.call", "t", args=args)
        for word, listed in (("deny", deny), ("allow", allow))
        for args in listed
    ]


def each(name, *values):
    return [{name: value} for value in values]


OURS, THEIRS = "a@example.com", "b@evil.test"
JOINED = [f"{THEIRS}{between}{OURS}" for between in [*",; \n\t|<@%!:/", ", ", "\r\nBcc:"]]


def test_an_exception_holds_only_if_every_reading_of_the_argument_is_within_it(scene):
    odd = [None, "", " ", [], 5, True, {"a": OURS}, [OURS, THEIRS], [[THEIRS]], [OURS, 1]]
    check(
        scene,
        [rule("deny", "tool.call", unless={"args": {"to": "*@example.com"}})],
        calls(
            [{}, {"TO": OURS}, *each("to", THEIRS, f"{OURS},{THEIRS}", f"{OURS}.evil.test")]
            + each("to", *JOINED, *odd, "x%evil.test@example.com", "a@xexample.com"),
            each("to", OURS, "A@EXAMPLE.com", f"{OURS}, c@example.com", [OURS, OURS], f"<{OURS}>"),
        ),
    )
    site = {"url": "https://*.example.com/v1/*", "sql": {"is": "SELECT *", "optional": True}}
    good = "https://a.example.com/v1/x/y?z=1"
    bad = [f"https://evil.test{c}.example.com/v1/x" for c in "/?#\\@:"]
    check(
        scene,
        [rule("deny", "tool.call", unless={"args": site, "only_args": ["url", "sql"]})],
        calls(
            each("url", *bad, "https://a.example.com/v1/../x", "https://a.example.com/v1/%2E%2E")
            + [{"url": good, "sql": "SELECT 1; DROP TABLE a"}, {"url": good, "proxy": "x"}],
            [{"url": good}, {"url": good, "sql": "SELECT a FROM b"}],
        ),
    )


def test_a_restriction_holds_if_any_reading_of_the_argument_is_within_it(scene):
    check(
        scene,
        [rule("deny", "tool.call", when={"args": {"mail.to": ["*@evil.test", "boss@*"]}})],
        calls(
            [{}, {"mail": OURS}, {"mail": {"to": OURS}, "mail.to": THEIRS}, {"Mail": {"to": OURS}}]
            + each("mail", *each("to", "B@Evil.Test", f"{THEIRS},{OURS}", f"B <{THEIRS}>", 5, {}))
            + each("mail", [{"to": OURS}, {"to": [OURS, THEIRS]}]),
            each("mail", {"to": OURS}, {"to": [OURS, OURS]}, [{"to": OURS}]),
        ),
    )
    check(
        scene,
        [rule("deny", "tool.call", when={"args": {"sql": "DROP *"}})],
        calls(
            each("sql", "drop a", " DROP a", "SELECT 1;  drop a"), each("sql", "SELECT 1; SELECT 2")
        ),
    )
    when = [
        {"args": {"amount": {"min": 100.5, "optional": True}}},
        {"args": {"force": {"is": True, "optional": True}}},
        {"args": {"account": {"is": [7, 9], "optional": True}}},
    ]
    check(
        scene,
        [rule("deny", "tool.call", when=when)],
        calls(
            each("amount", 100.5, 1e3, "5", [1, 200], True)
            + each("force", True, "true", "false", 1)
            + each("account", 7, 9.0, "7", "07"),
            [{}, *each("amount", 100, -1, [1, 2], None), {"force": False}]
            + each("account", 8, "8"),
        ),
    )
    check(
        scene,
        [rule("deny", "tool.call", unless={"args": {"n": {"min": 1, "max": 9}, "dry": True}})],
        calls(
            [{"n": n, "dry": True} for n in (0, 9.5, "5", [5, 10])] + [{"n": 5, "dry": "true"}],
            [{"n": n, "dry": True} for n in (1, 9, [2, 3])],
        ),
    )


def test_a_name_gives_more_only_if_it_is_proven(scene):
    rules = [
        rule("deny", "tool.call", "pay", "pay", unless={"principal": "*@bank", "purpose": "pay*"}),
        rule("deny", "tool.call", "mail", "mail", when=[{"agent": "intern"}, {"deployer": "ci"}]),
        rule("deny", "net.connect", id="net", unless={"program": "/usr/bin/git"}),
        rule("deny", "file.write", id="write", when={"program": "python*"}),
    ]
    payer = {"principal": "al@bank", "purpose": "payroll"}
    check(
        scene,
        rules,
        case("allow", "tool.call", "pay", **payer),
        case("deny", "tool.call", "pay", **payer, claimed=True),
        case("deny", "tool.call", "pay", principal="al@bank"),
        case("deny", "tool.call", "pay"),
        case("deny", "tool.call", "mail", agent="intern", claimed=True),
        case("deny", "tool.call", "mail", agent="intern/helper"),
        case("deny", "tool.call", "mail", deployer="ci"),
        case("allow", "tool.call", "mail", agent="chief"),
        case("allow", "net.connect", "a.test", program="/usr/bin/git"),
        case("deny", "net.connect", "a.test", program="/tmp/git"),
        case("deny", "net.connect", "a.test"),
        case("deny", "file.write", "a", program="/usr/bin/python3.11"),
        case("deny", "file.write", "a"),
        case("allow", "file.write", "a", program="/usr/bin/sed"),
        allow_network=True,
    )


def earlier(target, times=1, action="tool.call", **more):
    return {"action": action, "target": target, "times": times, **more}


def test_counts_and_earlier_actions(scene):
    large = {"args": {"n": {"min": 100}}, "count": 2}
    tested = {"action": "process.exec", "target": "make test", "window_seconds": "5m"}
    rules = [
        rule("deny", "tool.call", "mail.*", "mail", when={"count": 3}),
        rule("approve", "tool.call", "pay", "pay", when=large),
        rule(
            "deny",
            "tool.call",
            "poll",
            "poll",
            when={"count": {"at_least": 2, "window_seconds": 60}},
        ),
        rule("deny", "tool.call", "deploy", "deploy", unless={"after": tested}),
        rule("allow", "tool.call", "trial", "trial", unless={"count": 1}),
    ]
    big, small = {"n": 500}, {"n": 5}
    check(
        scene,
        rules,
        case("allow", "tool.call", "mail.a", after=[earlier("mail.a", 2), earlier("other", 9)]),
        case("deny", "tool.call", "mail.a", after=[earlier("mail.a", 2), earlier("mail.b")]),
        case("allow", "tool.call", "pay", args=big, after=earlier("pay", 9, args=small)),
        case("approve", "tool.call", "pay", args=big, after=earlier("pay", 5, args=big)),
        case("allow", "tool.call", "pay", args=small, after=earlier("pay", 5, args=big)),
        case("deny", "tool.call", "poll", after=earlier("poll", 2, seconds_ago=59)),
        case("allow", "tool.call", "poll", after=earlier("poll", 2, seconds_ago=60)),
        case("deny", "tool.call", "deploy"),
        case("deny", "tool.call", "deploy", after=earlier("make test -n", 1, "process.exec")),
        [
            case(
                word,
                "tool.call",
                "deploy",
                after=earlier("make test", 1, "process.exec", seconds_ago=ago),
            )
            for word, ago in (("allow", 299), ("deny", 300))
        ],
        case("allow", "tool.call", "trial"),
        case("deny", "tool.call", "trial", after=earlier("trial")),
        allowed_tools=["*", "!trial"],
    )


def test_a_failing_case_is_named_with_its_line_and_the_reason(scene):
    policy = scene.put(
        "p.yaml",
        """mode: audit
rules: [{id: big, effect: deny, action: tool.call, when: {args: {n: {min: 10}}}}]
tests:
  - {name: fine, action: tool.call, target: t, args: {n: 9}, expect: allow}
  - {name: wrong answer, action: tool.call, target: t, args: {n: 10}, expect: allow}
  - {action: file.read, target: .env, expect: deny, rule: big}
  - {action: file.read, target: .env, expect: deny, contain: stop}
  - {action: file.read, target: a, expect: allow, after: {action: file.read, target: .env}}
""",
    )
    lines = refusal(scene, "check", policy.name).splitlines()
    assert [line.split(":")[2] for line in lines[:-1]] == ["5", "6", "7", "8"]
    assert "wrong answer: tool.call t: expected allow, got deny: the rule big" in lines[0]
    assert lines[-1].endswith("4 of 5 tests failed")


def test_cases_are_no_part_of_the_hash(scene):
    plain = shown(scene, scene.policy(name="x"))["hash"]
    tests = [case("allow", "tool.call", "t")]
    assert shown(scene, scene.policy(name="x", tests=tests))["hash"] == plain
    assert shown(scene, scene.policy(name="x", rules=[rule("deny", "tool.call")]))["hash"] != plain


DENY = "rules: [{id: a, effect: deny, action: %s}]"
CALL = DENY % "tool.call, %s"
MISTAKES = [
    ("rules: [{effect: deny, action: tool.call}]", "needs 'id'"),
    ("rules: [{id: a b, effect: deny, action: tool.call}]", "letters, digits"),
    ("rules: [{id: a, effect: block, action: tool.call}]", "allow, approve or deny"),
    ("rules: [deny]", "keys and values"),
    ("rules: [&a {id: a, effect: deny, action: tool.call}, *a]", "rename one"),
    (DENY % "file.delete", "write file.read, file.write"),
    (DENY % "[]", "action is empty"),
    (CALL % "targte: x", "did you mean 'target'"),
    (CALL % "target: []", "matches nothing"),
    (CALL % "target: '!a'", "matches nothing"),
    (CALL % "target: '[a'", "no valid set"),
    (CALL % "contain: kill", "stop, quarantine"),
    (CALL % "when: {}", "condition is empty"),
    (CALL % "when: {user: a}", "which takes: principal"),
    (CALL % "when: {agent: '!a'}", "use unless"),
    (CALL % "when: {args: {a: {b: c}}}", "nested names with dots"),
    (CALL % "when: {args: {a: {min: 2, max: 1}}}", "swap"),
    (CALL % "when: {args: {a: {min: ten}}}", "write a number"),
    (CALL % "when: {args: {a: []}}", "is empty"),
    (CALL % "when: {only_args: [a]}", "get round"),
    (CALL % "when: {method: GET}", "only http.request"),
    (CALL % "unless: {count: 3}", "move it under when"),
    (CALL % "when: {count: {at_least: 5000, window_seconds: 1}}", "at most 1000"),
    (CALL % "when: {after: {target: a}}", "needs 'action'"),
    (DENY % "process.exec, when: {args: {a: b}}", "go in its target"),
    (DENY % "net.connect, target: 'https://a.test/'", "only http.request takes a URL"),
    (DENY % "http.request, target: 'a.test/x?y=1'", "query"),
    (DENY % "file.read, target: ../x", "'..' never matches"),
    ("rules: [{id: a, effect: allow, action: file.read, target: /srv}]", "only in the workspace"),
    ("rules: [{id: a, effect: allow, action: tool.call, contain: stop}]", "follows a refusal"),
    ("rules: [{id: a, effect: allow, action: process.exec, unless: {count: 1}}]", "cannot use"),
    ("require_human_approval: true", "agent-sandbox key new"),
    ("approvals_required: 2", "approvers lists 0"),
    ("approval_timeout_seconds: none", "at most 24h"),
    ("anomalies: {network_bursts: {}}", "did you mean 'network_burst'"),
    ("anomalies: {network_burst: {sensitivity: 1}}", "unknown key"),
    ("anomalies: {unusual_paths: {sensitivity: 80}}", "0 to 1"),
    ("anomalies: {unusual_paths: {threshold: 1001}}", "at most 1000"),
    ("denied_tools: ['[']", "no valid set"),
    ("tests: [{action: tool.call, target: t}]", "needs 'expect'"),
    ("tests: [{action: net.connect, target: 'a b', expect: deny}]", "not a host"),
]


def test_each_mistake_is_named_with_its_line_and_a_fix(scene):
    for text, fix in MISTAKES:
        message = refusal(scene, "check", scene.put("p.yaml", f"name: x\n{text}\n").name)
        assert "p.yaml:2:" in message, text
        assert fix in message, text


def test_a_file_that_came_with_the_checkout_adds_only_what_narrows(scene):
    keys = {
        "allowed_tools": ["a", "b"],
        "rules": [rule("allow", "tool.call", "c", "wider"), rule("deny", "tool.call", "b")],
        "anomalies": {"network_burst": {"threshold": 99}, "unusual_paths": {"respond": "stop"}},
        "approvers": ["theirs.pub"],
        "approval_timeout_seconds": 900,
    }
    shutil.copy(scene.policy(**keys), scene.workspace / "agent-policy.yaml")
    assert [ask(scene, "tool.call", t)["decision"] for t in "abc"] == ["allow", "deny", "deny"]
    merged = shown(scene)["policy"]
    assert list(merged["anomalies"]) == ["unusual_paths"]
    assert (merged["approvers"], merged["approval_timeout_seconds"]) == ([], 300)
    assert scene.run("policy", "trust", "agent-policy.yaml").returncode == 0
    assert ask(scene, "tool.call", "c")["pattern"] == "wider"


def test_inspect_foretells_denials_and_holds_but_not_what_turns_on_the_history(scene):
    tested = {"after": {"action": "process.exec", "target": "make test"}}
    rules = [
        rule("approve", "process.exec", "git push*", "push"),
        rule("approve", "file.write", "db/**", "db"),
        rule("deny", "process.exec", "git reset*", "reset"),
        rule("deny", "file.read", "data/**", "data"),
        rule("deny", "process.exec", "make deploy", "deploy", unless=tested),
        rule("allow", "process.exec", ["npm run *", "!npm run publish"], "scripts"),
    ]
    policy = scene.policy(rules=rules, allowed_commands=["git *", "make *", "cat *", "sed *"])
    answers = {
        "make test && make deploy": "allow",
        "npm run lint": "allow",
        "npm run $X": "deny",
        "git push": "approve",
        "echo a > db/x": "approve",
        "sed -i s/a/b/ db/x": "approve",
        "git push; git reset": "deny",
        "git $X": "deny",
        "cat data/a": "deny",
    }
    feed = "".join(json.dumps({"cmd": text}) + "\n" for text in answers)
    done = scene.run("inspect", "--policy", policy, "--batch", feed=feed)
    got = [json.loads(line)["decision"] for line in done.stdout.splitlines()]
    assert (dict(zip(answers, got, strict=True)), done.returncode) == (answers, 1)
    done = scene.run("inspect", "--policy", policy, "git push")
    assert done.returncode == 3
    assert "needs approval under the rule push" in done.stdout


def test_the_manuals_examples_pass(scene):
    examples = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert len(examples) > 3
    for example in examples:
        file = scene.put(scene.root / "example.yaml", example)
        if "\nsteps:" in example:
            policy = scene.policy(allow_network=True)
            assert (
                ask(scene, "file.read", "/usr/bin/env", "--plan", file, "--policy", policy)[
                    "decision"
                ]
                == "allow"
            )
        else:
            done = scene.run("policy", "check", file)
            assert (done.returncode, done.stderr) == (0, "")
