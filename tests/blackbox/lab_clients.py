"""Real clients, made ready to run in a jail."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest


@functools.cache
def find(name):
    """The program itself, since a version manager's shim needs its owner's home folder."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/local/go/bin")
    if not path:
        pytest.fail(f"there is no {name}: run scripts/install-packages test")
    if name == "cargo" and (rustup := shutil.which("rustup", path=Path(path).parent)):
        path = subprocess.check_output([rustup, "which", name], text=True).strip()
    return Path(path)


def provide(jail, *names):
    """Puts programs on the jail's PATH. If only we can reach them, the jail runs as us."""
    for path in map(find, names):
        jail.env["PATH"] += f":{path.parent}"
        let_reach(jail, path)


def let_reach(jail, path):
    if not all(folder.stat().st_mode & 0o001 for folder in path.resolve().parents):
        jail.uid = None


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusals(jail):
    """What the last run was refused on the network."""
    events = jail.events(decision="deny")
    return [event["target"] for event in events if event["type"].startswith(("net.", "http."))]
