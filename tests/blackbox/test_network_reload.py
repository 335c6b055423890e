"""Editing the policy while a sandbox runs."""

import json
import time

from lab import WEB, WEB6
from networking import refusals, step, tell

pytest_plugins = "lab_fixtures"

PROBE = """
while True:
    pause([attempt(fetch, name + ".example.com") == "ok" for name in ("api", "www")])
"""


def text(*domains, **keys):
    network = {"allowed_domains": domains, "allowed_ports": [7, 80]}
    return json.dumps({"allow_network": True, "network": network, **keys})


def overwrite(path, content):
    """In place, and in one write: a file that is left empty for a while counts as an edit too."""
    with path.open("r+") as file:
        file.write(content.ljust(path.stat().st_size))


def await_reloads(jail, count):
    deadline = time.monotonic() + 20
    (journal,) = jail.state.glob("*/runs/*/journal")
    while journal.read_bytes().count(b'"type":"policy.reload"') < count:
        assert time.monotonic() < deadline, "the edit was never noticed"
        time.sleep(0.02)


def end(jail, keeper):
    keeper.terminate()
    return jail.finish(keeper).stderr


def test_an_edit_takes_effect_closes_what_it_forbids_and_replays(online):
    policy = online.put("rules.yaml", text("raw.example.com", "api.example.com"))
    keeper = step(
        online,
        """
echo, kept = connect("raw.example.com", 7), connect("api.example.com", 80)
pause([echoes(echo), attempt(fetch, "www.example.com"), attempt(open, "rules.yaml", "a")])
pause([has_ended(echo), get(kept, "api.example.com"), fetch("www.example.com")])
""",
        ["exec", "--policy", policy, "--receipt", online.receipt],
    )
    assert tell(keeper, None) == [True, "gaierror", "EACCES"]
    saved = text("api.example.com", "www.example.com", denied_paths=["src/**"])
    online.put("rules.yaml~", saved).rename(policy)
    await_reloads(online, 1)
    assert tell(keeper) == [True, "hello", "hello"]
    assert "denied_paths" in online.finish(keeper, "\n").stderr
    assert ("raw.example.com:7", "network.allowed_domains") in refusals(online)
    replayed = online.run("verify", online.receipt, "--replay")
    assert replayed.returncode == 0, replayed


def test_a_broken_edit_or_a_file_that_the_sandbox_could_write_changes_nothing(one_online):
    policy = one_online.put("rules.yaml", text("api.example.com"))
    one_online.put("planted.yaml", text("www.example.com"))
    keeper = step(one_online, PROBE, ["exec", "--policy", policy, "--receipt", one_online.receipt])
    assert tell(keeper, None) == [True, False]
    for count, edit in enumerate(["network: {alowed_domains: []}", "extends: ./planted.yaml"], 1):
        overwrite(policy, edit)
        await_reloads(one_online, count)
        assert tell(keeper) == [True, False]
    assert "rules.yaml:1" in end(one_online, keeper)
    broken, planted = one_online.events(type="policy.reload", operation="rejected")
    assert "alowed_domains" in broken["detail"] and "planted.yaml" in planted["detail"]


def test_the_workspaces_policy_must_be_trusted_again(one_online):
    policy = one_online.put("agent-policy.yaml", text("api.example.com"))
    assert one_online.run("policy", "trust", policy).returncode == 0
    keeper = step(one_online, PROBE, ["exec", "--receipt", one_online.receipt])
    assert tell(keeper, None) == [True, False]
    overwrite(policy, text("www.example.com"))
    await_reloads(one_online, 1)
    assert tell(keeper) == [True, False]
    assert one_online.run("policy", "trust", policy).returncode == 0
    await_reloads(one_online, 2)
    assert tell(keeper) == [False, True]
    end(one_online, keeper)


def test_every_address_that_was_dialled_must_still_be_allowed(one_online):
    """The keeper is not told which of them answered first."""

    def rules(*denied):
        network = {"allowed_domains": ["both.example.com:22"], "denied_addresses": denied}
        return json.dumps({"allow_network": True, "network": network})

    policy = one_online.put("rules.yaml", rules())
    script = 'ssh = connect("both.example.com", 22)\npause(len(ssh.makefile().readline()))\n'
    keeper = step(
        one_online,
        script + "pause(has_ended(ssh))",
        ["exec", "--policy", policy, "--receipt", one_online.receipt],
    )
    assert tell(keeper, None)
    overwrite(policy, rules(WEB6))
    assert tell(keeper) is True
    end(one_online, keeper)
    dialled = [e["address"] for e in one_online.events(decision="allow") if "address" in e]
    assert dialled == [WEB6, WEB]
