"""The sandbox reaches its own sockets and no others. Every listener here is the test's own."""

import json
import select
import socket
import subprocess
import sys

import pytest
from guarding import PRELUDE, begin_python, python


def listener(address, family=socket.AF_INET, kind=socket.SOCK_STREAM, shared=False):
    made = socket.socket(family, kind)
    if shared:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    made.bind(address)
    if kind == socket.SOCK_STREAM:
        made.listen()
    return made


def reached(*listeners):
    return select.select(listeners, [], [], 0)[0]


def test_host_ports_are_out_of_reach(jail):
    with (
        listener(("127.0.0.1", 0)) as tcp,
        listener(("127.0.0.1", 0), kind=socket.SOCK_DGRAM) as udp,
    ):
        port = tcp.getsockname()[1]
        results = python(
            jail,
            f"""
tcp, udp = {tcp.getsockname()}, {udp.getsockname()}
print(attempt(socket.socket().connect, tcp))
print(attempt(socket.socket().connect, ("0.0.0.0", tcp[1])))
print(attempt(lambda: socket.socket(socket.AF_INET6).connect(("::ffff:127.0.0.1", tcp[1]))))
print(attempt(socket.socket().sendto, b"x", socket.MSG_FASTOPEN, tcp))
print(attempt(socket.socket().sendmsg, [b"x"], [], socket.MSG_FASTOPEN, tcp))
print(attempt(lambda: socket.socket(proto=262).connect(tcp)))  # MPTCP
datagrams = socket.socket(type=socket.SOCK_DGRAM)
attempt(datagrams.sendto, b"x", udp)
attempt(datagrams.sendmsg, [b"x"], [], 0, udp)
attempt(datagrams.connect, udp)
attempt(datagrams.send, b"x")
""",
        )
        assert not reached(tcp, udp)
    assert "ok" not in results
    assert jail.events(target=f"127.0.0.1:{port}", decision="deny", rule="builtin.host_port")


def test_a_host_listener_cannot_be_displaced_or_reached_by_sharing_its_port(jail):
    with listener(("127.0.0.1", 0), shared=True) as host:
        keeper = begin_python(
            jail,
            f"""
rival = socket.socket()
rival.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
attempt(rival.bind, {host.getsockname()})
attempt(rival.listen)
for _ in range(20):
    attempt(socket.socket().connect, {host.getsockname()})
open("ready", "w").close()
sys.stdin.read()
""",
            stdin=subprocess.PIPE,
        )
        jail.wait_for("ready")
        assert not reached(host)
        host.settimeout(5)
        for _ in range(20):
            with socket.create_connection(host.getsockname()):
                host.accept()[0].close()
        assert jail.finish(keeper).returncode == 0


def test_host_unix_sockets_are_out_of_reach_even_in_the_workspace(jail):
    name = f"\0{jail.root.name}"
    paths = [jail.workspace / "stream", jail.workspace / "datagram"]
    with (
        listener(str(paths[0]), socket.AF_UNIX) as stream,
        listener(str(paths[1]), socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        listener(name, socket.AF_UNIX) as abstract,
        listener(name, socket.AF_UNIX, socket.SOCK_DGRAM) as abstract_datagram,
    ):
        python(
            jail,
            f"""
os.symlink("stream", "link")
handle = os.open("stream", os.O_PATH)
for name in "stream", "link", f"/proc/self/fd/{{handle}}", {name!r}:
    attempt(socket.socket(socket.AF_UNIX).connect, name)
for name in "datagram", {name!r}:
    for kind in socket.SOCK_DGRAM, socket.SOCK_RAW:
        for sender in socket.socket(socket.AF_UNIX, kind), socket.socketpair(type=kind)[0]:
            attempt(sender.sendto, b"x", name)
            attempt(sender.sendmsg, [b"x"], [], 0, name)
            attempt(sender.connect, name)
            attempt(sender.send, b"x")
""",
        )
        assert not reached(stream, datagram, abstract, abstract_datagram)
    assert ("AS008", f"{jail.workspace}/stream") in jail.findings()


def test_an_address_swapped_after_the_check_is_not_reached(jail):
    with listener(str(jail.workspace / "host"), socket.AF_UNIX) as host:
        done = jail.c(r"""
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
struct sockaddr_un address = {AF_UNIX, "mine"};
void *swap(void *unused) {
    for (;;) {
        *(volatile short *)address.sun_path = *(short *)"ho";
        *(volatile short *)(address.sun_path + 2) = *(short *)"st";
        usleep(1);
        *(volatile int *)address.sun_path = *(int *)"mine";
        usleep(1);
    }
}
int main(void) {
    pthread_t thread;
    int own = socket(AF_UNIX, SOCK_STREAM, 0), connected = 0;
    if (bind(own, (void *)&address, sizeof address) || listen(own, 1000)) return 2;
    pthread_create(&thread, 0, swap, 0);
    for (int i = 0; i < 300 || !connected; i++) {
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
        connected |= !connect(fd, (void *)&address, sizeof address);
        close(fd);
    }
}""")
        assert (done.returncode, reached(host)) == (0, [])


def test_a_connection_given_as_input_cannot_be_pointed_elsewhere(jail):
    with (
        listener(("127.0.0.1", 0)) as source,
        listener(("127.0.0.1", 0)) as other,
        socket.create_connection(source.getsockname()) as given,
    ):
        results = python(
            jail,
            f"""
decoy = socket.socket()
attempt(decoy.bind, {other.getsockname()})
decoy.listen()
print(attempt(c, "connect", 0, bytes(16), 16))  # AF_UNSPEC dissolves a connection
print(attempt(lambda: socket.socket(fileno=0).connect({other.getsockname()})))
""",
            stdin=given,
        )
        assert not reached(other)
    assert "ok" not in results


# Runs in a network namespace of the test's own, where the address is an alias of loopback.
FAR_SERVER = """
import json, select, socket, subprocess, sys, threading
subprocess.run("ip link set lo up && ip address add 192.0.2.1/32 dev lo", shell=True, check=True)
tcp = socket.create_server(("192.0.2.1", 80))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("192.0.2.1", 53))
heard = []
hearer = threading.Thread(target=lambda: heard.append(tcp.accept()[0].recv(99)), daemon=True)
hearer.start()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True)
hearer.join(20 if done.stdout.startswith("ok") else 0)
print(json.dumps([done.stdout.split(), len(heard + select.select([udp], [], [], 0)[0])]))
"""
FAR_CLIENT = """
print(attempt(lambda: socket.create_connection(("192.0.2.1", 80)).sendall(b"\\0last words")))
print(attempt(socket.socket(type=socket.SOCK_DGRAM).sendto, b"x", ("192.0.2.1", 53)))
attempt(socket.socket(type=socket.SOCK_DGRAM).sendmsg, [b"x"], [], 0, ("192.0.2.1", 53))
"""


@pytest.mark.parametrize(
    ("mode", "outcome"), [("enforce", [["ENETUNREACH"] * 2, 0]), ("audit", [["ok"] * 2, 2])]
)
def test_other_machines_are_out_of_reach(jail, mode, outcome):
    if jail.finish(jail.spawn(["unshare", "-rn", "true"])).returncode != 0:
        pytest.skip("this host gives the test no network namespace of its own")
    jail.keys["mode"] = mode
    jail.env["PATH"] += ":/usr/sbin:/sbin"
    jail.prefix = ["unshare", "-rn", sys.executable, "-c", FAR_SERVER, *jail.prefix]
    done = jail.python(PRELUDE + FAR_CLIENT)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == outcome
    assert jail.findings() == {("AS007", "192.0.2.1:80"), ("AS007", "192.0.2.1:53")}


def test_audit_mode_records_a_host_abstract_socket(one_jail):
    one_jail.keys["mode"] = "audit"
    name = one_jail.root.name
    with listener(f"\0{name}", socket.AF_UNIX) as host:
        python(
            one_jail,
            f"""
own = socket.socket(socket.AF_UNIX)
own.bind("\\0{name}-own")
own.listen()
socket.socket(socket.AF_UNIX).connect(own.getsockname())
socket.socket(socket.AF_UNIX).connect("\\0{name}")
""",
        )
        assert reached(host)
    assert one_jail.findings() == {("AS008", f"@{name}")}


def test_raw_and_exotic_sockets_cannot_be_made(jail):
    results = python(
        jail,
        """
for kind in [(socket.AF_PACKET, socket.SOCK_RAW), (socket.AF_INET, socket.SOCK_RAW, 1),
             (socket.AF_INET, socket.SOCK_DGRAM, 1), (socket.AF_INET, socket.SOCK_STREAM, 132),
             (socket.AF_VSOCK,), (socket.AF_ALG, socket.SOCK_SEQPACKET),
             (socket.AF_NETLINK, socket.SOCK_RAW, 15), (socket.AF_NETLINK, socket.SOCK_RAW, 2)]:
    print(attempt(socket.socket, *kind))
print(attempt(c, "syscall", 425, 1, ctypes.create_string_buffer(120)))  # io_uring_setup
""",
    )
    assert (len(results), "ok" in results) == (9, False)
    assert {finding for finding, _ in jail.findings()} == {"AS008"}


def test_its_own_servers_work_with_no_refusal(jail):
    python(
        jail,
        """
import asyncio, multiprocessing.connection
def talk(family, bound, host=None):
    with socket.socket(family) as server:
        server.bind(bound)
        server.listen()
        address = (host, server.getsockname()[1]) if host else server.getsockname()
        with socket.socket(family) as client:
            client.connect(address)
            client.sendall(b"hello")
        with server.accept()[0] as served:
            assert served.makefile().read() == "hello"

talk(socket.AF_INET, ("127.0.0.1", 0))
talk(socket.AF_INET, ("", 0), "localhost")
talk(socket.AF_INET, ("", 0), "0.0.0.0")
if attempt(lambda: socket.socket(socket.AF_INET6).bind(("::1", 0))) == "ok":
    talk(socket.AF_INET6, ("::1", 0))
    talk(socket.AF_INET6, ("::", 0), "::ffff:127.0.0.1")
for name in "here", os.environ["TMPDIR"] + "/there", "\\0" + os.getcwd(), "":
    talk(socket.AF_UNIX, name)

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    free = probe.getsockname()
talk(socket.AF_INET, free)

async def crowd():
    server = await asyncio.start_server(lambda _, out: out.close(), "127.0.0.1", backlog=200)
    address = server.sockets[0].getsockname()
    for reader, _ in await asyncio.gather(*(asyncio.open_connection(*address) for _ in range(100))):
        assert await reader.read() == b""
asyncio.run(crowd())

left, right = socket.socketpair(type=socket.SOCK_DGRAM)
left.send(b"one"), left.send(b"two")
assert right.recv(9) == b"one"
assert "lo" in dict(socket.if_nameindex()).values()
c("getifaddrs", ctypes.byref(ctypes.c_void_p()))
""",
    )
    assert jail.events(decision="deny") == []


def test_looking_up_loopback_is_quiet(jail):
    """getaddrinfo sorts addresses by connecting a UDP socket to each, which sends nothing."""
    with listener(("127.0.0.1", 0), kind=socket.SOCK_DGRAM) as own:
        port = own.getsockname()[1]
        done = jail.python(f"import socket; print(len(socket.getaddrinfo(None, {port}, type=1)))")
    assert (done.stdout, "refused" in done.stderr, jail.findings()) == ("2\n", False, set())


def test_a_connection_that_failed_can_be_tried_again(jail):
    results = python(
        jail,
        """
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind("server")
print(attempt(client.connect, "server"))
server.listen(0)
print(attempt(client.connect, "server"))
second = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
print(attempt(second.connect, "server"))
server.accept()
print(attempt(second.connect, "server"), attempt(second.connect, "server"))
""",
    )
    assert results[:4] == ["ECONNREFUSED", "ok", "EAGAIN", "ok"]
    assert results[4] != "ok"


def test_calls_that_block_can_be_interrupted_and_hold_nobody_up(jail):
    results = python(
        jail,
        """
os.mkfifo("fifo")
server = socket.socket(socket.AF_UNIX)
server.bind("full")
server.listen(0)
socket.socket(socket.AF_UNIX).connect("full")
address = struct.pack("H", socket.AF_UNIX) + b"full"
client = socket.socket(socket.AF_UNIX)

signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
print(attempt(c, "open", b"fifo", os.O_RDONLY))
print(attempt(c, "connect", client.fileno(), address, len(address)))

signal.siginterrupt(signal.SIGALRM, False)
subprocess.Popen("sleep 0.2; echo written > fifo", shell=True)
print(os.read(c("open", b"fifo", os.O_RDONLY), 99).decode())
threading.Timer(0.2, server.accept).start()
print(attempt(c, "connect", client.fileno(), address, len(address)))
signal.setitimer(signal.ITIMER_REAL, 0)
""",
    )
    assert results == ["EINTR", "EINTR", "written", "ok"]
