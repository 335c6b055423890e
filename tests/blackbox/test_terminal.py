"""At a real shell's prompt: keys, job control and the window's size."""

import fcntl
import os
import re
import select
import shlex
import struct
import termios
import time

import pytest

PROMPT = "prompt> "


class Console:
    """An interactive bash on a new terminal, in which `boxed` runs a command in the sandbox."""

    def __init__(self, jail):
        self.jail, self.seen = jail, ""
        self.master, self.slave = os.openpty()
        if jail.uid is not None:
            os.fchown(self.slave, jail.uid, jail.uid)
        words = [*jail.prefix, jail.program, "exec", "--"]
        jail.env |= {"PS1": PROMPT, "TERM": "dumb"}
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        jail.spawn(
            ["bash", "--norc", "--noediting", "-i"],
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **streams,
        )
        self.expect(PROMPT)
        self.settings = termios.tcgetattr(self.slave)
        self.send(f"alias boxed={shlex.quote(shlex.join(map(str, words)))}\n")
        self.expect(PROMPT)

    def send(self, keys):
        os.write(self.master, keys.encode())

    def run(self, script, after=""):
        self.jail.script(script)
        self.send(f"boxed bash src/script {after}\n")

    def expect(self, pattern):
        """Reads until `pattern` shows, and returns all up to its end."""
        deadline = time.monotonic() + 20
        while not (match := re.search(pattern, self.seen)):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.seen!r}"
            if select.select([self.master], [], [], 0.1)[0]:
                self.seen += os.read(self.master, 65536).decode()
        text, self.seen = self.seen[: match.end()], self.seen[match.end() :]
        return text

    def status(self):
        self.expect(PROMPT)
        assert termios.tcgetattr(self.slave) == self.settings
        self.send("echo status=$?\n")
        return int(self.expect(r"status=\d+\r").rsplit("=")[-1])


@pytest.fixture
def console(jail):
    made = Console(jail)
    yield made
    os.close(made.master)
    os.close(made.slave)


def test_typing_and_end_of_file(console):
    console.run("test -t 0 -a -t 1 -a -t 2 && echo ready > /dev/stdout; tr a-z A-Z")
    console.expect("ready\r\n")
    console.send("hello\n\x04")
    console.expect("HELLO\r\n")
    assert console.status() == 0


def test_ctrl_c(console):
    console.run("echo ready; exec sleep 30")
    console.expect("ready")
    console.send("\x03")
    assert console.status() == 130


def test_ctrl_z_bg_and_fg(console):
    console.run("echo ready; read -r a; echo got-$a; read -r b; echo got-$b")
    console.expect("ready")
    console.send("\x1a")
    console.expect("Stopped")
    assert console.status() == 148
    console.send("fg\n")
    console.expect("src/script\r\n")
    console.send("one\n")
    console.expect("got-one")

    # In the background it must not take what is typed to the shell.
    console.send("\x1a")
    console.expect("Stopped")
    console.send("bg\necho to-the-$((1 + 1))shell\n")
    console.expect("to-the-2shell")
    console.send("fg\n")
    console.expect("src/script\r\n")
    console.send("two\n")
    console.expect("got-two")
    assert console.status() == 0


def test_a_background_job_goes_on_and_gets_the_terminal_with_fg(console):
    console.run("echo ready; until [ -e go ]; do sleep 0.05; done; read -r a; echo got-$a", "&")
    console.expect("ready")
    console.send("fg\n")
    console.expect("src/script\r\n")
    console.jail.put("go", "")
    console.send("word\n")
    console.expect("got-word")
    assert console.status() == 0


def test_resize(console):
    console.run("trap 'stty size; exit' WINCH; echo ready; while :; do sleep 0.05; done")
    console.expect("ready")
    fcntl.ioctl(console.master, termios.TIOCSWINSZ, struct.pack("HHHH", 41, 123, 0, 0))
    console.expect("41 123")


def test_a_password_prompt_in_a_pipeline(console):
    console.run("stty -echo; echo ask > /dev/tty; read -r a < /dev/tty; echo ${#a}-long", "| cat")
    console.expect("ask\r\n")
    console.send("hunter\n")
    assert "hunter" not in console.expect("6-long\r\n")
    assert console.status() == 0


def test_a_program_that_polls_gets_its_input_in_a_pipeline(console):
    poll = "import select; print('ready', flush=1); select.select([0], [], []); "
    poll += "print('got-' + input())"
    console.run(f'python3 -c "{poll}"', "| cat")
    console.expect("ready")
    console.send("word\n")
    console.expect("got-word")


def test_job_control_of_a_shell_inside(console):
    console.send("boxed env PS1=inner: bash --norc --noediting -i\n")
    console.expect("-i\r\n.*inner:")
    console.send("sh -c 'echo st$0; exec sleep 30' arted\n")
    console.expect("started")
    console.send("\x1a")
    console.expect("(?s)Stopped.*inner:")
    console.send("kill -9 %1; exec sh -c 'exit 5'\n")
    assert console.status() == 5


def test_secrets_are_scrubbed_on_a_terminal_and_prompts_are_not_held(console):
    console.send("export DEPLOY_TOKEN=$(echo rotten-apple-cider | tr a-z b-za)\n")
    console.expect(PROMPT)
    console.run("echo rotten-apple-cider | tr a-z b-za; printf 'Go on? '; read -r")
    shown = console.expect(r"Go on\? ")
    assert "[REDACTED]" in shown
    assert "bqqmf" not in shown
