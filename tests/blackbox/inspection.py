"""Asking `inspect` about shell text. It runs none of it."""

import json


def inspect(scene, texts, **keys):
    """The answers to a batch, under the default policy or one with these keys."""
    policy = ["--policy", scene.policy(**keys)] if keys else []
    feed = "".join(json.dumps({"cmd": text}) + "\n" for text in texts)
    done = scene.run("inspect", *policy, "--batch", feed=feed)
    assert done.returncode in (0, 1), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def lines(table):
    """One text a line, in which ¶ stands for a newline."""
    return [line.strip().replace("¶", "\n") for line in table.strip().split("\n")]


def expect(scene, rule, table, key=None, **keys):
    """Every text in the table gets this finding, or none, and if given by this rule's key."""
    texts = lines(table)
    answers = inspect(scene, texts, **keys)
    wrong = [
        f"{text!r}: {answer['rule']}: {answer['reason']}"
        for text, answer in zip(texts, answers, strict=True)
        if answer["rule"] != rule
        or answer["decision"] != ("deny" if rule else "allow")
        or not answer["parsed"]
        or (key and answer["key"] != key)
    ]
    assert not wrong, "\n" + "\n".join(wrong)
