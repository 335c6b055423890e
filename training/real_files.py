"""real_files.py TUNE TEST FOLDER...: lists files of this machine, to measure false alarms on.

No package has files in both lists.
"""

import hashlib
import os
import re
import sys
from collections import Counter
from pathlib import Path

KINDS = {
    "source": r".*\.(py|c|h|js|ts|go|rs|sh|pl|pm)",
    "README": r"(?i)readme.*",
    "log": r".*\.log",
}
WANTED = {"source": 240, "README": 150, "log": 30}
SIZES = range(300, 32 << 10)
PER_PACKAGE = 4


def kind_of(path: Path) -> str | None:
    return next((kind for kind, name in KINDS.items() if re.fullmatch(name, path.name)), None)


def package_of(path: Path) -> str:
    found = re.match(
        r".*/(?:node_modules|\w+-packages|doc|include|src|python3[.\d]*)/([^/]+)", str(path)
    )
    return found[1] if found else str(path if kind_of(path) == "log" else path.parent)


def digest(text: str) -> bytes:
    return hashlib.sha256(os.fsencode(text)).digest()


def main() -> None:
    paths = [
        Path(folder, name)
        for top in sys.argv[3:]
        for folder, _, names in os.walk(top)
        for name in names
        if not name.endswith(".gz")
    ]
    lists: list[list[str]] = [[], []]
    taken: Counter[tuple[int | str, str]] = Counter()
    seen = set()
    for path in sorted(paths, key=lambda path: digest(str(path))):
        if not (kind := kind_of(path)):
            continue
        package = package_of(path)
        side = digest(package)[0] % 2
        if taken[side, kind] >= WANTED[kind] or taken[package, kind] >= PER_PACKAGE:
            continue
        if path.is_file() and path.stat().st_size in SIZES and path.read_bytes() not in seen:
            seen.add(path.read_bytes())
            taken.update([(side, kind), (package, kind)])
            lists[side].append(f"{path}\n")
    for name, lines in zip(sys.argv[1:3], lists, strict=True):
        Path(name).write_text("".join(sorted(lines)))


if __name__ == "__main__":
    main()
