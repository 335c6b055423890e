"""Where all is allowed, file system calls have the same outcome as without the sandbox."""

import os
import shutil
import stat

import pytest
from jail import Host, Jail
from scene import BUILD

# Capabilities would let root do more outside than inside.
HOSTS = [Host("open", unprivileged=True), Host("container", "container", True, 2)]
SEEDS = os.environ.get("ASB_TEST_SEEDS", "1 60").split()


def describe(top):
    """Each entry's kind, mode, links, contents, attributes and, if a call set it, time."""
    entries = {}
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            status = os.lstat(path)
            entry = entries[path] = [stat.filemode(status.st_mode), status.st_nlink]
            entry.append(status.st_mtime_ns if status.st_mtime < 10**6 else None)
            if stat.S_ISLNK(status.st_mode):
                entry.append(os.readlink(path))
                continue
            entry.append({name: os.getxattr(path, name) for name in os.listxattr(path)})
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    entry.append(file.read())
    return entries


def history(lines):
    return "".join([f"{line}\n" for line in lines if "= ok" in line or "seed" in line][-25:])


def take(jail):
    entries = describe(jail.workspace / "tree")
    jail.outside("chmod -R u+rwx tree; rm -r tree")
    return entries


@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)
def test_random_calls_have_the_same_outcome(host, programs):
    with Jail(host, programs) as jail:
        shutil.copy(BUILD / "file_calls", jail.workspace)
        script = f"mkdir tree; cd tree; ../file_calls {' '.join(SEEDS)} 300"
        expected = jail.outside(script).splitlines()
        tree = take(jail)
        done = jail.sh(script)

        lines = done.stdout.splitlines()
        for number, (line, wanted) in enumerate(zip(lines, expected, strict=False)):
            assert line == wanted, history(expected[:number]) + done.stderr[-400:]
        assert (done.returncode, len(lines)) == (0, len(expected)), done.stderr
        assert len({line.partition(" = ")[2].split(" ")[0] for line in lines}) > 12
        assert take(jail) == tree
        assert jail.findings() == set()


def test_an_exchange_with_a_link_can_be_undone(one_jail):
    one_jail.put("folder/file", "one")
    one_jail.put("other/file", "two")
    (one_jail.workspace / "link").symlink_to("other")
    before = describe(one_jail.workspace)
    source = """#include <fcntl.h>
        #include <stdio.h>
        int main() { return renameat2(AT_FDCWD, "folder", AT_FDCWD, "link", RENAME_EXCHANGE); }"""
    assert one_jail.c(source).returncode == 0
    assert one_jail.text("link/file") == "one"
    assert one_jail.run("undo", "last").returncode == 0
    shutil.rmtree(one_jail.workspace / "src")
    assert describe(one_jail.workspace) == before
