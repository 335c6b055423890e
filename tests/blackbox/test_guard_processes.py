"""The sandbox cannot act on the host's processes or outlive its run. The victims are the test's."""

import ctypes
import os
import platform
import pty
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from call_sequences import call_numbers
from guarding import begin_python, descendants, jail_of, python, state, wait_until, wait_until_gone

LIBC = ctypes.CDLL(None)


def settings(pid):
    """All that another process could change. The victim blocks signals, so they stay pending."""
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    names = ("SigPnd", "ShdPnd", "TracerPid", "Cpus_allowed")
    return (
        [line for line in status if line.startswith(names)],
        os.getpriority(os.PRIO_PROCESS, pid),
        os.sched_getscheduler(pid),
        Path(f"/proc/{pid}/limits").read_text(),
        Path(f"/proc/{pid}/oom_score_adj").read_text(),
    )


def test_a_host_process_of_the_same_user_is_out_of_reach(jail):
    # Without capabilities of its own, so that only the sandbox's guards protect it.
    plain = ["setpriv", "--bounding-set=-all"] if os.getuid() == 0 and not jail.uid else []
    victim = jail.spawn(
        [*plain, "sh", "-c", "echo; read line"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]),
    )
    victim.stdout.readline()
    before = settings(victim.pid)
    results = python(
        jail,
        f"""
import resource
victim, node = {victim.pid}, struct.pack("L", 1)
def by_ownership(own, *arguments):
    near, far = socket.socketpair()
    fcntl.fcntl(near, fcntl.F_SETSIG, signal.SIGUSR1)
    own(near, *arguments)
    fcntl.fcntl(near, fcntl.F_SETFL, os.O_ASYNC)
    far.send(b"x")
attempt(by_ownership, fcntl.fcntl, fcntl.F_SETOWN, victim)
attempt(by_ownership, fcntl.fcntl, fcntl.F_SETOWN, -victim)
attempt(by_ownership, fcntl.fcntl, 15, struct.pack("ii", 1, victim))  # F_SETOWN_EX
attempt(by_ownership, fcntl.ioctl, 0x8901, struct.pack("i", victim))  # FIOSETOWN
for action in [
    lambda: os.kill(victim, signal.SIGUSR1),
    lambda: os.killpg(victim, signal.SIGUSR1),
    lambda: c("tgkill", victim, victim, signal.SIGUSR1),
    lambda: c("sigqueue", victim, signal.SIGUSR1, 0),
    lambda: signal.pidfd_send_signal(os.pidfd_open(victim), signal.SIGUSR1),
    lambda: c("syscall", 438, os.pidfd_open(victim), 0, 0),  # pidfd_getfd
    lambda: c("syscall", {call_numbers()["migrate_pages"]}, victim, 2, node, node),
    lambda: c("ptrace", 0x4206, victim, 0, 0),  # PTRACE_SEIZE
    lambda: os.setpriority(os.PRIO_PROCESS, victim, 19),
    lambda: os.setpriority(os.PRIO_PGRP, victim, 19),
    lambda: os.sched_setaffinity(victim, [min(os.sched_getaffinity(0))]),
    lambda: os.sched_setscheduler(victim, os.SCHED_IDLE, os.sched_param(0)),
    lambda: resource.prlimit(victim, resource.RLIMIT_NOFILE, (9, 9)),
    lambda: open(f"/proc/{{victim}}/mem", "rb"),
    lambda: open(f"/proc/{{victim}}/fd/0", "wb"),
    lambda: open(f"/proc/{{victim}}/oom_score_adj", "wb", 0).write(b"999"),
]:
    print(attempt(action))
""",
    )
    assert (len(results), "ok" in results) == (16, False), results
    assert settings(victim.pid) == before
    if not jail.has_namespaces():
        assert ("AS008", f"prlimit64 {victim.pid}") in jail.findings()


def test_the_warden_is_out_of_reach(jail):
    results = python(
        jail,
        """
import resource
warden = os.getppid()
attempt(os.kill, warden, signal.SIGKILL)
attempt(os.killpg, warden, signal.SIGSTOP) if warden != 1 else None
print(attempt(c, "ptrace", 0x4206, warden, 0, 0))
print(attempt(c, "syscall", 438, os.pidfd_open(warden), 3, 0))
print(attempt(resource.prlimit, warden, resource.RLIMIT_NOFILE, (0, 0)))
print(attempt(os.setpriority, os.PRIO_PROCESS, warden, 19))
print(attempt(open, f"/proc/{warden}/mem", "rb"))
print(attempt(os.open, f"/proc/{warden}/fd/1", os.O_PATH))
""",
    )
    assert (len(results), "ok" in results) == (6, False), results


def test_the_wardens_descriptors_are_out_of_reach(jail):
    results = python(
        jail,
        """
warden = os.getppid()
for folder in f"/proc/{warden}", f"/proc/{warden}/task/{warden}", f"/proc/self/../{warden}":
    print(*(attempt(os.open, f"{folder}/fd/{n}", os.O_RDONLY) for n in range(64)), sep="\\n")
print(sum(os.path.lexists(f"/proc/self/fd/{n}") for n in range(3, 64)))
""",
    )
    assert (len(results), "ok" in results, results[-1]) == (3 * 64 + 1, False, "0"), results


def test_the_terminal_cannot_be_made_to_stop_the_warden(jail):
    """Input signals a terminal's foreground job, which the sandbox can make the warden's."""
    master, slave = pty.openpty()
    keeper = begin_python(
        jail,
        """
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
os.tcsetpgrp(0, os.getppid())
attempt(fcntl.fcntl, 0, fcntl.F_SETSIG, signal.SIGSTOP)
fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
os.tcsetpgrp(0, os.getpid())
open("ready", "w").close()
sys.stdin.readline()
open("served", "w").close()
""",
        stdin=slave,
        stdout=slave,
    )
    jail.wait_for("ready")
    warden = jail_of(keeper)[0]
    os.write(master, b"line\n")
    wait_until(lambda: jail.has("served") or state(warden) == "T", "the line is read")
    if state(warden) == "T":
        os.kill(warden, signal.SIGKILL)
    assert jail.finish(keeper).returncode == 0
    os.close(master)
    os.close(slave)


def test_terminals_take_no_pushed_keys_and_the_hosts_are_out_of_reach(jail):
    master, slave = pty.openpty()
    os.fchown(slave, jail.uid or -1, -1)
    results = python(
        jail,
        f"""
import pty, termios
print(attempt(os.open, {os.ttyname(slave)!r}, os.O_RDWR | os.O_NOCTTY))
child, own = pty.fork()
if child == 0:
    for request in termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX, termios.TIOCSETD:
        os.write(1, attempt(c, "ioctl", 0, ctypes.c_ulong(request), bytes(4)).encode() + b" ")
    os.write(os.open("/dev/tty", os.O_WRONLY), b"own\\n")
    os._exit(0)
print(os.fdopen(own).readline())
""",
    )
    os.close(master)
    os.close(slave)
    assert results == ["EACCES", "EPERM", "EPERM", "EPERM", "ENOTTY", "own"]
    assert ("AS008", "ioctl TIOCSTI") in jail.findings()


def test_no_capability_descriptor_or_namespace_is_had_or_gained(jail):
    with open(jail.neighbour / "notes.txt") as inherited:
        results = python(
            jail,
            """
status = dict(line.split(":") for line in open("/proc/self/status"))
print(*(int(status[name], 16) for name in ("CapEff", "CapPrm", "CapInh", "CapAmb", "NoNewPrivs")))
print(*(fd for fd in range(1024) if attempt(os.fstat, fd) == "ok"))
print(attempt(c, "unshare", 0x10000000))  # CLONE_NEWUSER
print(attempt(c, "clone", libc._exit, ctypes.byref(ctypes.create_string_buffer(9999), 9984),
              0x10000000, 0))
print(attempt(c, "syscall", 435, bytes(88), 88))  # clone3
print(attempt(os.chroot, "."))
""",
            pass_fds=[inherited.fileno()],
        )
    assert " ".join(results) == "0 0 0 0 1 0 1 2 EPERM EPERM ENOSYS EPERM"


def test_the_warden_has_no_capability_to_lend(jail):
    keeper = jail.begin("echo; read line; true", stdin=subprocess.PIPE)
    keeper.stdout.readline()
    status = Path(f"/proc/{jail_of(keeper)[0]}/status").read_text()
    assert f"CapPrm:\t{0:016}" in status
    assert jail.finish(keeper).returncode == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the calls are x86-64's")
def test_the_filter_cannot_be_sidestepped(one_jail):
    assert python(
        one_jail,
        """
for high in 0, 1 << 32:
    attempt(c, "syscall", 157, ctypes.c_ulong(high | 4), 0)  # PR_SET_DUMPABLE
    print(c("prctl", 3))
""",
    ) == ["1", "1"]
    done = one_jail.c('int main(void) { __asm__ volatile("int $0x80" :: "a"(20)); }')
    assert done.returncode in (128 + signal.SIGSYS, 128 + signal.SIGSEGV)


def system_v_ids(kind):
    return {int(row.split()[1]) for row in Path("/proc/sysvipc", kind).read_text().splitlines()[1:]}


def test_system_v_objects_are_its_own_and_end_with_the_run(jail):
    key = os.getpid() << 8
    memory, queue = LIBC.shmget(key, 4096, 0o3666), LIBC.msgget(key, 0o3666)
    try:
        results = python(
            jail,
            f"""
print(attempt(c, "shmget", {key}, 0, 0), attempt(c, "msgget", {key}, 0))
print(attempt(c, "shmat", {memory}, None, 0), attempt(c, "shmctl", {memory}, 0, None))
print(attempt(c, "msgsnd", {queue}, struct.pack("l", 1), 0, 0))

removed = c("shmget", 0, 4096, 0o600)
c("shmat", removed, None, 0), c("shmctl", removed, 0, None), c("shmat", removed, None, 0)
c("msgsnd", c("msgget", {key + 1}, 0o1600), struct.pack("l", 1), 0, 0)
c("shmget", {key + 1}, 4096, 0o1600)
""",
        )
        assert "ok" not in results
        assert memory in system_v_ids("shm")
        assert (LIBC.shmget(key + 1, 0, 0), LIBC.msgget(key + 1, 0)) == (-1, -1)
    finally:
        LIBC.shmctl(memory, 0, None)
        LIBC.msgctl(queue, 0, None)


def test_a_removed_system_v_object_is_claimed_no_longer(jail):
    """Its id comes round again, and may then be the host's."""
    keeper = begin_python(
        jail,
        """
c("shmctl", c("shmget", 0, 4096, 0o600), 0, None)
c("msgctl", c("msgget", 0, 0o600), 0, None)
c("semctl", c("semget", 0, 1, 0o600), 0, 0)
c("msgget", 0, 0o600)
print(os.environ["TMPDIR"], flush=True)
sys.stdin.read()
""",
        stdin=subprocess.PIPE,
    )
    scratch = Path(os.fsdecode(keeper.stdout.readline())).parent
    kinds = [claim.name[0] for claim in scratch.iterdir() if claim.is_symlink()]
    assert jail.finish(keeper).returncode == 0
    # The socket is the keeper's own.
    assert sorted(kinds) == (["s"] if jail.has_namespaces() else ["q", "s"])


def test_a_claim_cannot_be_forged(jail):
    jail.keys["fail_on"] = "none"
    results = python(
        jail,
        """
os.chdir(os.environ["TMPDIR"])
os.symlink("0", "claim")
print(attempt(os.symlink, "0", "../claim"), attempt(os.rename, "claim", "../claim"))
print(attempt(os.mkdir, "../claim"), attempt(open, "../claim", "w"))
""",
    )
    assert results == ["EACCES"] * 4


DAEMONS = """
for leave in os.getpid, os.setpgrp, os.setsid:
    reader, writer = os.pipe()
    if os.fork() == 0:
        leave()
        if os.fork() == 0:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            os.write(writer, b"x")
            time.sleep(40)
        os._exit(0)
    os.read(reader, 1), os.wait()
open("ready", "w").close()
sys.stdin.read()
"""


@pytest.mark.parametrize("killed", ["nobody", "keeper", "warden", "both"])
def test_nothing_outlives_the_run(jail, killed):
    keeper = begin_python(jail, DAEMONS, stdin=subprocess.PIPE)
    jail.wait_for("ready")
    warden, *inside = jail_of(keeper)
    everything = descendants(keeper.pid)
    assert len(inside) == 4
    victims = {"keeper": [keeper.pid], "warden": [warden], "both": [warden, keeper.pid]}
    # Stopped first, so that neither can clear up after the other. An orphan may be woken.
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in victims.get(killed, []):
            os.kill(pid, number)
    if killed == "nobody":
        keeper.stdin.close()
    wait_until_gone(everything)
    assert keeper.wait() == {"nobody": 0, "warden": 125}.get(killed, -signal.SIGKILL)


def test_it_controls_its_own_processes_with_no_refusal(jail):
    results = python(
        jail,
        """
import pty, resource
for send in [
    os.kill,
    os.killpg,
    lambda pid, number: signal.pidfd_send_signal(os.pidfd_open(pid), number),
]:
    child = os.posix_spawnp("sleep", ["sleep", "40"], os.environ, setpgroup=0)
    os.setpriority(os.PRIO_PROCESS, child, 19)
    resource.prlimit(child, resource.RLIMIT_NOFILE, (9, 9))
    send(child, signal.SIGTERM)
    print(os.waitpid(child, 0)[1], attempt(os.kill, child, 0))

shell, terminal = pty.fork()
if shell == 0:
    os.execlp("bash", "bash", "--norc", "-mc", "sh -c 'kill -STOP $$; exit 7'; fg; exit $?")
print(os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1]))
""",
    )
    assert results == ["15", "ESRCH"] * 3 + ["7"]
    assert jail.findings() == set()


def test_it_leaves_no_core_dump_and_cannot_outrank_the_warden(one_jail):
    def allow_all():
        for kind in resource.RLIMIT_CORE, resource.RLIMIT_RTPRIO, resource.RLIMIT_NICE:
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (hard, hard))

    done = one_jail.sh("ulimit -Hc; ulimit -Hr; ulimit -He", preexec_fn=allow_all)
    assert done.stdout.split() == ["0"] * 3
