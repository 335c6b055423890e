"""What the tests of snapshots, git configuration, diff and undo share."""

import json
import os
import stat
import subprocess

from scene import BUILD, PROGRAM

# Root ignores permissions; with these capabilities gone it meets them as any owner does.
DROPPED = "-dac_override,-dac_read_search"
AS_OWNER = ["setpriv", f"--bounding-set={DROPPED}", f"--inh-caps={DROPPED}"] * (os.geteuid() == 0)


def drive(scene, *words, prefix=(), **options):
    return scene.finish(scene.spawn([*prefix, BUILD / "workspace_driver", *words], **options))


def answer(scene, *words, **options):
    done = drive(scene, *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_tree(top, inside=""):
    """Maps each path below `top` to its mode, and its contents or target."""
    found = {}
    for entry in os.scandir(os.path.join(top, inside)):
        path, mode = os.path.join(inside, entry.name), entry.stat(follow_symlinks=False).st_mode
        found[path] = (mode, None)
        if stat.S_ISDIR(mode):
            found |= read_tree(top, path)
        elif stat.S_ISLNK(mode):
            found[path] = (mode, os.fsencode(os.readlink(entry.path)))
        elif stat.S_ISREG(mode):
            with open(entry.path, "rb") as file:
                found[path] = (mode, file.read())
    return found


def as_git_sees(tree):
    return {
        path: (stat.S_IFMT(mode), mode & stat.S_IXUSR, data)
        for path, (mode, data) in tree.items()
        if data is not None and ".git" not in path.split("/")
    }


def undo(scene, *flags, prefix=()):
    """Returns the exit code, and the outcome for each path."""
    done = scene.finish(scene.spawn([*prefix, PROGRAM, "undo", "--json", *flags, "last"]))
    assert done.stdout, done.stderr
    return done.returncode, {p["path"]: p["outcome"] for p in json.loads(done.stdout)["paths"]}


def patch(scene):
    done = scene.run("diff", "last", binary=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_round_trip(scene, first):
    """After a run: undo gives `first` again, and the patch then gives the run's result."""
    last, text = read_tree(scene.workspace), patch(scene)
    code, outcomes = undo(scene)
    assert (code, read_tree(scene.workspace)) == (0, first), outcomes
    assert undo(scene) == (0, {})
    assert patch(scene) == text
    scene.put("../run.patch", text)
    # To git there are no FIFOs or empty folders, and it will not replace one.
    scene.outside("find . -type p -delete; find . -mindepth 1 -type d -empty -delete")
    scene.outside("git apply --allow-empty --whitespace=nowarn ../run.patch")
    assert as_git_sees(read_tree(scene.workspace)) == as_git_sees(last)


class SavingRun:
    """A run in which the test plays the broker: it calls save() before each change."""

    def __init__(self, scene, prefix=()):
        self.scene = scene
        self.child = scene.spawn([*prefix, BUILD / "saving_run"], stdin=subprocess.PIPE)
        self.save()

    def save(self, *paths):
        """Returns the bytes of heap in use afterwards."""
        self.child.stdin.write(b"".join(os.fsencode(path) + b"\0" for path in (*paths, "/heap")))
        self.child.stdin.flush()
        line = self.child.stdout.readline()
        assert line, self.child.stderr.read()
        return int(line)

    def do(self, script, *paths):
        self.save(*paths)
        self.scene.outside(script)

    def kill(self):
        self.child.kill()
        self.child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.child.returncode is None:
            done = self.scene.finish(self.child)
            assert done.returncode == 0, done.stderr
