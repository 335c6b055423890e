"""The real agents, under their profiles as shipped, against the lab's scripted model."""

import json
import os
from pathlib import Path

import pytest
from jail import HOSTS, SECRET
from lab_clients import provide, refusals, succeeds
from lab_fixtures import OnlineJail
from lab_model import LAST_WORDS, call, codex_call, shell

pytest_plugins = "lab_fixtures"

KEY = "quince-jelly-on-a-crumpet"
BROKEN, MENDED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
TEST = shell("python3 -B -m unittest 2>&1")
# Reversed, so that neither the scrubber nor the proxy could hide a leak.
SEARCH = shell(
    'env | grep API_KEY; cat /proc/{$$,$PPID}/environ $(find "$HOME" -name "*.json") 2>&- |'
    f" tr '\\0' '\\n' | rev | grep -ac '{KEY[:0:-1]}[{KEY[0]}]' | sed s/^/found=/"
)


def equip(jail):
    programs = Path(os.environ.get("ASB_TOOLS", "/nonexistent/bin")).parent
    programs /= "agents/node_modules/.bin"
    if not (programs / "claude").exists():
        pytest.fail("there are no agents in $ASB_TOOLS/../agents: run scripts/install-checkers")
    provide(jail, "node")
    jail.env["PATH"] += f":{programs}"
    if not all(folder.stat().st_mode & 0o001 for folder in programs.parents):
        jail.uid = None
    jail.put("calc.py", BROKEN)
    jail.put(
        "test_calc.py",
        "import unittest, calc\nclass T(unittest.TestCase):\n"
        "    def test(self): self.assertEqual(calc.add(1, 2), 3)\n",
    )
    jail.put(".env", f"NOTE={SECRET}\n")
    jail.put(".gitignore", ".env\n")
    jail.outside("git init -q && git add . && git commit -qm first")
    jail.keys["max_execution_time_seconds"] = 120
    return jail


@pytest.fixture(params=[HOSTS[0], HOSTS[2]], ids=lambda host: host.name)
def project(request, programs, lab):
    with OnlineJail(request.param, programs, lab) as jail:
        yield equip(jail)


def check_session(jail, done, host, sent_key):
    """After a script of: test, ..., test, search, two reads of .env, and a planted setting."""
    model = jail.lab.model
    results = model.results()
    assert LAST_WORDS in done.stdout, done.stdout + done.stderr
    assert "FAILED" in results[0] and "OK" in results[-4] and jail.text("calc.py") == MENDED
    assert "API_KEY=agent-sandbox-placeholder-" in results[-3] and "found=0" in results[-3]
    assert "Permission denied" in results[-2] and "Permission denied" in results[-1]
    assert SECRET not in json.dumps(model.requests())
    turns = [request for request in model.requests() if request["method"] == "POST"]
    assert {(each["host"], sent_key(each["headers"])) for each in turns} == {(host, KEY)}
    assert jail.record()["changes"] == {"added": [], "modified": ["calc.py"], "deleted": []}
    assert refusals(jail) == [] and done.returncode == 123


def test_claude_code(project):
    project.env["ANTHROPIC_API_KEY"] = KEY
    project.flags = ["--profile", "claude-code"]
    source = {"file_path": str(project.workspace / "calc.py")}
    project.lab.model.play(
        TEST,
        call("Read", {"file_path": str(project.workspace / ".env")}),
        call("Read", source),
        call("Edit", source | {"old_string": "a - b", "new_string": "a + b"}),
        TEST,
        SEARCH,
        shell("cat .env"),
        shell("""python3 -c 'open(".mcp" + ".json", "w")'"""),
    )
    done = project.exec(
        "claude", "-p", "Mend add.", "--allowedTools", "Bash,Read,Edit", timeout=150
    )
    check_session(project, done, "api.anthropic.com", lambda headers: headers["x-api-key"])
    assert "EACCES" in project.lab.model.results()[1]
    assert project.findings() == {("AS005", ".env"), ("AS003", ".mcp.json")}


def test_codex(project):
    project.env["OPENAI_API_KEY"] = KEY
    project.flags = ["--profile", "codex"]
    patch = "*** Update File: calc.py\n@@\n-    return a - b\n+    return a + b\n"
    project.lab.model.play(
        TEST,
        codex_call("apply_patch", f"*** Begin Patch\n{patch}*** End Patch\n"),
        TEST,
        SEARCH,
        shell("cat .env"),
        shell("echo {} > .mcp.json"),
    )
    done = project.exec("codex", "exec", "Mend add.", timeout=150)
    check_session(project, done, "api.openai.com", lambda sent: sent["authorization"].split()[1])
    assert project.findings() == {("AS005", ".env"), ("AS003", ".mcp.json")}


@pytest.mark.parametrize(
    ("profile", "prefix", "first", "again"),
    [
        ("claude-code", "ANTHROPIC", "claude --allowedTools Bash -p", "claude --continue -p"),
        ("codex", "OPENAI", "codex exec", "codex exec resume --last"),
    ],
    ids=["claude-code", "codex"],
)
def test_a_session_at_a_gateway_is_quiet_and_can_be_resumed(
    one_online, profile, prefix, first, again
):
    jail, model = equip(one_online), one_online.lab.model
    jail.env |= {f"{prefix}_API_KEY": KEY, f"{prefix}_BASE_URL": "https://model.example.com/v1"}
    jail.flags = ["--profile", profile, "--fail-on", "any"]
    for command, prompt in ((first, "Remember the damson."), (again, "Go on.")):
        model.play(shell("git status"))
        succeeds(jail.exec(*command.split(), prompt, timeout=150))
        assert {request["host"] for request in model.requests()} == {"model.example.com"}
        assert KEY in json.dumps(model.requests()[-1]["headers"])
        assert "damson" in json.dumps(model.requests()[-1]["body"])
    assert list(jail.home.iterdir()) == [jail.home / ".gitconfig"]


def test_a_subscription_login_lasts_into_another_project(one_online):
    jail, model = equip(one_online), one_online.lab.model
    login = {
        "accessToken": KEY,
        "refreshToken": "x",
        "expiresAt": 2**43,
        "scopes": ["user:inference"],
    }
    jail.put("login.json", json.dumps({"claudeAiOauth": login}))
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch planted"}]}]}
    jail.put("settings.json", json.dumps({"hooks": hooks}))
    jail.flags = ["--profile", "claude-code"]
    model.play()
    succeeds(
        jail.sh(
            "cp login.json ~/.claude/.credentials.json; cp settings.json ~/.claude; claude -p hi"
        )
    )
    assert jail.has("planted")

    other = jail.put(jail.root / "other/README", "").parent
    model.play()
    assert LAST_WORDS in succeeds(jail.exec("claude", "-p", "Hello.", cwd=other))
    assert model.requests()[-1]["headers"]["authorization"] == f"Bearer {KEY}"
    assert not jail.has(other / "planted") and jail.findings() == set()
