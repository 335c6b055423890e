"""A run's calls to its server: nothing can fake or drop an order, or flood the server."""

import contextlib
import json
import signal

import granting
import pytest
from controlling import rule, until
from fleet import Fleet, Relay, fleet, one_fleet
from jail import HOSTS, Jail
from serving import API_KEY, Database, Server
from test_fleet import IDLE, begin, claims_of, who

__all__ = ["fleet", "one_fleet"]

CALL, BULLETIN = "call", "bulletin"


def notices(jail):
    return "\n".join(it["detail"] for it in jail.events(type="net.notice"))


def test_a_sandbox_cannot_crowd_out_a_stop(one_jail, one_fleet):
    """Each held action replaces the open call, here faster than the relay answers one."""
    jail, fleet = one_jail, one_fleet
    with Relay(fleet.server) as relay:
        fleet.join(jail, relay.url)
        relay.answer = lambda it: (relay.forward(it), relay.closing.wait(0.15))[0]
        jail.keys["rules"] = [rule("approve", "tool.call", "*")]
        request = json.dumps({"request": "authorize", "action": "tool.call", "target": "x"})
        churn = (
            f"while True:\n with dial() as it:\n  it.send({request.encode()})\n  time.sleep(0.01)"
        )
        keeper, run = begin(jail, churn)
        until(lambda: len(relay.seen) > 3, "the churn")
        fleet.order(f"runs/{run}/stop")
        assert keeper.wait(15) == 124 and who(jail) == [("stop", "bob")]


@pytest.mark.parametrize("most", [1 << 20, 64 << 10])
def test_large_held_actions_cannot_block_a_stop(one_jail, one_fleet, most):
    """Proxies limit a request's size, nginx to 1 MiB unless it is told otherwise."""
    jail, fleet = one_jail, one_fleet
    with Relay(fleet.server) as relay:
        fleet.join(jail, relay.url)
        relay.answer = lambda it: (413, b"") if len(it.body) > most else relay.forward(it)
        jail.keys["rules"] = [rule("approve", "process.exec", "echo*")]
        hold = 'subprocess.Popen(["sh", "-c", "exec /bin/echo $0", "\\1" * 15000])'
        keeper, run = begin(jail, f"for _ in range(16): {hold}\n{IDLE}")
        journal = jail.state / "v1/runs" / run / "journal"
        until(lambda: journal.read_text().count('"operation":"asked"') == 16, "the holds")
        if most == 1 << 20:
            assert fleet.held(run)["text"].count("\\x01") == 15000
        else:
            until(lambda: any(len(it.body) > most for it in relay.seen), "a large call")
        fleet.order(f"runs/{run}/stop")
        assert keeper.wait(15) == 124 and who(jail) == [("stop", "bob")]
    assert max(len(it.body) for it in relay.seen if it.is_call) <= 512 << 10


def test_a_stall_is_not_taken_for_the_servers_silence(one_jail, one_fleet):
    jail, fleet = one_jail, one_fleet

    def stall(request):
        if request.is_call and claims_of(request.body)["turn"] == 1:
            until(lambda: started, "the keeper")[0].send_signal(signal.SIGSTOP)
            relay.closing.wait(2.1)
            started[0].send_signal(signal.SIGCONT)
            relay.closing.wait(0.2)
        return relay.forward(request)

    with Relay(fleet.server) as relay:
        fleet.mark("quarantine", agent=fleet.join(jail, relay.url))
        relay.answer, started = stall, []
        started.append(jail.start(*jail.words("touch", "ran")))
        assert started[0].wait(30) == 126 and not jail.has("ran")
        jail.finish(started[0])


def forgeries(relay):
    """Ways to answer a call without passing on what the server says."""
    earlier = [it for it in relay.seen if it.is_call][0]
    stranger = granting.Key()

    def edited(request):
        status, token = relay.forward(request)
        header, _, signature = token.split(b".")
        claims = granting.encode(json.dumps(claims_of(token) | {"orders": []}).encode())
        return status, b".".join([header, claims.encode(), signature])

    def signed_anew(request):
        claims = claims_of(relay.forward(request)[1]) | {"orders": []}
        return 200, stranger.token(BULLETIN, claims).encode()

    return {
        "silence": relay.silent,
        "an old bulletin": lambda _: (200, relay.first),
        "an old call": lambda _: relay.forward(earlier),
        "an edit": edited,
        "another key": signed_anew,
    }


def with_rising_limits(attempt, first):
    """A machine that stalls loses contact for real, so a failure counts only under a long limit."""
    for limit in first, 5:
        with contextlib.suppress(AssertionError):
            return attempt(limit)
    return attempt(20)


def test_no_relay_can_fake_contact(one_fleet, programs):
    with_rising_limits(lambda limit: fake_contact(one_fleet, programs, limit), 2)


def fake_contact(fleet, programs, limit):
    reasons = {
        "silence": "127.0.0.1",
        "an old bulletin": "another call",
        "an old call": "a later call",
        "an edit": "signature is wrong",
        "another key": "signed by another key",
        None: None,
    }
    with contextlib.ExitStack() as stack:
        started = {}
        for forgery in reasons:
            jail = stack.enter_context(Jail(HOSTS[0], programs))
            relay = stack.enter_context(Relay(fleet.server))
            fleet.join(jail, relay.url)
            jail.keys["max_offline_seconds"] = limit
            relay.answer = keep_first(relay)
            started[forgery] = jail, *begin(jail)
            if forgery:
                forge = forgeries(relay)[forgery]
                relay.answer = lambda it, r=relay, f=forge: f(it) if it.is_call else r.forward(it)
        for forgery, (jail, keeper, _) in started.items():
            if forgery:
                assert keeper.wait(limit + 30) == 124
                (event,) = jail.events(type="containment")
                assert (
                    event["rule"] == "max_offline_seconds" and reasons[forgery] in event["detail"]
                )
        # The run with honest contact outlives its limit.
        jail, keeper, _ = started[None]
        until(
            lambda: keeper.poll() is not None or sum(it.is_call for it in relay.seen) > 7,
            "more than five calls",
            limit + 30,
        )
        assert keeper.poll() is None and jail.finish(keeper, "\n").returncode == 0


def keep_first(relay):
    def answer(request):
        status, body = relay.forward(request)
        if request.is_call and not hasattr(relay, "first"):
            relay.first = body
        return status, body

    return answer


@pytest.mark.parametrize("to_the_end", [True, False])
def test_a_withheld_order_shows_in_the_receipt(one_jail, one_fleet, to_the_end):
    jail, fleet = one_jail, one_fleet

    def withhold(request):
        if not request.is_call or (claims_of(request.body)["state"] == "ended" and not to_the_end):
            return relay.forward(request)
        return (
            relay.forward(request) if claims_of(request.body)["turn"] == 1 else relay.out(request)
        )

    with Relay(fleet.server) as relay:
        agent = fleet.join(jail, relay.url)
        relay.answer = withhold
        keeper, run = begin(jail)
        fleet.mark("sever", agent=agent)
        assert jail.finish(keeper, "\n").returncode == 0
    told = "ended without signed contact" if to_the_end else "after the run was over: sever, by bob"
    assert told in notices(jail)
    assert fleet.control(run)["orders"][0]["status"] == ("pending" if to_the_end else "missed")


def test_a_policy_that_wants_contact_starts_nothing_without(one_jail, one_fleet):
    jail = one_jail
    jail.keys["max_offline_seconds"] = 1
    done = jail.exec("touch", "ran")
    assert done.returncode == 125 and "policy.yaml:2: max_offline_seconds" in done.stderr
    one_fleet.join(jail)
    jail.flags += ["--cloud-server-key", granting.key(jail)[1]]

    def attempt(limit):
        jail.keys["max_offline_seconds"] = limit
        assert jail.exec("touch", "ran").returncode == 126
        assert "signed by another key" in jail.events(type="command.start")[0]["detail"]

    with_rising_limits(attempt, 1)
    assert not jail.has("ran")


def call(fleet, signer, run, kind=CALL, **changes):
    claims = {"ver": 1, "run": run, "turn": 5, "nonce": "n", "wait_ms": 0, "state": "running"}
    claims |= {"agent": "a", "links": [], "edition": "", "obeyed": 0, "failures": [], "holds": []}
    token = signer.token(kind, claims | changes)
    return fleet.server.post("/api/v1/control", token, key=fleet.ingest)


def hold_of(number, **changes):
    hold = {"id": f"{number:016x}", "action": "tool.call", "target": "t", "text": "t"}
    hold |= {"digest": "0" * 64, "policy": "0" * 64, "left_ms": 60000, "needed": 1}
    return hold | {"approvable": False} | changes


def test_no_sender_can_overfill_the_queue_or_the_list_of_runs(scene):
    with Server(scene, Database("sqlite", scene.root), key=API_KEY) as server:
        fleet, name = Fleet(scene, server, server), "n" * 4096
        hold = hold_of(0, text="t" * (128 << 10), target=name, rule=name)
        names = dict.fromkeys(["agent", "principal", "repository"], name)
        run = "20260101-000000-000-00000000"
        assert call(fleet, granting.Key(), run, holds=[hold], **names).status == 200

        def copy(table, count, columns):
            server.database.sql(
                f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
                f" INSERT INTO {table} SELECT '1-' || i, {columns} FROM n, {table}"
            )

        server.database.sql("UPDATE control_runs SET due = due + 600000")
        held = "action, target, text, digest, policy, rule, needed, approvable, asked, expires"
        copy("control_holds", 200, f"run, turn, {held}")
        listed, cursor = [], "0-"
        while cursor:
            page = server.get(f"/api/v1/approvals?limit=200&cursor={cursor}").json
            listed, cursor = listed + [held["id"] for held in page["approvals"]], page["next"]
        assert len(set(listed)) == len(listed) == 201
        copy("control_runs", 8200, "signer, turn, state, heard, due, 0, agent, NULL, NULL, NULL")
        last = "20260102-000000-000-00000000"
        assert call(fleet, granting.Key(), last).status == 200
        fleet.mark("sever", agent="a")
        assert [it["kind"] for it in fleet.control(last)["orders"]] == ["sever"]


def test_bad_calls_and_marks_are_refused(fleet):
    key, run = granting.Key(), "20260101-000000-000-0000beef"

    def status(signer=key, **changes):
        return call(fleet, signer, **{"run": run} | changes).status

    assert [status(), status(), status(turn=4), status(granting.Key(), turn=6)] == [200] + [409] * 3
    for change in (
        {"kind": BULLETIN},
        {"ver": 2},
        {"run": "../" + run[3:]},
        {"wait_ms": 10**6},
        {"state": "gone"},
        {"agent": "a" * 5000},
        {"links": ["x"]},
        {"holds": [{}]},
        {"failures": [{"number": 1, "reason": ""}] * 17},
        {"holds": [hold_of(1, target="t" * 4097)]},
        {"holds": [hold_of(number, text="t" * 70000) for number in (1, 2)]},
        {"holds": [hold_of(1, more=1)]},
        {"more": 1},
    ):
        assert status(turn=6, **change) == 422, str(change)[:80]
    assert status(turn=6, nonce="n" * (400 << 10)) == 413
    for costly in b"[" * 2000 + b"]" * 2000, b"[" + b"{}," * 20000 + b"0]":
        token = granting.encode(b'{"a":' + costly + b"}") + ".."
        reply = fleet.server.post("/api/v1/control", token)
        assert reply.status == 422 and "nests too deep, or has too many" in reply.json["error"]
    assert fleet.server.post("/api/v1/control", b"a.b.c").status == 422
    for body in {"agent": ""}, {"agent": "a\nb"}, {"agent": 1}, {"agent": "a", "grant": "b"}:
        assert fleet.order("containment/quarantine", **body).status == 400
    assert fleet.order("containment/revoke", grant="worker").status == 400
