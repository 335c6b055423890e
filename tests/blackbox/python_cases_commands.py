"""The Python package: commands, and the life of the run that holds them."""

import asyncio
import contextlib
import dataclasses
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from controlling import until
from python_case import SECRETS, children_of, events, failure, program, run_case

import agent_sandbox
from agent_sandbox import (
    ArgumentError,
    CommandTimeout,
    ExecutionSandbox,
    Policy,
    SandboxClosed,
    SandboxError,
    verify,
)

# A process in a session of its own holds a lock for as long as it lives.
LINGER = "setsid flock Makefile sh -c 'echo up; sleep 600' & sleep 600"
# For the interpreters that a case starts. Nothing else is to load a sanitizer that it lacks.
HOST = dict(os.environ)


def lingers():
    return subprocess.run(["flock", "--nonblock", "Makefile", "true"]).returncode != 0


def many_commands_share_a_run_and_each_has_its_own_diff_and_findings():
    with ExecutionSandbox(".", Policy(**SECRETS, denied_commands=["git push*"])) as sandbox:
        first = sandbox.run_command("echo 1 > new; echo 2 > ~/kept; rm Makefile; make -f /dev/null")
        assert dataclasses.asdict(first.diff) == {
            "added": ["new"],
            "modified": [],
            "deleted": ["Makefile"],
        }
        Path("mine").write_text("the host's")
        second = sandbox.run_command("cat ~/kept | tee -a new; grep -rs walnut .; echo no >&2")
        assert (second.stdout, second.stderr, second.exit_code) == ("2\n", "no\n", 0)
        assert (second.diff.added, second.diff.modified) == ([], ["new"])
        assert [(f.id, f.action, f.rule) for f in second.findings] == [
            ("AS005", "file.read", "denied_paths")
        ]
        third = sandbox.run_command("git push")
        assert (third.exit_code, [f.id for f in third.findings]) == (126, ["AS001"])
        assert "denied_commands" in third.summary and not third.diff
        missing = sandbox.run_command(["no-such-program"])
        assert (missing.exit_code, missing.findings) == (127, [])
        assert missing.summary.startswith("no-such-program: command not found")
        assert sandbox.run_command("true").summary == ""
    receipt = sandbox.finalize()
    assert (receipt.exit_code, {f.id for f in receipt.findings}) == (123, {"AS001", "AS005"})
    assert len(events(sandbox, "command.start")) == 5
    failure(SandboxClosed, sandbox.run_command, "true")
    failure(SandboxClosed, sandbox.delegate)


def streams_folders_and_variables():
    os.environ |= {"DEPLOY_TOKEN": "pickled-walnut-4711", "GITHUB_ACTIONS": "true"}
    os.symlink("build", "link")
    os.chdir("..")
    with ExecutionSandbox(Path("workspace")) as sandbox:
        run = sandbox.run_command
        noise = bytes(range(256)) * 4000
        assert run(["cat"], input=noise).stdout_bytes == noise
        assert run("cat /dev/stdin", input="é").stdout == "é"
        assert run("test -c /dev/stdin && cat").exit_code == 0
        assert run('echo "$A/$DEPLOY_TOKEN/${PWD##*/}"', env={"A": "a"}, cwd="build").stdout == (
            "a//build\n"
        )
        assert run('echo "$A/${PWD##*/}"').stdout == "/workspace\n"
        assert run("echo pickled-walnut-4711 | tee pickled-walnut-4711").stdout == "[REDACTED]\n"
        assert run("rm pickled*").diff.deleted == ["[REDACTED]"]
        for folder in ("..", "/etc", "link", "missing", "Makefile", "build/../../home"):
            assert failure(ArgumentError, run, "true", cwd=folder).field == "cwd"

        odd = "\udcff\ufffd41 é"
        assert run(["mkdir", odd]).exit_code == 0
        assert run('touch "$NAME"', cwd=odd, env={"NAME": odd}).diff.added == [f"{odd}/{odd}"]

        heard = []
        flood = run("yes é | head -c 300000 | tee /dev/stderr", on_stderr=heard.append)
        assert "".join(heard) == flood.stderr == "é\n" * 100000 and not flood.truncated
        agent_sandbox._command.KEPT_BYTES = 4
        assert (run("echo 123456").stdout, run("echo 123456").truncated) == ("1234", True)
        agent_sandbox._command.KEPT_BYTES = 400
        assert run("-x").exit_code == 127
    capped = ExecutionSandbox("workspace", Policy(max_output_bytes=4)).run_command("echo 123456")
    assert (capped.exit_code, capped.truncated) == (124, True)
    assert "stop-commands" not in sandbox.finalize().summary


def a_timeout_an_exception_and_ctrl_c_each_end_only_the_command():
    def interrupt(_):
        assert lingers()
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()

    sandbox = ExecutionSandbox()
    error = failure(CommandTimeout, sandbox.run_command, "trap '' TERM; " + LINGER, timeout=0.05)
    assert isinstance(error, TimeoutError) and error.result.exit_code == 137
    assert pickle.loads(pickle.dumps(error)).result == error.result and not lingers()
    failure(ZeroDivisionError, sandbox.run_command, LINGER, on_stdout=lambda _: 1 / 0)
    assert not lingers()
    failure(KeyboardInterrupt, sandbox.run_command, LINGER, on_stdout=interrupt)
    assert not lingers() and sandbox.run_command("true", timeout=600).exit_code == 0
    codes = [event["exit_code"] for event in events(sandbox, "command.end")]
    assert codes == [137, 137, 137, 0]


def tasks_and_threads_take_turns_and_a_cancelled_task_ends_its_command():
    async def main():
        async with ExecutionSandbox() as sandbox:
            up = asyncio.Event()

            async def hear(_):
                with contextlib.suppress(SandboxError):
                    await sandbox.run_command_async("touch never")
                up.set()

            running = asyncio.create_task(sandbox.run_command_async(LINGER, on_stdout=hear))
            queued = asyncio.create_task(sandbox.run_command_async("touch never"))
            await up.wait()
            assert "wait for itself" in str(failure(SandboxError, sandbox.run_command, "true"))
            for task in (queued, running):
                task.cancel()
                await asyncio.wait([task])
                assert task.cancelled() and lingers() == (task is queued)

            jobs = [sandbox.run_command_async(f"echo {n} >> order; echo {n}") for n in range(5)]
            results = await asyncio.gather(*jobs, asyncio.to_thread(sandbox.run_command, "echo 5"))
            assert [int(result.stdout) for result in results] == list(range(6))
            assert Path("order").read_text().split() == list("01234")
            with contextlib.suppress(CommandTimeout):
                await sandbox.run_command_async("yes", timeout=0.02)
        codes = [event["exit_code"] for event in events(sandbox, "command.end")]
        assert codes == [137, *[0] * 6, 137] and not Path("never").exists()

    asyncio.run(main())


def a_run_is_sealed_however_its_host_lets_go():
    sandbox = ExecutionSandbox(receipt="../dropped.json")
    del sandbox
    gc.collect()
    assert verify("../dropped.json") and children_of("self") == []

    sandbox, up = ExecutionSandbox(), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sandbox.run_command, LINGER, on_stdout=lambda _: up.set())
        up.wait()
        assert sandbox.finalize().exit_code == running.result().exit_code == 137

    start = "import agent_sandbox, os, sys; s = agent_sandbox.ExecutionSandbox(receipt=sys.argv[1])"
    subprocess.run([sys.executable, "-c", start, "../exited.json"], check=True, env=HOST)
    assert verify("../exited.json")

    # A fork keeps the channel open.
    crash = f"""{start}
def crash(_):
    if os.fork() == 0:
        sys.stdin.read()
    os.kill(os.getpid(), 9)
s.run_command({LINGER!r}, on_stdout=crash)"""
    argv = [sys.executable, "-c", crash, "../killed.json"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, env=HOST) as host:
        assert host.wait() == -9
        until(lambda: verify("../killed.json"), "the seal")


def a_fork_is_told_to_open_a_run_of_its_own():
    def fork(_):
        if (child := os.fork()) == 0:
            told = "open another" in str(failure(SandboxError, sandbox.run_command, "true"))
            os._exit(ExecutionSandbox().run_command("true").exit_code if told else 1)
        assert os.waitpid(child, 0)[1] == 0

    with ExecutionSandbox() as sandbox:
        assert sandbox.run_command("echo", on_stdout=fork).exit_code == 0
    failure(SandboxError, pickle.dumps, sandbox.finalize())


def a_run_that_is_stopped_or_whose_keeper_is_killed():
    sandbox = ExecutionSandbox()
    program("stop", sandbox.run_id)
    failure(SandboxClosed, sandbox.run_command, "true")
    assert sandbox.finalize().exit_code == 124

    sandbox = ExecutionSandbox()
    sandbox.run_command("touch made")
    (keeper,) = children_of("self")
    failure(SandboxClosed, sandbox.run_command, LINGER, on_stdout=lambda _: os.kill(keeper, 9))
    assert "was killed" in str(failure(SandboxError, sandbox.finalize))
    assert verify(sandbox.run_id).status == "incomplete"
    until(lambda: "still going" not in verify(sandbox.run_id).reason, "the warden's end")
    assert sandbox.undo(force=True).paths["made"] == "removed"


def nothing_is_left_behind_by_many_commands():
    def descriptors(pid):
        return len(os.listdir(f"/proc/{pid}/fd"))

    def exercise(sandbox):
        sandbox.run_command("cat", input="a")
        sandbox.run_command("cat secrets/key")
        failure(ArgumentError, sandbox.run_command, "true", cwd="missing")
        failure(CommandTimeout, sandbox.run_command, "sleep 600", timeout=0.001)
        sandbox.tool(name="add")(lambda: 0)()
        sandbox.run_command("true")

    before = descriptors("self")
    with ExecutionSandbox(".", Policy(**SECRETS)) as sandbox:
        (keeper,) = children_of("self")
        exercise(sandbox)
        most = descriptors(keeper)
        for _ in range(5):
            exercise(sandbox)
        until(lambda: descriptors(keeper) <= most, "the keeper to close what it was sent")
    assert descriptors("self") == before and verify(sandbox.finalize())


if __name__ == "__main__":
    run_case(globals())
