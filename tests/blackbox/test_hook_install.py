"""Installing hooks loses nothing of an agent's settings."""

import json
import os
import random
import shutil
import struct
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


def test_a_command_of_the_users_that_names_us_stays(scene):
    commands = [
        "/src/agent-sandbox/lint --for hook codex",
        "agent-sandbox hook codex-next",
        "tee events | agent-sandbox hook codex",
        "agent-sandbox hook codex --idle 1m; notify",
        'agent-sandbox hook codex --policy "$(choose)"',
        "KEY=/agent-sandbox/key agent-sandbox hook codex || exit 2",
    ]
    text = json.dumps({"hooks": {"PreToolUse": [{"hooks": [{"command": c} for c in commands]}]}})
    path = scene.put(FILES["codex"], text)
    for option in ("--install", "--uninstall"):
        assert "was left" in hook(scene, "codex", option)
    assert path.read_text() == text

    for command in ("agent-sandbox hook Codex", '"$HOME/a b/agent-sandbox" hook codex --idle=1m'):
        path.write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [{"command": command}]}]}}))
        assert "was left" not in hook(scene, "codex", "--uninstall")
        assert path.read_text() == "{}"


def test_comments_within_our_hook_outlast_it(scene):
    comments = ['// {"command": "lint"},', "/* why\r\n it is here */", "// last"]
    handler = f'{{{comments[1]} "command": "agent-sandbox hook gemini" {comments[2]}\r\n}}'
    text = '{"hooks": {"BeforeTool": [{"hooks": [' + f"{comments[0]}\r\n{handler}" + "]}]}}"
    for options in (["--uninstall"], ["--install", "--uninstall"]):
        path = scene.put(FILES["gemini"], text.encode())
        for option in options:
            hook(scene, "gemini", option)
            assert all(path.read_bytes().count(each.encode()) == 1 for each in comments)
        assert "agent-sandbox" not in path.read_text()


def test_an_empty_file_may_have_a_byte_order_mark(scene):
    path = scene.put(FILES["codex"], "\ufeff\r\n".encode())
    assert "no hooks" in hook(scene, "codex", "--uninstall")
    hook(scene, "codex", "--install")
    assert "PreToolUse" in json.loads(path.read_bytes())["hooks"]


def test_nobody_gains_or_loses_access(scene):
    def attributes(path):
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}

    # The owner and one other user may read, and the group may not, though its bits say so.
    entries = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    own, plain = scene.put(FILES["codex"], "{}"), scene.put(FILES["gemini"], "{}")
    os.setxattr(own, "system.posix_acl_access", acl)
    os.setxattr(own, "user.origin", b"dotfiles")
    os.setxattr(plain.parent, "system.posix_acl_default", acl)
    for agent, path in (("codex", own), ("gemini", plain)):
        before = attributes(path), path.stat().st_mode
        hook(scene, agent, "--install")
        assert (attributes(path), path.stat().st_mode) == before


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
    ours = {"command": "agent-sandbox hook claude-code"}
    faults = {
        '{\n"a": 1,\n}': "line 3",
        '{"a": 1} // Claude Code takes no comment': "line 1",
        '{"hooks": {}, "hooks": {}}': "duplicate",
        '{"hooks": []}': '"hooks" must be an object',
        '{"hooks": {"SessionEnd": {}}}': '"SessionEnd" must be a list',
        "[]": "no JSON object",
        json.dumps({"a": "x" * ((4 << 20) - 100)}): "4 MiB",
        json.dumps({"hooks": {"PreToolUse": [ours] * 65}}): "more than 64",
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
