"""Times `grant revoke` until the last process of a three-level tree is gone."""

import os
import select
import statistics
import subprocess
import time
from pathlib import Path

SCOPE = 'read: ["**"]\nwrite: ["**"]\ncommands: ["*"]\n'
# Every process of the tree holds the FIFO, so its reader sees the end when the last one has gone.
LEVEL = """exec 3> tree.fifo
if [ "$1" -gt 1 ]; then "$2" exec -- sh level.sh $(($1 - 1)) "$2" & fi
sleep 600 & echo >&3; wait
"""


def once(program: Path, folder: Path, number: int) -> float:
    grant = folder / f"{number}.grant"
    issue = ["issue", "--key", folder / "key", "--principal", "bench", "--agent", "bench"]
    made = [*issue, "--scope", folder / "scope.yaml", "--output", grant]
    subprocess.run([program, "grant", *map(str, made)], check=True, capture_output=True)
    reader = os.open("tree.fifo", os.O_RDONLY | os.O_NONBLOCK)
    under = ["--grant", str(grant), "--trust", str(folder / "key.pub")]
    command = [str(program), "exec", *under, "--", "sh", "level.sh", "3", str(program)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL):
        for _ in range(3):
            assert select.select([reader], [], [], 20)[0] and os.read(reader, 1)
        start = time.perf_counter()
        with subprocess.Popen([program, "grant", "revoke", grant], stdout=subprocess.DEVNULL):
            assert select.select([reader], [], [], 20)[0] and not os.read(reader, 1)
            elapsed = time.perf_counter() - start
    os.close(reader)
    return elapsed * 1000


def milliseconds(program: Path, folder: Path) -> tuple[float, float]:
    """The median and the worst. The current folder is the workspace, and `folder` lies outside."""
    new_key = [str(program), "key", "new", "--output", str(folder / "key")]
    subprocess.run(new_key, check=True, capture_output=True)
    (folder / "scope.yaml").write_text(SCOPE)
    Path("level.sh").write_text(LEVEL)
    os.mkfifo("tree.fifo")
    times = [once(program, folder, number) for number in range(20)]
    return statistics.median(times), max(times)
