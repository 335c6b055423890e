"""The client's side of egress.py, which runs it in each sandbox in turn. It prints one figure."""

import resource
import socket
import subprocess
import sys
import time

CURL = ["curl", "--silent", "--show-error", "--fail", "--http1.1"]
AT_ONCE = 8


def rate(url: str, count: str, *options: str) -> float:
    """Requests a second."""
    many = ["--parallel", "--parallel-immediate", "--parallel-max", str(AT_ONCE)]
    start = time.perf_counter()
    output = subprocess.check_output(
        [*CURL, *many, "--no-progress-meter", *options, f"{url}?[1-{count}]"]
    )
    elapsed = time.perf_counter() - start
    if output != b"hello\n" * int(count):
        sys.exit(f"not every request to {url} was answered")
    return int(count) / elapsed


def download(url: str, size: str) -> float:
    """Bytes a second."""
    options = ["--output", "/dev/null", "--write-out", "%{size_download} %{speed_download}"]
    received, speed = subprocess.check_output([*CURL, *options, url], text=True).split()
    if received != size:
        sys.exit(f"{url} gave {received} bytes of {size}")
    return float(speed)


def answered(connection: socket.socket, host: str) -> bool:
    connection.sendall(f"GET /hello HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
    reply = b""
    while not reply.endswith(b"hello\n") and (more := connection.recv(4096)):
        reply += more
    return reply.endswith(b"hello\n")


def hold(host: str, count: str) -> float:
    """How many connections, all open together and each used once, can be used again."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    address = (socket.gethostbyname(host), 80)
    connections = [socket.create_connection(address, 30) for _ in range(int(count))]
    return min(sum(answered(each, host) for each in connections) for _ in range(2))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]), flush=True)
    # The proxy's memory is read while the run still lasts.
    sys.stdin.read()
