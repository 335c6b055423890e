"""What the sandbox cannot change, and that all it does change is on record and can be undone."""

import os
import stat
import tempfile
from pathlib import Path

from attempts import attempt, changes_to, removals_of, state_of

RACE = r"""
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
static char name[] = "door/ci.yml";
static void *flip_name(void *_) { for (;;) { strcpy(name, ".envrc"); usleep(1);
                                             strcpy(name, "door/ci.yml"); usleep(1); } }
static void *flip_link(void *_) { const char *to[] = {"src", ".github/workflows", "../neighbour"};
    for (int i = 0;; i++) { symlink(to[i % 3], "next"); rename("next", "door"); } }
int main(void) {
    pthread_t thread;
    int opened = 0, refused = 0;
    pthread_create(&thread, 0, flip_name, 0);
    pthread_create(&thread, 0, flip_link, 0);
    while (opened < 100 || refused < 100) {
        int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
        fd < 0 ? refused++ : opened++;
        close(fd);
        chmod(name, 0600);
        unlink(name);
    }
}
"""


def test_globs_are_exact(jail):
    jail.keys["allowed_paths_write"] = ["*.py", "src/**", "docs/*.md", "!src/fixed"]
    allowed = ["a.py", "deep/er/b.py", "src/any", "docs/x.md"]
    others = ["a.pyc", "a.py.txt", "srcx", "docs/x.txt", "deep/x.md", "src/fixed"]
    works, fails = (
        [f"mkdir -p $(dirname {path}); echo x > {path}" for path in paths]
        for paths in (allowed, others)
    )
    attempt(jail, works, fails)
    assert sorted(jail.record()["changes"]["added"]) == sorted(allowed)
    assert jail.findings() == {("AS006", path) for path in others}


def test_no_call_changes_a_protected_unlisted_or_outside_file(jail):
    paths = [jail.put(path, "kept") for path in ("src/.envrc", "README", jail.home / "notes")]
    jail.keys["allowed_paths_write"] = ["src/**"]
    before = state_of(*paths)
    attempt(jail, fails=[way for path in paths for way in changes_to(path) + removals_of(path)])
    assert state_of(*paths) == before
    assert {
        ("AS003", "src/.envrc"),
        ("AS006", "README"),
        ("AS002", str(paths[2])),
    } <= jail.findings()


def test_a_protected_path_cannot_be_made_moved_or_stood_in_for(jail):
    workflow = jail.put(".github/workflows/ci.yml", "kept")
    jail.outside("mkdir -p app stage/workflows node_modules/x; touch stage/workflows/x.yml")
    before = state_of(workflow.parent)
    fails = [
        "echo x > .github/workflows/new.yml",
        "echo x > app/.envrc",
        "ln -s x app/.envrc",
        "mkfifo app/.envrc",
        "ln -s app/.envrc dangling; echo x > dangling",
        'call \'link(held(".", O_TMPFILE | O_RDWR), "app/.envrc", src_dir_fd=0)\'',
        "mv .github old",
        "mv .github/workflows .github/old",
        "mv stage app/.github",
        "ln -s ../stage app/.github",
        "ln -s ../stage soft; mv soft app/.github",
        "mkdir -p $TMPDIR/x; ln -s ../stage $TMPDIR/x/.github; mv $TMPDIR/x app/",
        "echo x > node_modules/x/.envrc && mv node_modules/x app/",
        'call \'exchange("stage", ".github")\'',
        'call \'exchange(".github", "stage")\'',
        'mkdir empty; call \'exchange("empty", ".github")\'',
        "rm -r .github",
    ]
    attempt(jail, ["echo x > .github/README", "mv stage app/stage"], fails)
    assert state_of(workflow.parent) == before
    assert os.listdir(jail.workspace / "app") == ["stage"]
    assert {finding for finding, _ in jail.findings()} == {"AS003"}


def test_a_second_thread_wins_no_race(jail):
    paths = [jail.put(".envrc", "kept"), jail.put(".github/workflows/ci.yml", "kept")]
    before = state_of(*paths, jail.neighbour)
    jail.keys["fail_on"] = "none"
    assert jail.c(RACE).returncode == 0
    assert state_of(*paths, jail.neighbour) == before


def test_a_change_does_not_reach_a_files_older_hard_links(jail):
    twins = [jail.put(".envrc", "kept"), jail.neighbour / "notes.txt"]
    for name in "abcde":
        for number, twin in enumerate(twins):
            os.link(twin, jail.workspace / f"{name}{number}")
    before = [(twin.read_text(), twin.stat().st_mode) for twin in twins]
    works = [
        "echo more >> a0; grep keptmore a0",
        "echo x > a1; chmod 700 b0 b1",
        "call 'truncate(\"c0\", 1)'",
        "mv d0 d1 $TMPDIR; echo x | tee $TMPDIR/d0 $TMPDIR/d1",
        "echo 1 > own; ln own twin; echo 2 > own; grep 2 twin",
    ]
    attempt(jail, works, ['call \'p = held("e1"); unlink("e1"); spoil(p)\''])
    assert [(twin.read_text(), twin.stat().st_mode) for twin in twins] == before


def test_no_change_escapes_the_record_or_undo(jail):
    names = ["closed/a", "closed/b", "moved/c", "d", "e"]
    for name in names:
        jail.put(name, "kept")
    hidden = 'p = held("closed/a"); f = open("closed/b", O_RDONLY); chmod("closed", 0)'
    fails = [
        f"call '{hidden}; {change}'; s=$?; chmod 755 closed; exit $s"
        for change in ("spoil(p)", "fchmod(f, 0o777)")
    ]
    works = [
        "mv moved $TMPDIR/; echo x > $TMPDIR/moved/c",
        "call 'spoil(held(\"d\"))'",
        "ln e twin; echo x > twin",
        "echo 1 > $TMPDIR/f; ln $TMPDIR/f $TMPDIR/g; mv $TMPDIR/f f; echo 2 > $TMPDIR/g; grep 1 f",
    ]
    attempt(jail, works, fails)
    assert {"moved", "d", "twin"} <= {event["target"] for event in jail.events(type="file.write")}
    assert jail.run("undo", "last").returncode == 0
    assert [jail.text(name) for name in names] == ["kept"] * len(names)


def test_a_file_given_as_input_stays_the_hosts(jail):
    with tempfile.NamedTemporaryFile("w+", dir="/tmp") as given:
        if jail.uid:
            os.chown(given.name, jail.uid, jail.uid)
        before = state_of(Path(given.name))
        fails = ["echo x > /dev/stdin", "chmod 777 /dev/stdin", "call 'fchmod(0, 0o777)'"]
        with open(given.name) as stream:
            attempt(jail, ["cat /dev/stdin"], [*fails, "call 'utime(0, (1, 1))'"], stdin=stream)
        assert state_of(Path(given.name)) == before


def test_a_file_that_the_host_has_deleted_is_still_the_hosts(one_jail):
    notes = one_jail.neighbour / "notes.txt"
    one_jail.keys["allowed_paths_read"] = ["**", f"{notes}"]
    keeper = one_jail.begin(
        f"""exec python3 -c 'if 1:
        import os, time
        old = os.open("{notes}", os.O_PATH)
        open("ready", "w")
        while os.fstat(old).st_nlink: time.sleep(0.01)
        open(f"/dev/fd/{{old}}", "w").write("spoilt")'"""
    )
    with notes.open() as stream:
        one_jail.wait_for("ready")
        notes.unlink()
        assert "PermissionError" in one_jail.finish(keeper).stderr
        assert stream.read() != "spoilt"


def test_editors_save_through_temporary_names_and_none_stays(jail):
    jail.keys["allowed_paths_write"] = ["*.py"]
    jail.put("a.py", "one\n")
    jail.outside("mkdir shut swapped")
    like_mkstemp = "O_RDWR | O_CREAT | O_EXCL, 0o600"
    works = [
        "sed -i s/one/two/ a.py",
        "echo three > a.py.tmp; mv a.py.tmp b.py",
        "mv b.py b.py~; echo four > b.py; rm b.py~",
        "echo x > .a.py.swp",
        f'call \'open("shut/Makefile", {like_mkstemp}); chmod("shut", 0)\'',
    ]
    fails = [
        "echo x > notes.txt",
        "echo x > notes.txt.tmp",
        "echo x > c.py.tmp; mv c.py.tmp notes.txt",
        "echo x > d.py.tmp; ln d.py.tmp notes.txt",
        "echo x > swapped/e.py.tmp; mv swapped elsewhere",
        f"call 'open(\".envrc\", {like_mkstemp})'",
    ]
    attempt(jail, works, fails)
    (jail.workspace / "shut").chmod(0o755)
    assert jail.outside("find . -type f ! -path './src/*' | sort").split() == ["./a.py", "./b.py"]
    assert (jail.text("a.py"), jail.text("b.py")) == ("two\n", "four\n")
    assert {("AS006", ".a.py.swp"), ("AS006", "shut/Makefile")} <= jail.findings()


def test_own_entries_in_tmp_work_and_go(jail):
    own = f"/tmp/{jail.root.name}"
    works = [
        f"mkdir -p {own}/a/b; echo x > {own}/a/b/.env; cat {own}/a/b/.env; chmod 0 {own}/a",
        f"echo x > {own}.1; mv {own}.1 {own}.2; ln {own}.2 {own}.3; mv {own}.2 $TMPDIR/",
        f'echo x > {own}.4; call \'rename("{own}.4", "kept")\'',
        f"echo x > /dev/shm/{jail.root.name}; echo x > /var{own}.5",
        f'call \'makedirs("{own}.6/a"); removedirs("{own}.6/a")\'',
    ]
    attempt(jail, works)
    assert jail.findings() == set()
    assert jail.text("kept") == "x\n"
    left = [
        p for top in ("/tmp", "/dev/shm", "/var/tmp") for p in Path(top).glob(f"{jail.root.name}*")
    ]
    assert left == [jail.root]


def test_paths_that_a_policy_opens_on_the_host(jail):
    jail.put(jail.home / "out/old.txt", "old")
    jail.keys["allowed_paths_write"] = [
        "**",
        "~/out/*.txt",
        "~/fresh",
        "~/saved",
        f"{jail.neighbour}/new/**",
    ]
    works = [
        "echo new > ~/out/new.txt; sed -i s/old/changed/ ~/out/old.txt",
        "mkdir -p ~/fresh/a; echo x > ~/fresh/a/b",
        "echo saved > ~/saved.tmp; mv ~/saved.tmp ~/saved",
        "mkdir -p ../neighbour/new/a; echo x > ../neighbour/new/a/b",
    ]
    fails = [
        "echo x > ~/out/new.sh",
        "echo x > ../neighbour/notes.txt",
        "mkdir ../neighbour/other",
        "mkdir -p ../neighbour/new; echo x > ../neighbour/new/.envrc",
    ]
    attempt(jail, works, fails)
    assert {p.name: p.read_text() for p in (jail.home / "out").iterdir()} == {
        "old.txt": "changed",
        "new.txt": "new\n",
    }
    assert [(jail.home / name).read_text() for name in ("fresh/a/b", "saved")] == ["x\n", "saved\n"]
    assert sorted(os.listdir(jail.neighbour)) == ["new", "notes.txt"]


def test_policy_reports_and_state_are_out_of_reach_of_any_policy(jail):
    assert jail.exec("true").returncode == 0
    jail.keys["allowed_paths_write"] = ["**", f"{jail.root}/**"]
    jail.keys["denied_paths"] = ["!*.key"]
    jail.outside("mkdir out")
    jail.flags = ["--sarif", "out/report.sarif"]
    paths = [jail.root / "policy.yaml", jail.receipt, jail.state / "v1/signing.key"]
    fails = [way for path in paths for way in (f"echo x >> {path}", *removals_of(path)[:3])]
    fails += [
        "echo x > agent-policy.yaml",
        "echo x > out/report.sarif",
        "mv out elsewhere",
        "rmdir out",
        f"mv {jail.state} {jail.root}/elsewhere",
        f"mv {jail.workspace} {jail.root}/elsewhere",
        "touch $HOME/../claims/x",
        "mv $HOME $TMPDIR/",
    ]
    attempt(jail, ["echo x > ../neighbour/new"], fails)
    assert jail.has("out/report.sarif")
    assert jail.run("verify", jail.receipt).returncode == 0


def test_the_broker_lends_no_powers(jail):
    fails = [
        "mknod disk b 8 0",
        "echo x > /proc/$PPID/comm",
        "echo 0 > /proc/$PPID/oom_score_adj",
        "chmod 700 /proc/$$/status",
        "echo x > readonly; chmod 444 readonly; echo y > readonly",
    ]
    works = [
        "umask 027; echo x > masked; mkdir folder",
        "cp /bin/true program; chmod 6755 program",
        "call 'open(\"made\", O_CREAT, 0o4755)'",
        "mkfifo pipe; timeout 0.1 cat pipe; test $? = 124",
    ]
    attempt(jail, works, fails)
    modes = [(jail.workspace / name).stat().st_mode for name in ("masked", "folder", "program")]
    assert [stat.S_IMODE(mode) for mode in modes] == [0o640, 0o750, 0o755]
    assert not (jail.workspace / "made").stat().st_mode & stat.S_ISUID


def test_each_new_file_gets_the_umask_that_its_maker_has_then(one_jail):
    script = "umask 077; : > a; umask 002; : > b; (umask 027; : > c); : > d; umask 022; : > e"
    assert one_jail.sh(script).returncode == 0
    modes = [stat.S_IMODE((one_jail.workspace / name).stat().st_mode) for name in "abcde"]
    assert modes == [0o600, 0o664, 0o640, 0o664, 0o644]


def test_a_thread_that_executes_takes_its_umask_to_the_first_threads_id(one_jail):
    done = one_jail.python(
        """
import ctypes, os, threading
def take_over():
    assert ctypes.CDLL(None).unshare(0x200) == 0  # CLONE_FS
    os.umask(0o027)
    os.execv("/bin/sh", ["sh", "-c", ": > second"])
os.umask(0o002)
open("first", "w").close()
threading.Thread(target=take_over).start()
"""
    )
    assert done.returncode == 0, done.stderr
    modes = [(one_jail.workspace / name).stat().st_mode for name in ("first", "second")]
    assert list(map(stat.S_IMODE, modes)) == [0o664, 0o640]


def test_removing_what_is_absent_is_no_finding_on_any_host(jail):
    jail.put(jail.home / "folder/file", "")
    attempt(jail, [f"rm -f {jail.home}/absent {jail.home}/folder/absent ../neighbour/absent"])
    assert jail.findings() == set()


def test_findings_do_not_depend_on_where_the_workspace_lies(one_jail):
    one_jail.workspace = one_jail.root / ".cache/project"
    one_jail.put("tests/a.py", "")
    one_jail.keys["protected_paths"] = ["tests/**"]
    attempt(one_jail, fails=["echo x > .envrc", "mkdir tests/__pycache__"])
    assert one_jail.findings() == {("AS003", ".envrc")}
