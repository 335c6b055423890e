"""Rules, plans and grants bind the real calls of a run, once each; and the inner socket."""

import json
import socket

import pytest
from controlling import PRELUDE, begin_python, rule, shown, until
from granting import WORK, issue, under

AFTER_DATA = {"after": {"action": "file.read", "target": "data/**"}}


def outcomes(jail, text):
    done = jail.python(PRELUDE + text)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "way",
    [
        "open('data/list').read()",
        "os.symlink('data/list', 'x'); open('x').read()",
        "open('data/alias').read()",
        "os.rename('data/list', 'x')",
        "os.rename('data', 'moved')",
        "os.rename('data/list', os.environ['TMPDIR'] + '/x')",
        "os.link('data/list', 'x')",
        "open('/proc/self/fd/%d' % os.open('data/list', os.O_PATH)).read()",
        "subprocess.run('data/program')",
    ],
)
def test_every_way_to_a_file_counts_as_reading_it(one_jail, way):
    jail = one_jail
    jail.put("data/list", "names")
    jail.put("elsewhere", "names")
    jail.outside("ln -s ../elsewhere data/alias; cp /bin/true data/program")
    jail.keys["rules"] = [rule("deny", "file.write", "out*", when=AFTER_DATA)]
    script = f"first = attempt(open, 'out1', 'w')\n{way}\nshow(first, attempt(open, 'out2', 'w'))"
    assert outcomes(jail, script) == ["ok", "EACCES"]


def test_a_count_binds_exactly_among_threads_and_for_programs(jail):
    jail.put("note", "")
    jail.put("tool", "#!/bin/sh\n").chmod(0o755)
    jail.keys["rules"] = [
        rule("deny", "file.read", "note", when={"count": 7}),
        rule("deny", "process.exec", "uname*", when={"count": 3}),
        rule("deny", "process.exec", "tool*", when={"count": 2}, id="script"),
    ]
    script = """
reads = []
threads = [threading.Thread(target=lambda: reads.append(attempt(open, "note"))) for _ in range(20)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
runs = [[attempt(subprocess.check_output, name) for _ in range(5)] for name in ("uname", "./tool")]
show(reads.count("ok"), *[each.count("ok") for each in runs])
"""
    assert outcomes(jail, script) == [7, 3, 2]


def test_a_rule_sees_a_program_by_every_name(one_jail):
    jail = one_jail
    jail.put("tool", "#!/usr/bin/uname\n").chmod(0o755)
    jail.outside("ln -s /usr/bin/uname other")
    jail.keys["rules"] = [rule("deny", "process.exec", "uname*")]
    script = """
import glob
loader = glob.glob("/lib*/ld-linux*")[0]
show(attempt(subprocess.run, "./other"), attempt(subprocess.run, [loader, "/usr/bin/uname"]),
     subprocess.run("./tool").returncode, attempt(subprocess.run, "true"))
"""
    assert outcomes(jail, script) == ["EACCES", "EACCES", -9, "ok"]


def test_a_rule_reaches_the_system_and_files_that_have_a_stand_in(one_jail):
    one_jail.keys["rules"] = [rule("deny", "file.read", ["/etc/shells", "/etc/passwd"])]
    script = "show(attempt(open, '/etc/shells'), len(open('/etc/passwd').readlines()))"
    assert outcomes(one_jail, script) == ["EACCES", 1]


def test_a_grant_narrows_the_run_and_its_file_is_out_of_reach(jail):
    jail.put("private/notes", "")
    grant = issue(jail, read=["src/**"], write=["out/**"], commands=["*"])
    jail.flags = under(jail, grant)
    jail.keys["allowed_paths_read"] = ["**", "/"]
    script = f"""
show(attempt(os.mkdir, "out"), attempt(open, "out/a", "w"), attempt(open, "b", "w"),
     attempt(open, "private/notes"), attempt(os.listdir, "private"), attempt(open, "{grant}"))
"""
    assert outcomes(jail, script) == ["ok", "ok", *["EACCES"] * 4]
    assert jail.events(target=str(grant))[0]["rule"] == "builtin.secret"


def test_a_budget_is_charged_once_an_action_and_spans_runs(one_jail):
    jail = one_jail
    jail.flags = under(jail, issue(jail, max_actions=12, **WORK))
    script = "for name in $(seq 20); do : >$$-$RANDOM-$name; done"
    counts = []
    for _ in range(2):
        jail.exec("bash", "-c", script)
        counts.append(len(list(jail.workspace.iterdir())))
        assert jail.events(rule="grant.max_actions")
    assert counts[0] == counts[1] and 10 <= counts[0] <= 12


def refused_up_front(jail, rule_name, *words):
    done = jail.exec("touch", "ran")
    assert (done.returncode, jail.has("ran")) == (126, False), done.stderr
    assert all(word in done.stderr for word in words), done.stderr
    assert jail.events(type="command.start", decision="deny", rule=rule_name)


def test_a_foreign_chain_and_a_step_out_of_scope_run_nothing(one_jail):
    jail = one_jail
    grant = issue(jail, **WORK)
    jail.run("key", "new", "--output", jail.root / "other.key")
    jail.flags = ["--grant", grant, "--trust", jail.root / "other.key.pub"]
    refused_up_front(jail, "grant", "trust")
    assert jail.events(type="grant.refused")

    steps = [{"action": "process.exec", "target": "touch*"}]
    steps.append({"action": "file.read", "target": ".env"})
    plan = jail.put(jail.root / "plan.yaml", json.dumps({"purpose": "tidy", "steps": steps}))
    jail.flags = ["--plan", plan]
    refused_up_front(jail, "denied_paths", "step 2", ".env")


def test_authorize_is_recorded_counted_and_tied_to_its_process(jail):
    jail.put("data/list", "")
    jail.keys["rules"] = [
        rule("deny", "tool.call", "mail", when=AFTER_DATA, unless={"args": {"to": "*@here"}}),
        rule("deny", "tool.call", "pay", when={"count": 1}, id="once"),
    ]
    script = """
def call(tool, **args):
    return authorize("tool.call", tool, args=args)["decision"]
before = call("mail", to="a@there")
open("data/list")
after = call("mail", to="a@there"), call("mail", to="a@here")
show(os.getpid(), before, *after, call("pay"), call("pay"))
"""
    pid, *decisions = outcomes(jail, script)
    assert decisions == ["allow", "deny", "allow", "allow", "deny"]
    assert [event["pid"] for event in jail.events(type="tool.call")] == [pid] * 5
    assert "a@there" not in json.dumps(jail.events(type="tool.call"))


def test_the_inner_socket_survives_bad_input(one_jail):
    script = """
bad = [b"{", b"[]", b'{"request": 1}', b'{"request": "authorize", "request": "x"}', b"x" * 70000,
       b"[" * 60000, {"request": "stop"}, {"request": "answer"}, {"request": "authorize"},
       {"request": "authorize", "action": "tool.call", "target": "t", "args": []},
       {"request": "authorize", "action": "process.exec", "argv": [1]},
       {"request": "authorize", "action": "file.read", "target": "a" * 5000}]
errors = [set(ask(request)) for request in bad]
with dial() as client:
    socket.send_fds(client, [b"{}"], [0] * 20)
    errors.append(set(json.loads(client.recv(4096))))
silent = [dial() for _ in range(64)]
with dial() as client:
    crowd = json.loads(client.recv(4096))["error"]
[client.close() for client in silent]
while "error" in (reply := authorize("tool.call", "t")):
    pass
show(all(keys == {"error"} for keys in errors), "too many" in crowd, reply["decision"])
"""
    assert outcomes(one_jail, script) == [True, True, "allow"]


def test_each_socket_answers_only_its_own_side(one_jail):
    jail = one_jail
    jail.keys |= {"mode": "audit", "allowed_paths_read": ["/"]}
    script = f"""
control = "{jail.state}/v1/runs/%s/control" % os.environ["AGENT_SANDBOX_RUN"]
client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
show(attempt(client.connect, control), os.environ["AGENT_SANDBOX_SOCKET"])
while not os.path.exists("done"):
    time.sleep(0.01)
"""
    keeper = begin_python(jail, script)
    refusal, inner = shown(keeper)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(inner)
        assert "not yours" in json.loads(client.recv(4096))["error"]
    assert refusal == "EACCES"
    jail.put("done", "")
    jail.finish(keeper)


def test_long_paths_do_not_break_the_sockets(one_jail):
    jail = one_jail
    deep = jail.root / ("d" * 120)
    deep.mkdir()
    jail.env["PATH"] += f":{jail.program.parent}"
    jail.env |= {"AGENT_SANDBOX_HOME": str(deep / "state"), "TMPDIR": str(deep)}
    keeper = jail.begin(
        f"{jail.program} authorize --action tool.call --target t && touch asked; sleep 30"
    )
    until(lambda: jail.has("asked"), "the answer")
    assert jail.run("stop", "last").returncode == 0
    assert jail.finish(keeper).returncode == 124
