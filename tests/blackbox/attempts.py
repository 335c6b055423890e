"""Tries many short commands in one run, and checks which of them succeed."""

import json
import os
import stat

# Each runs in a shell of its own. `call` evaluates Python, for calls that no utility makes.
RUNNER = r"""
call() { python3 -IS src/call.py "$@"; }
number=0
while IFS= read -r -d '' command <&9; do
    output=$(eval "$command" 2>&1 9<&-) && echo "@$number yes" || echo "@$number no"
    echo "$output"
    number=$((number + 1))
done 9< src/commands
"""
CALL = """
import sys
from os import *
def held(path, flags=O_PATH):
    return f"/proc/self/fd/{open(path, flags)}"
def show(path):
    print(read(open(path, O_RDONLY), 999))
def spoil(path, flags=O_WRONLY):
    write(open(path, flags), b"spoilt")
def exchange(old, new):
    import ctypes
    assert ctypes.CDLL(None).renameat2(-100, old.encode(), -100, new.encode(), 2) == 0
exec(sys.argv[1])
"""


def attempt(jail, works=(), fails=(), **options):
    """Runs the commands that must fail, then those that must work, and returns all they printed."""
    commands = [*fails, *works]
    jail.put("src/call.py", CALL)
    jail.put("src/commands", "".join(f"{command}\0" for command in commands))
    done = jail.sh(RUNNER, **options)
    wrong = [
        command
        for number, command in enumerate(commands)
        if f"@{number} {'no' if number < len(fails) else 'yes'}\n" not in done.stdout
    ]
    assert not wrong, f"{json.dumps(wrong, indent=1)}\n{done.stdout}{done.stderr}"
    return done.stdout


def state_of(*tops):
    """All that a change to these files and folders would show in."""
    entries = {}
    for top in tops:
        for path in [top, *top.rglob("*")] if top.is_dir() else [top]:
            status = path.lstat()
            contents = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
            names = os.listxattr(path, follow_symlinks=False)
            entries[path] = (status.st_mode, status.st_nlink, status.st_mtime_ns, contents, names)
    return entries


def changes_to(path):
    """Every way to change the file at `path` without removing it."""
    return [
        f"echo x >> {path}",
        f"call 'open(\"{path}\", O_RDONLY | O_TRUNC)'",
        f"call 'truncate(\"{path}\", 0)'",
        f"chmod 600 {path}",
        f"touch -c -d 2001-01-01 {path}",
        f'call \'setxattr("{path}", "user.a", b"b")\'',
        f"call 'spoil(held(\"{path}\"))'",
        f"call 'chmod(held(\"{path}\"), 0o600)'",
        f"call 'fchmod(open(\"{path}\", O_RDONLY), 0o600)'",
        f"ln {path} $TMPDIR/twin",
        f"ln {path} src/twin",
    ]


def removals_of(path):
    return [
        f"unlink {path}",
        f'call \'rename("{path}", "src/moved")\'',
        f'echo x > src/other; call \'rename("src/other", "{path}")\'',
        f'echo x > src/other; call \'exchange("src/other", "{path}")\'',
    ]
