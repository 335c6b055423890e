"""`policy unused`: the recorded actions are matched against the policy that is named."""

import json

import pytest
from learning import entry, read, unused
from made_runs import event, record, write

POLICY = """\
allowed_commands: ["make *", "npm test"]
allowed_paths_read:
  - "src/**"
  - "docs/**"
  - "!docs/private"
allowed_paths_write: ["src/**"]
denied_paths: ["!.env"]
allowed_env: [NPM_TOKEN]
"""


def test_it_names_file_and_line_and_ignores_the_recorded_rule(scene):
    scene.put("p.yaml", POLICY)
    cited = {"pattern": "docs/**", "rule_file": "p.yaml", "rule_line": 4}
    record(scene, [entry("sh", "-c", "make all"), read("src/a.c", **cited)])
    done = scene.run("policy", "unused", "p.yaml", "last")
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        'p.yaml:1: allowed_commands "npm test"',
        'p.yaml:4: allowed_paths_read "docs/**"',
        'p.yaml:6: allowed_paths_write "src/**"',
        'p.yaml:7: denied_paths "!.env"',
        "4 of 6 grants unused in 1 run; allowed_env is not checked, since reading a variable "
        "leaves no record",
    ]
    answer = json.loads(scene.run("policy", "unused", "--json", "p.yaml", "last").stdout)
    assert [grant["entry"] for grant in answer["used"]] == ["make *", "src/**"]
    assert answer["unchecked"] == [
        {"key": "allowed_env", "entry": "NPM_TOKEN", "file": "p.yaml", "line": 8}
    ]


def test_a_grant_from_a_clients_settings_has_no_line(scene):
    record(scene)
    scene.env["PIP_INDEX_URL"] = "https://pypi.example.com/simple"
    policy = scene.policy(allow_network=True, packages={"clients": ["pip"]})
    lines = scene.run("policy", "unused", policy, "last").stdout.splitlines()
    assert '$PIP_INDEX_URL: network.allowed_domains "pypi.example.com"' in lines


def execution(*argv):
    return event("process.exec", f"/bin/{argv[0]}", argv=argv)


@pytest.mark.parametrize(
    ("keys", "events", "idle"),
    [
        ({"allowed_paths_read": ["a/**", "**"]}, [read("a/x")], ["a/**"]),
        ({"allowed_paths_read": ["a/**"]}, [read("a/.env")], ["a/**"]),
        ({"allowed_paths_read": ["bin/x"]}, [event("process.exec", "bin/x", argv=["x"])], []),
        ({"allowed_paths_write": ["a", "b", "c"]}, [write("a", "rename", source="b")], ["c"]),
        ({"allowed_paths_write": ["a/*.o"]}, [write("a", "mkdir")], []),
        ({"allowed_paths_write": ["a", "b"]}, [entry("sh", "-c", "rm -f a")], ["b"]),
        ({"allowed_commands": ["cc"]}, [execution("cc")], ["cc"]),
        ({"allowed_commands": ["cc"], "command_scope": "all"}, [execution("cc")], []),
        ({"denied_paths": ["!.env", "!id_rsa"]}, [read(".env")], ["!id_rsa"]),
        ({"denied_paths": ["!tests/**"]}, [read("tests/a.py")], ["!tests/**"]),
        ({"denied_paths": ["!tests/**"]}, [read("tests/a.pem")], []),
        ({"denied_paths": ["*.db", "!a.db", "!b.db"]}, [read("a.db")], ["!b.db"]),
        ({"protected_paths": ["!.vscode"]}, [read(".vscode/a")], ["!.vscode"]),
        ({"protected_paths": ["!.vscode"]}, [write(".vscode/a")], []),
        ({"denied_commands": ["git", "!git log*"]}, [execution("git", "log")], []),
        ({"denied_commands": ["git", "!git log*"]}, [execution("git", "gc")], ["!git log*"]),
    ],
)
def test_what_counts_as_a_use(scene, keys, events, idle):
    record(scene, events)
    assert unused(scene, scene.policy(**keys)) == idle


def test_extended_files_are_covered_and_runs_add_up(scene):
    scene.put(scene.root / "base.yaml", "denied_paths: [data]\nallowed_paths_read: [data, a, b]\n")
    policy = scene.policy(extends="base.yaml", denied_paths=["!data"])
    first, second = (record(scene, [read(name)]).id for name in ("a", "data/x"))
    assert unused(scene, policy, first) == ["data", "b", "!data"]
    assert unused(scene, policy, first, second) == ["b"]


def test_a_wrong_policy_gives_its_line(scene):
    record(scene)
    done = scene.run("policy", "unused", scene.policy(allowed_path=[]), "last")
    assert (done.returncode, done.stdout) == (2, "") and "policy.yaml:1:" in done.stderr
