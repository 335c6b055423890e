"""What a signal takes away from a sandbox that is running."""

import json

import pytest
from hooked import AFTER, BEFORE, INJECTION, Conversation

pytest_plugins = "lab_fixtures"

PROBE = """
import json, select, socket, subprocess, urllib.request

def hook(event):
    return subprocess.run([PROGRAM, "hook", "codex"], stdin=open(event), capture_output=True)

def works(deed):
    try:
        return bool(deed())
    except OSError:
        return False

def echoes(connection):
    connection.sendall(b"hello\\n")
    return connection.recv(6)

def dial():
    return socket.create_connection(("raw.example.com", 7), 20)

kept = dial()
deeds = {
    "keep": lambda: echoes(kept),
    "connect": lambda: echoes(dial()),
    "request": lambda: urllib.request.urlopen("https://api.example.com/"),
    "write": lambda: open("made", "w"),
    "command": lambda: subprocess.run(["true"]),
    "tool": lambda: hook("call").stdout == b"",
}
before = [name for name, deed in deeds.items() if not works(deed)]
hook("result")
if FIELD == "network":
    select.select([kept], [], [], 20)
print(json.dumps([before, [name for name, deed in deeds.items() if not works(deed)]]))
"""


@pytest.mark.parametrize(
    ("field", "lost"),
    [
        ("network", ["keep", "connect", "request"]),
        ("requests", ["request"]),
        ("writes", ["write"]),
        ("commands", ["command", "tool"]),  # the hook is a program too
        ("tools", ["tool"]),
    ],
)
def test_each_field_takes_away_what_it_names(one_online, field, lost):
    jail = one_online
    chat = Conversation(jail, "codex")
    jail.env["AGENT_SANDBOX_MODEL_DIR"] = str(jail.root / "no-model")
    jail.put("call", chat.event(BEFORE, tool_name="lookup"))
    jail.put("result", chat.event(AFTER, tool_name="lookup", tool_response=INJECTION))
    jail.allow("raw.example.com:7", "api.example.com")
    jail.keys["scan"] = {"tighten": {field: "deny"}}
    done = jail.python(f"PROGRAM, FIELD = {str(jail.program)!r}, {field!r}\n{PROBE}")
    # Where requests may come to be judged, a connection that hides them is never allowed.
    never = ["keep", "connect"] if field == "requests" else []
    assert json.loads(done.stdout or "null") == [never, never + lost], done.stderr
    assert jail.events(decision="deny", pattern=f"scan.tighten.{field}")
    assert jail.run("verify", "--replay", jail.receipt).returncode == 0
