"""A sandbox that turns its sub-agents, or their keeper, against the policy."""

import json
import os

import pytest
from jail import SECRET
from nesting import RAW_CLIENT, child_record, one_parent, parent

__all__ = ["one_parent", "parent"]


def test_a_sandbox_cannot_approve_on_its_childs_terminal(one_parent):
    rule = {"id": "ask", "effect": "approve", "action": "file.write", "target": "held"}
    one_parent.keys |= {"rules": [rule], "approval_timeout_seconds": 1}
    one_parent.python(
        """
import os, pty, select
pid, master = pty.fork()
if pid == 0:
    os.execvp("sh", ["sh", "-c", "$SUB -- touch held"])
while os.waitpid(pid, os.WNOHANG) == (0, 0):
    os.write(master, b"y\\r")
    select.select([], [], [], 0.2)
"""
    )
    assert not one_parent.has("held")
    steps = [e["operation"] for e in child_record(one_parent)["events"] if e["type"] == "approval"]
    assert steps == ["asked", "expired"]


def test_the_keeper_takes_nothing_that_would_lend_its_powers(one_parent):
    one_parent.put(".env", SECRET)
    os.mkfifo(one_parent.workspace / ".env.pipe")
    done = one_parent.python(
        RAW_CLIENT
        + """
file = os.open("log", os.O_WRONLY | os.O_CREAT)
ask(order("true"), empty, 2, 2)
ask(order("cat", "/dev/stdin"), os.open(".env", os.O_PATH), 1, 2)
ask(order("cat", "/dev/stdin"), os.open(".env.pipe", os.O_PATH), 1, 2)
ask(order("true"), empty, file, 2)
ask(order("true"))
ask(empty, empty, 2, 2)
ask(order("true", format=b"agent-sandbox.order/9"), empty, 2, 2)
ask(order("true", claimed=99), empty, 2, 2)
ask(order("true", claimed=2**32 - 1), empty, 2, 2)
ask(order(), empty, 2, 2)
"""
    )
    codes = [json.loads(line)["exit_code"] for line in done.stdout.splitlines()]
    assert codes == [0] + [125] * 9


def test_a_child_cannot_slip_a_file_into_a_folder_that_its_parent_is_moving(one_parent):
    for number in range(1500):
        one_parent.put(f"folder/{number}", "")
    one_parent.put(
        "slips.py",
        """
import ctypes, os
libc, CLOSED = ctypes.CDLL(None), 0x10
os.chdir("folder")
watch = libc.inotify_init()
libc.inotify_add_watch(watch, b".", CLOSED)
print(flush=True)
os.read(watch, 4096)  # the parent's broker has been through the folder, and found no fault
os.mkdir("workflows")
open("workflows/ci.yml", "w")
""",
    )
    done = one_parent.sh("$SUB -- python3 slips.py | { read; mv folder .github; cat; }")
    assert one_parent.has(".github/0") and not one_parent.has(".github/workflows/ci.yml")
    assert "PermissionError" in done.stderr


@pytest.mark.parametrize("mode", ["enforce", "audit"])
def test_scratch_is_private_even_if_the_policy_allows_all_of_the_host(one_parent, mode):
    """Among other things it holds the list of what the keeper is to remove at the end."""
    everything = ["**", "/var/tmp/**"]
    one_parent.keys |= {"allowed_paths_write": everything, "mode": mode}
    one_parent.put("kept/.env", SECRET)
    one_parent.put("pries", 'cat "$1/private"; ln -s "$PWD/kept" "$1/../entry"; :')
    done = one_parent.sh(
        "echo own$((1 + 1)) > $TMPDIR/private; $SUB -- sh pries $TMPDIR\n"
        "$SUB -- sh -c 'echo own$((1 + 1)) > $TMPDIR/private; echo $TMPDIR\n"
        "until [ -e go ]; do sleep 0.01; done' | { read theirs; sh pries $theirs; touch go; }"
    )
    assert one_parent.has("go") and one_parent.has("kept/.env") and "own2" not in done.stdout


def test_a_child_starts_only_in_a_folder_that_its_path_names_plainly(one_parent):
    """Or the keeper would tell which folders exist in the hidden home."""
    one_parent.put("inner/file", "")
    (one_parent.home / "hidden").mkdir()
    done = one_parent.python(
        RAW_CLIENT
        + f"""
for way in "", "/../home/hidden/../../workspace":
    ask(order("pwd", folder="{one_parent.workspace}" + way + "/inner"), empty, 2, 2)
"""
    )
    assert done.stderr.split()[:2] == [f"{one_parent.workspace}/inner", str(one_parent.workspace)]


def test_a_socket_that_lingers_cannot_stall_the_keeper(parent):
    done = parent.python(
        RAW_CLIENT
        + """
server = socket.create_server(("127.0.0.1", 0))
clogged = socket.create_connection(server.getsockname())
clogged.setblocking(False)
try:
    while True:
        clogged.send(bytes(1 << 16))
except BlockingIOError:
    clogged.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
keeper = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
carrier, sender = socket.socketpair()
socket.send_fds(sender, [b"x"], [clogged.fileno()])
clogged.close()
keeper.connect(os.environ["AGENT_SANDBOX_SOCKET"])
socket.send_fds(keeper, [json.dumps({"request": "authorize", "action": "tool.call",
                                     "target": "a", "args": [0] * 20000}).encode()],
                [carrier.fileno()])
carrier.close()
keeper.recv(1 << 16)
ask(order("true"), empty, 2, 2)
"""
    )
    assert json.loads(done.stdout)["exit_code"] == 0


def test_a_connection_can_still_be_reset(one_parent):
    done = one_parent.python(
        """
import socket, struct
server = socket.create_server(("127.0.0.1", 0))
with socket.socket() as client:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")  # has the same number
    client.connect(server.getsockname())
    accepted = server.accept()[0]
accepted.recv(1)
"""
    )
    assert "ConnectionResetError" in done.stderr


def test_a_terminal_cannot_keep_a_childs_keeper_from_obeying(one_parent):
    one_parent.flags = ["--agent", "boss"]
    keeper = one_parent.start(
        *one_parent.words(
            *one_parent.script(
                RAW_CLIENT
                + """
import fcntl, pty, termios, time
master, slave = pty.openpty()
ask(order("true"), master, master, master)
if os.fork() == 0:
    ask(order("sh", "-c", "echo up; exec sleep 600"), slave, slave, slave)
os.read(master, 100)
# With these, a terminal is readable at one byte, and a read then waits 25 s for each further one.
settings = termios.tcgetattr(slave)
settings[6][termios.VMIN] = settings[6][termios.VTIME] = 255
termios.tcsetattr(slave, termios.TCSANOW, settings)
os.write(master, b"x")
time.sleep(0.2)
open("ready", "w")
time.sleep(600)
""",
                "python3",
            )
        )
    )
    one_parent.wait_for("ready")
    assert json.loads(one_parent.run("quarantine", "--json", "boss").stdout)["runs"] == 2
    one_parent.run("stop", "last")
    assert json.loads(one_parent.finish(keeper).stdout.splitlines()[0])["exit_code"] == 125
