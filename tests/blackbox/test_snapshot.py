"""The workspace's hash and changes, against docs/review.md and git's own choice of files."""

import fcntl
import hashlib
import json
import os
import random
import re
import signal
import subprocess
import time

import pytest
from scene import BUILD, PROGRAM
from trees import AS_OWNER, answer

BLOCK = 65536
PATTERNS = """a b/ /c *.o !*.o !a !/b/a a/* a/** **/c a/**/c [ab] [!a]/c ?.o \\#x #x b/*/ * !*/ C
**/b/** /*.o a/b/ ** x\\ y [ c/***/a !c/ [[:upper:]]""".replace("\\ ", "\0").split()
NAMES = ["a", "b", "c", "x.o", "a.b", "#x", "x y", "C", "a-"]


def entry(path):
    if path.is_symlink():
        return b"l" + hashlib.sha256(os.fsencode(os.readlink(path))).digest()
    kind, data = b"x" if path.stat().st_mode & 0o100 else b"f", path.read_bytes()
    if len(data) > 1 << 20:
        blocks = [(at, data[at : at + BLOCK]) for at in range(0, len(data), BLOCK)]
        kept = [at.to_bytes(8, "big") + block for at, block in blocks if block.strip(b"\0")]
        kind, data = kind.upper(), len(data).to_bytes(8, "big") + b"".join(kept)
    return kind + hashlib.sha256(data).digest()


def hash_of(top, paths):
    entries = (
        entry(top / path) + os.fsencode(path) + b"\0" for path in sorted(paths, key=os.fsencode)
    )
    return hashlib.sha256(b"agent-sandbox.workspace/1\n" + b"".join(entries)).hexdigest()


def snapshot(scene, *excluded, **options):
    return json.loads(answer(scene, "snapshot", "once", *excluded, **options))


def agrees_with_git(scene, inside="."):
    top = scene.workspace / inside
    listed = scene.outside(f"git -C {inside} ls-files -z -co --exclude-standard").split("\0")[:-1]
    return snapshot(scene, cwd=top) == hash_of(top, listed)


def changes(scene, script, prefix=()):
    """What `script` changes. The hash afterwards must be that of a fresh snapshot."""
    argv = [*prefix, BUILD / "workspace_driver", "snapshot", "twice"]
    child = scene.spawn(argv, stdin=subprocess.PIPE)
    assert child.stdout.readline(), child.stderr.read()
    scene.outside(script)
    done = scene.finish(child, "\n")
    assert done.returncode == 0, done.stderr
    after, found = json.loads(done.stdout)
    scene.outside("rm -rf ../state")
    assert after == snapshot(scene, prefix=prefix)
    return {kind: paths for kind, paths in found.items() if paths}


def settle():
    """Files that changed within a tick of a snapshot are not cached."""
    time.sleep(0.03)


def cache(scene):
    (path,) = scene.state.glob("*/snapshots/*")
    return path


def test_the_hash_is_as_documented(scene):
    paths = ["a.b", "a/b", "a0", "empty", "\udcff\n", "big", "edge", "holes", "link", "tool"]
    for path in paths[:5]:
        scene.put(path, os.fsencode(path) * (path != "empty"))
    scene.put("big", b"x" * BLOCK + bytes(20 * BLOCK) + b"\0y" * BLOCK + b"z")
    scene.put("edge", bytes(1 << 20))
    scene.outside("truncate -s 3000001 holes; echo x >> holes; truncate -s 5000000 holes")
    scene.outside("ln -s /etc link; echo > tool; chmod +x tool holes; mkfifo fifo; mkdir none")
    scene.outside("mkdir reports; touch reports/r receipt.json")
    assert snapshot(scene, "reports", "receipt.json") == hash_of(scene.workspace, paths)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASB_SEEDS", 25))))
def test_ignore_rules_agree_with_git(scene, seed):
    chance = random.Random(seed)

    def rules():
        ending = chance.choice(["\n", "\r\n", "  \n"])
        text = ending.join(chance.choices(PATTERNS, k=3)).replace("\0", "\\ ")
        return chance.choice(["", "\ufeff"]) + text

    def fill(folder, depth):
        for name in chance.sample(NAMES, 5):
            if depth < 3 and chance.random() < 0.45:
                fill(f"{folder}/{name}", depth + 1)
            else:
                files.append(str(scene.put(f"{folder}/{name}", name)))
        if chance.random() < 0.5:
            scene.put(f"{folder}/.gitignore", rules())

    files = []
    scene.outside("git init -q")
    fill(".", 0)
    scene.put(".git/info/exclude", rules())
    scene.put(scene.home / ".config/git/ignore", rules())
    scene.finish(scene.spawn(["git", "add", "-f", *chance.sample(files, 3)]))
    assert agrees_with_git(scene)


@pytest.mark.parametrize(
    "init, then",
    [
        ("", ""),
        ("", "git add -fN later.o"),
        ("", "git update-index --index-version 4"),
        ("", "git update-index --split-index; git add -f later.o"),
        ("", "git -c index.threads=2 -c index.recordOffsetTable=1 update-index --split-index"),
        ("--object-format=sha256", ""),
        ("", "git config core.ignoreCase true; touch UPPER.O"),
    ],
)
def test_a_tracked_file_is_never_ignored(scene, init, then):
    for path in ["a.o", "b.o", "later.o", "out/" + "x" * 200 + "/kept", "out/not", "z.o"]:
        scene.put(path, path)
    scene.put(".gitignore", "*.o\nout/\n")
    scene.outside(f"git init -q {init}; git add -f a.o z.o out/x*; {then}")
    assert agrees_with_git(scene)


def test_a_large_index_is_read_as_git_reads_it(scene):
    """Names of every length put each field of an entry across the reader's 32 KiB blocks."""
    chance = random.Random(2)
    paths = [
        "/".join(["d" * 250] * chance.choice([0, 0, 1, 12]) + [f"{n}{'x' * chance.randrange(200)}"])
        for n in range(1500)
    ]
    for path in paths:
        scene.put(path, "")
    scene.put(".gitignore", "*\n")
    scene.outside("git init -q")
    threads = "git -c index.threads=4 -c index.recordOffsetTable=1"
    for then in [
        "git update-index --index-version 2",
        "git add -fN --pathspec-from-file=.git/more",
        "git update-index --index-version 4",
        f"{threads} update-index --index-version 4",
        f"{threads} update-index --split-index; {threads} add -f --pathspec-from-file=.git/more",
        "git -c splitIndex.maxPercentChange=100 update-index --index-version 4 --split-index;"
        "git -c splitIndex.maxPercentChange=100 add -f --pathspec-from-file=.git/more",
    ]:
        scene.put(".git/first", "\n".join(chance.sample(paths, 900)) + "\n")
        scene.put(".git/more", "\n".join(chance.sample(paths, 150)) + "\n")
        scene.outside(f"rm -f .git/index; git update-index --add --stdin < .git/first; {then}")
        assert sum(path.stat().st_size for path in scene.workspace.glob(".git/*index*")) > 4 << 15
        assert agrees_with_git(scene), then


def test_a_damaged_index_is_survived(scene):
    scene.outside("git init -q; echo '*.o' > .gitignore; mkdir d; touch a.o d/b.o; git add -f .")
    possible = {
        hash_of(scene.workspace, [".gitignore", *more])
        for more in [[], ["a.o"], ["d/b.o"], ["a.o", "d/b.o"]]
    }
    chance = random.Random(1)
    for version in "24":
        scene.outside(f"rm .git/index; git add -f .; git update-index --index-version {version}")
        sound = (scene.workspace / ".git/index").read_bytes()
        for _ in range(20):
            at = chance.randrange(len(sound))
            scene.put(
                ".git/index", sound[:at] + b"\xff" * chance.choice([1, 9, 5000]) + sound[at + 1 :]
            )
            assert snapshot(scene) in possible
    scene.outside(
        "cd .git; rm index config info/exclude; mkfifo index config info/exclude ../d/.gitignore"
    )
    assert snapshot(scene) in possible


@pytest.mark.parametrize(
    "condition",
    ["gitdir:workspace/", "gitdir/i:WORKSPACE/.git", "gitdir:~/", "onbranch:ma*", "onbranch:x"],
)
def test_the_excludes_file_is_found_through_includes(scene, condition):
    scene.put(scene.home / ".gitconfig", f'[includeIf "{condition}"]\npath = more\n')
    scene.put(scene.home / "more", "[core]\nexcludesFile = ~/mine\n")
    scene.put(scene.home / "mine", "*.o\n")
    scene.outside("git init -q -b main; touch a.o b")
    assert agrees_with_git(scene)


def test_a_link_does_not_lead_to_a_file_that_the_keeper_holds_in_memory(scene):
    scene.outside("git init -q; git config core.excludesFile $PWD/mine; touch a.o")
    scene.put(scene.home / "rules", "*.o\n")
    link = scene.workspace / "mine"
    link.symlink_to(scene.home / "rules")
    assert snapshot(scene) == hash_of(scene.workspace, ["mine"])

    with open(os.memfd_create("rules"), "wb", buffering=0) as held:
        held.write(b"*.o\n")
        link.unlink()
        link.symlink_to(f"/proc/self/fd/{held.fileno()}")
        found = snapshot(scene, pass_fds=[held.fileno()])
    assert found == hash_of(scene.workspace, ["a.o", "mine"])


def test_part_of_a_work_tree_and_a_linked_one_follow_the_repository(scene):
    scene.outside(
        "git init -q; mkdir -p p/q; printf '*.o\\n/p/q/x' > .gitignore; touch p/q/{a.o,b.o,x,y}"
    )
    scene.outside("echo z > .git/info/exclude; git add -f .gitignore p/q/a.o; git commit -qm x")
    scene.outside("git worktree add -q ../linked; touch ../linked/{z,c.o,new}")
    assert agrees_with_git(scene, "p/q") and agrees_with_git(scene, "../linked")


def test_a_workspace_that_its_surroundings_ignore_still_counts(scene):
    scene.outside("git init -q; echo '*' > .gitignore; mkdir out; touch out/f")
    assert snapshot(scene, cwd=scene.workspace / "out") == hash_of(scene.workspace / "out", ["f"])


def test_a_nested_repository_has_its_own_rules(scene):
    scene.outside("git init -q; git init -q in; echo '*.o' > .gitignore; touch in/{a.o,b,c}")
    scene.outside("printf 'b\\nc' > in/.git/info/exclude; git -C in add -f c")
    assert snapshot(scene) == hash_of(scene.workspace, [".gitignore", "in/a.o", "in/c"])


def test_changes_cover_contents_modes_links_and_types(scene):
    scene.outside("echo 1 | tee edit mode gone same was-file; ln -s a link")
    script = "echo 2 > edit; chmod +x mode; rm gone was-file; touch same new; ln -sfn b link"
    assert changes(scene, script + "; mkdir was-file; touch was-file/f") == {
        "added": ["new", "was-file/f"],
        "modified": ["edit", "link", "mode"],
        "deleted": ["gone", "was-file"],
    }


@pytest.mark.parametrize(
    "script, expected",
    [
        ("echo 'd/' >> .gitignore", {"modified": [".gitignore"]}),
        (
            "echo '*' > .git/info/exclude; echo 2 > d/f; touch d/g",
            {"added": ["d/g"], "modified": ["d/f"]},
        ),
        ("mkdir n; echo '*' | tee n/.gitignore n/x", {"added": ["n/.gitignore", "n/x"]}),
        ("git init -q d; echo '*' > d/.git/info/exclude; touch d/g", {"added": ["d/g"]}),
        ("git rm -qf --cached out/kept; echo 2 > out/kept", {"modified": ["out/kept"]}),
        (": > .gitignore; touch out/new", {"added": ["out/new"], "modified": [".gitignore"]}),
        ("touch out/new; rm out/junk", {}),
        ("mkdir .pytest_cache; echo '*' > .pytest_cache/.gitignore", {}),
    ],
)
def test_new_ignore_rules_neither_hide_nor_invent_changes(scene, script, expected):
    scene.outside("git init -q; echo out > .gitignore; mkdir d out; touch d/f out/{kept,junk}")
    scene.outside("git add -f out/kept")
    settle()
    assert changes(scene, script) == expected


def test_a_renamed_folder_is_a_change_though_its_files_are_untouched(scene):
    scene.outside("mkdir d; echo 1 > d/f")
    settle()
    assert changes(scene, "mv d e") == {"added": ["e/f"], "deleted": ["d/f"]}


def test_a_same_size_edit_with_its_time_restored_is_seen(scene):
    scene.outside("echo 1 > f; touch -d @1000000000 f")
    settle()
    snapshot(scene)
    scene.outside("echo 2 > f; touch -d @1000000000 f")
    settle()
    assert snapshot(scene) == hash_of(scene.workspace, ["f"])
    assert changes(scene, "echo 3 > f; touch -d @1000000000 f") == {"modified": ["f"]}


def test_the_cache_spares_reading_and_is_not_rewritten(scene):
    path = scene.put("f", "x")
    settle()
    first = snapshot(scene)
    os.utime(cache(scene), (1, 1))
    # While this lease is held, a non-blocking open fails, and the file would hash as unreadable.
    with path.open() as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        assert (snapshot(scene), cache(scene).stat().st_mtime) == (first, 1)
        cache(scene).unlink()
        assert snapshot(scene) != first


def listed_folders(scene):
    log = scene.root / "calls"
    snapshot(scene, prefix=["strace", "-fy", "-e", "getdents64", "-o", log])
    return set(re.findall(rf"<{scene.workspace}/(.*?)>", log.read_text()))


def test_only_folders_that_changed_are_listed_again(scene):
    scene.outside("mkdir -p a/b c; touch a/b/f c/f")
    scene.env["ASAN_OPTIONS"] = "detect_leaks=0"  # which cannot work under strace
    settle()
    assert listed_folders(scene) == {"a", "a/b", "c"}
    scene.outside("touch a/b/new")
    kept = scene.outside("stat -fc %T .").strip() in ("ext2/ext3", "xfs", "btrfs", "tmpfs")
    assert listed_folders(scene) == ({"a/b"} if kept else {"a", "a/b", "c"})


@pytest.mark.parametrize(
    "script",
    [
        "touch a/b/new; touch -d @1000000000 a/b",
        "echo 2 > a/b/f",
        "rm a/b/f; touch -d @1000000000 a/b",
        "rm a/.gitignore",
        "git add -f a/b/x.o",
        "mv a/b t; mv a/c a/b; mv t a/c",
        "mv a/b elsewhere; ln -s ../elsewhere a/b",
        "echo '!x.o' > a/b/.gitignore",
    ],
)
def test_a_kept_listing_hides_nothing(scene, script):
    scene.outside("git init -q; mkdir -p a/b a/c; echo 1 | tee a/b/f a/b/x.o a/c/g")
    scene.outside("echo '*.o' > a/.gitignore; touch -d @1000000000 a/b")
    settle()
    first = snapshot(scene)
    scene.outside(script)
    settle()
    assert agrees_with_git(scene) and snapshot(scene) != first


def test_many_tracked_files_that_are_ignored_all_count(scene):
    scene.outside("git init -q; seq 200 | xargs touch; git add '*[02468]'; echo '*' > .gitignore")
    assert agrees_with_git(scene)


def test_a_damaged_cache_changes_nothing(scene):
    scene.outside("mkdir d; echo 1 > a; echo 2 > d/b")
    settle()
    expected, path = snapshot(scene), cache(scene)
    sound = path.read_bytes()
    flipped = [
        sound[:at] + bytes([sound[at] ^ 0x81]) + sound[at + 1 :] for at in range(0, len(sound), 3)
    ]
    for damaged in [b"", sound[:-1], *flipped]:
        path.write_bytes(damaged)
        assert snapshot(scene) == expected


@pytest.mark.parametrize("terminal", [True, False])
def test_a_terminal_shows_how_far_a_long_snapshot_is(scene, terminal):
    path = scene.put("slow", "x" * 3 * BLOCK)
    scene.env["ASAN_OPTIONS"] = "detect_leaks=0"
    delay = ["strace", "-o", "/dev/null", "-P", path, "-e", "inject=pread64:delay_enter=1s:when=1"]
    ours, theirs = os.openpty() if terminal else os.pipe()
    done = scene.finish(scene.spawn([*delay, PROGRAM, "exec", "--", "true"], stderr=theirs))
    os.write(theirs, b"end")
    shown = os.read(ours, 4096)
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    percents = re.findall(rb"\ragent-sandbox: hashing the workspace's files: (\d+)%", shown)
    assert (done.returncode, percents[-3:]) == (0, [b"36", b"68", b"99"] if terminal else [])
    assert shown.endswith(b"%\r\x1b[Kend") == terminal


def test_old_caches_are_pruned(scene):
    snapshot(scene)
    folder = scene.state / "v1/snapshots"
    for number in range(120):
        scene.put(folder / f"other-{number}", "")
    os.utime(scene.put(folder / "stale", ""), (1, 1))
    scene.put("f", "")
    snapshot(scene)
    assert len(os.listdir(folder)) == 100 and not (folder / "stale").exists()


def test_what_cannot_be_read_still_shows(scene):
    scene.outside("mkdir d; echo 1 | tee d/f locked edited; chmod 200 locked edited")
    settle()
    assert changes(scene, "echo 2 > edited; chmod 0 d", AS_OWNER) == {
        "added": ["d/"],
        "modified": ["d/f", "edited"],
    }
    scene.outside("chmod 700 d")


def test_huge_holes_and_deep_trees_are_bounded(scene):
    found = changes(scene, "truncate -s 1T sparse; mkdir -p " + "d/" * 300)
    assert found == {"added": ["d/" * 129, "sparse"]}


def test_files_may_vanish_meanwhile(scene):
    loop = "while :; do mkdir d; touch d/{1..40}; rm -r d; ln -s / d; rm d; mkfifo d; rm d; done"
    scene.spawn(["bash", "-c", loop])
    assert all(len(snapshot(scene)) == 64 for _ in range(40))
