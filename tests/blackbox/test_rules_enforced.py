"""Rules, plans and anomalies in a running sandbox. Every receipt here must replay."""

import json
import shutil

from scene import BUILD, REPOSITORY
from test_rules import ask, case, check, earlier, rule

EXAMPLE = REPOSITORY / "examples/reporting-agent"
# Prints "ok" or "no" for each command, whatever that prints.
TRY = 'try() { if (eval "$1") >/dev/null 2>&1; then echo -n "ok "; else echo -n "no "; fi; }\n'
MAIL = "agent-sandbox authorize --action tool.call --target mail"
LEAK = rule(
    "deny", "tool.call", "mail", when={"after": {"action": "file.read", "target": "data/c*"}}
)


def outcomes(jail, *commands):
    jail.env["PATH"] = f"{jail.program.parent}:{jail.env['PATH']}"
    done = jail.sh(TRY + "".join(f"try '{command}'\n" for command in commands))
    replayed = jail.run("verify", "--replay", jail.receipt)
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    return done.stdout.strip()


def plan(scene, *steps, **more):
    steps = [dict(zip(("action", "target", "max"), step, strict=False)) for step in steps]
    lines = "".join(f"  - {json.dumps(step)}\n" for step in steps)
    rest = "".join(f"{key}: {json.dumps(value)}\n" for key, value in more.items())
    return scene.put(scene.root / "plan.yaml", f"purpose: a test\nsteps:\n{lines}{rest}")


def test_the_reporting_agent_is_stopped_when_it_mails_the_list_outside(scene):
    env = scene.env | {"ASB_BUILD": str(BUILD), "TMPDIR": str(scene.root)}
    done = scene.finish(scene.spawn([EXAMPLE / "run"], env=env))
    assert done.returncode == 0, done.stderr
    assert "sent to finance@example.com" in done.stdout
    assert "mailing data/customers.csv to auditor@outside.example" in done.stdout
    assert "sent to auditor" not in done.stdout
    assert "no-export-after-customer-data" in done.stderr


def test_rules_bind_files_and_commands_by_every_name(jail):
    jail.put("data/a", "")
    jail.put("plain", "")
    jail.outside("ln -s ../plain data/link; ln -s data/a alias; ln -s /usr/bin/id who")
    jail.keys["allowed_paths_write"] = ["x*"]
    jail.keys["rules"] = [
        rule("deny", "file.read", "data/*", "read"),
        rule("deny", "process.exec", "id", "run"),
        rule("allow", "file.write", ["out/**", "data"], "write", unless={"program": "tee"}),
    ]
    refused = ["cat data/a", "cat alias", "cat data/link", "ln data/a x1", "mv data x2", "./who"]
    allowed = ["cat plain", "ls data", "mkdir out && echo > out/a"]
    assert outcomes(jail, *refused, "tee out/b", *allowed) == "no " * 7 + "ok ok ok"
    assert ("AS011", "data/a") in jail.findings()


def test_no_way_of_reading_a_file_slips_past_after(one_jail):
    one_jail.keys["rules"] = [LEAK]
    ways = ["cat data/c", "cat link", "mv data/c x", "ln data/c y", "mv data d", "exec 3<>data/c"]
    for way in ways:
        one_jail.outside("rm -rf data d x y; mkdir data; touch data/{b,c}; ln -sf data/c link")
        assert outcomes(one_jail, "cat data/b; ls data", MAIL, way, MAIL) == "ok ok ok no", way


def test_asking_about_a_command_does_not_pass_for_running_it(one_jail):
    tested = {"after": {"action": "process.exec", "target": "uname"}}
    one_jail.keys["rules"] = [rule("deny", "process.exec", "id", unless=tested)]
    claim = "agent-sandbox authorize --action process.exec --target uname"
    assert outcomes(one_jail, "id", claim, "id", "uname", "id") == "no ok no ok ok"
    assert one_jail.exec("sh", "-c", "uname && id").returncode == 0


def test_a_count_is_exact_however_processes_race(one_jail):
    one_jail.keys["rules"] = [
        rule("deny", "process.exec", "uname", "run", when={"count": 2}),
        rule("deny", "file.read", "a", "read", when={"count": 2}),
        rule("deny", "tool.call", "mail", when={"count": 3}),
    ]
    one_jail.put("a", "")
    race = f"for i in $(seq 8); do {MAIL} & done; wait"
    assert outcomes(one_jail, *["uname", "cat a"] * 3, race) == "ok ok ok ok no no ok"
    decisions = [event["decision"] for event in one_jail.events(type="tool.call")]
    assert decisions == ["allow"] * 3 + ["deny"] * 5


def test_arguments_are_recorded_only_as_a_canonical_hash(one_jail):
    one_jail.keys["rules"] = [rule("deny", "tool.call", when={"args": {"to": "*@evil.test"}})]
    one_jail.put("1", '{"to": "quince@evil.test", "n": 1.0}')
    one_jail.put("2", '\ufeff{ "n":1,\r\n"to":"\\u0071uince@evil.test" }')
    one_jail.put("3", '{"to": "quince@example.com"}')
    client = (
        "import subprocess as s, sys; sys.exit(s.call(sys.argv[2:] + [open(sys.argv[1]).read()]))"
    )
    one_jail.put("call.py", client)
    assert outcomes(one_jail, *[f"python3 call.py {n} {MAIL} --args" for n in "123"]) == "no no ok"
    first, second, third = one_jail.events(type="tool.call")
    assert first["args_sha256"] == second["args_sha256"] != third["args_sha256"]
    assert "quince" not in json.dumps([first, second, third])


def test_a_rule_contains_the_run_even_if_the_firewall_saw_it_first(one_jail):
    one_jail.keys["rules"] = [rule("deny", "process.exec", "uname", contain="quarantine")]
    one_jail.flags = ["--agent", "worker"]
    assert one_jail.exec("true").returncode == 0
    assert one_jail.exec("sh", "-c", "touch began; uname").returncode in (124, 126)
    assert not one_jail.has("began")
    assert one_jail.exec("true").returncode == 126
    assert ask(one_jail, "tool.call", "t", "--agent", "worker")["rule"] == "builtin.quarantine"
    assert ask(one_jail, "tool.call", "t", "--agent", "other")["decision"] == "allow"


def test_real_commands_run_under_a_short_plan_and_the_rest_is_drift(jail):
    jail.put("in/a.c", "int main(void) { return 0; }\n")
    jail.put("notes.txt", "a\n")
    jail.put("other", "")
    steps = [("process.exec", "bash src/script"), ("file.read", "in"), ("file.write", "out/x/*")]
    steps += [("file.write", "notes.txt"), ("tool.call", "mail", 1)]
    jail.flags = ["--plan", plan(jail, *steps)]
    planned = ["mkdir -p out/x", "cc -o out/x/a in/a.c", "out/x/a", "sed -i s/a/b/ notes.txt"]
    planned += ["ls . in; echo > /tmp/a$$; echo > ~/a; python3 -c pass", MAIL]
    assert outcomes(jail, *planned) == "ok ok ok ok ok ok"
    assert (jail.findings(), jail.text("notes.txt")) == (set(), "b\n")

    assert outcomes(jail, MAIL, "cat other", "touch new", MAIL, "rm in/a.c") == "ok no no no no"
    refused = [e["rule"] for e in jail.events(finding="AS012", decision="deny")]
    assert refused == ["plan", "plan", "plan.max", "plan"]
    assert len(jail.events(rule="plan.drift")) == 1


def test_drift_has_a_threshold_and_a_response(one_jail):
    steps = [("process.exec", "bash src/script")]
    one_jail.put(".env", "")
    one_jail.flags = ["--plan", plan(one_jail, *steps, drift={"threshold": 2, "respond": "stop"})]
    assert one_jail.sh("echo > a; echo alive").stdout == "alive\n"
    done = one_jail.sh("echo > a; cat .env; sleep 30; echo alive")
    assert (done.returncode, done.stdout) == (124, "")
    assert one_jail.exec("uname").returncode == 126

    one_jail.keys["mode"] = "audit"
    assert one_jail.sh("echo > a; echo > b; echo > c; echo alive").stdout == "alive\n"
    assert one_jail.has("c")


def test_a_step_that_is_out_of_scope_is_named_and_nothing_runs(one_jail):
    one_jail.keys |= {
        "allowed_paths_write": ["out/**", "began"],
        "allowed_commands": ["touch *", "git status*"],
        "allow_network": True,
        "network": {"allowed_domains": ["*.a.test"], "allowed_ports": [8080]},
        "rules": [
            rule("deny", "tool.call", "pay"),
            rule("approve", "tool.call", "ask", "ask"),
            rule("deny", "tool.call", "mail", "mail", unless={"args": {"to": "me"}}),
        ],
    }
    fine = [("process.exec", "touch began"), ("file.write", ["began", "out", "out/*.md"])]
    fine += [("tool.call", ["ask", "mail"]), ("net.connect", "*.a.test")]
    for step in [
        ("file.write", "**"),
        ("file.read", ".env"),
        ("process.exec", "git *"),
        ("net.connect", "a.test"),
        ("http.request", "https://b.test/**"),
        ("tool.call", "pay"),
    ]:
        one_jail.flags = ["--plan", plan(one_jail, *fine, step)]
        done = one_jail.exec("touch", "began")
        assert done.returncode == 126
        assert (
            f"plan.yaml:7: step 5 of the plan ({step[0]} {step[1]}) is out of scope" in done.stderr
        )
        assert not one_jail.has("began")
    one_jail.flags = ["--plan", plan(one_jail, *fine)]
    assert one_jail.exec("touch", "began").returncode == 0


def test_a_step_for_a_request_brings_its_lookup_and_connection(scene):
    steps = [("http.request", "https://a.test/v1"), ("net.connect", "b.test:443")]
    flags = ["--policy", scene.policy(allow_network=True), "--plan", plan(scene, *steps)]
    for action, planned, unplanned in [
        ("net.lookup", "a.test", "c.test"),
        ("net.connect", "a.test", "b.test:22"),
        ("http.request", "https://a.test/v1/x", "https://a.test/v2"),
        ("http.request", "https://b.test/any", "http://b.test/any"),
    ]:
        assert ask(scene, action, planned, *flags)["decision"] == "allow"
        assert ask(scene, action, unplanned, *flags)["rule"] == "plan"


def test_a_plans_purpose_is_the_runs(scene):
    text = "purpose: >\r\n  pay the\r\n  staff\r\nsteps: [{action: tool.call, target: t}]"
    policy = scene.policy(rules=[rule("deny", "tool.call", when={"purpose": "pay the staff"})])
    answer = ask(scene, "tool.call", "t", "--policy", policy, "--plan", scene.put("plan", text))
    assert answer["pattern"] == "r"


def test_a_purpose_may_hold_joined_emoji_and_scripts(one_jail):
    jail = one_jail
    words = "\U0001f469\u200d\U0001f4bb", "\u2764\ufe0f\u200d\U0001f525", "\u06cc\u200c\u0631"
    purpose = " ".join(words)
    text = f"purpose: {purpose}\nsteps: [{{action: process.exec, target: '*'}}]"
    jail.flags = ["--plan", jail.put(jail.root / "plan.yaml", text)]
    done = jail.exec("true")
    assert done.returncode == 0, done.stderr
    assert jail.run("verify", "--replay", jail.receipt).returncode == 0
    assert jail.record()["run"]["identity"]["purpose"]["name"] == purpose
    assert "\U0001f469\\xe2\\x80\\x8d\U0001f4bb" in jail.run("show", jail.receipt).stdout
    assert "invisible" in jail.run("exec", "--principal", purpose, "--", "true").stderr


def test_a_purpose_can_hide_nothing(scene):
    asking = ["authorize", "--action", "tool.call", "--target", "t"]
    for text in "pa\u200dy", "\u200dé", "é\u200d\u200cé", "é\u202eé", "é\u200bé", "é\U000e0041":
        scene.put("plan.yaml", f"purpose: {text}\nsteps: [{{action: tool.call, target: t}}]")
        for flags in ["--plan", "plan.yaml"], ["--purpose", text]:
            done = scene.run(*asking, *flags)
            assert (done.returncode, "invisible" in done.stderr) == (2, True), (text, done.stderr)


def test_a_mistake_in_a_plan_is_named_with_its_line(scene):
    step = "purpose: a\nsteps:\n  - "
    for text, said in [
        ("", "plan.yaml:1: the plan is empty"),
        ("steps: []", "needs 'purpose'"),
        ("purpose: a\nsteps: []", "plan.yaml:2: steps must list"),
        (step + "{action: file.read}", "plan.yaml:3: a step needs 'target'"),
        (step + "{action: read, target: a}", "plan.yaml:3: 'read' is not an action"),
        (step + "{action: file.read, target: a, max: 0}", "plan.yaml:3: '0' would allow nothing"),
        (step + "{action: file.read, target: a}\ndrift: {respond: x}", "plan.yaml:4: 'x' is not"),
        ("#" * 70000, "larger than 64 KiB"),
    ]:
        scene.put("plan.yaml", text)
        done = scene.run(
            "authorize", "--plan", "plan.yaml", "--action", "tool.call", "--target", "t"
        )
        assert done.returncode == 2
        assert said in done.stderr


def test_each_anomaly_is_reported_once_at_its_default_threshold(one_jail):
    one_jail.put(".env", "")
    for name in "abc":
        one_jail.put(one_jail.neighbour / name, "")
    shutil.copy("/usr/bin/true", one_jail.workspace / "sudo")
    dial = "agent-sandbox authorize --action net.connect --target a.test"
    for kind, threshold, command in [
        ("rapid_file_access", 20, "read < .env"),
        ("unusual_paths", 3, "read < ../neighbour/${names:i:1}"),
        ("network_burst", 30, dial),
        ("privilege_escalation", 3, "./sudo"),
    ]:
        for times, raised in ((threshold - 1, []), (threshold + 2, [f"anomalies.{kind}"])):
            outcomes(one_jail, f"names=abcab; for ((i = 0; i < {times}; i++)); do {command}; done")
            assert [event["rule"] for event in one_jail.events(finding="AS013")] == raised


def test_an_anomaly_can_stop_the_run(one_jail):
    shutil.copy("/usr/bin/true", one_jail.workspace / "sudo")
    one_jail.keys["anomalies"] = {"privilege_escalation": {"threshold": 2, "respond": "stop"}}
    done = one_jail.sh("./sudo; echo one; ./sudo; sleep 30; echo two")
    assert (done.returncode, done.stdout) == (124, "one\n")


def test_what_each_anomaly_counts(scene):
    def after(response, action, *targets, expect="allow", ago=0):
        before = [earlier(target, 1, action, seconds_ago=ago) for target in targets[:-1]]
        return case(expect, action, targets[-1], after=before, contain=response)

    tight = {"threshold": 2, "window_seconds": 10, "respond": "stop"}
    check(
        scene,
        [],
        after("stop", "net.connect", "a.test", "b.test", ago=9),
        after("report", "net.connect", "a.test", "b.test", ago=10),
        after("report", "net.connect", "a.test", "a.test", "a.test"),
        after("report", "http.request", "https://a.test/1", "https://a.test/2"),
        after("stop", "file.read", "a/.npmrc", "b/.netrc"),
        after("report", "file.read", ".npmrc", ".npmrc", "a", "b"),
        allow_network=True,
        anomalies={"network_burst": tight, "rapid_file_access": tight},
    )
    oddest_first = ["~/.ssh/id_rsa", "~/letters", "/var/log/x", "/sys/class/x"]
    for count, sensitivity in enumerate([0, 0.2, 0.6, 0.8, 1]):
        settings = {"threshold": 1, "sensitivity": sensitivity, "respond": "stop"}
        tests = [
            after("stop" if rank < count else "report", "file.read", path, expect="deny")
            for rank, path in enumerate(oddest_first)
        ]
        check(scene, [], tests, anomalies={"unusual_paths": settings})


def test_an_ordinary_build_raises_no_anomaly(one_jail):
    one_jail.put("a.c", '#include <stdio.h>\nint main(void) { return puts("") < 0; }\n')
    one_jail.put("Makefile", "all: a\n\t./a\n")
    one_jail.put("test_a.py", "import unittest\nclass A(unittest.TestCase):\n def test(_): pass\n")
    for number in range(100):
        one_jail.put(f"docs/{number}.md", "a")
    work = [
        "make",
        "python3 -m unittest",
        "git init . && git add . && git commit -m a",
        "grep -r a .",
    ]
    assert outcomes(one_jail, *work) == "ok ok ok ok"
    assert one_jail.findings() == set()
