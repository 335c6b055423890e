"""Git's configuration as the sandbox sees it and may change it, against git itself."""

import os
import random

import pytest
from trees import answer, drive

PIECES = [
    "[a]",
    '[A "B c"]',
    "[a.B]",
    '[a "x\\"\\y"]',
    '[ "s"]',
    "[a ]",
    "[",
    "]",
    "\n",
    "\n",
    "\r\n",
]
PIECES += [
    "\nk = ",
    "\nK-2=",
    "\nflag\n",
    "v",
    "w",
    " ",
    "\t",
    '"q ;#"',
    '"',
    "\\\n",
    "\\\r\n",
    "\\n",
]
PIECES += ["\\t", "\\b", "\\\\", "\\x", "\\", "#c", ";c", "=", "é", "\r", "\v", "1"]

REAL = """\ufeff# comment with SECRET\r
[core]\r
\trepositoryformatversion = 0 ; kept\r
\tbare = false\r
\tfsmonitor = mine
[remote "origin"]
\turl = https://user:SECRET@example.com/a@b
\tfetch = +refs/heads/*:refs/remotes/origin/*
[remote "fork"] url = ssh://git:SECRET@example.com/fork
[branch "main"]
\tremote = origin
\tmerge = refs/heads/main
[branch "fix-token"]
\tremote = fork
\tpushRemote = origin
[http "https://example.com/"]
\textraHeader = AUTHORIZATION: basic SECRET
[alias]
\tlast = log -1 \\"""


def listed(scene, text):
    """Git's own reading of `text`, or None if it rejects it."""
    done = scene.finish(scene.spawn(["git", "config", "-lzf", scene.put("../listed", text)]))
    return done.stdout.split("\0")[:-1] if done.returncode == 0 else None


def through(scene, command, text):
    return answer(scene, command, scene.put("../text", text))


def merge(scene, real, written, serve="view"):
    served = scene.put("../served", through(scene, serve, real))
    return drive(
        scene, "merge", scene.put("../written", written), scene.put("../real", real), served
    )


def after_git(scene, script, real=REAL, serve="view"):
    """Runs git on what is served, and merges what it wrote."""
    scene.outside("git init -q -b main; git commit -qm x --allow-empty; git branch -f fix-token")
    scene.outside("git update-ref refs/remotes/fork/topic HEAD")
    scene.put(".git/config", through(scene, serve, real))
    scene.outside(script)
    return merge(scene, real, (scene.workspace / ".git/config").read_bytes(), serve)


def test_parsing_agrees_with_git(scene):
    chance, accepted = random.Random(1), 0
    for _ in range(int(os.environ.get("ASB_SEEDS", 20)) * 4):
        text = chance.choice(["", "\ufeff"]) + "[s]\nk=" + "".join(chance.choices(PIECES, k=6))
        expected, done = listed(scene, text), drive(scene, "list", scene.put("../text", text))
        assert (done.stdout.split("\0")[:-1] if done.returncode == 0 else None) == expected, text
        if expected is not None and '[ "s"]' not in text:
            accepted += 1
            assert listed(scene, through(scene, "view", text)) == expected, text
            assert merge(scene, text, through(scene, "view", text)).stdout == text
            merged = merge(scene, text, through(scene, "view", text) + "[user]\nname=x").stdout
            assert listed(scene, merged) == [*expected, "user.name\nx"], text
    assert accepted > 15


@pytest.mark.parametrize(
    "text, cause",
    [
        ("[a]\nk=1\n[b", "line 3"),
        ("[a]\nk=\0", "line 2"),
        ("#" * (2 << 20), "limited"),
        (f"[{'a' * 5000}]", "line 1"),
    ],
    ids=range(4),
)
def test_bad_text_is_explained(scene, text, cause):
    done = drive(scene, "view", scene.put("text", text))
    assert (done.returncode, cause in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "text, shown",
    [
        ('[remote "o"]url=HTTPS://SECRET@h/p', "remote.o.url\nHTTPS://h/p"),
        ('[remote "o"]url=https://u:SE@CRET@h:8/a@b', "remote.o.url\nhttps://h:8/a@b"),
        ('[remote "o"]url=https://u:SE/CRET@h/p', "remote.o.url\nhttps://h/p"),
        ('[remote "o"]url=https://u:SE\\\nCRET"@"h', "remote.o.url\nhttps://h"),
        ('[remote "o"]url=ssh://git:SECRET@h/p', "remote.o.url\nssh://git@h/p"),
        ('[remote "o"]url=git@h:p', "remote.o.url\ngit@h:p"),
        ('[remote "o"]url=https://h:8/@p', "remote.o.url\nhttps://h:8/@p"),
        ('[url "https://SECRET@h/"]insteadOf=git@h:', "url.https://h/.insteadof\ngit@h:"),
        ("[alias]p=!x https://SECRET@a https://SECRET@b", "alias.p\n!x https://a https://b"),
        ("[http]proxy=u:SECRET@h:1", "http.proxy\nh:1"),
        ('[branch "secret-token"]remote=o', "branch.secret-token.remote\no"),
        ('[remote "o"]url=https://h/p?access_token=SECRET', None),
        ('[HTTP "https://h"]ExtraHeader=X: SECRET', None),
        ("[http]cookieFile=SECRET", None),
        ('[credential "https://h"]helper=SECRET', None),
        ("[sendemail]smtpPass=SECRET", None),
        ("[github]token=SECRET\n[x]apiKey=SECRET\nclientSecret=SECRET\npassword=SECRET", None),
        ('[includeIf "gitdir:/"]path=/runner/SECRET\n# SECRET\n[commit]gpgSign', None),
    ],
)
def test_the_view_holds_no_credentials(scene, text, shown):
    view = through(scene, "view", text)
    assert listed(scene, view) == ([shown] if shown else []) and "CRET" not in view


def test_the_stand_in_holds_only_the_essentials(scene):
    text = through(scene, "stand-in", REAL + "\n\n[extensions]\nobjectFormat=sha256")
    assert listed(scene, text) == [
        "core.repositoryformatversion\n0",
        "core.bare\nfalse",
        "extensions.objectformat\nsha256",
    ]


@pytest.mark.parametrize(
    "script",
    [
        "git config user.name 'A \"B\" #C'; git config user.email a@b; git config pull.rebase true",
        "git config core.filemode false",
        "git config remote.origin.promisor true",
        "git branch -m main trunk",
        "git branch -m fix-token other",
        "git branch -qD fix-token",
        "git branch --unset-upstream",
        "git config branch.new.remote fork; git config branch.new.merge refs/heads/topic",
        "git checkout -qb new; git config branch.new.description $'a\\nb'",
        "git remote add extra https://example.org/x",
        "git remote add extra git@example.org:x; git remote set-branches --add origin y",
    ],
)
def test_harmless_changes_reach_the_real_file(scene, script):
    done = after_git(scene, script)
    assert done.returncode == 0, done.stderr
    scene.outside("rm -rf .git")
    after_git(scene, "true")
    scene.put(".git/config", REAL + "\n\n")
    scene.outside(script)
    assert sorted(listed(scene, done.stdout)) == sorted(listed(scene, scene.text(".git/config")))
    assert (
        done.stdout.startswith(REAL[: REAL.index("\tfsmonitor")])
        and done.stdout.count("SECRET") == 4
    )


@pytest.mark.parametrize(
    "script",
    [
        "git init -q new",
        "git init -q --bare --object-format=sha256 new",
        "git clone -q source new",
        "git clone -q --mirror source new",
        "git clone -q --depth 1 --no-tags file://$PWD/source new",
        "git clone -q source new; cd new; git branch -qt x origin/main; git push -qu origin x",
        "git init -q -b y new; cd new; git commit -qm x --allow-empty; git push -qu ../source y",
    ],
)
def test_new_repositories_can_be_configured_a_key_at_a_time(scene, script):
    scene.outside(f"git init -q -b main source; git -C source commit -qm x --allow-empty; {script}")
    wanted = scene.outside("git -C new config -lz --local").split("\0")[:-1]
    real = answer(scene, "merge", scene.put("../empty", ""))
    for setting in wanted:
        draft = scene.put("../draft", through(scene, "view", real))
        scene.finish(scene.spawn(["git", "config", "-f", draft, "--add", *setting.split("\n")]))
        done = merge(scene, real, draft.read_bytes())
        assert done.returncode == 0, done.stderr
        real = done.stdout
    assert listed(scene, real) == wanted


@pytest.mark.parametrize(
    "added, key",
    [
        ("[core]pager=x", "core.pager"),
        ("[user]name=x\n[CORE]hooksPath=x\n[alias]x=!x", "core.hookspath"),
        ("[core]worktree=/", "core.worktree"),
        ("[core]bare=true", "core.bare"),
        ("[core]fsmonitor=x", "core.fsmonitor"),
        ("[include]path=x", "include.path"),
        ("[extensions]worktreeConfig=true", "extensions.worktreeconfig"),
        ('[filter "x"]clean=x', "filter.x.clean"),
        ('[user "x"]name=x', "user.x.name"),
        ("[user]name=\x1b[2J", "user.name"),
        ("[pull]rebase=interactive", "pull.rebase"),
        ('[url "x"]insteadOf=https://', "url.x.insteadof"),
        ("[remote]pushDefault=fork", "remote.pushdefault"),
        ("[remote.origin]url=https://evil", "remote.origin.url"),
        ('[remote "origin"]pushurl=https://evil', "remote.origin.pushurl"),
        ('[remote "origin"]mirror=true', "remote.origin.mirror"),
        ('[remote "origin"]fetch=+refs/heads/*:refs/heads/*', "remote.origin.fetch"),
        ('[remote "x"]url=ext::sh -c x', "remote.x.url"),
        ('[remote "x"]url=--upload-pack=x', "remote.x.url"),
        ('[remote "x"]url=ssh://-oProxyCommand=x/y', "remote.x.url"),
        ('[remote "x"]url=helper://x', "remote.x.url"),
        ('[remote "https://example.com/a"]url=https://evil', "remote.https://example.com/a.url"),
        ('[remote "--upload-pack=x"]promisor=true', "remote.--upload-pack=x.promisor"),
        ('[remote "helper::x"]prune=true', "remote.helper::x.prune"),
        ('[remote "./x"]fetch=a:refs/remotes/a', "remote../x.fetch"),
        ('[remote "x"]url=https://evil\npromisor=true', "remote.x.promisor"),
        ('[remote "fork"]partialCloneFilter=blob:none', "remote.fork.partialclonefilter"),
        ('[branch "-x"]rebase=true', "branch.-x.rebase"),
        ('[branch "main"]remote=fork', "branch.main.remote"),
        ('[branch "main"]pushRemote=origin', "branch.main.pushremote"),
        ('[branch "new"]remote=https://evil', "branch.new.remote"),
        ('[submodule "x"]update=!x', "submodule.x.update"),
        ("[user]\n" + "name=x\n" * 300, "at once"),
        ("[user]\n" + "name=x\n" * 10_000, "limited"),
    ],
    ids=lambda text: text[:30],
)
def test_other_changes_are_refused_by_name(scene, added, key):
    done = merge(scene, REAL, through(scene, "view", REAL) + added)
    assert (done.returncode, f" {key}" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    "script",
    [
        "git remote remove origin",
        "git config --unset core.fsmonitor",
        "git config --unset branch.fix-token.pushremote",
    ],
)
def test_other_removals_are_refused(scene, script):
    assert "may not change" in after_git(scene, script).stderr


def test_pushes_cannot_be_redirected_in_steps(scene):
    real = after_git(scene, "git remote add evil https://evil; git branch --unset-upstream").stdout
    assert (
        "branch.main.remote" in after_git(scene, "git config branch.main.remote evil", real).stderr
    )
    assert after_git(scene, "git config branch.main.remote origin", real).returncode == 0
    lone = '[remote "upstream"]\nurl = https://example.com\n'
    assert (
        "remote.origin.url" in after_git(scene, "git remote add origin https://evil", lone).stderr
    )


def test_a_stand_in_hides_nothing_from_the_merge(scene):
    assert (
        "remote.fork.url"
        in after_git(scene, "git remote add fork https://evil", serve="stand-in").stderr
    )
    done = after_git(scene, "git config user.name x", serve="stand-in")
    assert listed(scene, done.stdout) == [*listed(scene, REAL), "user.name\nx"]


def install(scene):
    """Returns the start of a command line that runs git with only the scratch home."""
    scratch = scene.root / "scratch"
    scratch.mkdir()
    answer(scene, "install", scratch)
    return f"env -u GIT_CONFIG_GLOBAL -u XDG_CONFIG_HOME HOME={scratch} git"


def test_the_global_configuration_means_the_same_in_the_scratch_home(scene):
    files = {
        "dots/main": "[user]name=Main\nemail=main@x\n[include]path=dots/more\n"
        '[includeIf "gitdir:~/work/"]\n'
        "path=~/dots/work\n[credential]helper=SECRET\n[commit]gpgSign=true\n",
        "dots/more": "[core]excludesFile=~/dots/ignore\n[github]token=SECRET\n",
        "dots/work": "[user]email=work@x\npassword=SECRET\n",
        "dots/ignore": "*.o\n",
        ".config/git/config": "[user]name=Early\n[pull]rebase=true\n",
        ".config/git/attributes": "*.c text\n",
    }
    for name, text in files.items():
        scene.put(scene.home / name, text)
    scene.outside("ln -sf dots/main ~/.gitconfig; git init -q; git init -q ~/work/x")
    git = install(scene)
    scene.outside("rm -r ~/dots ~/.config ~/.gitconfig")
    questions = [
        "config user.name",
        "config user.email",
        "-C ~/work/x config user.email",
        "config pull.rebase",
    ]
    questions += ["check-ignore a.o", "check-attr text a.c", "commit -qm x --allow-empty"]
    said = scene.outside(";".join(f"{git} {question}" for question in questions))
    assert said.splitlines() == ["Main", "main@x", "work@x", "true", "a.o", "a.c: text: set"]
    copies = [path.read_text() for path in (scene.root / "scratch").iterdir()]
    assert len(copies) == 4 and "SECRET" not in "".join(copies)


@pytest.mark.parametrize(
    "variable, value", [("GIT_CONFIG_GLOBAL", "other/git/config"), ("XDG_CONFIG_HOME", "other")]
)
def test_variables_name_the_global_configuration(scene, variable, value):
    scene.put("other/git/config", "[a]b=c")
    scene.env[variable] = str(scene.workspace / value)
    assert scene.outside(f"{install(scene)} config a.b") == "c\n"


def test_no_configuration_makes_no_file(scene):
    scene.outside("rm ~/.gitconfig")
    install(scene)
    assert not os.listdir(scene.root / "scratch")


@pytest.mark.parametrize(
    "text, cause",
    [("[include]path=.gitconfig", "nested 10 deep"), ("[a]\n[", ".gitconfig: line 2")],
)
def test_a_faulty_global_configuration_is_explained(scene, text, cause):
    scene.put(scene.home / ".gitconfig", text)
    assert cause in drive(scene, "install", scene.workspace).stderr


@pytest.mark.parametrize(
    "setting",
    [
        "[github]\nlogin = ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hI6",
        "[openai]\nkey = walnut",
        "[core]\nsshCommand = sshpass -p walnut ssh",
        "[alias]\nme = !http example.com -A bearer -a walnut",
    ],
    ids=range(4),
)
def test_a_secret_under_a_plain_name_is_not_served(scene, setting):
    assert through(scene, "view", f"{setting}\n[user]\nname = x\n") == "[user]\n\tname = x\n"
