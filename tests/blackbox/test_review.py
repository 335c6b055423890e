"""diff and undo after real runs, and what becomes of a run's commits."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import churn
import pytest
from trees import check_round_trip, patch, read_tree, undo

START = "git init -q -b main; echo old > f; git add f; git commit -qm start"
COMMIT = "echo run > f; echo run > new; git add .; git commit -qm run"


def run(scene, script, *options, **more):
    done = scene.run("exec", *options, "--", "bash", "-ec", script, **more)
    assert done.returncode == 0, done.stderr
    time.sleep(0.02)


def history(scene):
    """The subjects of the commits, from a repository that must be sound."""
    return scene.outside("git fsck --full --no-dangling >&2; git log --format=%s").split()


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASB_SEEDS", 8))))
def test_any_operations_in_the_sandbox_are_undone_and_patched(scene, seed):
    churn.Churn(f"before {seed}", scene.workspace).run(60)
    first = read_tree(scene.workspace)
    done = scene.run(
        "exec", "--", "python3", "-", str(seed), "60", feed=Path(churn.__file__).read_text()
    )
    assert done.returncode == 0, done.stderr
    assert read_tree(scene.workspace) != first
    check_round_trip(scene, first)


@pytest.mark.parametrize(
    "script", [COMMIT, COMMIT + "; git checkout -qb x; git gc -q; git config user.name x"]
)
def test_a_commit_is_taken_back_whole(scene, script):
    scene.outside(START)
    first = read_tree(scene.workspace)
    run(scene, script)
    assert b".git" not in patch(scene)
    assert (undo(scene)[0], read_tree(scene.workspace)) == (0, first)


@pytest.mark.parametrize("meanwhile", ["touch f; git status", "git branch keep"])
def test_looking_or_branching_does_not_stop_undo(scene, meanwhile):
    scene.outside(START)
    run(scene, COMMIT)
    scene.outside(meanwhile)
    assert (undo(scene)[0], history(scene), scene.outside("git status -s")) == (0, ["start"], "")


@pytest.mark.parametrize("meanwhile", ["git commit -qm mine", "git commit -qm mine; git gc -q"])
def test_a_later_commit_is_never_lost(scene, meanwhile):
    scene.outside(START)
    run(scene, COMMIT)
    scene.outside(f"echo mine > mine; git add mine; {meanwhile}")
    assert undo(scene) == (1, {"f": "restored", "new": "removed", ".git": "repository_used"})
    assert history(scene) == ["mine", "run", "start"]
    assert scene.outside("git status -s") == " M f\n D new\n"
    assert (undo(scene, "--force")[0], history(scene)) == (0, ["start"])
    assert "mine" in scene.outside("git reflog")


def test_what_the_user_has_staged_is_kept(scene):
    scene.outside(START)
    run(scene, COMMIT)
    scene.outside("touch mine; git add mine")
    assert undo(scene)[1][".git"] == "repository_used"
    assert "mine" in scene.outside("git ls-files")


def test_a_new_repository_goes_unless_it_has_been_used(scene):
    run(scene, f"mkdir a; cd a; {START}")
    assert (undo(scene)[0], read_tree(scene.workspace)) == (0, {})
    run(scene, START)
    scene.outside("git commit -qm mine --allow-empty")
    assert undo(scene, "--force")[1] == {"f": "removed", ".git": "new_repository_used"}
    assert history(scene) == ["mine", "start"]


def test_commits_of_a_linked_worktree_stay(scene):
    scene.outside(f"{START}; git worktree add -q ../linked")
    scene.workspace = scene.root / "linked"
    run(scene, COMMIT)
    done = scene.run("undo", "last")
    assert (done.returncode, "commits of the run stay" in done.stderr) == (0, True)
    assert (scene.text("f"), history(scene)) == ("old\n", ["run", "start"])


def test_a_receipt_names_a_run_only_where_it_ran(scene):
    run(scene, "echo x > f", "--receipt", "receipt.json")
    elsewhere = scene.env | {"AGENT_SANDBOX_HOME": str(scene.root / "other")}
    done = scene.run("undo", "receipt.json", env=elsewhere)
    assert (done.returncode, "ran elsewhere" in done.stderr) == (2, True)
    assert (scene.run("undo", "receipt.json").returncode, scene.has("f")) == (0, False)


def test_a_write_through_a_mapping_on_tmpfs_is_seen(scene):
    scene.workspace = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        scene.put("f", "old\n")
        time.sleep(0.03)
        script = "import mmap; f = open('f', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = m[0] - 32"
        run(scene, f'python3 -c "{script}"')
        assert b"-old\n+Old\n" in patch(scene)
    finally:
        shutil.rmtree(scene.workspace)
