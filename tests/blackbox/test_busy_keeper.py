"""What a sandbox sends to its keeper is bounded in cost, and buys no actions while it is judged."""

import json
import socket

import pytest
from controlling import PRELUDE, begin_python, rule, shown

JUDGE = """
def judge(**args):
    fd = os.memfd_create("args")
    os.write(fd, json.dumps(args).encode())
    client = dial()
    socket.send_fds(client, [b'{"request": "tool.before", "tool": "some"}'], [fd])
    return client

def costly(number):
    calls = "".join(f"{name}(){{ {f'{below};' * 8} }};" for below, name in zip("abcd", "bcde"))
    return {"command": f"a(){{ : x; : x; }};{calls}e #{number}"}
"""


def test_the_commands_of_a_call_share_one_budget(one_jail):
    one_jail.keys["fail_on"] = "none"
    script = """
for count in (1, 120):
    print(json.loads(judge(items=[costly(n) for n in range(count)]).recv(4096))["decision"])
"""
    assert one_jail.python(PRELUDE + JUDGE + script).stdout == "allow\ndeny\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"denied_paths: [&a {'a' * 1000}{', *a' * 1100}]", "more than 1 MiB of text"),
        ("".join(f"%TAG !t{n}! x\n" for n in range(65)) + "---\n{}", "more than 64 %TAG"),
    ],
    ids=["aliases", "directives"],
)
def test_a_small_policy_cannot_stand_for_a_costly_one(one_jail, text, cause):
    one_jail.put("own.yaml", text)
    done = one_jail.exec(one_jail.program, "exec", "--policy", "own.yaml", "--", "true")
    assert (done.returncode, cause in done.stderr) == (125, True), done.stderr


def test_trapped_calls_wait_while_the_keeper_cannot_hear_a_stop(one_jail):
    """A sub-agent's own policy makes each path costly. Its keeper is then busy for long."""
    jail = one_jail
    patterns = [f"**/{'*a' * 25}{n}" for n in range(2000)]
    jail.put("own.yaml", json.dumps({"denied_paths": patterns}))
    script = """
import fcntl, select, termios
client = judge(paths=[f"{'a' * 200}/" * 15 + str(n) for n in range(80)])
while fcntl.ioctl(client, termios.TIOCOUTQ, bytes(4)) != bytes(4):
    time.sleep(0.001)
opens = 0
while not select.select([client], [], [], 0.002)[0]:
    os.close(os.open("own.yaml", os.O_RDONLY))
    opens += 1
print(opens)
"""
    inner = jail.script(PRELUDE + JUDGE + script, "python3")
    done = jail.exec(jail.program, "exec", "--policy", "own.yaml", "--", *inner)
    assert int(done.stdout) < 30, done.stderr


COSTLY = {
    "denied_paths": [f"**/*{'a' * 900}{n}*" for n in range(120)],
    "denied_commands": [f"x *{'a' * 900}{n}" for n in range(120)],
}
REQUESTS = {
    "call": 'json.loads(judge(paths=[f"{long}/{n}" for n in range(1000)]).recv(4096))["reason"]',
    "asked call": 'authorize("tool.call", "some", args={"paths": paths})["reason"]',
    "file": 'authorize("file.read", long, aliases=[f"/{long}"] * 8)["error"]',
    "command": 'authorize("process.exec", "x", argv=["x", "a" * 60000])["error"]',
}


@pytest.mark.parametrize("request_", REQUESTS)
def test_a_request_that_would_take_long_is_refused(one_jail, request_):
    """Each would take from seconds to many minutes. The next is judged as usual."""
    jail = one_jail
    jail.keys["fail_on"] = "none"
    jail.put("own.yaml", json.dumps(COSTLY))
    script = f"""
long = "a" * 3900
paths = [f"{{long}}/{{n}}" for n in range(15)]
show({REQUESTS[request_]}, *(authorize("file.read", n)["decision"] for n in ("a", ".env")))
"""
    inner = jail.script(PRELUDE + JUDGE + script, "python3")
    done = jail.exec(jail.program, "exec", "--policy", "own.yaml", "--", *inner)
    reason, *later = json.loads(done.stdout)
    assert "over 200 million steps" in reason
    assert later == ["allow", "deny"]


def test_a_question_is_weighed_with_the_program_that_asks_it(one_jail):
    """No program is known when the call is looked over, so the costly test is not reached then."""
    tests = {"to": [f"*b{'a' * 900}{n}" for n in range(8)]}
    one_jail.keys["rules"] = [
        rule("deny", "tool.call", "some", unless={"program": "python*", "args": tests})
    ]
    script = 'show(authorize("tool.call", "some", args={"to": "a" * 60000}))'
    (reply,) = json.loads(one_jail.python(PRELUDE + script).stdout)
    assert "over 200 million steps" in reply.get("error", ""), reply


def test_a_sub_agent_whose_scope_would_take_long_to_check_is_refused(one_jail):
    jail = one_jail
    rest = {"read": ["/**"], "commands": ["*"]}
    wide = [f"*{'a' * 450}{n}*" for n in range(90)]
    jail.put("wide.json", json.dumps(rest | {"tools": [*wide, "*"]}))
    jail.put("own.json", json.dumps(rest | {"tools": ["a" * 900 + "b" * n for n in range(45)]}))
    start = [jail.program, "exec", "--scope"]
    done = jail.exec(*start, "wide.json", "--", *start, "own.json", "--", "true")
    assert (done.returncode, "over 200 million steps" in done.stderr) == (125, True), done.stderr


def test_a_deep_path_is_cheap(one_jail):
    script = """
paths = ["a/" * 1900 + str(n) for n in range(12)]
print(json.loads(judge(paths=paths).recv(4096))["decision"])
"""
    assert one_jail.python(PRELUDE + JUDGE + script).stdout == "allow\n"


def test_as_many_ordinary_files_as_a_call_may_name_are_within_the_limit(one_jail):
    script = """
paths = [f"packages/part-{n % 90}/src/components/widget-{n}.test.tsx" for n in range(2000)]
print(json.loads(judge(paths=paths).recv(4096))["decision"])
"""
    assert one_jail.python(PRELUDE + JUDGE + script).stdout == "allow\n"


def test_a_stop_goes_before_the_requests_that_wait(one_jail):
    """It arrives while the second is judged, and no third is taken up before it."""
    jail = one_jail
    jail.keys |= COSTLY
    script = """
clients = [dial() for _ in range(8)]
authorize("file.read", "a")
fd = os.memfd_create("args")
os.write(fd, json.dumps({"paths": ["a" * 3900 + str(n) for n in range(50)]}).encode())
for client in clients:
    socket.send_fds(client, [b'{"request": "tool.before", "tool": "some"}'], [fd])
select.select(clients, [], [])
show()
time.sleep(60)
"""
    keeper = begin_python(jail, "import select" + script)
    shown(keeper)
    (control,) = jail.state.glob("*/runs/*/control")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as user:
        user.connect(str(control))
        user.send(b'{"request": "stop"}')
        journal = control.with_name("journal").read_bytes()
        sent = journal.partition(b'"type":"containment"')[0].count(b"tool.call")
        assert "error" not in json.loads(user.recv(4096))
    jail.finish(keeper)
    types = [event["type"] for event in jail.events()]
    assert 1 <= sent <= types[: types.index("containment")].count("tool.call") <= sent + 1
