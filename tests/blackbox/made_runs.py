"""Made-up runs, recorded by the real ledger through tests/drivers/make_run.c."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import receipt_verifier as reference
from scene import BUILD

MAKE_RUN = BUILD / "make_run"


def event(kind, target, pid=2, **members):
    return {"type": kind, "target": target, "jail": 1, "pid": pid} | members


def refusal(kind, target, rule, finding=None, **members):
    members |= {"finding": finding} if finding else {}
    return event(kind, target, decision="deny", rule=rule, **members)


def write(target, operation="write", **members):
    return event("file.write", target, operation=operation, rule="allowed_paths_write", **members)


def process(pid, parent, *argv, born=1):
    """The events of a process that starts and then runs `argv`."""
    return [
        event("process.start", "/bin/sh", pid, born=born, **{"parent": parent} if parent else {}),
        event("process.exec", f"/bin/{argv[0]}", pid, argv=argv),
    ]


def command(argv, events, exit_code=0):
    """The events of an entry command, which is process 2."""
    output = {"stdout_sha256": "ab" * 32, "stdout_bytes": 5}
    return [
        event("command.start", argv[0], 0, argv=argv),
        *process(2, 0, *argv),
        *events,
        event("command.end", argv[0], 0, exit_code=exit_code, **output),
    ]


ORDINARY = command(
    ["make", "test"],
    [
        event("file.read", "Makefile", rule="allowed_paths_read", pattern="**"),
        write("caf\u00e9 \U0001f600.txt", "create"),
        refusal(
            "file.read",
            ".env",
            "denied_paths",
            "AS005",
            pattern=".env*",
            rule_file="policy.yaml",
            rule_line=7,
        ),
    ],
)


def script(scene, events, changes=None, sealed=True, **facts):
    facts = {
        "command": ["make", "test"],
        "workspace": str(scene.workspace),
        "policy_name": "default",
        "policy_version": "1",
        "policy_hash": "cd" * 32,
        "mode": "enforce",
        "controls": {"seccomp": "on", "landlock": "abi 6"},
        "differences": ["host file names are visible"],
    } | facts
    changes = {"added": [], "modified": [], "deleted": []} | (changes or {})
    lines = [facts, *events] + [{"changes": changes}] * sealed
    return "".join(json.dumps(line) + "\n" for line in lines)


@dataclass
class Run:
    id: str
    receipt: Path | None
    journal: Path
    said: str

    def load(self):
        return json.loads(self.receipt.read_bytes())


def attempt(scene, text, receipt=None):
    argv = [MAKE_RUN, *([receipt] if receipt else [])]
    return scene.finish(scene.spawn(argv, stdin=subprocess.PIPE), text)


def record(scene, events=ORDINARY, receipt="receipt.json", **options):
    path = scene.root / receipt if receipt else None
    done = attempt(scene, script(scene, events, **options), path)
    assert done.returncode == 0, done.stderr
    name = done.stdout.strip()
    return Run(name, path, scene.state / "v1/runs" / name / "journal", done.stderr)


def begin(scene, receipt=None):
    """Starts a run that stays live until its input ends. Returns the process and the id."""
    child = scene.spawn([MAKE_RUN, *([receipt] if receipt else [])], stdin=subprocess.PIPE)
    child.stdin.write(script(scene, [], sealed=False).encode())
    child.stdin.flush()
    return child, child.stdout.readline().decode().strip()


def verdict(scene, target, *options, **settings):
    """What `verify --json` says, with its exit code as "exit"."""
    done = scene.run("verify", "--json", target, *options, **settings)
    return json.loads(done.stdout) | {"exit": done.returncode}


def sign_anew(scene, receipt, name="forged.json"):
    """Chains and signs an edited receipt with the scene's own key, as a lying keeper could."""
    prev = "0" * 64
    for index, each in enumerate(receipt["events"]):
        each |= {"index": index, "prev": prev}
        prev = reference.leaf(each).hex()
    key = scene.state / "v1/signing.key"
    public_key = key.with_suffix(".key.pub").read_text().splitlines()[1]
    statement = reference.statement(receipt, public_key)
    payload = reference.canonical(statement)
    message = scene.put(scene.root / "message", reference.signed_bytes(payload))
    command = ["openssl", "pkeyutl", "-sign", "-inkey", key, "-rawin", "-in", message]
    signature = subprocess.run(command, capture_output=True, check=True).stdout
    receipt["root"] = statement["predicate"]["root"]
    receipt["envelope"] = reference.envelope(payload, public_key, signature)
    return scene.put(scene.root / name, json.dumps(receipt))
