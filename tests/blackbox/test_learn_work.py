"""Policies learnt from real runs: the same work passes under them, and its neighbours do not."""

import json
import shlex

import pytest
from learning import learn, left_out, unused

TEST = "import unittest, pkg.a\nclass T(unittest.TestCase):\n    def test(self): pass\n"
MAKEFILE = """\
build/prog: $(patsubst src/%.c,build/%.o,$(wildcard src/*.c))
\tar rcs lib.a $^ && cc -o $@ $^ && $@
build/%.o: src/%.c
\tmkdir -p build && cc -MD -c -o $@ $<
-include build/*.d
"""
CLOSED = {"allowed_commands": [], "allowed_paths_read": [], "allowed_paths_write": []}


@pytest.fixture
def project(one_jail):
    for name in "abc":
        one_jail.put(f"src/{name}.c", f"int {name}(void) {{ return 0; }}\n")
        one_jail.put(f"tests/test_{name}.py", TEST)
    files = {"src/main.c": "int main(void) { return 0; }\n", "Makefile": MAKEFILE}
    files |= {"pkg/a.py": "", "pkg/__init__.py": "", "tests/__init__.py": ""}
    files |= {"docs/a.md": "one\n", "docs/b.md": "two\n", "private/plan.txt": "x\n"}
    for name, text in files.items():
        one_jail.put(name, text)
    one_jail.outside("git init -q")
    return one_jail


def under(jail, policy, text):
    """Runs shell text, failing on any finding."""
    flags = ["--policy", policy, "--receipt", jail.receipt, "--fail-on", "any"]
    return jail.run("exec", *flags, "--", "bash", "-c", text)


def passes(jail, policy, text):
    done = under(jail, policy, text)
    assert (done.returncode, jail.findings()) == (0, set()), done.stderr + policy.read_text()
    return done


def kernel_allows(jail, answer, text):
    """Whether a script that the firewall cannot see into passes under the learnt path rules."""
    policy = jail.put(
        jail.root / "paths.json", json.dumps(answer["policy"] | {"allowed_commands": ["*"]})
    )
    flags = ["--policy", policy, "--fail-on", "any"]
    script = f"import subprocess as s; exit(s.call({text!r}, shell=True))"
    return jail.run("exec", *flags, "--", "python3", "-Ic", script).returncode == 0


WORK = {
    "git": (
        "git add docs && git commit -q --allow-empty -m work",
        "echo more >>docs/a.md",
        ["git push", "git reset --hard"],
        ["echo x >docs/a.md", "cat private/plan.txt"],
    ),
    "make": (
        "make -s build/prog",
        "touch src/*.c; rm build/prog",
        ["make install", "cc src/a.c"],
        ["echo x >src/a.c", "cat docs/a.md", "echo x >.git/HEAD"],
    ),
    "unittest": (
        "python3 -m unittest",
        "cp tests/test_a.py tests/test_new.py",
        ["python3 -c pass", "python3 -m pip list"],
        ["echo x >tests/test_a.py", "cat src/a.c", "echo x >pkg/__pycache__/a.pyc"],
    ),
    "sed": (
        "sed -i s/one/1/ docs/a.md",
        "true",
        ["rm docs/a.md"],
        ["sed -i s/t/2/ docs/b.md", "echo x >docs/sedAbCdEf"],
    ),
}


@pytest.mark.parametrize("audited", [False, True], ids=["enforced", "audited"])
@pytest.mark.parametrize("kind", WORK)
def test_the_same_work_passes_and_its_neighbours_do_not(project, kind, audited):
    work, between, commands, scripts = WORK[kind]
    if audited:
        project.keys |= CLOSED | {"mode": "audit", "fail_on": "none"}
    assert project.exec("bash", "-c", work).returncode == 0
    answer = learn(project)
    assert answer["left_out"] == []
    assert len(answer["text"].splitlines()) < 30

    project.outside(between)
    passes(project, answer["file"], work)
    for command in commands:
        assert under(project, answer["file"], command).returncode == 126, command
    assert kernel_allows(project, answer, "true")
    for script in scripts:
        assert not kernel_allows(project, answer, script), script


def test_a_renamed_temporary_name_is_not_learnt(project):
    project.exec("sed", "-i", "s/one/1/", "docs/a.md")
    answer = learn(project)
    assert answer["policy"]["allowed_paths_write"] == ["docs/a.md"]
    assert answer["policy"]["allowed_paths_read"] == ["docs/a.md"]
    assert unused(project, answer["file"]) == []


@pytest.mark.parametrize(
    "script",
    [
        "echo x >docs/a.md.tmp; mv docs/a.md.tmp docs/a.md",
        "echo x >docs/part.$$000; mv docs/part.$$000 docs/a.md",
        "echo x >docs/a.lock; mv docs/a.lock docs/a.md",
        "t=$(mktemp -p docs); echo x >$t; cat $t; rm $t",
        "t=$(mktemp -d -p .); echo x >$t/f; rm -r $t",
        "t=$(mktemp); echo x >$t; mv $t docs/new.md",
        "mv docs papers; mv papers docs",
        "mkdir -p empty/a; rmdir empty/a empty",
        "chmod 755 docs docs/a.md; touch .",
        "ln -sf a.md docs/link; ln -f docs/b.md docs/hard; rm docs/hard; touch docs/hard",
        "rm -f x; mkdir x; touch x/y; rm -r x; touch x",
        "cp /bin/true tool; ./tool",
        "git config user.name Other; git status",
        "git init -q nested",
    ],
)
def test_awkward_file_work_passes_again(project, script):
    project.outside("touch docs/link docs/hard")
    command = shlex.join(project.script("set -e\n" + script))
    assert project.exec("bash", "-c", command).returncode == 0
    answer = learn(project)
    assert answer["left_out"] == []
    project.outside("rm -rf nested")
    passes(project, answer["file"], command)
    assert not kernel_allows(project, answer, "cat private/plan.txt")


def test_touching_a_folder_does_not_grant_its_contents(project):
    project.sh("touch private")
    answer = learn(project)
    assert kernel_allows(project, answer, "touch private")
    assert not kernel_allows(project, answer, "cat private/plan.txt")


def test_git_status_does_not_grant_the_repository(project):
    project.outside("git add . && git commit -qm x && touch -d yesterday docs/a.md")
    project.exec("git", "status")
    assert learn(project)["policy"]["allowed_paths_write"] == [".git/index.lock", ".git/index"]


def test_a_file_that_a_command_only_names_is_learnt(project):
    work = 'rm -f stale.txt; test -e nothing && cat nothing; cd docs; git -C "$PWD" status $X'
    assert project.exec("bash", "-c", work).returncode == 0
    passes(project, learn(project)["file"], work)


def test_a_linked_worktree_is_learnt_as_dot_git(project):
    project.outside("git add . && git commit -qm x && mv ../workspace ../main")
    project.workspace.mkdir()
    project.outside("git -C ../main worktree add -q ../workspace")
    work = "git commit -q --allow-empty -m work"
    assert project.exec("bash", "-c", work).returncode == 0
    answer = learn(project)
    assert (answer["policy"]["allowed_paths_write"], answer["left_out"]) == ([".git/**"], [])
    passes(project, answer["file"], work)


def test_host_reads_are_learnt_narrowly(project):
    wanted = project.put(project.neighbour / "wanted.txt", "x")
    project.keys |= {"mode": "audit"}
    work = f"ls {project.neighbour}; cat {wanted}"
    project.exec("bash", "-c", work)
    answer = learn(project)
    passes(project, answer["file"], work)
    assert not kernel_allows(project, answer, f"cat {project.neighbour}/notes.txt")


SENSITIVE = {
    "secrets": ("cat .env", ("read", ".env")),
    "protected": ("echo x >.claude/hooks/start", ("write", ".claude/hooks/start")),
    "outside": ("echo x >{root}/neighbour/out", ("write", "{root}/neighbour/out")),
    "refused": ("echo x >docs/a.md", ("write", "docs/a.md")),
}


@pytest.mark.parametrize("kind", SENSITIVE)
def test_sensitive_access_is_learnt_only_on_request(project, kind):
    script, (action, target) = SENSITIVE[kind]
    script, target = (text.format(root=project.root) for text in (script, target))
    project.put(".env", "x")
    project.put(".claude/hooks/start", "x")
    project.keys |= {
        "outside": {"allowed_paths_write": [str(project.neighbour)]},
        "refused": {"allowed_paths_write": []},
    }.get(kind, {"mode": "audit"})
    project.sh(script)
    run = project.record()["run"]["id"]

    others = ",".join(set(SENSITIVE) - {kind})
    for answer in learn(project, run), learn(project, "--include", others, run):
        assert left_out(answer) == {(action, target): [kind]}
        assert f"#   (--include {kind}) {action} {target}\n" in answer["text"]
        assert not kernel_allows(project, answer, script)
    answer = learn(project, "--include", kind.upper(), run)
    assert answer["left_out"] == []
    assert kernel_allows(project, answer, script)


def test_what_a_policy_denied_stays_out_of_a_wildcard(project):
    project.keys |= {"denied_paths": ["src/main.c"], "denied_commands": ["id"], "mode": "audit"}
    project.put("src/.netrc", "x")
    for number in range(10):
        project.put(f"src/file{number}", "x")
    project.sh("cat src/* src/.netrc; id")
    answer = learn(project)
    assert "src/**" in answer["policy"]["allowed_paths_read"]
    assert kernel_allows(project, answer, "cat src/a.c")
    for script in "cat src/main.c", "cat src/.netrc", "id":
        assert not kernel_allows(project, answer, script), script


def test_each_denied_command_of_an_audited_text_is_left_out(project):
    project.keys |= {"denied_commands": ["id", "uname"], "mode": "audit"}
    project.exec("bash", "-c", "id; uname; date")
    answer = learn(project)
    assert answer["policy"]["allowed_commands"] == ["date"]
    assert set(left_out(answer)) == {("run", "id"), ("run", "uname")}


def test_extends_keeps_a_base_and_its_scope(project):
    base = project.put(project.root / "base.yaml", "command_scope: all\ndenied_paths: [private]\n")
    command = shlex.join(project.script("date; cat private/plan.txt || true"))
    project.exec("bash", "-c", command)
    answer = learn(project, "--extends", "../base.yaml", "last")
    assert answer["policy"]["extends"] == str(base)
    assert answer["policy"]["allowed_commands"] == ["bash src/script *", "cat", "date"]
    assert left_out(answer) == {("read", "private/plan.txt"): ["secrets"]}
