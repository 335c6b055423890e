"""Imports run downward, in the order that the architecture page gives."""

import re

from scene import REPOSITORY


def test_imports_run_downward():
    page = (REPOSITORY / "docs/architecture.md").read_text()
    table = page.split("## Source")[1].split("## Tests")[0]
    rows = [re.findall(r"`(\w+)`", cell) for cell in re.findall(r"^\| (`.*?) \|", table, re.M)]
    depth = {folder: number for number, row in enumerate(rows) for folder in row}
    source = REPOSITORY / "src"
    assert set(depth) == {folder.name for folder in source.iterdir()}

    upward = [
        (str(path.relative_to(source)), used)
        for path in source.rglob("*.[ch]")
        for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.M)
        if used != (own := path.relative_to(source).parts[0]) and depth[used] <= depth[own]
    ]
    assert upward == []
