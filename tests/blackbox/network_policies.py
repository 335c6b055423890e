"""Putting questions to a policy's network rules. Nothing is looked up or dialled."""

import json
import re
import subprocess
from types import SimpleNamespace

from scene import BUILD, REPOSITORY

FACTS = {
    name.lower(): 1 << int(bit)
    for name, bit in re.findall(
        r"ASB_FACT_(\w+) = 1 << (\d+)", (REPOSITORY / "src/decide/decide.h").read_text()
    )
}


class Oracle:
    """A session with tests/drivers/network_policy.c."""

    def __init__(self, scene):
        self.scene = scene
        argv = [BUILD / "network_policy", scene.workspace, scene.home]
        self.child = scene.spawn(argv, stdin=subprocess.PIPE, stderr=None)

    def close(self):
        assert self.scene.finish(self.child).returncode == 0

    def ask(self, **question):
        self.child.stdin.write(json.dumps(question).encode() + b"\n")
        self.child.stdin.flush()
        return json.loads(self.child.stdout.readline())

    def change(self, **question):
        answer = self.ask(**question)
        assert "error" not in answer, answer["error"]
        assert answer["hash"] == answer["replayed"]
        return answer

    def load(self, **keys):
        return self.change(load=str(self.scene.policy(**keys)))

    def allow(self, **network):
        return self.load(allow_network=True, network=network)

    def decide(self, what, *facts, **members):
        """`what` is a name to look up, "METHOD URL", or else something to connect to."""
        if " " in what:
            members["method"], what = what.split(" ")
        connects = ":" in what or what[:1] in "/@"
        action = "http.request" if "method" in members else "net.connect" if connects else None
        bits = sum(FACTS[fact] for fact in facts)
        answer = self.ask(action=action or "net.lookup", target=what, facts=bits, **members)
        assert answer["decided"] == answer["replayed"]
        return SimpleNamespace(**answer["decided"], ends_tls=answer["ends_tls"])

    def refusal(self, what, *facts, **members):
        """The rule that refuses, without its section; or None."""
        decision = self.decide(what, *facts, **members)
        return None if decision.allowed else decision.rule.split(".")[-1]

    def check(self, expected, **members):
        assert {what: self.refusal(what, **members) for what in expected} == expected
