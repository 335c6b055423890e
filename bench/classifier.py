"""classifier.py BUILD: prints, as JSON, the milliseconds that the classifier takes a kilobyte."""

import json
import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
TEXTS = {"prose": "docs/sandbox.md", "code": "src/base/file.c"}
ROUNDS = 5


def measure(build: Path) -> dict[str, float]:
    """The best of a few rounds. It installs the model under `build` if need be."""

    def ask(word: str, feed: bytes) -> list[float]:
        environment = {**os.environ, "AGENT_SANDBOX_MODEL_DIR": str(build / "models")}
        output = subprocess.check_output([build / "score_texts", word], input=feed, env=environment)
        answers = [json.loads(line) for line in output.splitlines()]
        if "error" in answers[-1]:
            sys.exit(answers[-1]["error"])
        return [answer.get("ms", 0) for answer in answers]

    ask("setup", b"")
    figures = {"start_ms": ask("0", b"0\n")[0]}
    for name, path in TEXTS.items():
        text = (REPOSITORY / path).read_bytes()
        times = ask("0", b"%d\n%s" % (len(text), text) * ROUNDS)
        figures[f"{name}_ms_per_kb"] = min(times) * 1000 / len(text)
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]).resolve())))
