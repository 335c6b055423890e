"""Asking questions of a policy, for the tests of the policy module."""

import json
import subprocess

from scene import BUILD


def ask(scene, policy, *questions):
    """The pattern, or "", that answers each question of tests/drivers/policy_match.c."""
    feed = "".join("\t".join(map(str, question)) + "\n" for question in questions)
    argv = [BUILD / "policy_match", policy, scene.workspace, scene.home]
    done = scene.finish(scene.spawn(argv, stdin=subprocess.PIPE), feed)
    assert done.returncode == 0, done.stderr
    answers = done.stdout.split("\n")[:-1]
    assert len(answers) == len(questions)
    return answers


def matching(scene, policy, key, question, paths):
    """Those of `paths` for which a list has an answer."""
    answers = ask(scene, policy, *[(key, question, path) for path in paths])
    return [path for path, answer in zip(paths, answers, strict=True) if answer]


def shown(scene, *words):
    done = scene.run("policy", "show", "--json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(scene, *words, code=1):
    """The message of a policy verb that must fail."""
    done = scene.run("policy", *words, timeout=20)
    assert (done.returncode, done.stdout) == (code, ""), done.stderr
    return done.stderr
