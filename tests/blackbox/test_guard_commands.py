"""The command rules bind every exec, and the record says what really ran."""

import os
import shutil

import pytest
from guarding import python

FIND_LOADER = """
loader = next(line.split()[-1] for line in open("/proc/self/maps") if "/ld-" in line)
def run(action):
    child = os.fork()
    if child == 0:
        os._exit(attempt(action) == "EACCES" and 13)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


def deny(jail, *patterns):
    jail.keys |= {"denied_commands": patterns, "fail_on": "none"}


def test_a_denied_program_runs_under_none_of_its_names(jail):
    deny(jail, "touch*", "tool*")
    jail.put("by-touch", "#!/usr/bin/touch made\n").chmod(0o755)
    jail.put("tool", "#!/bin/sh\n: > made\n").chmod(0o755)
    results = python(
        jail,
        FIND_LOADER
        + """
os.symlink("/usr/bin/touch", "link")
os.symlink("tool", "other")
words = ["harmless", "made"]
def in_thread():
    outcome = []
    thread = threading.Thread(target=lambda: outcome.append(attempt(os.execv, "link", words)))
    thread.start(), thread.join()
    raise OSError(getattr(errno, outcome[0]), "")

run(lambda: os.execv("/usr/bin/touch", words))
run(lambda: os.execv("link", words))
run(lambda: os.execv("other", words))
run(lambda: os.execve(os.open("/usr/bin/touch", os.O_PATH), words, {}))
run(lambda: os.execv(f"/proc/self/fd/{os.open('/usr/bin/touch', os.O_RDONLY)}", words))
run(lambda: os.execv(loader, ["ld", "/usr/bin/touch", "made"]))
run(lambda: os.execv(loader, ["ld", "--argv0", "x", "./link", "made"]))
run(lambda: os.posix_spawn("link", words, {}))
run(in_thread)
run(lambda: os.execv("by-touch", words))
""",
    )
    assert not jail.has("made")
    assert results == ["13"] * 9 + ["-9"]
    assert len(jail.events(type="process.exec", decision="deny", finding="AS001")) == 10


def test_arguments_swapped_after_the_check_do_not_run(jail):
    deny(jail, "touch bad")
    done = jail.c(r"""
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
char *volatile words[] = {"touch", "good", 0};
/* Waits until the warden has checked the words and taken hold of the first thread. */
void *swap(void *status) {
    for (char text[4096] = ""; pread((long)status, text, sizeof text - 1, 0) > 0;)
        if (!strstr(text, "TracerPid:\t0"))
            words[1] = "bad";
}
int main(void) {
    for (int i = 0, status; i < 2000; i++) {
        if (fork() == 0) {
            pthread_t thread;
            pthread_create(&thread, 0, swap, (void *)(long)open("/proc/self/status", 0));
            setpriority(0, 0, 19);
            execv("/usr/bin/touch", (char **)words);
            _exit(1);
        }
        wait(&status);
        if (status == SIGKILL || access("bad", F_OK) == 0)
            return 0;
    }
    return 1;
}""")
    assert (done.returncode, jail.has("bad")) == (0, False)
    assert jail.events(type="process.exec", decision="deny", argv=["touch", "bad"])


def test_threads_that_exec_at_once_neither_hang_the_warden_nor_are_blamed(jail):
    """An exec waits for a traced thread to be reaped, and here its tracer waits for the warden."""
    jail.keys |= {"denied_commands": ["curl*"], "max_execution_time_seconds": 20}
    done = jail.c(r"""
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
int up[2], down[2];
char *words[300];
void *idle(void *unused) {
    pid_t self = gettid();
    write(up[1], &self, sizeof self);
    pause();
}
void *run(void *unused) {
    read(down[0], &unused, 1);
    execv("/bin/true", words);
    _exit(1);
}
int main(void) {
    for (int i = 0; i < 299; i++)
        words[i] = "true";
    for (int i = 0, status, traced; i < 100; i++) {
        pthread_t thread;
        siginfo_t ended;
        pipe(up), pipe(down);
        if (fork() == 0) {
            close(down[1]);
            for (int j = 0; j < 8; j++)
                pthread_create(&thread, 0, j < 7 ? run : idle, 0);
            run(0);
        }
        read(up[0], &traced, sizeof traced);
        ptrace(PTRACE_SEIZE, traced, 0, 0);
        close(down[1]), close(down[0]), close(up[1]), close(up[0]);
        waitid(P_PID, traced, &ended, WEXITED | WNOWAIT | __WALL);
        close(open("/dev/null", 0));
        if (waitpid(traced, 0, __WALL) < 0 || wait(&status) < 0 || status != 0)
            return 1;
    }
}""")
    assert (done.returncode, jail.findings()) == (0, set()), done.stderr


def test_a_program_that_is_killed_as_it_starts_is_not_blamed(one_jail):
    python(
        one_jail,
        """
for delay in range(300):
    child = os.posix_spawn("/bin/sleep", ["sleep", "9"], {})
    time.sleep(delay % 50 / 1e5)
    os.kill(child, signal.SIGKILL), os.wait()
""",
    )
    assert one_jail.findings() == set()
    assert all(event["argv"][0] for event in one_jail.events(type="process.exec"))


def test_the_allow_list_binds_descendants_only_when_asked(one_jail):
    one_jail.keys |= {"allowed_commands": ["bash*", "tool*"], "fail_on": "none"}
    one_jail.put("tool", "#!/bin/dash\necho tool\n").chmod(0o755)
    script = "./tool; sh -c 'echo wrapped; touch made'"
    one_jail.keys["command_scope"] = "all"
    assert (one_jail.sh(script).stdout, one_jail.has("made")) == ("tool\nwrapped\n", False)
    assert one_jail.findings() == {("AS001", "/usr/bin/touch")}
    one_jail.keys["command_scope"] = "entry"
    assert (one_jail.sh(script).returncode, one_jail.has("made")) == (0, True)


def test_a_program_cannot_pose_as_a_script(one_jail):
    """A script is told by its path among the arguments, and a descriptor's path can be made up."""
    one_jail.put("decoy", "")
    one_jail.put("script", "#!/bin/dash\n").chmod(0o755)
    python(
        one_jail,
        FIND_LOADER
        + """
os.dup2(os.open("/usr/bin/true", os.O_RDONLY), 50, inheritable=False)
run(lambda: os.execve(50, ["posing", "/dev/fd/50"], {}))
run(lambda: os.execv("script", ["script"]))
""",
    )
    posing, script = one_jail.events(type="process.exec")[-2:]
    assert posing["target"] == "/usr/bin/true"
    assert (script["target"], script.get("detail")) == ("script", "run by /usr/bin/dash")


def test_a_program_in_memory_is_recorded_and_one_that_may_not_be_read_does_not_run(jail):
    shutil.copy("/usr/bin/touch", jail.workspace / ".env")
    results = python(
        jail,
        FIND_LOADER
        + """
memory = os.memfd_create("made up")
os.write(memory, open("/usr/bin/true", "rb").read())
run(lambda: os.execve(memory, ["true"], {}))
run(lambda: os.execv(".env", ["x", "made"]))
""",
    )
    assert (results, jail.has("made")) == (["0", "13"], False)
    assert jail.events(type="process.exec", target="/memfd:made up")
    assert jail.findings() == {("AS005", ".env")}


def test_under_a_tracer_command_rules_refuse_every_exec(jail):
    script = (
        FIND_LOADER
        + """
child = os.fork()
if child == 0:
    c("ptrace", 0, 0, 0, 0)  # PTRACE_TRACEME
    attempt(os.execv, "/usr/bin/touch", ["touch", "made"])
    os._exit(13)
while os.WIFSTOPPED(status := os.waitpid(child, 0)[1]):
    c("ptrace", 7, child, 0, 0)  # PTRACE_CONT
print(os.waitstatus_to_exitcode(status))
"""
    )
    assert (python(jail, script), jail.findings()) == (["0"], set())
    os.remove(jail.workspace / "made")
    deny(jail, "curl*")
    assert (python(jail, script), jail.has("made")) == (["13"], False)
    assert jail.events(decision="deny", rule="builtin.traced")


@pytest.mark.parametrize(
    "debugger",
    [["strace", "-f", "-o", "trace"], ["gdb", "-nx", "-batch", "-ex", "run", "--args"]],
    ids=lambda words: words[0],
)
def test_debuggers_work_under_the_default_policy(jail, debugger):
    if not shutil.which(debugger[0]):
        pytest.skip(f"{debugger[0]} is not installed")
    done = jail.exec(*debugger, "sh", "-c", "touch made; true")
    assert (done.returncode, jail.has("made"), jail.findings()) == (0, True, set()), done.stderr


def test_argument_lists_are_as_long_as_the_kernel_allows(one_jail):
    results = python(
        one_jail,
        """
print(subprocess.run(["sh", "-c", "exit $(($# / 10000))", "sh"] + ["word"] * 50000).returncode)
print(attempt(os.execv, "/bin/true", ["x" * (128 << 10)]))
print(attempt(os.execv, "/bin/true", ["x"] * 1000000))
""",
    )
    assert results == ["5", "E2BIG", "E2BIG"]
