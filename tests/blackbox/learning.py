"""Driving `policy learn` and `policy unused`."""

import json

from made_runs import event


def read(target, **members):
    return event("file.read", target, **{"rule": "allowed_paths_read", "pattern": "**"} | members)


def entry(*argv, **members):
    return event("command.start", members.pop("target", argv[0]), 0, argv=argv, **members)


def learn(scene, *words):
    """What `policy learn --json` says, once the YAML is known to load and to say the same."""
    words = words or ["last"]
    text = scene.run("policy", "learn", *words)
    assert text.returncode == 0, text.stderr
    answer = json.loads(scene.run("policy", "learn", "--json", *words).stdout)
    answer |= {"text": text.stdout, "file": scene.put(scene.root / "learnt.yaml", text.stdout)}
    as_json = scene.put(scene.root / "learnt.json", json.dumps(answer["policy"]))
    checks = [scene.run("policy", "check", "--json", file) for file in (answer["file"], as_json)]
    assert [check.returncode for check in checks] == [0, 0], checks[0].stdout + text.stdout
    assert len({json.loads(check.stdout)["hash"] for check in checks}) == 1
    return answer


def left_out(answer):
    return {(it["action"], it["target"]): it["reasons"] for it in answer["left_out"]}


def unused(scene, policy, *runs):
    done = scene.run("policy", "unused", "--json", policy, *runs or ["last"])
    assert done.returncode == 0, done.stderr
    return [grant["entry"] for grant in json.loads(done.stdout)["unused"]]
