"""`policy learn` and `policy unused` on made-up runs that used the network."""

import shutil

from learning import learn, left_out, unused
from made_runs import event, record, refusal
from network_policies import FACTS

pytest_plugins = "lab_fixtures"


def connect(target, **members):
    return event("net.connect", target, **{"rule": "network.allowed_domains"} | members)


def audited(target, rule="allow_network", kind="net.connect"):
    return refusal(kind, target, rule, "AS007", waived=True)


def request(url, method="GET", **members):
    return event("http.request", url, method=method, rule="network.allowed_domains", **members)


RUN = [
    audited("a.test", kind="net.lookup"),
    audited("a.test:443"),
    connect("b.test:8443"),
    connect("b.test:8443", address="10.0.0.7", facts=FACTS["again"]),
    request("https://b.test:8443/v1/a", credentials=["KEY"]),
    connect("93.184.216.34:53"),
    connect("127.0.0.1:5432", rule="network.host_ports"),
    connect("/run/agent", rule="network.host_sockets", pattern="$AGENT"),
    connect("127.0.0.1:4000", rule="builtin.own"),
    refusal("net.connect", "127.0.0.1:4001", "builtin.host_port"),
    audited("127.0.0.1:2375", "builtin.host_port"),
    audited("/run/docker.sock", "builtin.host"),
    audited("169.254.169.254:80"),
    audited("denied.test:443", "network.denied_domains"),
    refusal("net.lookup", "refused.test", "network.allowed_domains", "AS007"),
    audited("x\nmode: audit:1"),
]


def test_hosts_are_learnt_with_their_ports_and_nothing_private(scene):
    record(scene, RUN)
    answer = learn(scene)
    assert answer["policy"]["allow_network"] is True
    assert answer["policy"]["network"] == {
        "allowed_domains": ["a.test:443", "b.test:8443"],
        "allowed_addresses": ["93.184.216.34:53"],
        "host_ports": ["5432"],
        "host_sockets": ["$AGENT"],
    }
    private = ["10.0.0.7:8443", "127.0.0.1:2375", "/run/docker.sock", "169.254.169.254:80"]
    assert left_out(answer) == {("connect", target): ["private"] for target in private} | {
        ("authenticate", "KEY b.test:8443"): ["secrets"],
        ("connect", "denied.test:443"): ["refused"],
        ("resolve", "refused.test"): ["refused"],
        ("connect", "x\nmode: audit:1"): ["fixed"],
    }


def test_the_rest_is_learnt_on_request(scene):
    record(scene, RUN)
    network = learn(scene, "--include", "private,secrets,refused", "last")["policy"]["network"]
    assert network["allowed_domains"][2:] == ["denied.test:443", "refused.test"]
    assert network["private_addresses"] == ["10.0.0.7:8443"]
    assert network["host_ports"] == ["2375", "5432"]
    assert network["credentials"] == [{"env": "KEY", "hosts": ["b.test:8443"]}]


def test_the_extended_policy_keeps_its_denials_and_loses_what_was_not_used(scene):
    network = {"denied_domains": ["a.test"], "host_ports": [1]}
    base = scene.policy(allow_network=True, network=network)
    record(scene, [connect("a.test:443"), connect("b.test:443")])
    answer = learn(scene, "--extends", base, "last")
    assert answer["policy"]["network"] == {"allowed_domains": ["b.test:443"], "host_ports": []}
    assert list(left_out(answer)) == [("connect", "a.test:443")]
    record(scene, [])
    assert learn(scene, "--extends", base, "last")["policy"]["allow_network"] is False
    assert "allow_network" not in learn(scene)["policy"]


def test_unused_network_entries(scene):
    record(scene, [*RUN, request("https://a.test/ms/-/ms-1.0.0.tgz")])
    network = {
        "allowed_domains": ["a.test", "b.test:8443", "c.test"],
        "denied_domains": ["*.test", "!a.test", "!b.test", "!c.test"],
        "private_addresses": ["10.0.0.0/8", "192.168.0.0/16"],
        "allowed_ports": [443, 8443],
        "rules": [{"host": "b.test", "methods": method} for method in ["GET", "PUT"]],
        "credentials": [{"env": name, "hosts": "b.test"} for name in ["KEY", "OTHER"]],
        "host_ports": [5432, 6379],
        "ca_file": str(scene.put("ca.crt", "not a policy")),
    }
    keys = {"packages": {"npm": ["ms", "left-pad"]}, "denied_paths": ["!.env"]}
    assert unused(scene, scene.policy(allow_network=True, network=network, **keys)) == [
        *["!.env", "c.test", "!c.test", "192.168.0.0/16", "8443"],
        *['{"host": "b.test", "methods": "PUT"}', "OTHER", "6379", "left-pad"],
    ]


def test_what_a_sub_agent_did_is_learnt_with_its_parent(one_jail):
    one_jail.put("notes.txt", "a")
    done = one_jail.sh(f"{one_jail.program} exec -- cat notes.txt")
    assert done.stdout == "a", done.stderr
    answer = learn(one_jail, one_jail.receipt)
    assert len(answer["runs"]) == 2
    assert "./notes.txt" in answer["policy"]["allowed_paths_read"]
    shutil.rmtree(one_jail.state / "v1/runs" / answer["runs"][1]["id"])
    alone = one_jail.run("policy", "learn", one_jail.receipt)
    assert (alone.returncode, "is not here" in alone.stderr) == (3, True)


def test_a_policy_learnt_from_an_audit_lets_the_same_requests_through(one_online):
    one_online.keys["mode"] = "audit"
    command = one_online.script("curl -fsS -o /dev/null https://$1/hello")
    assert one_online.exec(*command, "api.example.com").stdout == ""
    answer = learn(one_online)
    assert answer["policy"]["network"] == {"allowed_domains": ["api.example.com:443"]}
    assert unused(one_online, answer["file"]) == []
    for host, works in [("api.example.com", True), ("api.example.com:8443", False)]:
        done = one_online.run("exec", "--policy", answer["file"], "--", *command, host)
        assert (done.returncode == 0, "allowed_domains" in done.stderr) == (works, not works)
