"""Times a hook's call, against starting the program and doing nothing."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 200
COMMAND = {"tool_name": "Bash", "tool_input": {"command": "make test 2>&1 | tail -20 > log"}}
RESULT = {"stdout": "tests/test_a.py ....... passed\n" * 130, "stderr": ""}


def measure(build: Path) -> dict[str, float]:
    """Medians in milliseconds: of --version, and of the hooks before and after a command."""
    with tempfile.TemporaryDirectory(prefix="asb-bench-", dir="/var/tmp") as name:
        workspace = Path(name) / "workspace"
        workspace.mkdir()
        env = os.environ | {"AGENT_SANDBOX_HOME": f"{name}/state"}
        env["AGENT_SANDBOX_MODEL_DIR"] = f"{name}/no-model"

        def run(*words: str, **event: object) -> float:
            text = json.dumps({"session_id": "bench"} | event).encode()
            argv = [str(build / "agent-sandbox"), *words]
            start = time.perf_counter()
            subprocess.run(
                argv, input=text, env=env, cwd=workspace, check=True, capture_output=True
            )
            return (time.perf_counter() - start) * 1000

        hook = ("hook", "claude-code", "--idle", "1m")
        run(*hook, hook_event_name="SessionStart")
        rounds = [
            (
                run("--version"),
                run(*hook, hook_event_name="PreToolUse", **COMMAND),
                run(*hook, hook_event_name="PostToolUse", tool_response=RESULT, **COMMAND),
            )
            for _ in range(ROUNDS)
        ]
        run(*hook, hook_event_name="SessionEnd")
    medians = map(statistics.median, zip(*rounds, strict=True))
    return dict(zip(("start", "before", "after"), medians, strict=True))


if __name__ == "__main__":
    for what, taken in measure(Path(sys.argv[1]).resolve()).items():
        print(f"{what} {taken:.2f} ms")
