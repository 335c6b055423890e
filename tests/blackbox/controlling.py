"""What the tests of approvals and containment share."""

import json
import time

# Goes before a script that runs in the sandbox.
PRELUDE = """
import errno, json, os, signal, socket, subprocess, sys, threading, time

def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"

def dial():
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.connect(os.environ["AGENT_SANDBOX_SOCKET"])
    return client

def ask(request):
    with dial() as client:
        try:
            client.send(request if isinstance(request, bytes) else json.dumps(request).encode())
            return json.loads(client.recv(65536))
        except ConnectionError:
            return {"error": "turned away", "unheard": True}

def authorize(action, target, **more):
    return ask({"request": "authorize", "action": action, "target": target} | more)

def show(*values):
    print(json.dumps(values), flush=True)
"""


def rule(effect, action, target, **more):
    name = more.pop("id", f"{effect}-{action}".replace(".", "-"))
    return {"id": name, "effect": effect, "action": action, "target": target} | more


def until(check, what, seconds=20):
    """Returns the first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)
    return result


def begin_python(jail, text, **options):
    return jail.start(*jail.words(*jail.script(PRELUDE + text, "python3")), **options)


def shown(keeper):
    """What the script next gives to show()."""
    line = keeper.stdout.readline()
    assert line, keeper.stderr.read().decode()
    return json.loads(line)


def pending(jail):
    return json.loads(jail.run("pending", "--json").stdout)["pending"]


def held(jail, count=1):
    """Waits until that many actions are held, and returns the newest."""
    return until(lambda: len(found := pending(jail)) == count and found, f"{count} held")[-1]


def answer(jail, *words):
    """Answers the one held action, and returns it."""
    request = held(jail)
    done = jail.run("approve", *words, request["id"])
    assert done.returncode == 0, done.stderr
    return request


def operations(jail, kind):
    return [event["operation"] for event in jail.events(type=kind)]
