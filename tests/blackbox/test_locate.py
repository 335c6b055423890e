"""Finding the workspace, its repository, and what git would run."""

import json
import os

import pytest
from trees import answer, drive

REPOSITORY = "git init -q; git commit -qm x --allow-empty"


def locate(scene, inside=".", *root):
    return json.loads(answer(scene, "locate", *root, cwd=scene.workspace / inside))


def place(scene, *words):
    found = locate(scene, *words)
    return [
        found[key] and os.path.relpath(found[key], scene.root)
        for key in ["workspace", "common", "own"]
    ]


def hooks(scene):
    inside = f"{scene.workspace}/"
    found = {
        path.removeprefix(inside) for path in locate(scene)["hooks"] if path.startswith(inside)
    }
    return found - {".git/config.worktree"}


def test_root_beats_the_work_tree_which_beats_the_current_folder(scene):
    scene.outside("mkdir -p a/b; ln -s a link")
    assert place(scene, "a/b") == ["workspace/a/b", "", ""]
    scene.outside(REPOSITORY)
    assert place(scene, "a/b") == ["workspace", "", ""]
    assert place(scene, ".", "link") == ["workspace/a", "", ""]


def test_a_repository_at_home_or_in_a_shared_folder_does_not_count(scene):
    scene.outside(
        "git init -q ~; mkdir ~/project; git init -q shared; mkdir shared/x; chmod 1777 shared"
    )
    assert place(scene, "../home/project")[0] == "home/project"
    assert place(scene, "shared/x")[0] == "workspace/shared/x"


@pytest.mark.parametrize(
    "root, cause",
    [
        ("/", "home folder"),
        ("../home", "home folder"),
        ("..", "home folder"),
        ("", "empty"),
        ("none", "No such"),
        ("file", "not a folder"),
    ],
)
def test_a_bad_root_is_explained(scene, root, cause):
    scene.put("file", "")
    done = drive(scene, "locate", root)
    assert (done.returncode, cause in done.stderr) == (1, True)


def test_linked_worktrees_and_submodules_find_their_repository(scene):
    scene.outside(f"{REPOSITORY}; git worktree add -q ../linked")
    scene.outside("git -c protocol.file.allow=always submodule add -q ../linked sub")
    assert place(scene, "../linked") == [
        "linked",
        "workspace/.git",
        "workspace/.git/worktrees/linked",
    ]
    assert place(scene, "sub") == ["workspace/sub", "workspace/.git/modules/sub", ""]


@pytest.mark.parametrize(
    "forgery",
    [
        "echo 'gitdir: ../victim/.git' > .git",
        "echo 'gitdir: ../victim/.git/worktrees/linked' > .git",
        "mkdir f; echo 'gitdir: f' > .git; echo $PWD/.git > f/gitdir;"
        "echo ../../victim/.git > f/commondir",
        "ln -s ../linked/.git .git",
        "ln -s ../victim/.git .git",
        "mkfifo .git",
    ],
)
def test_a_forged_git_file_gains_nothing(scene, forgery):
    scene.outside(f"mkdir ../victim; cd ../victim; {REPOSITORY}; git worktree add -q ../linked")
    scene.outside(forgery)
    assert place(scene) == ["workspace", "", ""]


@pytest.mark.parametrize(
    "script, expected",
    [
        ("", set()),
        ("git config core.hooksPath .husky/_", {".husky/_"}),
        ("git config --global core.hooksPath tools/../hooks", {"hooks"}),
        ("rm -r .git/hooks; ln -s ../hooks .git/hooks", {"hooks"}),
        (
            "ln -s ../../via/check .git/hooks/pre-commit; ln -s tools via",
            {".git/hooks/pre-commit", "via", "tools/check"},
        ),
        ("ln -s loop loop; git config core.hooksPath loop", {"loop"}),
        (
            "git config includeIf.onbranch:x.path ../a; printf '[include]\\npath=b\\npath=a' > a",
            {"a", "b"},
        ),
        ("mv ~/.gitconfig dot; ln -s $PWD/dot ~/.gitconfig", {"dot"}),
        ("git config --global core.excludesFile $PWD/ignore", {"ignore"}),
    ],
)
def test_what_git_would_run_or_read_is_listed(scene, script, expected):
    scene.outside(f"git init -q; {script}")
    assert hooks(scene) == expected


def test_hooks_in_the_top_folder_do_not_lock_the_workspace(scene):
    scene.outside("git init -q; git config core.hooksPath .")
    assert "pre-commit" in hooks(scene) and str(scene.workspace) not in locate(scene)["hooks"]
