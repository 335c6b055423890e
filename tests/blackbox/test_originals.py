"""Saved originals, diff and undo, with the test playing the broker."""

import json
import os
import pty
import random
import resource
import signal
import stat
import time

import pytest
from churn import Churn
from trees import AS_OWNER, SavingRun, check_round_trip, patch, read_tree, undo

HUGE = "truncate -s 300M"


def saved(scene, name):
    (path,) = scene.state.glob(f"*/runs/*/originals/{name}")
    return path


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASB_SEEDS", 12))))
def test_any_operations_are_undone_and_patched(scene, seed):
    Churn(f"before {seed}", scene.workspace).run(60)
    first = read_tree(scene.workspace)
    with SavingRun(scene) as run:
        Churn(seed, scene.workspace, run.save).run(30)
        run.save("/new")
        Churn(-seed - 1, scene.workspace, run.save).run(30)
    assert read_tree(scene.workspace) != first
    check_round_trip(scene, first)


def test_a_run_that_changes_nothing_stores_nothing(scene):
    with SavingRun(scene):
        pass
    assert not list(scene.state.glob("*/runs/*/originals"))
    assert patch(scene) == b""
    assert "nothing to undo" in scene.run("undo", "last").stdout


def test_a_small_edit_gives_the_patch_that_git_would(scene):
    scene.outside("git init -q; seq 100 > f; git add f")
    with SavingRun(scene) as run:
        run.do("sed -i -e 10,11d -e '17s/$/!/' -e '25a new' -e '26a more' -e '$d' f", "f")
    assert patch(scene).decode() == scene.outside("git diff --full-index")


@pytest.mark.parametrize("flags", ["", "--object-format=sha256"])
def test_binary_patches_apply_in_both_directions(scene, flags):
    scene.outside(f"git init -q {flags}; printf 'a\\0' > f")
    with SavingRun(scene) as run:
        run.do("printf 'b\\0' > f", "f")
    scene.put("../run.patch", patch(scene))
    assert (
        scene.outside("git apply -R ../run.patch; cat f; git apply ../run.patch; cat f") == "a\0b\0"
    )


def test_long_files_with_many_edits_give_a_small_patch(scene):
    chance = random.Random(1)
    lines = [f"{chance.randrange(500)}\n" for _ in range(50_000)]
    scene.put("f", "".join(lines))
    scene.put("noise", "".join(chance.choices(["0\n", "1\n"], k=20_000)))
    first = read_tree(scene.workspace)
    with SavingRun(scene) as run:
        run.save("f", "noise")
        scene.put("f", "".join(line for number, line in enumerate(lines) if number % 25))
        scene.put("noise", "".join(chance.choices(["0\n", "1\n"], k=20_000)))
    assert patch(scene).split(b"diff --git")[1].count(b"\n-") < 2050
    check_round_trip(scene, first)


def test_diff_leaves_out_what_git_ignores_and_undo_does_not(scene):
    scene.outside("git init -q; echo '*.o' > .gitignore; echo old > x.o")
    first = read_tree(scene.workspace)
    with SavingRun(scene) as run:
        run.do("echo new | tee x.o y.o .git/z f", "x.o", "y.o", ".git/z", "f")
    assert json.loads(scene.run("diff", "--json", "last").stdout)["files"] == [
        {"path": "f", "old": None, "new": {"mode": "100644", "bytes": 4}, "complete": True}
    ]
    assert saved(scene, "contents").read_text() == "old\nnew\n"
    assert (undo(scene)[0], read_tree(scene.workspace)) == (0, first)


def test_diff_is_harmless_on_a_terminal(scene):
    with SavingRun(scene) as run:
        run.save("\x1b[2J", "binary")
        scene.put("\x1b[2J", "\tok\x1b]0;x\x07\u202e\x9b\n")
        scene.put("binary", b"\0\x1b")
    ours, theirs = pty.openpty()
    assert scene.run("diff", "last", stdout=theirs).returncode == 0
    os.close(theirs)
    shown = b""
    while b"2 bytes" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert b"+\tok\\x1b" in shown
    assert all(32 <= byte < 127 or byte in b"\t\r\n" for byte in shown)


@pytest.mark.parametrize("name", ["seen", "ignored"])
@pytest.mark.parametrize(
    "edit",
    [
        "echo more >> $f",
        "touch -r $f ../t; echo RUN > $f; touch -r ../t $f",
        "chmod +x $f",
        "rm $f",
    ],
)
def test_a_later_edit_is_kept_unless_forced(scene, name, edit):
    scene.outside(f"echo ignored > .gitignore; echo old | tee {name} other")
    first = read_tree(scene.workspace)
    with SavingRun(scene) as run:
        run.do(f"echo run | tee {name} other", name, "other")
    time.sleep(0.02)
    scene.outside(f"f={name}; {edit}")
    edited = read_tree(scene.workspace).get(name)
    assert undo(scene) == (1, {name: "edited", "other": "restored"})
    assert "--force" in scene.run("undo", "last").stderr
    assert read_tree(scene.workspace).get(name) == edited
    assert (undo(scene, "--force")[0], read_tree(scene.workspace)) == (0, first)


def test_a_new_folder_stays_for_the_users_files(scene):
    with SavingRun(scene) as run:
        run.do("mkdir d; touch d/run", "d", "d/run")
    scene.put("d/mine", "")
    assert undo(scene, "--force") == (0, {"d": "not_empty", "d/run": "removed"})
    assert scene.has("d/mine")


@pytest.mark.parametrize(
    "plant", ["rm -r d; ln -s ../out d", "ln -sf ../../out/f d/f", "ln -f ../out/f d/f"]
)
def test_undo_follows_no_planted_link(scene, plant):
    scene.outside("mkdir d ../out; echo old > d/f; echo run | tee ../out/f ../out/new")
    with SavingRun(scene) as run:
        run.do("echo run | tee d/f d/new", "d/f", "d/new")
    scene.outside(plant)
    outside = read_tree(scene.root / "out")
    undo(scene, "--force")
    assert read_tree(scene.root / "out") == outside


def test_a_folder_that_has_gone_is_made_again(scene):
    scene.put("a/b/f", "old")
    with SavingRun(scene) as run:
        run.do("rm a/b/f", "a/b/f")
    scene.outside("rm -r a")
    assert (undo(scene)[0], scene.text("a/b/f")) == (0, "old")


@pytest.mark.parametrize(
    "steps",
    [
        [("echo 1 > a", "a"), ("echo 2 > b", "b")],
        [("echo 1 > a; rm a", "a"), ("rm b", "b")],
    ],
)
def test_hard_links_are_restored_as_one_file(scene, steps):
    scene.outside("echo old > a; ln a b")
    first = read_tree(scene.workspace)
    with SavingRun(scene) as run:
        for step in steps:
            run.do(*step)
    assert (undo(scene)[0], read_tree(scene.workspace)) == (0, first)
    assert os.path.samefile(scene.workspace / "a", scene.workspace / "b")


def test_modes_that_shut_the_owner_out_are_undone(scene):
    scene.outside("mkdir d fixed; echo old | tee d/f g fixed/h; chmod 555 fixed")
    first = read_tree(scene.workspace)
    with SavingRun(scene, AS_OWNER) as run:
        run.do("echo run | tee d/f g fixed/h; chmod 0 d g", "d/f", "g", "d", "fixed/h")
        run.do("mkdir new; touch new/f; chmod 555 new", "new", "new/f")
    assert (undo(scene, prefix=AS_OWNER)[0], read_tree(scene.workspace)) == (0, first)


def test_what_is_too_large_is_reported_and_never_lost(scene):
    scene.outside(f"{HUGE} edited moved same; echo old > small")
    with SavingRun(scene) as run:
        run.do("echo x >> edited; mv moved new", "edited", "moved", "new")
        run.do("chmod +x same; rm small", "same", "small")
    done = scene.run("diff", "last")
    assert (done.returncode, "left out edited" in done.stderr, "-old" in done.stdout) == (
        3,
        True,
        True,
    )
    assert undo(scene) == (
        1,
        {
            "edited": "not_restorable",
            "moved": "not_restorable",
            "new": "only_copy",
            "same": "restored",
            "small": "restored",
        },
    )
    assert scene.has("new") and not (scene.workspace / "same").stat().st_mode & stat.S_IXUSR


def test_a_save_that_cannot_be_stored_fails(scene):
    scene.put("f", bytes(4 << 20))
    run = SavingRun(scene, ["env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={2 << 20}"])
    done = scene.finish(run.child, "f\0")
    assert (done.returncode, done.stderr) == (1, "cannot save the original of f: File too large\n")


def test_memory_is_bounded_and_the_first_state_still_wins(scene):
    scene.put("f", "old")
    with SavingRun(scene) as run:
        start = run.save()
        assert run.save(*map(str, range(200_000))) - start < 3 << 20
        run.do("echo 1 > f", "f")
        run.do("echo 2 > f", "f")
    assert (undo(scene), scene.text("f")) == ((0, {"f": "restored"}), "old")


def test_a_saver_takes_over_from_one_killed_within_a_record(scene):
    scene.outside("echo old | tee a b")
    first = read_tree(scene.workspace)
    with SavingRun(scene) as run:
        run.do("echo 1 > a", "a")
        with saved(scene, "paths").open("ab") as paths:
            paths.write(b"torn")
        run.do("echo 2 | tee a b", "/new", "a", "b")
    assert saved(scene, "contents").read_text().startswith("old\nold\n2")
    assert (undo(scene)[0], read_tree(scene.workspace)) == (0, first)


def test_a_live_run_is_not_undone(scene):
    with SavingRun(scene) as run:
        run.do("echo x > f", "f")
        done = scene.run("undo", "--force", "last")
        assert (done.returncode, "still going" in done.stderr, scene.has("f")) == (1, True, True)


def test_a_killed_run_is_undone_as_far_as_is_certain(scene):
    scene.outside("echo '*.o' > .gitignore; echo old | tee early late gone gone.o")
    first = read_tree(scene.workspace)
    run = SavingRun(scene)
    run.do("echo run > early; rm gone gone.o", "early", "gone", "gone.o")
    time.sleep(0.02)
    run.save("late")
    run.kill()
    time.sleep(0.02)
    scene.put("late", "whose?\n")
    files = json.loads(scene.run("diff", "--json", "last").stdout)["files"]
    assert [file["path"] for file in files] == ["early", "gone", "late"]
    assert b"+whose?" in patch(scene)
    code, outcomes = undo(scene)
    assert (code, outcomes["early"], outcomes["late"]) == (1, "restored", "maybe_edited")
    assert (undo(scene, "--force")[0], read_tree(scene.workspace)) == (0, first)


def test_undo_can_be_rerun_after_a_crash(scene):
    for name in ["a", "big", "linked", "was-file", "z"]:
        scene.put(name, name * 20_000 if name in ("big", "linked") else name)
    first = read_tree(scene.workspace)
    with SavingRun(scene) as run:
        run.do("echo run | tee a linked z; rm big was-file; mkdir was-file", *first)

    for limit in [1000, 30_000]:
        if limit > 1000:
            assert read_tree(scene.workspace) != first
        crashed = scene.run(
            "undo",
            "last",
            preexec_fn=lambda n=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n)),
        )
        assert crashed.returncode in (-signal.SIGXFSZ, 1)
    scene.put("z", "mine")
    assert undo(scene)[1]["z"] == "edited"
    assert read_tree(scene.workspace) == first | {"z": (first["z"][0], b"mine")}


@pytest.mark.parametrize(
    "name, damage",
    [
        ("paths", lambda data: data.replace(b"originals/1", b"originals/9")),
        ("paths", lambda data: data.replace(b"up/f", b"../f")),
        ("paths", lambda data: data[:-1]),
        ("final", lambda data: data[:-1]),
    ],
)
def test_damaged_originals_are_refused(scene, name, damage):
    scene.put("up/f", "old")
    with SavingRun(scene) as run:
        run.do("echo run > up/f", "up/f")
    saved(scene, name).write_bytes(damage(saved(scene, name).read_bytes()))
    for verb in ["diff", "undo"]:
        done = scene.run(verb, "last")
        assert (done.returncode, "damaged" in done.stderr) == (2, True)


def test_contents_that_are_cut_short_are_not_restored(scene):
    scene.put("f", "old")
    with SavingRun(scene) as run:
        run.do("echo run > f", "f")
    os.truncate(saved(scene, "contents"), 2)
    assert (undo(scene), scene.text("f")) == ((1, {"f": "not_restorable"}), "run\n")
