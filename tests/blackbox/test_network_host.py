"""The host's ports and sockets from inside, and the sandbox's from the host."""

import shutil
import tempfile

import pytest
from networking import refusals, step, tell

pytest_plugins = "lab_fixtures"

# Greets each caller with the address that it listens at.
SERVER = """
import select, socket, sys
servers = {}
for name in sys.argv[1:]:
    server = socket.socket(socket.AF_UNIX if name[0] in "/@" else socket.AF_INET)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind(name.replace("@", "\\0") if name[0] in "/@" else ("127.0.0.1", int(name)))
    server.listen()
    servers[server] = name
print(flush=True)
while True:
    for server in select.select(servers, [], [])[0]:
        with server.accept()[0] as client:
            client.sendall(servers[server].encode())
"""


def serve(jail, *names):
    assert jail.spawn(["python3", "-Sc", SERVER, *names]).stdout.readline() == b"\n"


@pytest.fixture
def hidden():
    """A folder that namespaces hide."""
    folder = tempfile.mkdtemp(prefix="asb-agent-", dir="/tmp")
    yield folder
    shutil.rmtree(folder)


def test_only_the_named_ports_and_sockets_of_the_host_are_reached(online, hidden):
    if online.uid is not None:
        shutil.chown(hidden, online.uid)
    named, other = f"{online.root}/named.sock", f"{online.root}/other.sock"
    online.env["SSH_AUTH_SOCK"] = f"{hidden}/agent"
    serve(online, "5001", "5002", named, other, f"{hidden}/agent", f"{hidden}/other", "@a", "@b")
    online.allow(host_ports=[5001, 5003], host_sockets=[named, "$SSH_AUTH_SOCK", "@a"])
    keeper = step(
        online,
        f"""
def greeting(address):
    client = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
    outcome = attempt(client.connect, address)
    return client.makefile().read() if outcome == "ok" else outcome
os.symlink({other!r}, "named.sock")
paths = [{named!r}, os.environ["SSH_AUTH_SOCK"], {other!r}, "{hidden}/other", "named.sock"]
paths += ["\\0a", "\\0b"]
pause([greeting(to) for to in [("127.0.0.1", port) for port in (5001, 5002, 5003)] + paths])
""",
    )
    assert tell(keeper, None) == [
        *["5001", "ECONNREFUSED", "ECONNREFUSED"],
        *[named, f"{hidden}/agent", "EACCES", "EACCES", "EACCES"],
        *["@a", "ECONNREFUSED"],
    ]
    online.finish(keeper, "\n")
    assert {target for target, _ in refusals(online)} == {
        "127.0.0.1:5002",
        other,
        f"{hidden}/other",
    }
    assert online.events(type="net.close", target=named)


def test_a_published_server_is_reached_from_the_hosts_loopback_only(online):
    online.allow(publish=["5011:5012"])
    online.flags = ["--publish", "5010"]
    keeper = step(
        online,
        """
servers = [socket.create_server(("", 5010))]
servers.append(socket.create_server(("::1", 5012), family=socket.AF_INET6))
show()
for server in servers:
    with server.accept()[0] as client:
        client.sendall(b"%d\\n" % server.getsockname()[1])
sys.stdin.readline()
""",
    )
    tell(keeper, None)
    heard = online.outside("""
        for to in 11.22.33.1/5010 127.0.0.1/5010 127.0.0.1/5011; do
            cat < /dev/tcp/$to || echo refused
        done
    """)
    assert heard.split() == ["refused", "5010", "5012"]
    assert online.finish(keeper, "\n").returncode == 0 and refusals(online) == set()


def test_a_port_in_use_is_an_error_before_the_start(online):
    serve(online, "5020")
    online.flags = ["--publish", "5020"]
    done = online.exec("touch", "ran")
    assert done.returncode == 125 and "port 5020: it is in use" in done.stderr
    assert not online.has("ran")
