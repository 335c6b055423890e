"""Installing hooks loses nothing of an agent's settings."""

import json
import os
import random
import shutil
import subprocess

import pytest
from hooked import AGENTS, BEFORE, END, EVENTS, Conversation
from scene import PROGRAM

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint hook codex"}]}


def hook(scene, agent, *options):
    done = scene.run("hook", agent, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def handlers(path, event):
    groups = json.loads(path.read_text())["hooks"][event]
    return [handler for group in groups for handler in group.get("hooks", [group])]


def is_within(small, large):
    rest = iter(large)
    return all(byte in rest for byte in small)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_installed_command_guards_even_when_the_program_has_gone(scene, agent):
    program = scene.root / "it's $HOME; `x` é/agent-sandbox"
    program.parent.mkdir()
    shutil.copy(PROGRAM, program)
    policy = scene.put('a "b" $c.yaml', "denied_tools: [wipe]\n")
    words = [program, "hook", agent, "--install", "--policy", policy.name, "--idle", "1m"]
    said = scene.finish(scene.spawn(words)).stdout
    assert FILES[agent] in said and ("trust" in said or agent == "claude-code")

    (handler,) = handlers(scene.workspace / FILES[agent], EVENTS[agent][BEFORE])
    assert handler["timeout"] == (60_000 if agent == "gemini" else 60)
    assert handler.get("failClosed") == (agent == "cursor" or None)
    assert "$HOME" not in handler["command"]
    chat = Conversation(scene, agent)

    def call(event):
        shell = scene.spawn(["sh", "-c", handler["command"]], stdin=subprocess.PIPE)
        return scene.finish(shell, event)

    assert "denied_tools" in call(chat.event(BEFORE, tool_name="wipe")).stdout
    assert call(chat.event(END)).returncode == 0
    program.unlink()
    assert call(chat.event(BEFORE, tool_name="Read")).returncode == 2


SETTINGS = {
    "line": json.dumps({"z": 1, "hooks": {"Stop": [], "BeforeTool": [THEIRS]}, "a": "}\\"}),
    "numbers": '{\n\t"id": 123456789012345678901234567890,\n\t"f": 1.10e+2,\n\t"u": "\\u00e9"\n}\n',
    "windows": '\ufeff{\r\n    "theme": "é"\r\n}\r\n',
    "comments": """// top "
{
  /* "hooks": {} */ "url": "http://a/*b*/", // why
  "hooks": {
    "BeforeTool": [
      {"hooks": []} // last ]
    ]
    // closing
  } // after
}""",
    "empty": "{}",
}


@pytest.mark.parametrize("name", SETTINGS)
def test_every_byte_is_kept_and_comes_back(scene, name):
    before = SETTINGS[name].encode()
    path = scene.put(FILES["gemini"], before)
    path.chmod(0o640)
    assert "Installed" in hook(scene, "gemini", "--install")
    after = path.read_bytes()
    assert is_within(before, after) and after.count(b"hook gemini") == 4
    assert name != "windows" or after.count(b"\n") == after.count(b"\r\n")
    assert path.stat().st_mode & 0o777 == 0o640

    inode = path.stat().st_ino
    assert "already" in hook(scene, "gemini", "--install")
    assert (path.read_bytes(), path.stat().st_ino) == (after, inode)
    assert "Removed" in hook(scene, "gemini", "--uninstall")
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_new_options_replace_ours_wherever_it_was_moved_to(scene):
    ours = {"type": "command", "command": "/old/agent-sandbox hook codex || exit 2"}
    dice = random.Random(6)
    for _ in range(25):
        groups = [
            {"hooks": dice.choices([ours, *THEIRS["hooks"]], k=dice.randint(1, 3))}
            for _ in range(dice.randint(0, 3))
        ]
        text = json.dumps({"hooks": {"PreToolUse": groups}}, indent=dice.choice([None, 1, "\t"]))
        path = scene.put(FILES["codex"], text)
        theirs = [each for each in handlers(path, "PreToolUse") if each != ours]
        hook(scene, "codex", "--install", "--wait", "2m")
        *kept, new = handlers(path, "PreToolUse")
        assert kept == theirs and new["timeout"] == 180 and "--wait 2m" in new["command"]


def test_the_users_settings_may_be_a_link_or_elsewhere(scene):
    real = scene.put(scene.root / "dotfiles/claude.json", '{"disableAllHooks": true}')
    link = scene.home / FILES["claude-code"]
    link.parent.mkdir()
    link.symlink_to("../../dotfiles/claude.json")
    done = scene.run("hook", "Claude-Code", "--install", "--user", cwd=scene.home)
    assert "turns all hooks off" in done.stdout, done.stderr
    assert link.is_symlink() and handlers(real, "PostToolUseFailure")

    scene.env["CODEX_HOME"] = str(scene.root / "codex")
    assert "no hooks" in hook(scene, "codex", "--uninstall", "--user")
    hook(scene, "codex", "--install", "--user")
    assert handlers(scene.root / "codex/hooks.json", "PreToolUse")
    assert os.listdir(scene.workspace) == []


@pytest.mark.parametrize("link", [".claude", ".claude/settings.json"])
def test_a_projects_link_is_not_followed(scene, link):
    theirs = scene.put(scene.home / ".claude/settings.json", "{}")
    planted = scene.workspace / link
    planted.parent.mkdir(exist_ok=True)
    for target in (scene.home / link, scene.home / "new/.bash_profile"):
        planted.symlink_to(target)
        for option in ("--install", "--uninstall"):
            done = scene.run("hook", "claude-code", option)
            assert done.returncode == 2 and "a link" in done.stderr
        planted.unlink()
    assert theirs.read_text() == "{}" and not (scene.home / "new").exists()


def test_damage_is_named_and_left_alone(scene):
    faults = {
        '{\n"a": 1,\n}': "line 3",
        '{"a": 1} // Claude Code takes no comment': "line 1",
        '{"hooks": {}, "hooks": {}}': "duplicate",
        '{"hooks": []}': '"hooks" must be an object',
        '{"hooks": {"SessionEnd": {}}}': '"SessionEnd" must be a list',
        "[]": "no JSON object",
        "{}".encode("utf-16"): "NUL",
    }
    for text, complaint in faults.items():
        path = scene.put(FILES["claude-code"], text)
        before = path.read_bytes()
        done = scene.run("hook", "claude-code", "--install")
        assert done.returncode == 2 and complaint in done.stderr and str(path) in done.stderr
        assert path.read_bytes() == before


def test_nothing_is_installed_that_would_refuse_every_call(scene):
    for keys in {"allowed_path": []}, {"require_human_approval": True}:
        assert scene.run("hook", "codex", "--install", "--policy", scene.policy(**keys)).returncode
    assert scene.run("hook", "codex", "--install", "--policy", "missing").returncode == 2
    assert not scene.has(".codex")
