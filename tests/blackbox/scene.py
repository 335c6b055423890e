"""A throwaway workspace, home folder and state folder, and the program run among them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ASB_BUILD", REPOSITORY / "build")).resolve()
PROGRAM = BUILD / "agent-sandbox"


class Scene:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="asb-test-", dir="/var/tmp"))
        self.workspace, self.home = self.root / "workspace", self.root / "home"
        self.state = self.root / "state"
        self.workspace.mkdir()
        self.children = []
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "AGENT_SANDBOX_HOME": str(self.state),
        }
        self.put(self.home / ".gitconfig", "[user]\n\tname = Test\n\temail = test@example.com\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children:
            if child.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        shutil.rmtree(self.root, ignore_errors=True)

    def put(self, path, content):
        """Writes text or bytes to a path relative to the workspace, and returns the path."""
        path = self.workspace / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def text(self, path):
        return (self.workspace / path).read_text()

    def has(self, path):
        return os.path.lexists(self.workspace / path)

    def policy(self, **keys):
        """Writes a policy outside the workspace, one key a line, and returns its path."""
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
        return self.put(self.root / "policy.yaml", lines or "{}\n")

    def spawn(self, argv, **options):
        defaults = {"cwd": self.workspace, "env": self.env, "stdin": subprocess.DEVNULL}
        defaults |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        child = subprocess.Popen(argv, start_new_session=True, **defaults | options)
        self.children.append(child)
        return child

    def finish(self, child, feed=None, binary=False, timeout=60):
        if isinstance(feed, str):
            feed = feed.encode()
        streams = child.communicate(feed, timeout)
        if not binary:
            streams = [(stream or b"").decode(errors="surrogateescape") for stream in streams]
        return subprocess.CompletedProcess(child.args, child.returncode, *streams)

    def start(self, *words, **options):
        """Starts agent-sandbox with these arguments."""
        return self.spawn([PROGRAM, *words], **options)

    def run(self, *words, feed=None, binary=False, timeout=60, **options):
        """Runs agent-sandbox to its end."""
        if feed is not None:
            options["stdin"] = subprocess.PIPE
        return self.finish(self.start(*words, **options), feed, binary, timeout)

    def outside(self, script):
        """Runs a script in the workspace with no sandbox, and returns its output."""
        done = self.finish(self.spawn(["bash", "-ec", script]))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def wait_for(self, path, seconds=20):
        deadline = time.monotonic() + seconds
        while not self.has(path):
            assert time.monotonic() < deadline, f"{path} never appeared"
            time.sleep(0.01)
