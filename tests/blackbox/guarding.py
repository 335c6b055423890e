"""What the tests of the jail's guards share."""

import contextlib
import os
import time
from pathlib import Path

PRELUDE = '''
import ctypes, errno, fcntl, os, signal, socket, struct, subprocess, sys, threading, time
libc = ctypes.CDLL(None, use_errno=True)

def c(name, *arguments):
    result = getattr(libc, name)(*arguments)
    if result == -1:
        raise OSError(ctypes.get_errno(), name)
    return result

def attempt(action, *arguments):
    """Returns "ok" or the name of the error."""
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode.get(error.errno, str(error.errno))
    return "ok"
'''


def python(jail, text, **options):
    """Runs Python after PRELUDE in the sandbox, and returns the words that it printed."""
    done = jail.python(PRELUDE + text, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def begin_python(jail, text, **options):
    return jail.start(*jail.words(*jail.script(PRELUDE + text, "python3")), **options)


def wait_until(condition, what, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting until {what}"
        time.sleep(0.01)


def state(pid):
    """The letter for the process's state; "Z" also once it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def descendants(pid):
    """Parents first."""
    found, threads = [], []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        threads = os.listdir(f"/proc/{pid}/task")
    for thread in threads:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found + [below for child in found for below in descendants(child)]


def jail_of(keeper):
    """The pids of the warden, the command and then the rest of the sandbox."""
    children = Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").read_text().split()
    (warden,) = (int(pid) for pid in children if descendants(pid))
    return [warden, *descendants(warden)]


def wait_until_gone(pids):
    wait_until(lambda: all(state(pid) == "Z" for pid in pids), "the sandbox's processes end")
