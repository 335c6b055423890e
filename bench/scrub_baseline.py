"""Seeded build logs, and the yardstick for the scrubber: one combined Python `re` pattern.

As a program, it writes a log for bench_scrub and prints the yardstick's speed on it.
"""

import argparse
import base64
import json
import random
import re
import string
import time
from collections.abc import Callable
from pathlib import Path

MARKER = b"[REDACTED]"
LINES_PER_SECRET = 2000

# Far fewer shapes than the scrubber knows, and no environment values, which favours Python.
PATTERN = re.compile(
    b"|".join(
        [
            rb"gh[pousr]_[A-Za-z0-9]{36,}",
            rb"github_pat_\w{40,}",
            rb"glpat-[\w-]{20,}",
            rb"sk-(?:proj|ant)-[\w-]{20,}",
            rb"A[KS]IA[A-Z0-9]{16}",
            rb"AIza[\w-]{35}",
            rb"xox[abprs]-[\w-]{20,}",
            rb"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
            rb"npm_[A-Za-z0-9]{36}",
            rb"eyJ[\w-]{12,}\.[\w.-]{16,}",
            rb"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*",
            rb"://[^\s:/]*:[^\s/@]+@",
            rb"(?i:secret|token|password|api_?key)[\"']?\s*[=:]\s*[\"']?[\w+/=-]{16,}",
        ]
    )
)

WORDS = re.findall(
    r"\w+",
    """parser buffer client server config stream index cache render model worker session request
    response handler schema storage network format logger router layout widget engine module driver
    socket thread queue event metrics plugin loader bundle runtime compiler syntax types errors
    auth token keyboard crypto image table query filter string memory""",
)


def noise(chance: random.Random, length: int) -> str:
    return "".join(chance.choices(string.ascii_letters + string.digits, k=length))


def ordinary_line(chance: random.Random) -> str:
    """One line as cmake, gcc, cargo, npm, pip, pytest, go, docker or git would print it."""
    one, two, three = chance.choices(WORDS, k=3)
    number = chance.randrange(1, 900)
    version = f"{number % 7}.{number % 31}.{number % 11}"
    path = f"src/{one}/{two}_{three}"
    forms: list[Callable[[], str]] = [
        lambda: f"[{number}/900] Building C object CMakeFiles/{one}.dir/{path}.c.o",
        lambda: f"gcc -O2 -g -Wall -fPIC -I/usr/include/{two} -c {path}.c -o build/{three}.o",
        lambda: f"{path}.c:{number}:17: warning: unused variable '{two}' [-Wunused-variable]",
        lambda: f"  {number} |     {one}_{two} = get_{three}(context, {number});",
        lambda: f"\x1b[1m\x1b[32m   Compiling\x1b[0m {one}-{two} v{version}",
        lambda: f"npm http fetch GET 200 https://mirror.example.com/{one}-{version}.tgz {number}ms",
        lambda: f"Downloading {one}_{two}-{version}-py3-none-any.whl ({number} kB)",
        lambda: f"tests/test_{one}.py::test_{two}_{three} PASSED{' ' * 20}[{number // 9:3}%]",
        lambda: f"ok  \texample.com/{one}/internal/{two}\t0.{number:03}s",
        lambda: f"#{number % 40} sha256:{chance.randbytes(32).hex()} {number}.1MB done",
        lambda: f"{chance.randbytes(20).hex()} Fix the {one} when the {two} has no {three}",
        lambda: f'"integrity": "sha512-{base64.b64encode(chance.randbytes(64)).decode()}",',
        lambda: f"2025-03-14T09:26:{number % 60:02}.{number:03}Z INFO {one}: {two}={number} ready",
    ]
    return chance.choice(forms)()


def leaking_line(chance: random.Random) -> str:
    """A line with exactly one secret, of a kind that the yardstick knows too."""
    return chance.choice(
        [
            "remote: using " + "ghp" + "_" + noise(chance, 36),
            "+ deploy " + "sk-" + "ant-" + noise(chance, 90),
            f"Cloning https://build:{noise(chance, 20)}@example.com/app.git",
            f"export API_KEY={noise(chance, 40)}",
        ]
    )


def build_log(size: int, seed: int = 1) -> tuple[bytes, int]:
    """A log of at least `size` bytes, and the number of secrets in it."""
    chance = random.Random(seed)
    lines: list[str] = []
    length = 0
    while length < size:
        leaks = (len(lines) + 1) % LINES_PER_SECRET == 0
        lines.append((leaking_line if leaks else ordinary_line)(chance) + "\n")
        length += len(lines[-1])
    return "".join(lines).encode(), len(lines) // LINES_PER_SECRET


def measure(log: bytes) -> tuple[float, int]:
    """The yardstick's gigabytes a second on `log`, and how many secrets it removed."""
    start = time.process_time()
    _, count = PATTERN.subn(MARKER, log)
    return len(log) / (time.process_time() - start) / 1e9, count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="the file to write")
    parser.add_argument("--megabytes", type=int, default=16)
    arguments = parser.parse_args()
    log, secrets = build_log(arguments.megabytes << 20)
    arguments.log.write_bytes(log)
    speed, count = measure(log)
    print(json.dumps({"secrets": secrets, "gb_per_second": round(speed, 4), "redactions": count}))


if __name__ == "__main__":
    main()
