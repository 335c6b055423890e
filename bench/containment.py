"""Times `grant revoke`, from its start until every process of a three-level tree has gone."""

import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LEVELS = 3
ROUNDS = 9
SCOPE = 'read: ["**"]\ncommands: ["*"]\n'
# Each level starts the next, and the last says that the tree stands.
LEVEL = """sleep 60 &
if [ "$1" -gt 1 ]; then "$2" exec --agent "level$1" -- sh level $(($1 - 1)) "$2"; else echo; fi
wait
"""


def sandboxed(pid: int, inside: bool = False) -> list[int]:
    """The processes below `pid` that descend from a warden."""
    found = [pid] if inside else []
    inside |= Path(f"/proc/{pid}/comm").read_text() == "asb-warden\n"
    for thread in Path(f"/proc/{pid}/task").iterdir():
        for child in (thread / "children").read_text().split():
            found += sandboxed(int(child), inside)
    return found


def one_round(program: Path, folder: Path, grant: Path) -> float:
    def run(*words: str | Path) -> None:
        subprocess.run([program, *words], check=True, capture_output=True, env=env)

    env = os.environ | {"AGENT_SANDBOX_HOME": str(folder / "state")}
    env["PATH"] = f"{program.parent}:/usr/bin:/bin"
    key = folder / "issuer.key"
    if not key.exists():
        run("key", "new", "--output", key)
    names = ["--principal", "alice", "--agent", "top", "--output", str(grant)]
    run("grant", "issue", "--key", key, "--scope", folder / "scope.yaml", *names)

    argv = [str(program), "exec", "--grant", str(grant), "--trust", f"{key}.pub", "--"]
    argv += ["sh", "level", str(LEVELS), str(program)]
    with subprocess.Popen(
        argv, cwd=folder / "workspace", env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as keeper:
        if not keeper.stdout or not keeper.stdout.readline():
            sys.exit("the tree of sub-agents did not start")
        handles = [os.pidfd_open(pid) for pid in sandboxed(keeper.pid)]
        start = time.perf_counter()
        run("grant", "revoke", grant)
        survivors = [it for it in handles if not select.select([it], [], [], 10)[0]]
        elapsed = time.perf_counter() - start
    for handle in handles:
        os.close(handle)
    if survivors or len(handles) < 2 * LEVELS:
        sys.exit(f"{len(survivors)} of the tree's {len(handles)} processes outlived the revocation")
    return elapsed * 1000


def measure(build: Path) -> tuple[float, float]:
    """The median and the longest, in milliseconds."""
    with tempfile.TemporaryDirectory(prefix="asb-bench-", dir="/var/tmp") as name:
        folder = Path(name)
        (folder / "workspace").mkdir()
        (folder / "workspace/level").write_text(LEVEL)
        (folder / "scope.yaml").write_text(SCOPE)
        program = build / "agent-sandbox"
        times = [one_round(program, folder, folder / f"{it}.grant") for it in range(ROUNDS)]
    return statistics.median(times), max(times)


if __name__ == "__main__":
    print("median {:.1f} ms, longest {:.1f} ms".format(*measure(Path(sys.argv[1]).resolve())))
