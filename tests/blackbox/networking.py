"""What the tests of the network share."""

import json
import subprocess
from pathlib import Path

PATIENCE = "AGENT_SANDBOX_PROXY_PATIENCE_MS"

# Goes before a script that runs in the sandbox.
PRELUDE = """
import errno, json, os, socket, sys

def show(**values):
    print(json.dumps(values), flush=True)

def pause(value=None):
    print(json.dumps(value), flush=True)
    sys.stdin.readline()

def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode.get(error.errno, type(error).__name__)
    return "ok"

def connect(host, port):
    return socket.create_connection((host, port), 20)

def get(client, host):
    request = f"GET /hello HTTP/1.1\\r\\nHost: {host}\\r\\nConnection: close\\r\\n\\r\\n"
    client.sendall(request.encode())
    words = client.makefile().read().split()
    return words[-1] if words[1] == "200" else words[1]

def fetch(host):
    return get(connect(host, 80), host)

def through_proxy(authority):
    host, port = os.environ["https_proxy"].removeprefix("http://").split(":")
    client = connect(host, int(port))
    client.sendall(f"CONNECT {authority} HTTP/1.1\\r\\nHost: {authority}\\r\\n\\r\\n".encode())
    return client.makefile().readline()

def echoes(client):
    try:
        client.sendall(b"\\0\\1\\2\\n")
        return client.recv(4) == b"\\0\\1\\2\\n"
    except ConnectionError:
        return False

def has_ended(client):
    try:
        return client.recv(1) == b""
    except ConnectionResetError:
        return True

def query(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return b"ab\\1\\0\\0\\1" + bytes(6) + labels + b"\\0\\0\\1\\0\\1"
"""


def opened(*hosts):
    """Request rules that allow everything, and so only make the proxy end TLS."""
    return [{"host": host, "paths": ["/**"]} for host in hosts]


def allow(jail, *domains, **keys):
    jail.keys["fail_on"] = "none"
    near = {"allowed_ports": ["1-65535"], "private_addresses": ["127.0.0.1"]}
    jail.allow(*domains or ["*.example.com"], **near | keys)


def targets(jail):
    return [request["target"] for request in jail.lab.requests()]


def notices(jail):
    return "\n".join(event["detail"] for event in jail.events(type="net.notice"))


def refusals(jail):
    return {
        (event["target"], event["rule"])
        for event in jail.events(decision="deny")
        if event["type"].startswith(("net.", "http."))
    }


def step(jail, text, words=None):
    """Starts a script that stops at each pause() until it is told to go on."""
    command = jail.script(PRELUDE + text, "python3")
    argv = [*words, "--", *command] if words else jail.words(*command)
    return jail.start(*argv, stdin=subprocess.PIPE)


def tell(keeper, line="\n"):
    """Lets the script go on, unless `line` is None, and returns what its next pause() gives."""
    if line:
        keeper.stdin.write(line.encode())
        keeper.stdin.flush()
    answer = keeper.stdout.readline()
    assert answer, keeper.stderr.read().decode()
    return json.loads(answer)


def proxy_of(keeper):
    for child in Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").read_text().split():
        if b"agent-sandbox-proxy" in Path(f"/proc/{child}/cmdline").read_bytes():
            return int(child)
    return None
