"""An app that does as it is told, and a client that speaks the broker's protocol."""

import contextlib
import inspect
import json
import socket
import struct

import guarding
from controlling import until
from publishing import Shop


def send(peer, message):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    peer.sendall(struct.pack(">I", len(body)) + body)


def receive(peer):
    head = peer.recv(4, socket.MSG_WAITALL)
    body, size = b"", struct.unpack(">I", head)[0] if head else 0
    while len(body) < size and (more := peer.recv(size - len(body))):
        body += more
    return body


def dial(path):
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(str(path))
    return peer


def exchange(path, message):
    with dial(path) as peer:
        send(peer, message)
        return json.loads(receive(peer))


def request(app, method, payload=None, **more):
    given = {} if payload is None else {"payload": payload}
    return {"type": "req", "req_id": "r", "app": app, "method": method} | given | more


# For scripts that run in a sandbox.
WIRE = "import json, os, socket, struct, sys, threading, time\n" + "".join(
    map(inspect.getsource, (send, receive, dial, exchange, request))
)

PUPPET = """
flags = dict(zip(sys.argv[1::2], sys.argv[2::2]))
if os.path.exists("crash"):
    sys.exit("told to crash")

def serve(peer):
    body = receive(peer)
    asked = json.loads(body)
    method, payload = asked["method"], asked["payload"]
    with open("heard", "a") as heard:
        print(method, file=heard)
    reply = {"type": "reply", "req_id": asked["req_id"]}
    if method == "raw":
        text = payload["text"].replace("@", asked["req_id"]).encode("latin-1")
        peer.sendall(struct.pack(">I", payload.get("size", len(text))) + text)
        while payload.get("flood"):
            peer.sendall(bytes(1 << 16))
    elif method == "hang":
        time.sleep(600)
    elif method == "exit":
        os._exit(7)
    elif method == "complain":
        send(peer, reply | {"type": "err", "error": payload["text"]})
    elif method == "relay":
        send(peer, reply | {"payload": exchange(os.environ["AGENT_SANDBOX_APPS"], payload)})
    elif method == "print":
        print("chatter " * payload["words"], flush=True)
        send(peer, reply)
    else:
        answers = {"who": asked, "spelling": body.decode()}
        send(peer, reply | {"payload": answers.get(method, payload)})
    peer.close()

listener = socket.socket(socket.AF_UNIX)
listener.bind(flags["--socket"])
listener.listen(128)
threading.stack_size(1 << 18)
while True:
    peer = listener.accept()[0]
    serve(peer) if SERIAL else threading.Thread(target=serve, args=[peer]).start()
"""
METHODS = ["echo", "who", "spelling", "raw", "hang", "exit", "complain", "relay", "print"]


def puppet(shop, id, serial=False, **members):
    """Installs it. Any other method that it exposes echoes too."""
    source = f"SERIAL = {serial}\n{WIRE}{PUPPET}"
    return shop.install(id, files={"main.py": source}, **{"exposes": METHODS} | members)


def daemon_socket(shop):
    return shop.scene.state / "v1/daemon/socket"


@contextlib.contextmanager
def supervised(jail, backoff):
    """A shop with a daemon whose complaints, such as a sanitizer's, fail the test."""
    daemon = jail.start("appstore", "daemon", "--backoff", str(backoff))
    with Shop(jail) as shop:
        until(daemon_socket(shop).exists, "the daemon")
        yield shop
    assert jail.finish(daemon).stderr == ""


def ask(shop, message):
    return exchange(daemon_socket(shop), message)


def daemon_pid(shop):
    with dial(daemon_socket(shop)) as peer:
        return struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def status(shop, id):
    return json.loads(shop.must("status", id, "--json").stdout)


def reaches(shop, id, state):
    return until(lambda: (now := status(shop, id))["state"] == state and now, f"{id} to be {state}")


def heard(shop, id):
    """The methods that have reached the app."""
    path = shop.data(id) / "heard"
    return path.read_text().split() if path.exists() else []


def events(shop, id, *names):
    found = json.loads(shop.run("audit", id, "--json").stdout)["events"]
    return [event for event in found if not names or event["event"] in names]


def family(pid):
    """A process and all below it."""
    return [pid, *guarding.descendants(pid)]


def are_gone(pids):
    return all(guarding.state(pid) == "Z" for pid in pids)
