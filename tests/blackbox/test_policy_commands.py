"""Command patterns. Nothing here runs the commands that it names."""

import fnmatch
import random
import shlex

import pytest
from policies import ask


def check(scene, key, patterns, yes, no):
    lines = [line.format(workspace=scene.workspace, home=scene.home) for line in yes + no]
    questions = [(key, "match", *shlex.split(line)) for line in lines]
    answers = ask(scene, scene.policy(**{key: patterns}), *questions)
    assert [line for line, answer in zip(yes + no, answers, strict=True) if answer] == yes


@pytest.mark.parametrize("key", ["allowed_commands", "denied_commands"])
@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("python*", ["python", "/usr/bin/python3 -m a/b"], ["ipython", "/python/ls"]),
        ("su*", ["su", "sudo x", "sum"], ["ls su"]),
        ("curl", ["curl", "./curl -s x"], ["curlie", "ls curl"]),
        ("chmod *777*", ["chmod -R 0777 a/b"], ["chmod 644 a"]),
        ("*--force*", ["git push --force x"], ["git push"]),
        ("  make   test * ", ["make test", "make test a"], ["make tests"]),
        ("[[] *", ["[ -f a ]"], ["test -f a"]),
        (
            "git push*",
            ["git push", "git -C x -c a=b push -u", "git --git-dir=x -P push", "/lib/git-push a"],
            ["git", "git log push", "git -C push log", "git -P stash push", "git-log push"],
        ),
        ("cargo publish*", ["cargo +nightly -q publish"], ["cargo +nightly test publish"]),
        ("npm test*", ["npm --prefix a -s test", "npm -w=a test"], ["npm --prefix test run"]),
        ("pnpm add*", ["pnpm -r --filter a add b"], ["pnpm --filter add run"]),
        ("yarn add*", ["yarn --cwd a add b"], ["yarn --cwd add run"]),
        ("pip* install*", ["pip3.11 -q --log a install b"], ["pip list"]),
        ("docker run*", ["docker -H a --debug run b"], ["docker -H run ps"]),
        ("kubectl delete*", ["kubectl -n a --context=b delete c"], ["kubectl -n delete get"]),
        ("go test*", ["go -C a test"], ["go -C test run"]),
        ("gh pr merge*", ["gh -R a/b pr merge"], ["gh -R a/b pr view"]),
        ("make test", ["make -j 4 -Ca CC=b test", "make -j test"], ["make -C test all"]),
        ("/usr/bin/curl*", ["/usr/bin/curl x", "/bin/curl", "curl x"], ["/usr/bin/wget"]),
        ("./gradlew *", ["./gradlew", "./gradlew a", "{workspace}/gradlew a"], ["./other a"]),
        ("scripts/*", ["./scripts/a b", "{workspace}/scripts/a/b"], ["ls", "scripts/../a"]),
        ("~/bin/*", ["{home}/bin/a"], ["a", "/bin/a"]),
        ("/opt/*/bin/a", ["/opt/x/bin/a b"], ["/opt/x/b /bin/a"]),
        ("*/gradlew *", ["a/gradlew b"], ["a/b c"]),
    ],
)
def test_both_lists(scene, key, pattern, yes, no):
    check(scene, key, [pattern], yes, no)


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("git status*", "git --novel status push"),
        ("git status*", "git --novel a status"),
        ("git status*", "git --exec-path=a status"),
        ("npm publish*", "npm --silent true publish"),
        ("npm publish*", "npm -- publish"),
        ("make test*", "make -f other test"),
        ("python3 test*", "python3 -c test"),
        ("python* -m pytest*", "python3 -c code -m pytest"),
        ("pip* install*", "pip --log install list"),
        ("tool apply*", "tool --region a -v apply"),
        ("git push", "git push origin main"),
        ("/usr/bin/curl*", "./curl x"),
        ("./gradlew *", "/opt/gradlew a"),
        ("./gradlew *", "gradlew a"),
    ],
)
def test_doubt_counts_against_the_command(scene, pattern, line):
    check(scene, "denied_commands", [pattern], [line], [])
    check(scene, "denied_commands", ["*", "!" + pattern], [line], [])
    check(scene, "allowed_commands", [pattern], [], [line])
    check(scene, "allowed_commands", ["*", "!" + pattern], [], [line])


def test_a_deny_ends_with_a_word(scene):
    check(scene, "denied_commands", ["rm -rf /"], ["rm -rf / x", "rm -v -rf /"], ["rm -rf /tmp"])


def test_exceptions(scene):
    patterns = ["git push*", "!git push --dry-run*"]
    yes, no = ["git push", "git push a --dry-run"], ["git -C a push --dry-run b"]
    check(scene, "denied_commands", patterns, yes, no)


def test_an_exception_takes_an_inherited_entry_out(scene):
    scene.put(scene.root / "base.yaml", 'denied_commands: ["curl*", "wget*"]')
    policy = scene.policy(extends="base.yaml", denied_commands=["!curl*"])
    questions = [("denied_commands", "match", name) for name in ["curl", "wget"]]
    assert ask(scene, policy, *questions) == ["", "wget*"]


@pytest.mark.parametrize(
    ("patterns", "answer"),
    [(["a", "*"], "all"), (["!a", "*"], "all"), (["*", "!a"], ""), (["a*"], ""), ([], "")],
)
def test_whether_a_list_matches_everything(scene, patterns, answer):
    policy = scene.policy(allowed_commands=patterns)
    assert ask(scene, policy, ("allowed_commands", "all")) == [answer]


def test_arguments_match_as_fnmatch_does(scene):
    draw = random.Random(1)
    lines = [
        ["".join(draw.choices("ab/", k=draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
        for _ in range(200)
    ]
    questions = [("allowed_commands", "match", "x", *line) for line in lines]
    matched = 0
    for _ in range(60):
        tokens = draw.choices(["a", "b", "/", "*", "*", "?", "[!a]", "a b"], k=draw.randint(1, 5))
        glob = "".join(tokens)
        answers = ask(scene, scene.policy(allowed_commands=["x " + glob]), *questions)
        expected = [fnmatch.fnmatchcase(" ".join(line), glob) for line in lines]
        assert [bool(answer) for answer in answers] == expected, glob
        matched += sum(expected)
    assert matched > 500


def test_many_options_are_not_each_a_fresh_search(scene):
    policy = scene.policy(denied_commands=["git *a*b*c", "git push"])
    words = ["--a", "b"] * 200_000
    assert ask(scene, policy, ("denied_commands", "match", "git", *words, "push")) == ["git push"]
