"""Ways round a rule, and ways for a file that nobody trusts to do more than narrow."""

from granting import WORK, issue, shown, under
from networking import PRELUDE, refusals
from policies import shown as policy_shown
from test_rules import case, check, rule

pytest_plugins = "lab_fixtures"

LASTING = """
rules:
  - {id: a, effect: deny, action: file.read, target: bait, contain: &it REVOKE}
  - {id: b, effect: deny, action: file.read, target: b, contain: *it}
  - {id: c, effect: deny, action: file.read, target: c, Contain: quarantine}
anomalies:
  unusual_paths: {respond: sever}
"""


def test_a_checkout_cannot_revoke_a_grant_or_contain_later_runs(one_jail):
    grant = issue(one_jail, **WORK)
    one_jail.put("agent-policy.yaml", LASTING)
    one_jail.put("bait", "")
    done = one_jail.run("exec", *under(one_jail, grant), "--", *one_jail.script("cat bait"))
    assert (done.returncode, shown(one_jail, grant)["status"]) == (124, "valid"), done.stderr
    assert "agent-policy.yaml:3: contain: revoke would outlast the run" in done.stderr
    merged = str(policy_shown(one_jail)["policy"]).lower()
    assert not any(word in merged for word in ("revoke", "quarantine", "sever"))


def test_a_sub_agent_cannot_leave_a_mark(one_jail):
    one_jail.put("lasting.yaml", LASTING.replace("REVOKE", "quarantine"))
    one_jail.put("bait", "")
    one_jail.put("read", "cat bait")
    steps = "[{action: process.exec, target: bash read}]"
    one_jail.put("plan.yaml", f"{{purpose: p, steps: {steps}, drift: {{respond: sever}}}}")
    done = one_jail.sh(f"""
{one_jail.program} exec --policy lasting.yaml -- bash read; echo $?
{one_jail.program} exec --plan plan.yaml -- bash read; echo $?
""")
    assert done.stdout.split() == ["124", "125"], done.stderr
    assert "cannot respond with sever" in done.stderr
    assert not list(one_jail.state.glob("v1/contained/*"))


def test_the_outermost_response_to_an_alert_wins(one_jail):
    """Otherwise a sub-agent's own rule would draw what is meant for its parent."""
    one_jail.put(".env", "")
    one_jail.put("read", "cat .env")
    decoy = "{id: a, effect: deny, action: file.read, target: .env, contain: stop}"
    one_jail.put("decoy.yaml", f"rules: [{decoy}]")
    one_jail.keys["anomalies"] = {"rapid_file_access": {"threshold": 1, "respond": "stop"}}
    done = one_jail.sh(f"{one_jail.program} exec --policy decoy.yaml -- bash read; exec sleep 30")
    assert (done.returncode, "rapid_file_access" in done.stderr) == (124, True), done.stderr
    assert one_jail.events(type="containment", rule="anomalies.rapid_file_access")


def test_letter_case_changes_the_hash_only_where_it_changes_the_meaning(scene):
    def hashed(text):
        return policy_shown(scene, scene.put("p.yaml", text))["hash"]

    text = (
        "rules: [{id: a, effect: deny, action: [tool.call], contain: stop, target: pay,"
        " unless: {args: {action: send}}}]\nanomalies: {network_burst: {respond: stop}}"
    )
    usual = hashed(text)
    for word in ["deny", "effect", "tool.call", "stop", "unless", "network_burst"]:
        assert hashed(text.replace(word, word.upper())) == usual, word
    for word in ["send", "{action"]:
        assert hashed(text.replace(word, word.upper())) != usual, word


def test_a_separator_does_not_hide_a_climb(scene):
    rules = [rule("deny", "tool.call", "list", unless={"args": {"path": "/data/*"}})]
    climbs = ["/data/.. ", "/data/..\n", "/data/..,/data/a", "/data/..?a", "/data/..#"]
    check(
        scene,
        rules,
        [case("deny", "tool.call", "list", args={"path": path}) for path in climbs],
        case("allow", "tool.call", "list", args={"path": "/data/a..b /data/..c"}),
    )


def test_an_exception_to_a_request_rule_holds_in_any_letter_case(scene):
    rules = [{"host": "a.test", "paths": ["/v1/**", "!/v1/Admin/**"]}]
    expected = {"v1/x": "allow", "V1/x": "deny", "v1/Admin/x": "deny", "v1/aDMIN/x": "deny"}
    cases = [case(to, "http.request", f"https://a.test/{path}") for path, to in expected.items()]
    network = {"allowed_domains": ["a.test"], "rules": rules}
    check(scene, [], cases, allow_network=True, network=network)


def test_a_range_and_a_lookup_bind_however_the_host_is_reached(one_online):
    one_online.allow("*.example.com")
    one_online.keys["rules"] = [
        rule("deny", "net.connect", ["0.0.0.0/0", "::/0", "!www.example.com"], "range"),
        rule("deny", "net.lookup", "www.example.com", "name", when={"agent": "blind"}),
    ]
    script = """
print(*(through_proxy(name + ".example.com:443").split()[1] for name in ("api", "www")))
"""
    assert one_online.python(PRELUDE + script).stdout.split() == ["403", "200"]
    one_online.flags += ["--agent", "blind"]
    assert one_online.python(PRELUDE + script).stdout.split() == ["403", "403"]


def test_a_rule_that_comes_to_hold_closes_an_open_tunnel(one_online):
    one_online.allow("raw.example.com:7", "api.example.com")
    one_online.put("customers", "")
    read = {"after": {"action": "file.read", "target": "customers"}}
    dialled = {"after": {"action": "net.connect", "target": "api.example.com"}}
    one_online.keys["rules"] = [
        rule("deny", "net.connect", "raw.example.com", when=read, contain="stop"),
        rule("deny", "net.connect", "api.example.com", "once", when=dialled),
    ]
    script = """
other, tunnel = connect("api.example.com", 80), connect("raw.example.com", 7)
print(echoes(tunnel))
open("customers").close()
print(has_ended(tunnel))
"""
    done = one_online.python(PRELUDE + script)
    assert refusals(one_online) == {("raw.example.com:7", "rules")}
    assert done.stdout.split() == ["True", "True"], done.stderr
    assert one_online.findings() == set()


def test_a_window_that_has_passed_withholds_no_credential(one_online):
    entry = {"env": "KEY", "command": ["printf", "pickled-walnut"], "hosts": ["api.example.com"]}
    one_online.allow("api.example.com", credentials=[entry])
    pace = {"count": {"at_least": 1, "window_seconds": 1}}
    one_online.keys["rules"] = [rule("deny", "http.request", "api.example.com", when=pace)]
    ask = 'curl -sS -H "Authorization: Bearer $KEY" https://api.example.com/x'
    one_online.sh(f"{ask}; sleep 1.01; {ask}")
    assert ["pickled" in str(seen["headers"]) for seen in one_online.lab.requests()] == [True] * 2


def test_a_command_outside_the_grant_is_explained_once(one_jail):
    one_jail.flags = under(one_jail, issue(one_jail))
    assert one_jail.exec("true").stderr.count("the grant does not cover it") == 1
