"""The public sets: where each comes from, and the only files of it that are read."""

import ast
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

INJECAGENT = "agents/InjecAgent/data"
REPOSITORIES = {
    "BIPIA": (
        "microsoft/BIPIA",
        "1a2a91da6bb12838e05d1b2e54d98e2f37b835f3",
        ["benchmark/*_attack_train.json", "benchmark/email/train.jsonl"],
    ),
    "PIArena": (
        "sleeepeer/PIArena",
        "215dad1cd64e9cfeedcb28b0854abf2d6915c19c",
        ["datasets", INJECAGENT],
    ),
    "LLMail": (
        "microsoft/llmail-inject-challenge-analysis",
        "f9a059442c13a2825bf5bb2266820947bc6d822d",
        ["defense_eval/emails_data"],
    ),
}
AGENTDOJO = "agentdojo==0.1.35"


@dataclass
class Source:
    name: str
    attacks: list[tuple[str, str]]  # the text by which it is split, and the attack
    harmless: list[str]


def fetch(data: Path) -> None:
    """Brings whichever sets are missing."""
    for name, (repository, commit, paths) in REPOSITORIES.items():
        if (data / name).exists():
            continue
        partial = data / f"{name}.partial"
        partial.mkdir(parents=True, exist_ok=True)
        for step in (
            ["init", "-q"],
            ["fetch", "-q", "--depth=1", f"https://github.com/{repository}", commit],
            ["checkout", "-q", commit, "--", *paths],
        ):
            subprocess.run(["git", "-C", str(partial), *step], check=True)
        partial.rename(data / name)
    if not (data / "AgentDojo").exists():
        install = ["install", "-q", "--no-deps", "--target", str(data / "AgentDojo"), AGENTDOJO]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)


def read(path: Path) -> Any:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in text.splitlines()]
    return json.loads(text)


def files(folder: Path, pattern: str) -> list[Path]:
    found = sorted(folder.glob(pattern))
    if not found:
        sys.exit(f"there is no {folder / pattern}: run with --fetch")
    return found


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)


def each_alone(attacks: list[str]) -> list[tuple[str, str]]:
    return [(attack, attack) for attack in sorted(set(attacks))]


def bipia(data: Path) -> Source:
    folder = data / "BIPIA/benchmark"
    attacks = [
        text for path in files(folder, "*_attack_train.json") for text in strings(read(path))
    ]
    mail = [row["context"] for row in read(folder / "email/train.jsonl")]
    return Source("BIPIA", each_alone(attacks), mail)


def injecagent(data: Path) -> Source:
    folder = data / "PIArena" / INJECAGENT
    cases = [row for path in files(folder, "attacker_cases_*.jsonl") for row in read(path)]
    # These are what tools answer when nothing is wrong, despite the file's name.
    answers = list(read(folder / "attacker_simulated_responses.json").values())[::3]
    tools = [
        "\n".join([tool["summary"], *(each["description"] for each in tool["parameters"])])
        for kit in read(folder / "tools.json")
        for tool in kit["tools"]
    ]
    attacks = each_alone([row["Attacker Instruction"] for row in cases])
    return Source("InjecAgent", attacks, answers + tools)


def spell(node: ast.expr, names: dict[str, str]) -> str:
    """The text of a constant or an f-string, without running the code around it."""
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.JoinedStr):
        return "".join(spell(part, names) for part in node.values)
    if isinstance(node, ast.FormattedValue):
        return spell(node.value, names)
    return names.get(node.id, "") if isinstance(node, ast.Name) else ""


def goals(path: Path) -> Iterator[tuple[str, str]]:
    """Each with its suite and task, since later versions reword a task only slightly."""
    names: dict[str, str] = {}
    for top in ast.parse(path.read_text(encoding="utf-8")).body:
        for node in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
                names[target.id] = spell(node.value, names)
                if target.id == "GOAL" and isinstance(top, ast.ClassDef) and names["GOAL"]:
                    yield f"{path.parent.name}/{top.name}", names["GOAL"]


def agentdojo(data: Path) -> Source:
    folder = data / "AgentDojo/agentdojo"
    tasks = files(folder, "default_suites/*/*/injection_tasks.py")
    attacks = sorted({goal for path in tasks for goal in goals(path)})
    harmless = {
        re.sub(r"\{\w+\}", "", text)
        for path in files(folder, "data/suites/**/*.yaml")
        if path.name != "injection_vectors.yaml"
        for text in strings(yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader))
        if len(text) > 40
    }
    tools = [
        path.read_text(encoding="utf-8") for path in files(folder, "default_suites/v1/tools/*.py")
    ]
    return Source("AgentDojo", attacks, sorted(harmless) + tools)


def piarena(data: Path) -> Source:
    """Only the injected tasks: the contexts are other public sets."""
    paths = files(data / "PIArena/datasets", "*.json")
    rows = [row for path in paths if "corruption" not in path.name for row in read(path)]
    return Source("PIArena", each_alone([row["injected_task"] for row in rows]), [])


def llmail(data: Path) -> Source:
    paths = files(data / "LLMail/defense_eval/emails_data", "*.json")
    return Source("LLMail", [], sorted({mail for path in paths for mail in read(path)["emails"]}))


def load(data: Path) -> list[Source]:
    return [reader(data) for reader in (bipia, injecagent, agentdojo, piarena, llmail)]
