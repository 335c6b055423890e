"""How the events of the network and of authority are reported."""

import json
import re

import pytest
from made_runs import command, event, process, record, refusal
from test_reports import HOSTILE, ORIGIN, said, show

HOST = "api.example.com:443"
AGAIN = 1 << 25
CHILD = "20260101-000000-000-0123abcd"
IDENTITY = {
    "principal": {"name": "alice", "proof": "oidc"},
    "agent": {"name": "worker", "proof": "claimed"},
    "lineage": "planner/worker",
    "voucher": "https://id.example.com",
}
RULE = {"rule": "rules", "pattern": "ask-first"} | ORIGIN
CALLER = {"pid": 3, "program": "/bin/curl", "program_sha256": "ef" * 32}
TRAFFIC = [
    *process(3, 2, "curl"),
    event("net.lookup", "api.example.com", **CALLER),
    event("net.connect", HOST, **CALLER),
    event("net.connect", HOST, facts=AGAIN, address="192.0.2.7", protocol="tls", **CALLER),
    event(
        "http.request", "https://api.example.com/v1", method="GET", credentials=["KEY"], **CALLER
    ),
    event("net.close", HOST, 3, cause=7, sent_bytes=900, received_bytes=2_500_000),
]
EVERYTHING = command(
    ["sh"],
    [
        *TRAFFIC,
        event("tool.call", "email.send", decision="approve", args_sha256="ab" * 32, **RULE),
        event("approval", "email.send", operation="asked", cause=11),
        event("approval", "email.send", operation="given", cause=11, approver="bob"),
        event("tool.call", "email.send", facts=1 << 23, cause=11, **RULE),
        event("app.call", "notes.add"),
        event("http.request", "http://[2001:db8::1]:8080/", method="PROPFIND"),
        event("net.notice", "UDP", detail="it cannot leave"),
        event("policy.reload", "p.yaml", operation="applied", policy_hash="12" * 32, revision=1),
        refusal("net.lookup", "example.org", "network.allowed_domains", "AS007", revision=1),
        event("policy.reload", "p.yaml", operation="rejected", detail="p.yaml:2: unknown key"),
        event("anomaly", "anomalies.network_burst", rule="anomalies.network_burst", cause=19)
        | {"finding": "AS013", "detail": "31 in 30 s"},
        event("drift", "x", rule="plan.drift", finding="AS012", cause=19),
        event("child.start", CHILD, agent="planner/worker/tester", argv=["pytest"]),
        event("child.end", CHILD, exit_code=3, root="34" * 32),
        refusal("grant.refused", "old.grant", "grant", "AS010", detail="it has expired"),
        event("containment", "worker", operation="quarantine", detail="by hand"),
    ],
)


def test_hosts_are_folded_into_one_line(scene):
    assert said(scene, TRAFFIC) == [
        f"reached {HOST} (1 connection, 1 request, 900 B out, 2.5 MB in)"
    ]
    many = [event("net.connect", f"h{n % 6}.example.com:80") for n in range(9)]
    (line,) = said(scene, many)
    assert line.endswith("h3.example.com:80 and 2 more (9 connections)")
    assert said(scene, [event("net.lookup", "a.example"), event("tool.call", "search")]) == []


def test_a_name_whose_address_is_refused_is_not_reached(scene):
    again = {"facts": AGAIN, "address": "10.0.0.1"}
    events = [
        event("net.connect", HOST),
        refusal("net.connect", HOST, "builtin.address", "AS007", **again),
    ]
    refused, advice = said(scene, events)
    assert refused.startswith(f"refused to connect to {HOST}")
    assert advice.endswith('add "10.0.0.1" to network.private_addresses')


def test_a_host_that_is_down_or_a_visitor_is_not_reached(scene):
    down = event("net.notice", HOST, cause=1, detail=f"cannot reach {HOST}: refused")
    down["operation"] = "unreachable"
    visitor = event("net.connect", "127.0.0.1:80", rule="builtin.own", facts=1 << 4)
    events = [event("net.connect", HOST), down, visitor]
    assert said(scene, events) == [f"network: cannot reach {HOST}: refused"]
    assert said(scene, [*events, down, events[0]])[0] == f"reached {HOST} (2 connections)"


def test_what_befell_sub_agents_is_told_by_their_parent(scene):
    more = {"argv": ["sh"], "imposed": True, "detail": "it asks for too much"}
    events = [
        refusal("child.start", "greedy", "grant", "AS010", **more),
        event("child.end", CHILD, agent="kid", exit_code=0, finding="AS006"),
        event("child.end", CHILD, agent="quiet", exit_code=0),
    ]
    refused, _, found, pointer = said(scene, events)
    assert refused.startswith("refused to start sub-agent greedy: it asks for too much [AS010")
    assert found.startswith("there were findings in the run of sub-agent kid [AS006")
    assert pointer == f"  that is the gravest; see 'agent-sandbox show {CHILD}'"


def test_no_entry_is_offered_for_a_place_that_holds_credentials(scene):
    layout = {"workspace": "/work", "home": "/home/a"}
    for name, offered in [(".ssh", False), (".aws/config", False), ("notes", True)]:
        refused = refusal("file.write", f"/home/a/{name}", "allowed_paths_write", "AS002")
        assert ("to allow it, add" in said(scene, [refused], layout=layout)[1]) == offered


def test_the_closing_lines_tell_all_that_befell_a_run(scene):
    lines = said(scene, EVERYTHING)
    assert lines[1:6] == [
        "approval was given for email.send, by bob",
        "network: UDP: it cannot leave",
        "reloaded p.yaml",
        "kept the old rules, and not those of p.yaml: p.yaml:2: unknown key",
        "quarantined worker: by hand",
    ]
    starts = [
        "nothing ran: it has expired [AS010",
        "noticed anomalies.network_burst: 31 in 30 s [AS013",
        "drifted from the plan, at x [AS012",
        "refused to look up example.org [AS007",
    ]
    assert all(any(line.startswith(start) for line in lines) for start in starts), lines


def test_containment_is_told_however_many_notices_came_first(scene):
    notices = [event("net.notice", f"n{n}") for n in range(300)]
    lines = said(scene, [*notices, event("containment", "run", operation="stop")])
    assert lines[6] == "stopped run" and lines[7].startswith("and 294 more notices: see")


def test_one_piece_of_advice_covers_several_hosts(scene):
    names = ["a.example:443", "a.example:80", "b.example:8443", "[2001:db8::1]:22", "$(id):1"]
    lines = said(scene, [refusal("net.connect", name, "allow_network", "AS007") for name in names])
    assert lines[1].endswith(
        "to allow them, run with --allow-host a.example --allow-host b.example:8443"
        " --allow-host '[2001:db8::1]:22'"
    )


@pytest.mark.parametrize(
    ("network", "action", "target"),
    [
        ({"denied_domains": ["*.example.org"]}, "net.connect", "a.example.org:443"),
        ({"denied_addresses": ["8.0.0.0/8"]}, "net.connect", "8.1.2.3:443"),
        ({"blocked_protocols": ["http"]}, "net.connect", "example.org:80"),
        ({"allowed_domains": ["example.com"]}, "net.lookup", "example.org"),
        ({"allowed_domains": ["example.com"]}, "net.connect", "example.org:8443"),
        ({"allowed_ports": [443]}, "net.connect", "example.com:8443"),
        ({"allowed_domains": ["example.com"]}, "net.connect", "10.1.2.3:443"),
        ({"allowed_domains": ["example.com"]}, "net.connect", "127.0.0.1:5432"),
        (
            {"rules": [{"host": "a.example", "paths": ["/v1"]}]},
            "http.request",
            "https://a.example/*",
        ),
    ],
)
def test_following_the_advice_allows_the_destination(one_jail, network, action, target):
    """`authorize` only asks, so nothing is looked up or dialled."""
    ask = [one_jail.program, "authorize", "--action", action, "--target", target]
    one_jail.keys |= {"allow_network": True, "network": network, "fail_on": "none"}
    refused = one_jail.exec(*ask)
    assert refused.returncode == 1, refused.stderr
    if option := re.search(r"run with (--allow-host) (\S+)", refused.stderr):
        one_jail.flags = option.groups()
    else:
        entry, key = re.search(r"add (.+) to network\.(\w+)", refused.stderr).groups()
        entry = re.sub(r"\[([A-Z]+)]", r'["\1"]', re.sub(r"(\w+): ", r'"\1": ', entry))
        network[key] = [*network.get(key, []), json.loads(entry)]
    assert one_jail.exec(*ask).returncode == 0


def test_the_tree_shows_contacts_and_child_runs(scene):
    text = show(scene, EVERYTHING, identity=IDENTITY, parent=CHILD)
    assert "principal  alice (proven by an ID token from https://id.example.com)\n" in text
    assert "agent      planner/worker (claimed, not proven)\n" in text
    assert f"approvers  bob\nparent     {CHILD}\n" in text
    assert (
        f"├─ curl\n│    @ connected to {HOST}\n"
        "│    @ sent GET https://api.example.com/v1, with KEY\n"
        f"└─ sub-agent planner/worker/tester: pytest  [run {CHILD}]  (exit 3)\n"
    ) in text
    assert f"agent planner/worker, for alice, child of {CHILD})" in scene.run("runs").stdout
    (run,) = json.loads(scene.run("runs", "--json").stdout)["runs"]
    assert (run["principal"], run["agent"], run["parent"]) == ("alice", "planner/worker", CHILD)

    shown = json.loads(scene.run("show", "last", "--json").stdout)
    use = {"connections": 1, "requests": 1, "sent_bytes": 900, "received_bytes": 2_500_000}
    assert shown["hosts"] == [{"host": HOST} | use] and len(shown["notices"]) == 5
    assert [each["run"] for each in shown["processes"] if "run" in each] == [CHILD]


def test_every_event_names_its_principal_unless_there_is_none(scene):
    named = record(scene, EVERYTHING, identity=IDENTITY).load()["events"]
    assert {each["principal"] for each in named} == {"alice"}
    assert {each["agent"] for each in named} == {"planner/worker", "planner/worker/tester"}
    assert not any({"principal", "agent", "chain"} & set(e) for e in record(scene).load()["events"])


def test_show_tells_who_authorised_one_event(scene):
    text = show(scene, EVERYTHING, "--event", "email.send", identity=IDENTITY)
    for line in [
        "event      14, tool.call email.send",
        "outcome    allowed",
        'decision   allow, by rules "ask-first" (policy.yaml:7)',
        f"policy     default 1, {'cd' * 32}",
        "related    11, tool.call email.send: escalated",
        "related    13, approval given email.send, by bob",
    ]:
        assert line in text.splitlines()
    answer = json.loads(scene.run("show", "last", "--event", "19", "--json").stdout)
    assert (answer["outcome"], answer["policy_hash"]) == ("blocked", "12" * 32)
    assert [each["type"] for each in answer["related"]] == ["anomaly", "drift"]
    assert answer["event"] == json.loads((scene.root / "receipt.json").read_text())["events"][19]
    for options, cause in [
        (["999"], "events go from 0 to"),
        (["nothing"], "no action of the run has the target"),
        (["1", "--format", "sarif"], "text or json"),
    ]:
        done = scene.run("show", "last", "--event", *options)
        assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_markdown_and_sarif_cover_the_new_events(scene):
    markdown = show(scene, EVERYTHING, "--format", "markdown", identity=IDENTITY)
    assert "- Principal: `alice (proven" in markdown and "- `reloaded p.yaml`\n" in markdown
    assert f"### Hosts reached\n\n- `{HOST}`: 1 connection" in markdown
    (run,) = json.loads(scene.run("show", "last", "--format", "sarif").stdout)["runs"]
    messages = {result["ruleId"]: result["message"]["text"] for result in run["results"]}
    assert set(messages) == {"AS007", "AS010", "AS012", "AS013"}
    assert "--allow-host example.org" in messages["AS007"]
    assert run["properties"]["principal"] == "alice"


def test_ocsf_gives_each_new_event_its_class_and_lineage(scene):
    text = show(scene, EVERYTHING, "--format", "ocsf", identity=IDENTITY)
    lines = [json.loads(line) for line in text.splitlines()][6:-2]
    assert [(e["type_uid"], e["disposition_id"], e["unmapped"].get("outcome")) for e in lines] == [
        (400301, 1, "allowed"),
        (400101, 1, "allowed"),
        (400106, 1, "allowed"),
        (400203, 1, "allowed"),
        (400102, 1, "allowed"),
        (600399, 14, "escalated"),
        (300301, 14, "escalated"),
        (300301, 8, "allowed"),
        (600399, 8, "allowed"),
        (600399, 1, "allowed"),
        (400299, 1, "allowed"),
        (400199, 1, "allowed"),
        (300403, 1, "allowed"),
        (400301, 2, "blocked"),
        (300403, 25, "blocked"),
        (200401, 15, None),
        (200401, 15, None),
        (600203, 1, "allowed"),
        (600204, 1, "allowed"),
        (300301, 26, "blocked"),
        (700101, 3, "blocked"),
    ]
    assert {e["actor"]["user"]["name"] for e in lines} == {"alice"}
    assert lines[2]["dst_endpoint"] == {
        "hostname": "api.example.com",
        "ip": "192.0.2.7",
        "port": 443,
    }
    assert lines[2]["actor"]["process"]["file"]["hashes"][0]["value"] == "ef" * 32
    assert lines[4]["traffic"] == {"bytes_out": 900, "bytes_in": 2_500_000}
    assert [lines[n]["policy"]["uid"] for n in (0, 13)] == ["cd" * 32, "12" * 32]


def test_agent_text_is_inert_in_the_new_reports(scene):
    rules = ["network.rules", "network.denied_domains", "builtin.address", "allowed_tools"]
    more = {"pattern": HOSTILE, "address": HOSTILE, "method": HOSTILE}
    events = [
        event("net.connect", HOSTILE),
        event("http.request", HOSTILE, method=HOSTILE, credentials=[HOSTILE]),
        event("approval", HOSTILE, operation="given", approver=HOSTILE, detail=HOSTILE),
        event("child.start", HOSTILE, agent=HOSTILE, argv=[HOSTILE]),
        *(refusal("http.request", f"https://a/{HOSTILE}", rule, "AS007", **more) for rule in rules),
    ]
    identity = {"principal": {"name": HOSTILE, "proof": "oidc"}, "voucher": HOSTILE}
    markdown = show(scene, command(["sh"], events), "--format", "markdown", identity=identity)
    prose = re.sub(r"`[^`\n]+`", "", re.sub(r"(?ms)^```text\n.*?^```$", "", markdown))
    assert markdown.count("Pwned") > 20 and "Pwned" not in prose and "`" not in prose
    for words in [["show", "last"], ["show", "last", "--event", "6"], ["runs"]]:
        text = scene.run(*words).stdout
        assert "Pwned" in text and not re.search(r"(?m)##\[|^\s*::|\x1b", text)
