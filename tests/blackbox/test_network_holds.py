"""Connections and requests that wait for a person, and a network that is cut off."""

import json
import time

from networking import step, tell

pytest_plugins = "lab_fixtures"

PAGE = "http://api.example.com/hello"


def pending(jail):
    return json.loads(jail.run("pending", "--json").stdout)["pending"]


def await_pending(jail, count):
    deadline = time.monotonic() + 20
    while len(held := pending(jail)) != count:
        assert time.monotonic() < deadline, held
        time.sleep(0.02)
    return held


def answer(jail, *flags):
    (held,) = await_pending(jail, 1)
    assert jail.run("approve", *flags, held["id"]).returncode == 0
    return held["target"]


def test_a_held_connection_or_request_goes_out_only_after_a_yes(one_online):
    one_online.allow("*.example.com")
    one_online.keys["rules"] = [
        {"id": "dial", "effect": "approve", "action": "net.connect", "target": "raw.example.com"},
        {"id": "ask", "effect": "approve", "action": "http.request", "target": PAGE},
    ]
    keeper = step(
        one_online,
        """
for _ in range(2):
    held = connect("raw.example.com", 7)
    pause(attempt(connect, "api.example.com", 443))
    pause(echoes(held))
    pause(fetch("api.example.com"))
held = connect("raw.example.com", 7)
pause()
held.close()
pause()
""",
    )
    for line, flags, expected in [(None, [], [True, "hello"]), ("\n", ["--deny"], [False, "403"])]:
        assert tell(keeper, line) == "ok"
        assert answer(one_online, *flags) == "raw.example.com:7"
        assert tell(keeper) == expected[0]
        keeper.stdin.write(b"\n")
        keeper.stdin.flush()
        assert answer(one_online, *flags) == PAGE
        assert tell(keeper, None) == expected[1]
    tell(keeper)
    await_pending(one_online, 1)
    tell(keeper)
    await_pending(one_online, 0)
    one_online.finish(keeper, "\n")
    replayed = one_online.run("verify", one_online.receipt, "--replay")
    assert replayed.returncode == 0, replayed


def test_a_quarantine_ends_connections_and_a_release_allows_new_ones(one_online):
    one_online.allow("raw.example.com")
    one_online.keys["identity"] = {"agent": "scout"}
    keeper = step(
        one_online,
        """
echo = connect("raw.example.com", 7)
pause(echoes(echo))
pause([has_ended(echo), echoes(connect("raw.example.com", 7))])
""",
    )
    assert tell(keeper, None) is True
    for verb in ("quarantine", "release"):
        assert one_online.run(verb, "scout").returncode == 0
    assert tell(keeper) == [True, True]
    one_online.finish(keeper, "\n")
