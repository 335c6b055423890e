"""Approval of a whole run by a token, and of one action by a person."""

import json
import os
import re
import shlex

import pytest
from controlling import answer, begin_python, held, operations, pending, rule, shown, until
from granting import WORK, issue, key, under
from test_terminal import PROMPT, Console

QUESTION = r"Allow this once\? \[y/N\] "
ASK_OUT = [rule("approve", "file.write", "out*")]


def require(jail, *names, **more):
    approvers = [str(key(jail, name, f"{name}@example.com")[1]) for name in names]
    jail.keys |= {"require_human_approval": True, "approvers": approvers} | more


def token(jail, name, *command, words=()):
    signer = ["--key", key(jail, name)[0], "--policy", jail.policy(**jail.keys)]
    done = jail.run("approve", *signer, *words, "--", *command)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def attempt(jail, *tokens, command=("true",)):
    jail.flags = [word for it in tokens for word in ("--approval-token", it)]
    return jail.exec(*command)


def test_a_token_works_once_and_only_for_its_command_and_policy(one_jail):
    jail = one_jail
    require(jail, "alice")
    good = token(jail, "alice", "touch", "a")
    for bad in (
        "",
        "nonsense",
        token(jail, "mallory", "touch", "a"),
        token(jail, "alice", "touch a"),
    ):
        done = attempt(jail, bad, command=("touch", "a"))
        assert (done.returncode, jail.has("a")) == (126, False)
        assert "agent-sandbox approve" in done.stderr
        assert operations(jail, "approval") == ["refused"]
    jail.keys["fail_on"] = "none"
    assert attempt(jail, good, command=("touch", "a")).returncode == 126
    del jail.keys["fail_on"]
    assert attempt(jail, good, command=("touch", "a")).returncode == 0
    assert operations(jail, "approval") == ["given"]
    done = attempt(jail, good, command=("touch", "a"))
    assert done.returncode == 126 and "used" in done.stderr


def test_of_runs_that_race_for_a_token_one_starts(one_jail):
    jail = one_jail
    require(jail, "alice")
    words = ["--policy", jail.policy(**jail.keys), "--approval-token", token(jail, "alice", "true")]
    runs = [jail.start("exec", *words, "--", "true") for _ in range(4)]
    assert sorted(jail.finish(run).returncode for run in runs) == [0, 126, 126, 126]


def test_a_standing_token_is_marked_and_reaches_neither_sandbox_nor_receipt(jail):
    require(jail, "alice", redact_secrets=False, allowed_paths_read=["/"], allowed_env=["*"])
    jail.keys["denied_paths"] = ["!*.key"]
    private = key(jail)[0]
    command = jail.script(f"env; cat /proc/*/cmdline /proc/*/environ {private}; true")
    standing = token(jail, "alice", *command, words=["--standing", "--ttl", "30d"])
    by_flag = attempt(jail, standing, command=command)
    jail.env["AGENT_SANDBOX_APPROVAL_TOKEN"] = standing
    by_variable = attempt(jail, command=command)
    for done in by_flag, by_variable:
        assert "AGENT_SANDBOX_RUN" in done.stdout
        assert standing[-40:] not in done.stdout and "PRIVATE KEY" not in done.stdout
    assert jail.events(type="approval", operation="given", standing=True)
    assert standing[-40:] not in jail.receipt.read_text()


def test_two_approvers_must_differ_and_neither_is_the_requester(one_jail):
    jail = one_jail
    require(jail, "alice", "bob", "carol", approvals_required=2)
    alice, bob, again, carol = (
        token(jail, name, "true") for name in ("alice", "bob", "bob", "carol")
    )
    for tokens, code in ([bob], 126), ([bob, again], 126), ([alice, bob], 126), ([bob, carol], 0):
        jail.flags = ["--principal", "alice@example.com"]
        jail.flags += [word for it in tokens for word in ("--approval-token", it)]
        assert jail.exec("true").returncode == code
    assert operations(jail, "approval") == ["given", "given"]


def test_a_refused_command_spends_no_token_and_a_key_within_reach_is_pointed_out(one_jail):
    jail = one_jail
    require(jail, "alice", denied_commands=["uname*"])
    assert attempt(jail, token(jail, "alice", "uname"), command=["uname"]).returncode == 126
    assert operations(jail, "approval") == []
    assert 'add "!.env" to' in attempt(jail, command=["cat", ".env"]).stderr
    near = jail.put("approver", key(jail)[0].read_text())
    near.chmod(0o600)
    done = jail.run("approve", "--key", near, "--policy", jail.policy(**jail.keys), "--", "true")
    assert "could read" in done.stderr


@pytest.mark.parametrize("why", ["no token", "wrong token", "quarantine", "plan"])
def test_a_run_that_is_refused_reads_no_credential(one_jail, why):
    jail = one_jail
    asked = jail.root / "asked"
    command = ["sh", "-c", f"touch {asked}; echo pickled-walnut"]
    credential = {"env": "KEY", "hosts": ["api.test"], "command": command}
    network = {"allowed_domains": ["api.test"], "credentials": [credential]}
    jail.keys |= {"allow_network": True, "network": network}
    assert jail.exec("true").returncode == 0
    asked.unlink()
    if why == "quarantine":
        jail.run("quarantine", "default")
    elif why == "plan":
        steps = [{"action": "file.write", "target": ".env"}]
        jail.flags = ["--plan", jail.put("plan", json.dumps({"purpose": "p", "steps": steps}))]
    else:
        require(jail, "alice")
    if why == "wrong token":
        jail.flags = ["--approval-token", token(jail, "alice", "false")]
    assert (jail.exec("true").returncode, asked.exists()) == (126, False)


@pytest.mark.parametrize(
    "words",
    [["--", "true"], ["--standing", "--key", "k", "--", "true"], ["a", "b"], ["--ttl", "1h", "a"]],
)
def test_approve_explains_bad_usage(scene, words):
    done = scene.run("approve", *words)
    assert (done.returncode, done.stdout) == (2, "") and "--" in done.stderr


def test_only_the_caller_waits_and_an_answer_works_once(jail):
    jail.keys["rules"] = ASK_OUT
    script = """
writer = threading.Thread(target=lambda: show(attempt(open, "out", "w"), attempt(open, "out", "w")))
writer.start()
while not os.path.exists("go"):
    time.sleep(0.01)
show(attempt(open, "meanwhile", "w"))
"""
    keeper = begin_python(jail, script)
    request = held(jail)
    jail.put("go", "")
    assert shown(keeper) == ["ok"] and not jail.has("out")
    assert (request["target"], request["particulars"]) == (str(jail.workspace / "out"), ["create"])
    answer(jail)
    assert jail.run("approve", request["id"]).returncode == 1
    answer(jail, "--deny")
    assert shown(keeper) == ["ok", "EACCES"]
    assert request["id"] in jail.finish(keeper).stderr
    assert operations(jail, "approval") == ["asked", "given", "asked", "refused"]


def test_a_program_is_held_once_and_shown_harmlessly(jail):
    jail.put("tool", '#!/bin/sh\necho "$#"\n').chmod(0o755)
    jail.keys["rules"] = [rule("approve", "process.exec", ["tool*", "uname*"])]
    keeper = jail.begin(r"./tool $'\e[2Ja\nb\xff' 'c d' ''; uname; uname; echo $?")
    held(jail)
    assert r"tool '\x1b[2Ja\nb\xff' 'c d' ''" in jail.run("pending").stdout
    answer(jail)
    answer(jail)
    answer(jail, "--deny")
    assert jail.finish(keeper).stdout == "3\nLinux\n126\n"


def test_a_script_cannot_get_its_interpreter_past_a_person(one_jail):
    jail = one_jail
    jail.put("tool", "#!/usr/bin/echo ran\n").chmod(0o755)
    jail.keys["rules"] = [rule("approve", "process.exec", "echo*")]
    keeper = jail.begin("./tool; ./tool; exit $?")
    answer(jail)
    answer(jail, "--deny")
    done = jail.finish(keeper)
    assert (done.stdout, done.returncode) == ("ran ./tool\n", 137)


def test_the_entry_command_is_asked_about_once(one_jail):
    jail = one_jail
    jail.keys["rules"] = [rule("approve", "process.exec", "uname*")]
    keeper = jail.start(*jail.words("uname"))
    answer(jail)
    assert jail.finish(keeper).stdout == "Linux\n"
    assert operations(jail, "approval") == ["asked", "given"]


def test_an_answer_does_not_carry_over_to_changed_arguments(one_jail):
    jail = one_jail
    jail.keys["rules"] = ASK_OUT
    script = """
import ctypes
name = ctypes.create_string_buffer(b"out-a")
caller = threading.Thread(target=ctypes.CDLL(None).mkdir, args=(name, 0o755))
caller.start()
while not os.path.exists("go"):
    time.sleep(0.01)
name.value = b"out-b"
show()
"""
    keeper = begin_python(jail, script)
    held(jail)
    jail.put("go", "")
    shown(keeper)
    assert answer(jail)["target"].endswith("out-a")
    assert answer(jail, "--deny")["target"].endswith("out-b")
    jail.finish(keeper)
    assert not jail.has("out-a") and not jail.has("out-b")


def test_an_answer_does_not_carry_over_to_another_name_of_the_program(one_jail):
    """To git or busybox, argv[0] says what to do."""
    jail = one_jail
    jail.keys["rules"] = [rule("approve", "process.exec", "uname*")]
    script = """
import ctypes
name = ctypes.create_string_buffer(b"first")
argv = (ctypes.c_void_p * 2)(ctypes.addressof(name))
threading.Thread(target=ctypes.CDLL(None).execv, args=(b"/usr/bin/uname", argv)).start()
while not os.path.exists("go"):
    time.sleep(0.01)
name.value = b"other"
show()
"""
    keeper = begin_python(jail, script)
    held(jail)
    jail.put("go", "")
    shown(keeper)
    answer(jail)
    answer(jail, "--deny")
    assert jail.finish(keeper).stdout == ""


def test_touch_asks_once_but_times_alone_are_asked_about(one_jail):
    jail = one_jail
    jail.keys["rules"] = ASK_OUT
    script = """
subprocess.run(["touch", "out"], check=True)
show(attempt(os.utime, os.open("out", os.O_RDONLY)))
"""
    keeper = begin_python(jail, script)
    assert answer(jail)["particulars"] == ["create"]
    assert answer(jail, "--deny")["particulars"] == ["times"]
    assert shown(keeper) == ["EACCES"]
    jail.finish(keeper)
    assert operations(jail, "approval") == ["asked", "given", "asked", "refused"]


def test_an_approval_never_overrides_a_deny_that_came_meanwhile(one_jail):
    jail = one_jail
    jail.put("data", "")
    after = {"after": {"action": "file.read", "target": "data"}}
    jail.keys["rules"] = [*ASK_OUT, rule("deny", "file.write", "out*", when=after)]
    keeper = jail.begin("mkdir out & until [ -e go ]; do sleep 0.01; done; cat data; >read; wait")
    held(jail)
    jail.put("go", "")
    jail.wait_for("read")
    answer(jail)
    jail.finish(keeper)
    assert not jail.has("out")


def test_a_call_with_several_actions_counts_each_once(one_jail):
    jail = one_jail
    jail.put("folder/file", "")
    jail.put("out", "")
    jail.keys["rules"] = [
        rule("approve", "file.write", ["out*", "folder/file"]),
        rule("deny", "file.read", "out", when={"count": 1}),
    ]
    script = "show(attempt(open, 'out', 'r+'), attempt(os.rename, 'folder', 'moved'))\n"
    keeper = begin_python(jail, script + "show(attempt(os.rename, 'folder/file', 'file'))")
    answer(jail)
    assert shown(keeper) == ["ok", "EXDEV"]
    assert answer(jail)["particulars"] == ["delete"]
    assert shown(keeper) == ["ok"]
    jail.finish(keeper)
    assert len(jail.events(type="file.read", target="out")) == 1


def test_a_signal_reaches_a_held_caller_and_one_that_dies_is_forgotten(jail):
    jail.keys["rules"] = ASK_OUT
    script = """
def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)
if (child := os.fork()) == 0:
    signal.signal(signal.SIGUSR1, lambda *_: show("handled"))
    open("out", "w")
wait_for("signal")
os.kill(child, signal.SIGUSR1)
wait_for("kill")
os.kill(child, signal.SIGKILL)
wait_for("end")
"""
    keeper = begin_python(jail, script)
    held(jail)
    jail.put("signal", "")
    assert shown(keeper) == ["handled"]
    held(jail)
    jail.put("kill", "")
    until(lambda: not pending(jail), "the request to go")
    jail.put("end", "")
    jail.finish(keeper)
    assert operations(jail, "approval")[-1] == "expired" and not jail.has("out")


def test_held_actions_are_bounded_and_time_out_to_a_refusal(one_jail):
    jail = one_jail
    jail.keys |= {"rules": ASK_OUT, "approval_timeout_seconds": 1}
    script = """
results, gate = [], threading.Barrier(40)
def write(number):
    gate.wait()
    results.append(attempt(os.mkdir, f"out{number}"))
threads = [threading.Thread(target=write, args=[number]) for number in range(40)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
show(results.count("EACCES"))
"""
    keeper = begin_python(jail, script)
    assert shown(keeper) == [40]
    jail.finish(keeper)
    waiting, most = 0, 0
    for operation in operations(jail, "approval"):
        waiting += {"asked": 1, "expired": -1}.get(operation, 0)
        most = max(most, waiting)
    assert 0 < most <= 16


def test_listed_approvers_sign_and_two_are_needed(one_jail):
    jail = one_jail
    require(jail, "alice", "bob", "carol", approvals_required=2, require_human_approval=False)
    jail.keys["rules"] = [rule("approve", "tool.call", "pay")]
    jail.flags = under(jail, issue(jail, tools=["pay"], **WORK))
    keeper = begin_python(jail, "show(authorize('tool.call', 'pay', args={'sum': 5}))")
    request = held(jail)
    assert request["particulars"] == ['{"sum":5}'] and request["approvals_needed"] == 2
    assert jail.run("approve", request["id"]).returncode == 1
    for name, code in ("mallory", 1), ("alice", 1), ("bob", 0), ("bob", 1), ("carol", 0):
        assert pending(jail)
        assert jail.run("approve", "--key", key(jail, name)[0], request["id"]).returncode == code
    assert shown(keeper)[0].items() >= {"decision": "allow", "approved": True}.items()
    jail.finish(keeper)
    assert len({event["approver"] for event in jail.events(operation="given")}) == 2


@pytest.fixture
def console(one_jail):
    made = Console(one_jail)
    yield made
    os.close(made.master)
    os.close(made.slave)


def start_at(console, script):
    jail = console.jail
    jail.keys.setdefault("rules", ASK_OUT)
    console.send(shlex.join(map(str, [jail.program, *jail.words(*jail.script(script))])) + "\n")


def test_the_terminal_asks_and_the_command_gets_no_part_of_the_answer(console):
    start_at(console, 'mkdir out1; mkdir out2; echo ready; read line; echo "got <$line>"')
    assert "file.write" in console.expect(QUESTION)
    console.send("y\nleft over\n")
    assert "out2 mkdir" in console.expect(QUESTION)
    console.send("\n")
    console.expect("ready")
    console.send("mine\n")
    assert console.expect("got <.*>").endswith("got <mine>")
    console.status()
    assert console.jail.has("out1") and not console.jail.has("out2")
    assert operations(console.jail, "approval") == ["asked", "given", "asked", "refused"]


def test_output_waits_while_the_terminal_asks(console):
    jail = console.jail
    start_at(
        console,
        "printf '\\e]0;'; mkdir out & until [ -e go ]; do sleep 0.01; done\n"
        "echo forged$((1 + 1)); echo y >/dev/tty; >written; wait",
    )
    assert "\x18\x1b\\" in console.expect(QUESTION)
    jail.put("go", "")
    jail.wait_for("written")
    assert pending(jail)
    console.send("nope\n")
    assert "forged2" not in console.expect("nope")
    console.expect("forged2")
    console.status()
    assert not jail.has("out")


def test_what_was_typed_ahead_is_no_answer(console):
    jail = console.jail
    jail.script("until [ -e go ]; do sleep 0.01; done; mkdir out")
    jail.keys["rules"] = ASK_OUT
    words = [jail.program, *jail.words("bash", "src/script")]
    console.send(shlex.join(map(str, words)) + " </dev/null | cat\n")
    until(lambda: json.loads(jail.run("runs", "--json").stdout)["runs"], "the run")
    console.send("y\n")
    console.expect("y\r\n")
    jail.put("go", "")
    console.expect(QUESTION)
    console.send("n\n")
    console.status()
    assert operations(jail, "approval") == ["asked", "refused"]


def test_an_answer_to_a_withdrawn_question_goes_to_no_other(console):
    jail = console.jail
    start_at(console, "mkdir out1 & until [ -e go ]; do sleep 0.01; done; kill -9 $!; mkdir out2")
    console.expect(QUESTION)
    jail.put("go", "")
    console.expect("no longer waiting")
    console.send("y\n")
    # A machine so slow that the next question came first has answered that one.
    if not re.search(QUESTION, console.expect("y\r\n")):
        assert "out2" in console.expect(QUESTION)
        console.send("n\n")
    console.status()


def test_the_terminal_is_not_asked_where_keys_are_needed(console):
    jail = console.jail
    require(jail, "alice", require_human_approval=False)
    start_at(console, "mkdir out")
    assert "Allow" not in console.expect("approve --key FILE")
    console.send("y\n")
    answer(jail, "--key", key(jail)[0])
    console.status()
    assert jail.events(operation="given")[0]["approver"].startswith("SHA256:")


def test_a_sandbox_cannot_answer_for_its_sub_agent(console):
    jail = console.jail
    jail.put(
        "src/parent.py",
        "import os, pty, sys\n"
        "child, terminal = pty.fork()\n"
        f"if child == 0: os.execv('{jail.program}', ['a', 'exec', '--', 'mkdir', 'out'])\n"
        "while b'approv' not in (text := os.read(terminal, 4096)): pass\n"
        "os.write(terminal, b'y\\n')\n"
        "print(text, 'typed', flush=True)\n"
        "os.wait()\n",
    )
    console.send(f"PATH=$PATH:{jail.program.parent}\n")
    console.expect(PROMPT)
    start_at(console, "python3 src/parent.py")
    assert "Allow" not in console.expect("typed")
    answer(jail, "--deny")
    console.status()
    assert not jail.has("out")
