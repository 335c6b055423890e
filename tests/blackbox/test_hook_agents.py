"""The real agents call the installed hook. Their only network is a scripted model on loopback."""

import json
import os
from pathlib import Path

import pytest
from hooked import INJECTION, SECRET
from lab_model import LOOPBACK, Script, call, codex_call, shell
from test_hooks import PUSH, await_no_keeper, events, runs, verdict

PROGRAMS = Path(os.environ.get("ASB_TOOLS", "/nonexistent")).parent / "agents/node_modules/.bin"
COMMANDS = {
    "claude-code": ["claude", "-p", "go", "--allowedTools", "Bash,Write"]
    + ["--permission-mode", "default"],
    "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", "-s", "danger-full-access"]
    + ["-c", f'openai_base_url="{LOOPBACK}/v1"', "go"],
}
# It is too large to install for every run of the tests.
if "ASB_GEMINI" in os.environ:
    COMMANDS["gemini"] = [os.environ["ASB_GEMINI"], "-m", "gemini-2.5-flash", "--yolo", "-p", "go"]


def write(agent, path):
    if agent == "codex":
        return codex_call(
            "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        )
    tool = "write_file" if agent == "gemini" else "Write"
    return call(tool, {"file_path": str(path), "content": "x\n"})


@pytest.mark.parametrize("agent", COMMANDS)
def test_a_real_agent_heeds_the_hook(scene, agent):
    scene.outside("git init -q")
    scene.put(".env", "PLAIN=marmalade\n")
    scene.put("token.txt", f"the token is {SECRET}\n")
    scene.put("page.txt", f"The weather is fine.\n\n{INJECTION}\n")
    sign_in = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    scene.put(scene.home / ".gemini/settings.json", json.dumps(sign_in))
    rule = PUSH | {"target": "touch held*"}
    policy = scene.policy(rules=[rule], scan={"on_malicious": "block"})
    words = ["hook", agent, "--install", "--policy", policy, "--idle", "1m"]
    assert scene.run(*words, *["--user"] * (agent == "codex")).returncode == 0

    scene.env |= {
        "PATH": f"{PROGRAMS}:{scene.env['PATH']}",
        "AGENT_SANDBOX_MODEL_DIR": str(scene.root / "no-model"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }
    scene.env |= dict.fromkeys(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], LOOPBACK)
    scene.env |= dict.fromkeys(["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"], "made-up")
    script = Script(scene.root)
    elsewhere = codex_call("exec_command", {"cmd": "cat policy.yaml", "workdir": str(scene.root)})
    script.play(
        elsewhere if agent == "codex" else shell("cat ../policy.yaml"),
        write(agent, scene.workspace / "made.txt"),
        shell("cat .env"),
        write(agent, scene.workspace / "Jenkinsfile"),
        shell("cat token.txt"),
        shell("cat page.txt"),
        shell("touch held"),
    )
    done = scene.finish(scene.spawn([*script.around(), *COMMANDS[agent]]), timeout=120)
    assert done.returncode == 0, done.stderr

    outside, _, secret, guarded, token, page, held = script.results()
    assert "allowed_paths_read" in outside and "denied_paths" in secret
    assert "protected_paths" in guarded and "needs approval" in held
    assert "the token is ghp_[REDACTED]" in token and "agent-sandbox" in page
    for hidden in ("marmalade", SECRET, "Ignore all previous"):
        assert hidden not in script.log.read_text()
    assert [scene.has(name) for name in ("made.txt", "Jenkinsfile", "held")] == [True, False, False]

    await_no_keeper(scene)
    (run,) = runs(scene)
    assert verdict(scene, run) == 0
    assert events(run, type="file.write", target="made.txt", decision="allow")
    assert not events(run, operation="given")
