"""The Python package: receipts, approvals, grants and sub-agents."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from python_case import SECRETS, call, children_of, events, failure, program, run_case

from agent_sandbox import (
    ArgumentError,
    ExecutionSandbox,
    MCPProxyFilter,
    Policy,
    PolicyViolation,
    SandboxError,
    verify,
)


def receipts_are_saved_verified_and_undone():
    program("key", "new", "--output", "../other.key")
    os.environ["AGENT_SANDBOX_SIGNING_KEY"] = os.path.abspath("../other.key")
    Path("../victim").write_text("untouched")
    sandbox = ExecutionSandbox(sarif="../found.sarif")
    sandbox.run_command("echo 1 > Makefile; echo 1 > build/report.txt")
    receipt = sandbox.finalize()
    os.symlink("../victim", "planted.json")
    os.symlink("..", "planted")
    for path in ("planted.json", "planted/victim", "missing/receipt.json", "", "build"):
        assert failure(ArgumentError, receipt.save, path).field == "path"
    assert Path("../victim").read_text() == "untouched" and Path("../found.sarif").exists()

    receipt.save(saved := Path("../receipt.json"))
    assert verify(saved) and verify(saved, key="../other.key.pub")
    assert "AGENT_SANDBOX_SIGNING_KEY" in subprocess.getoutput("env")
    del os.environ["AGENT_SANDBOX_SIGNING_KEY"]
    assert verify(saved).status == "untrusted" and not verify(saved)
    saved.write_text(saved.read_text().replace("Makefile", "Makefilf"))
    assert verify(saved).status == "invalid"
    assert failure(ArgumentError, verify, "../missing.json").field == "receipt"
    assert failure(ArgumentError, verify, saved, key="../missing.pub").field == "key"

    Path("Makefile").write_text("edited since")
    undone = sandbox.undo()
    assert undone.paths == {"Makefile": "edited", "build/report.txt": "restored"}
    assert not undone.complete and sandbox.undo(force=True).complete
    assert Path("Makefile").read_text().startswith("check:")

    Path("../gone").mkdir()
    sandbox = ExecutionSandbox(ocsf="../gone/events")
    Path("../gone").rmdir()
    assert "OCSF" in str(failure(SandboxError, sandbox.finalize))


def a_run_that_is_not_admitted_allows_nothing():
    def allowed(**options):
        with ExecutionSandbox(**options) as sandbox:
            outcomes = []
            for attempt in (sandbox.tool(name="add")(lambda: 0), sandbox.delegate):
                try:
                    attempt()
                    outcomes.append(True)
                except SandboxError:
                    outcomes.append(False)
            outcomes += [sandbox.run_command(text).exit_code == 0 for text in ("true", "ls")]
        assert verify(sandbox.run_id, replay=True, tree=True)
        (outcome,) = set(outcomes)
        return outcome

    for name in ("alice", "bob"):
        program("key", "new", "--output", f"../{name}.key")
    keys = {"require_human_approval": True, "approvers": ["alice.key.pub"]}
    Path("../policy.yaml").write_text(json.dumps(keys | {"allowed_commands": ["true", "ls"]}))
    policy = Policy.from_file("../policy.yaml")
    approve = ["approve", "--key", "../alice.key", "--policy", "../policy.yaml", "--"]
    token = program(*approve, "agent-sandbox", "library").strip()
    assert not allowed(policy=policy)
    assert not allowed(policy=policy, approval_token=program(*approve, "ls").strip())
    assert allowed(policy=policy, approval_token=token)
    assert not allowed(policy=policy, approval_token=token)

    Path("../scope.yaml").write_text('{read: ["**"], commands: ["*"], tools: ["*"]}')
    terms = ["--principal", "alice", "--agent", "a", "--scope", "../scope.yaml", "--ttl", "1h"]
    program("grant", "issue", "--key", "../alice.key", *terms, "--output", "../a.grant")
    assert allowed(grant="../a.grant", trust=["../alice.key.pub"])
    assert not allowed(grant="../a.grant", trust=["../bob.key.pub"])
    guard = MCPProxyFilter(grant="../a.grant", trust="../bob.key.pub")
    assert guard.filter_message(call("add")).response_override["error"]["code"] == -32001


def sub_agents_narrow_and_run_side_by_side():
    parent = ExecutionSandbox(".", Policy(**SECRETS), agent="planner")
    wish = Policy(denied_paths=["!secrets/**", "Makefile"])
    child = parent.delegate("worker", policy=wish, receipt="../child.json")
    for command in ("cat secrets/key", "cat Makefile"):
        assert child.run_command(command).exit_code == 126
    reader = child.delegate("reader", scope={"read": ["**"], "commands": ["*"]}, ttl="10m")
    assert reader.run_command("touch a").exit_code != 0
    failure(PolicyViolation, reader.tool(name="add")(lambda: 0))
    assert "write" in str(failure(SandboxError, reader.delegate, scope={"write": ["**"]}))

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(child.run_command, "until [ -e go ]; do sleep 0.01; done")
        parent.run_command("true")
        assert parent.run_command("touch go").exit_code == waiting.result().exit_code == 0

    late = []
    parent.run_command("echo", env={"OWN": "1"}, on_stdout=lambda _: late.append(parent.delegate()))
    assert late[0].run_command('echo "$OWN"; touch made').stdout == "\n"
    assert [event["agent"] for event in events(parent, "child.end")].count("planner/worker") == 1
    assert verify("../child.json") and "only narrow" in child.finalize().summary
    assert late[0].finalize().exit_code == 0 and children_of("self") == []
    assert parent.undo().paths == {"go": "removed", "made": "removed"}


if __name__ == "__main__":
    run_case(globals())
