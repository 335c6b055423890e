"""Standard streams and signals behave as they do with no sandbox."""

import os
import random
import signal
import socket
import subprocess

import pytest
from guarding import state, wait_until


def test_binary_data_passes_both_ways(jail):
    data = random.Random(1).randbytes(3 << 20)
    assert jail.exec("cat", feed=data, binary=True).stdout == data


def test_one_destination_keeps_the_order_of_both_streams(one_jail):
    done = one_jail.sh(
        "for i in $(seq 200); do echo o$i; echo e$i >&2; done", stderr=subprocess.STDOUT
    )
    assert done.stdout.split()[:400] == [f"{kind}{i}" for i in range(1, 201) for kind in "oe"]


def test_a_closed_pipe_ends_the_writer(jail):
    keeper = jail.start(*jail.words("yes"))
    assert keeper.stdout.read(2) == b"y\n"
    keeper.stdout.close()
    assert keeper.wait(30) == 128 + signal.SIGPIPE
    assert jail.run("verify", jail.receipt).returncode == 0


def test_unread_input_is_left_for_the_next_command(one_jail):
    with one_jail.put(one_jail.root / "input", "one\ntwo\n").open("rb", buffering=0) as source:
        assert one_jail.sh("read -r line; echo $line", stdin=source).stdout == "one\n"
        assert source.read() == b"two\n"


def test_input_can_be_reopened_but_never_written(jail):
    path = jail.put(jail.root / "input", "given\n")
    with path.open("r+b") as source:
        done = jail.sh(
            "cat /dev/stdin; echo x >&0; echo x > /dev/stdin; chmod 777 /dev/stdin", stdin=source
        )
    assert (done.stdout, path.read_text()) == ("given\n", "given\n")
    assert not path.stat().st_mode & 0o111


def test_a_folder_as_input_is_refused(one_jail):
    folder = os.open(one_jail.neighbour, os.O_RDONLY)
    done = one_jail.exec("touch", "ran", stdin=folder)
    os.close(folder)
    assert (done.returncode, "standard input" in done.stderr) == (125, True)
    assert not one_jail.has("ran")


def test_a_socket_as_input_is_one_way(jail):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"given\n")
        ours.shutdown(socket.SHUT_WR)
        assert jail.sh("cat; echo back >&0", stdin=theirs).stdout == "given\n"
        theirs.close()
        assert ours.recv(10) == b""


def test_a_silent_socket_as_input_does_not_hold_the_end_up(one_jail):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert one_jail.exec("true", stdin=theirs).returncode == 0


def test_nothing_can_be_pushed_into_a_pipe_that_the_users_shell_reads(one_jail):
    reader, writer = os.pipe()
    os.write(writer, b"given\n")
    done = one_jail.sh("head -n 1 /dev/stdin; echo planted > /dev/stdin", stdin=reader)
    os.close(writer)
    with open(reader) as rest:
        assert (done.stdout, rest.read()) == ("given\n", "")


def test_output_that_cannot_be_written_is_no_success(one_jail):
    with open("/dev/full", "wb") as full:
        done = one_jail.exec("echo", "lost", stdout=full)
    assert (done.returncode, "No space left" in done.stderr) == (125, True)


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
def test_signals_reach_the_handler(jail, name):
    keeper = jail.begin(
        f"trap 'echo caught; exit 9' {name}; : > ready; while :; do sleep 0.05; done"
    )
    jail.wait_for("ready")
    keeper.send_signal(getattr(signal, "SIG" + name))
    done = jail.finish(keeper)
    assert (done.returncode, done.stdout) == (9, "caught\n")


def test_signal_dispositions_are_inherited_as_usual(one_jail):
    script = "grep -E 'SigIgn|SigBlk' /proc/self/status"
    command = ["nohup", "sh", one_jail.put("signals.sh", script)]
    bare = one_jail.finish(one_jail.spawn(command))
    boxed = one_jail.spawn(["nohup", one_jail.program, "exec", "--", *command[1:]])
    assert one_jail.finish(boxed).stdout == bare.stdout


def test_the_shells_own_children_survive_a_killed_warden(jail):
    script = 'sleep 60 <&- >&- 2>&- & echo $! > ../bystander; exec "$@"'
    words = [*jail.prefix, jail.program, *jail.words(*jail.script(": > ready; sleep 30"))]
    keeper = jail.spawn(["sh", "-c", script, "sh", *words])
    jail.wait_for("ready")
    subprocess.run(["pkill", "-KILL", "-P", str(keeper.pid), "asb-warden"], check=True)
    done = jail.finish(keeper)
    assert (done.returncode, "warden was killed" in done.stderr) == (125, True)
    bystander = int(jail.text("../bystander"))
    wait_until(lambda: state(bystander) == "S", "the bystander sleeps on")
    os.kill(bystander, signal.SIGKILL)
