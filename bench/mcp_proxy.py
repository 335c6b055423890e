"""What the MCP proxy adds to a small call, with patterns on."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 10
CALLS = 500
CALL = (
    b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add",'
    b'"arguments":{"a":2,"b":3}}}\n'
)
SERVER = """
import os
reply = b'{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"The sum is 5."}]}}\\n'
while os.read(0, 4096):
    os.write(1, reply)
"""


def time_calls(server: "subprocess.Popen[bytes]") -> list[float]:
    assert server.stdin and server.stdout
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        os.write(server.stdin.fileno(), CALL)
        reply = os.read(server.stdout.fileno(), 4096)
        times.append((time.perf_counter() - start) * 1e6)
        if b"The sum is 5." not in reply:
            sys.exit(f"the call failed: {reply!r}")
    return times


def measure(build: Path) -> tuple[float, float]:
    """The median call without the proxy and with it, in microseconds."""
    with tempfile.TemporaryDirectory(prefix="asb-bench-", dir="/var/tmp") as name:
        workspace = Path(name, "workspace")
        workspace.mkdir()
        (workspace / "server.py").write_text(SERVER)
        homes = {"AGENT_SANDBOX_HOME": f"{name}/state", "AGENT_SANDBOX_MODEL_DIR": f"{name}/none"}
        direct = [sys.executable, "server.py"]
        servers = [
            subprocess.Popen(
                argv,
                cwd=workspace,
                env=os.environ | homes,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            for argv in (direct, [f"{build}/agent-sandbox", "mcp", "--server", " ".join(direct)])
        ]
        times: list[list[float]] = [[], []]
        for _ in range(ROUNDS):
            for server, taken in zip(servers, times, strict=True):
                taken += time_calls(server)
        for server in servers:
            server.communicate()
    return statistics.median(times[0]), statistics.median(times[1])


if __name__ == "__main__":
    print("direct {:.0f} µs, proxied {:.0f} µs".format(*measure(Path(sys.argv[1]).resolve())))
