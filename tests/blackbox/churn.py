"""Seeded random file operations in the current folder. As a program it takes SEED and COUNT."""

import contextlib
import os
import random
import sys

NAMES = ["a", "b", "c", "a.b", "d e", 'q"\\', "tab\there", "new\nline", "é", "\udcff", "-x", "end "]
LINES = [b"one\n", b"two\n", b"\n", b"-- x\n", b"crlf\r\n", b"@@ -1 +1 @@\n", b" \t\n", b"\xff\n"]


def below(folder):
    """Every path below `folder`, relative to it."""
    if os.path.islink(folder):
        return []
    return sorted(
        os.path.relpath(os.path.join(place, name), folder)
        for place, folders, files in os.walk(folder)
        for name in folders + files
    )


class Churn:
    def __init__(self, seed, top=".", save=lambda *paths: None):
        self.random, self.top, self.save = random.Random(seed), str(top), save

    def at(self, path):
        return os.path.join(self.top, path)

    def old(self, test=os.path.lexists):
        paths = [p for p in below(self.top) if test(self.at(p))]
        if test is not os.path.lexists:
            paths = [p for p in paths if not os.path.islink(self.at(p))]
        return self.random.choice(paths) if paths else "missing"

    def new(self):
        folder = self.old(os.path.isdir) if self.random.random() < 0.6 else ""
        return os.path.join(folder, self.random.choice(NAMES))

    def contents(self):
        if self.random.random() < 0.15:
            return b"\0" + self.random.randbytes(self.random.choice([0, 50, 65534, 70000]))
        lines = self.random.choices(LINES, k=self.random.choice([0, 1, 5, 40]))
        return b"".join(lines) + self.random.choice([b"", b"", b"no end"])

    def create(self):
        self.save(path := self.new())
        with open(self.at(path), "xb") as file:
            file.write(self.contents())

    def edit(self):
        self.save(path := self.old(os.path.isfile))
        with open(self.at(path), "r+b") as file:
            lines = file.read().splitlines(keepends=True)
            for _ in range(self.random.randint(1, 4)):
                start = self.random.randint(0, len(lines))
                added = self.random.choices(LINES, k=self.random.randint(0, 2))
                lines[start : start + self.random.randint(0, 2)] = added
            file.seek(0)
            file.write(b"".join(lines))
            file.truncate()

    def truncate(self):
        self.save(path := self.old(os.path.isfile))
        os.truncate(self.at(path), self.random.choice([0, 3, 100]))

    def remove(self):
        self.save(path := self.old())
        is_folder = os.path.isdir(self.at(path)) and not os.path.islink(self.at(path))
        (os.rmdir if is_folder else os.unlink)(self.at(path))

    def make_folder(self):
        self.save(path := self.new())
        os.mkdir(self.at(path))

    def make_link(self):
        self.save(path := self.new())
        os.symlink(self.random.choice(NAMES), self.at(path))

    def make_fifo(self):
        self.save(path := self.new())
        os.mkfifo(self.at(path))

    def hard_link(self):
        self.save(old := self.old(os.path.isfile), new := self.new())
        os.link(self.at(old), self.at(new))

    def rename(self):
        old, new = self.old(), self.random.choice([self.new, self.old])()
        inner = below(self.at(old))
        self.save(old, new, *(os.path.join(end, path) for end in (old, new) for path in inner))
        os.rename(self.at(old), self.at(new))

    def change_mode(self):
        self.save(path := self.old(self.random.choice([os.path.isfile, os.path.isdir])))
        modes = [0o700, 0o755] if os.path.isdir(self.at(path)) else [0o600, 0o644, 0o755]
        os.chmod(self.at(path), self.random.choice(modes))

    def run(self, count):
        common = [self.create, self.edit, self.make_folder, self.rename]
        rare = [self.truncate, self.remove, self.make_link, self.make_fifo, self.hard_link]
        for _ in range(count):
            with contextlib.suppress(OSError):
                self.random.choice(common * 2 + rare + [self.remove, self.change_mode])()


if __name__ == "__main__":
    Churn(sys.argv[1]).run(int(sys.argv[2]))
