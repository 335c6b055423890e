"""What the Python package's cases share. test_python.py runs each in an interpreter of its own.

A case is a function without parameters in a file python_cases_*.py. It starts in the project of
embedding.furnish(), with the program on PATH.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from agent_sandbox import verify

SECRETS = {"denied_paths": ["secrets/**"]}


def program(*words, feed=None):
    done = subprocess.run(["agent-sandbox", *words], capture_output=True, text=True, input=feed)
    assert done.returncode == 0, done.stderr
    return done.stdout


def failure(kind, action, /, *arguments, **keywords):
    try:
        answer = action(*arguments, **keywords)
    except kind as error:
        return error
    raise AssertionError(f"{action} gave {answer!r}")


def events(sandbox, kind):
    sandbox.finalize().save("../receipt.json")
    assert verify("../receipt.json", replay=True, tree=True)
    return [
        e for e in json.loads(Path("../receipt.json").read_text())["events"] if e["type"] == kind
    ]


def call(tool, number=1, /, **arguments):
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(word) for task in tasks for word in task.read_text().split()]


def run_case(cases):
    """Runs the one that the command line names."""
    os.environ.pop("LD_PRELOAD", None)
    cases[sys.argv[1]]()
