"""Path patterns: agreement with git, host patterns, and the default policy's lists."""

import random
import subprocess

import pytest
from policies import ask, matching, shown

NAMES = ["a", "b", "ab", "a.c", "b.c", ".h", "A", "a b", "x*", "é", "1", "]", "a-b"]
GLOBS = [
    *["*", "**", "**", "?", "??", "a*", "*b", "*.c", "*.*", "a*b", "*a*", ".*", "?.c", "x\\*"],
    *["[ab]", "[!a]", "[^a]*", "[a-c].c", "[]a]", "[[:upper:]]", "[[:digit:]b]", "a[-.]?", "a\\ b"],
]


def random_pattern(draw):
    parts = [draw.choice(draw.choice([NAMES[:5], NAMES, GLOBS])) for _ in range(draw.randint(1, 4))]
    parts = parts[: draw.randint(1, 4)]
    start = draw.choice(["", "", "", "!"]) + draw.choice(["", "", "", "./", "**/"])
    return start + "/".join(parts) + draw.choice(["", "", "", "/", " "])


def random_tree(scene, draw):
    for _ in range(250):
        names = [draw.choice(draw.choice([NAMES[:3], NAMES])) for _ in range(draw.randint(1, 5))]
        try:
            scene.put("/".join(names), "")
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            continue
    return sorted(scene.workspace.rglob("*"))


@pytest.mark.parametrize("seed", range(4))
def test_deny_lists_agree_with_git_check_ignore(scene, seed):
    draw = random.Random(seed)
    for folder in ["a/a", "a/b", "b/ab", "ab"]:
        (scene.workspace / folder).mkdir(parents=True)
    files = random_tree(scene, draw)
    names = [str(file.relative_to(scene.workspace)) for file in files]
    questions = [
        ("denied_paths", "forbid", name + "/" * file.is_dir())
        for name, file in zip(names, files, strict=True)
    ]
    scene.outside("git init -q")
    ignored = 0
    for _ in range(50):
        patterns = [random_pattern(draw) for _ in range(draw.randint(1, 7))]
        # What git anchors with a leading slash, a policy anchors with "./".
        lines = [p.replace("./", "/", 1) if p.lstrip("!")[:2] == "./" else p for p in patterns]
        scene.put(".git/info/exclude", "\n".join(lines) + "\n")
        git = scene.spawn(["git", "check-ignore", "-vnz", "--stdin"], stdin=subprocess.PIPE)
        numbers = scene.finish(git, "\0".join(names) + "\0").stdout.split("\0")[1::4]
        expected = [patterns[int(number) - 1] if number else "" for number in numbers]
        expected = ["" if pattern.startswith("!") else pattern for pattern in expected]
        answers = ask(scene, scene.policy(denied_paths=patterns), *questions)
        assert dict(zip(names, answers, strict=True)) == dict(zip(names, expected, strict=True))
        ignored += sum(map(bool, expected))
    assert 0.1 < ignored / (50 * len(names)) < 0.9


def check(scene, key, question, patterns, yes, no):
    policy = scene.policy(**{key: patterns})
    yes, no = [str(path) for path in yes], [str(path) for path in no]
    assert matching(scene, policy, key, question, yes + no) == yes


@pytest.mark.parametrize(
    ("patterns", "yes", "no"),
    [
        (["**"], ["./", "a", "a/b/"], ["/etc/passwd", "../other"]),
        (["."], ["./", "a/b"], ["../other"]),
        (["./a"], ["a", "a/b"], ["b/a"]),
        (["*.py"], ["a.py", "x/a.py"], ["a.pyc", "/opt/a.py", "./"]),
        (["src", "!src/gen"], ["src/a"], ["src/gen/", "src/gen/a"]),
        (["**", "!src", "src/ok"], ["a", "src/ok/a"], ["src/a"]),
        (["/opt/data", "!*.db"], ["/opt/data/a"], ["/opt/data/a.db", "/opt/database", "a"]),
        (["/"], ["/", "/opt/a", "a"], []),
        (["~/notes/*.md"], ["../home/notes/a.md"], ["../home/notes/a", "notes/a.md"]),
        (["~"], ["../home/", "../home/a"], ["a"]),
        ([], [], ["a", "./"]),
    ],
)
def test_allow_lists(scene, patterns, yes, no):
    check(scene, "allowed_paths_write", "permit", patterns, yes, no)


def test_folders_that_could_hold_something_permitted(scene):
    patterns = ["src/*/gen/**", "docs", "!docs/old", "!src/b/**"]
    yes, no = ["./", "src/", "src/a/", "docs/a/"], ["docs/old/", "src/b/", "/opt/"]
    check(scene, "allowed_paths_write", "below", patterns, yes, no)
    check(scene, "allowed_paths_write", "below", ["src/*/gen/**"], [], ["lib/", "src/a/b/"])


def test_absolute_patterns_reach_into_the_workspace(scene):
    check(scene, "denied_paths", "forbid", [f"{scene.workspace}/x"], ["x/a"], ["y/x"])
    check(scene, "denied_paths", "forbid", [f"{scene.root}/**/*.db"], ["x/a.db"], ["x/a"])
    check(scene, "allowed_paths_read", "permit", [f"{scene.workspace}/x"], ["x/a"], ["y"])


@pytest.mark.parametrize("tail", ["", "/", "/*", "/**", "/**/*"])
def test_a_deny_above_the_workspace_leaves_it_alone(scene, tail):
    check(scene, "denied_paths", "forbid", [f"{scene.root}{tail}"], ["../home/a"], ["a", "a/b"])


def test_an_exception_above_the_workspace_lifts_nothing_in_it(scene):
    check(scene, "denied_paths", "forbid", [f"!{scene.root}/**"], [".env"], ["../home/.env"])


def test_the_workspaces_own_path_does_not_count(scene):
    check(scene, "denied_paths", "forbid", ["workspace"], ["workspace", "/opt/workspace"], ["a"])


def test_broad_patterns_do_not_count_within_a_root(scene):
    patterns = ["/opt/**", "*.so", "/opt/tool/private", "token", "lib"]
    answers = ask(
        scene,
        scene.policy(denied_paths=patterns),
        *[
            ("denied_paths", "within", f"/opt/tool/{name}", "/opt/tool")
            for name in ["a.so", "private/a", "token", "lib/a"]
        ],
    )
    assert answers == ["", "/opt/tool/private", "token", ""]


def test_folders_on_the_way_to_a_guarded_path(scene):
    yes = [".github", "a/.github", ".github/workflows", ".git/hooks", ".git/modules/x", "out"]
    no = ["src", "a/b", ".github/other", "node_modules/x/.github", ".vscode", "a/.cargo"]
    patterns = ["out/", "!.vscode/**", "!a/.cargo/config", "!a/.cargo/config.toml"]
    check(scene, "protected_paths", "through", patterns, [*yes, "a/.vscode", ".cargo"], no)


def test_host_patterns_cover_the_real_place(scene):
    real = scene.root / "re[a]l*"
    real.mkdir()
    (scene.home / "one").symlink_to("two")
    (scene.home / "two").symlink_to("../re[a]l*")
    for key, question in [("denied_paths", "forbid"), ("allowed_paths_read", "permit")]:
        yes = [scene.home / "one/new/a.db", real / "new/a.db"]
        check(scene, key, question, ["~/one/new/*.db"], yes, [real / "a.db", "../real/new/a.db"])


@pytest.mark.parametrize("where", ["workspace", "cache", "linked"])
def test_no_link_that_a_run_could_make_widens_a_list(scene, where):
    secret = scene.put(scene.root / "secret/.env", "").parent
    for folder in ["cache", "behind"]:
        (scene.root / folder).mkdir()
    (scene.root / "linked").symlink_to("behind")
    planted = scene.root / where / "data"
    planted.symlink_to(secret)
    (scene.home / "data").symlink_to(planted)
    policy = scene.policy(
        allowed_paths_read=[str(planted), "~/data"],
        allowed_paths_write=[f"{scene.root}/cache", f"{scene.root}/linked", str(planted)],
        denied_paths=[f"!{planted}/.env"],
        protected_paths=[str(planted)],
    )
    answers = ask(
        scene,
        policy,
        ("allowed_paths_read", "permit", secret / "a"),
        ("allowed_paths_write", "permit", secret / "a"),
        ("denied_paths", "forbid", secret / ".env"),
        ("protected_paths", "forbid", secret / "a"),
    )
    assert answers == ["", "", ".env", str(planted)]
    assert "does not follow the link" in shown(scene, policy)["notices"][0]


def test_a_loop_of_links_is_no_error(scene):
    (scene.home / "loop").symlink_to("loop")
    check(scene, "denied_paths", "forbid", ["~/loop/a"], ["../home/loop/a"], ["a"])


def test_patterns_that_would_make_a_backtracking_matcher_hang(scene):
    patterns = ["**/a/" * 30 + "b", "*a" * 100 + "*b?"]
    deep, long = "a/" * 1900, "a" * 255
    check(scene, "denied_paths", "forbid", patterns, [deep + "b"], ["b/" + deep + "c", long])


def test_a_later_deny_beats_every_inherited_exception(scene):
    paths = ["node_modules/x/a.pem", "cert.pem", ".env.example", ".env/bin/python", "vendor/a"]
    check(scene, "denied_paths", "forbid", [], [], paths)
    check(scene, "denied_paths", "forbid", ["*.pem", ".env.*", ".env", "vendor"], paths, [])


@pytest.mark.parametrize(
    ("exception", "freed"),
    [
        ("!.vscode", "a/.vscode/tasks.json"),
        ("!.vscode/", ".vscode/x/y"),
        ("!a/.vscode", "a/.vscode/tasks.json"),
        ("!.vscode/settings.json", ".vscode/settings.json"),
        ("!.github/workflows", ".github/workflows/ci.yml"),
        ("!.github/workflows/**", ".github/workflows/ci.yml"),
        ("!.git/hooks", ".git/hooks/pre-push"),
        ("!~/.claude", "../home/.claude/settings.json"),
        ("!.npmrc", ".npmrc"),
    ],
)
def test_an_exception_takes_an_inherited_entry_out(scene, exception, freed):
    check(scene, "protected_paths", "forbid", [], [freed], [])
    check(scene, "protected_paths", "forbid", [exception], [".envrc", ".git/config"], [freed])


def test_what_the_default_denies(scene):
    yes = """.env a/b/.env.production .env.local id_rsa ../home/.ssh/id_ed25519 tls/server.key
        privkey.pem cert.key.pem a.p12 a.pfx .env/private.pem node_modules.pem"""
    no = """.env.example .env.local.sample .env.template .env/ .env/bin/python .envrc id_rsa.pub
        fullchain.pem server-cert.pem cacert.pem ca.crt slides.key/index keys.py environment.py
        node_modules/x/test/key.pem node_modules/x/.env .venv/lib/site-packages/x/a.key
        vendor/x/id_rsa ../home/.cargo/registry/src/x/a.pem .git/refs/heads/fix/api.key"""
    check(scene, "denied_paths", "forbid", [], yes.split(), no.split())


def test_what_the_default_protects(scene):
    yes = """.github/workflows/ci.yml a/.github/workflows/b/c .gitlab-ci.yml a/.envrc .mcp.json
        .claude/settings.json a/.vscode/tasks.json .npmrc .cargo/config.toml .husky/pre-commit
        .gitmodules .git a/.git node_modules/x/.git .git/config .git/config.worktree .git/commondir
        .git/hooks/pre-commit .git/hooks/d/x.sample vendor/x/.git/config vendor/.git/hooks/x
        .git/modules/a/config .git/modules/a/b/hooks/x .git/modules/a/modules/b/config
        .git/modules/config/config .git/modules/a/worktrees/w/commondir .git/worktrees/w/commondir
        .git/worktrees/w/config.worktree bare.git/config node_modules/bare.git/hooks/update"""
    no = """.github/ .github/README.md .git/ .git/hooks/ .git/hooks/update.sample .git/config.lock
        .git/modules/config/index .git/modules/hooks/index .git/modules/a/hooks/update.sample
        .git/modules/a/refs/heads/config .git/modules/a/logs/refs/remotes/origin/hooks/x
        .git/worktrees/w/HEAD .gitignore package.json Makefile CLAUDE.md src/config src/hooks/use.js
        node_modules/.bin/x node_modules/x/.github/workflows/ci.yml node_modules/x/.npmrc
        .venv/lib/site-packages/x/.vscode/settings.json .venv/lib/site-packages/a.pth"""
    check(scene, "protected_paths", "forbid", [], yes.split(), no.split())


def test_ordinary_git_work_touches_nothing_guarded(scene):
    scene.outside("git init -q -b main; touch a; git add a; git commit -qm a")
    before = set(scene.workspace.rglob("*"))
    scene.outside(
        """for name in hooks/x config commondir fix/api.key mise.toml; do git branch $name; done
        git tag id_rsa; git checkout -q hooks/x; echo b > a; git commit -qam b
        echo c > a; git stash -q; GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi main"""
    )
    seen = set(scene.workspace.rglob("*"))
    scene.outside("git rebase --continue; git gc -q")
    made = (seen | set(scene.workspace.rglob("*"))) - before
    paths = [str(path) + "/" * path.is_dir() for path in made]
    assert f"{scene.workspace}/.git/refs/heads/hooks/x" in paths
    for key in ["denied_paths", "protected_paths"]:
        assert matching(scene, scene.policy(), key, "forbid", paths) == []
