"""Work on files beside the same with no sandbox: builds, tests, searching and unpacking."""

import json
import os
import shutil
import sys
from pathlib import Path

from timing import compare, compare_timers, report, seconds

REPOSITORY = Path(__file__).resolve().parents[1]
FOLDERS, FILES_EACH = 200, 100
PYTHON_TEST = """import json, pytest
@pytest.mark.parametrize("number", range(20))
def test_round_trip(number):
    assert json.loads(json.dumps([number] * 1000)) == [number] * 1000
"""
NODE_TEST = """const assert = require("node:assert");
for (let number = 0; number < 20; number++)
  require("node:test")(`case ${number}`, () => assert.equal(JSON.parse(`${number}`), number));
"""


def make_project(project: Path) -> None:
    """A repository with an ignored .env, and 20,000 small files that are ignored too."""
    shutil.copytree(REPOSITORY / "src/base", project / "base")
    (project / "base/helper.c").unlink()  # it includes a file that the build makes
    files = {
        ".env": "KEY=value\n",
        ".gitignore": ".env\n*.o\nmany*\n__pycache__\n",
        "package.json": json.dumps({"scripts": {"test": "node --test"}}),
    }
    for number in range(10):
        files[f"tests/test_{number}.py"] = PYTHON_TEST
        files[f"test/{number}.test.js"] = NODE_TEST
    for number in range(FOLDERS * FILES_EACH):
        files[f"many/{number // FILES_EACH}/{number}.txt"] = f"line of file {number}\n" * 20
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    os.chdir(project)
    seconds(["sh", "-ec", "tar cf many.tar -C many .; git init -q; git add -A; sync"])


def unpacking(prefix: list[str]) -> float:
    """Into a new folder each time: ext4 is slow to reuse what has just been deleted."""
    folder = f"many.{len(os.listdir())}"
    os.mkdir(folder)
    return seconds([*prefix, "tar", "xf", "many.tar", "-C", folder])


def mode_in_force(receipt: Path) -> str:
    record = json.loads(receipt.read_text())
    changes = [event["target"] for event in record["events"] if event["type"] == "reads.mode"]
    first: str = record["run"]["controls"]["reads"]
    return changes[-1] if changes else "strict" if first == "watched" else first


def bench_file_work(build: Path, folder: Path) -> None:
    before, receipt = Path.cwd(), folder / "receipt.json"
    make_project(folder / "file-work")
    container = [str(build / "limited_host"), "container"]
    trap = str(build / "bench_trap")

    def sandbox(reads: str = "watched") -> list[str]:
        policy = folder / f"{reads}.yaml"
        policy.write_text(f"reads: {reads}\n")
        options = ["--policy", str(policy), "--receipt", str(receipt)]
        return [str(build / "agent-sandbox"), "exec", *options, "--"]

    sources = [str(path) for path in sorted(Path("base").glob("*.c"))]
    for name, argv in {
        "a C build": ["cc", "-O2", "-D_GNU_SOURCE", "-I.", "-c", *sources],
        "pytest": [sys.executable, "-m", "pytest", "-q", "tests"],
        "npm test": ["npm", "test"],
    }.items():
        compare(f"{name} / bare", [*sandbox(), *argv], argv, 9, 1.1)
        compare("  without namespaces", [*container, *sandbox(), *argv], argv, 9, 1.1)
        compare("  the traps alone", [trap, *argv], argv, 9)

    search = ["grep", "-r", "file 199$", "many"]
    for reads, most in (("unwatched", 1.2), ("watched", 2.5), ("strict", 6)):
        compare(f"grep -r, 20,000 files, {reads}", [*sandbox(reads), *search], search, 9, most)
        if mode_in_force(receipt) != reads:
            report("  but its reads were", mode_in_force(receipt))
    compare("  without namespaces", [*container, *sandbox(), *search], search, 9, 6)
    compare("  the traps alone", [trap, *search], search, 9)

    ours, limited = sandbox(), [*container, *sandbox()]
    compare_timers("unpacking / bare", lambda: unpacking(ours), lambda: unpacking([]), 3, 1.75)
    compare_timers(
        "  without namespaces", lambda: unpacking(limited), lambda: unpacking([]), 3, 1.75
    )
    compare_timers("  the traps alone", lambda: unpacking([trap]), lambda: unpacking([]), 3)
    os.chdir(before)
