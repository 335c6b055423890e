"""Loading, merging and trusting the keys of `network`, `packages` and `identity`."""

import json

import pytest
from policies import refusal, shown
from scene import Scene

FULL = """\
allow_network: true
network:
  allowed_domains: [api.example.com, "*.example.org"]
  denied_domains: [uploads.example.org]
  allowed_ports: [443, 80]
  blocked_protocols: [ftp, ssh]
  max_payload_bytes: 5MB
  hosts: {api.example.com: 127.0.0.1}
  ca_file: company-ca.crt
  rules: [{host: api.example.com, methods: [GET], paths: ["/v1/**"], binaries: [/usr/bin/curl]}]
  credentials: [{env: API_KEY, hosts: [api.example.com], file: ~/key}]
packages: {npm: ["left-pad@1.3.0"], pypi: ["requests==2.32.3"]}
identity: {trusted_keys: [keys/a.pub], key_set: "https://example.com/keys"}
"""

MISTAKES = {
    "allowed_domains: [https://a.test/]": "not a URL",
    "allowed_domains: [a.test/v1]": "paths go under network.rules",
    "allowed_domains: [.a.test]": 'start it with "*."',
    "allowed_domains: ['a*.test']": "only for leading labels",
    "allowed_domains: [bücher.test]": "xn--",
    "allowed_domains: ['a.test b.test']": "this is no host",
    "allowed_domains: ['a.test:https']": "a port of 1 to 65535",
    "allowed_domains: ['!a.test']": "denied_ list",
    "allowed_domains: a.test": "write a list, such as [example.com",
    "allowed_domains:": "[] to allow nothing",
    "allowed_hosts: [a.test]": "did you mean 'allowed_",
    "allowed_addresses: [10.0.0.1/8]": "write 10.0.0.0/8",
    "allowed_addresses: [10.0.0.0/33]": "0 to 32",
    "denied_addresses: [a.test]": "an address or a range",
    "allowed_ports: [0]": "1 to 65535",
    "allowed_ports: [443.5]": "1 to 65535",
    "allowed_ports: [8.000]": "1 to 65535",
    "allowed_ports: [.0]": "1 to 65535",
    "allowed_ports: [80-90.0]": "1 to 65535",
    "host_ports: [90-80]": "a range such as",
    "blocked_protocols: [gopher]": "one of: ftp, ssh",
    "max_connections: 0": "would allow nothing",
    "hosts: [a.test]": "write keys and values",
    "hosts: {a.test: b.test}": "needs one address",
    "hosts: {'*': 10.0.0.1}": "cannot be given an address",
    "proxy: http://me:walnut@a.test:1": "takes no password",
    "proxy: socks5://a.test:1": "http://HOST:PORT",
    "host_sockets: [a.sock]": "absolute path",
    "publish: ['0.0.0.0:80:80']": "HOSTPORT:PORT",
    "rules: [a.test]": "must be keys and values",
    "rules: [{methods: [GET]}]": "needs 'host'",
    "rules: [{host: a.test, method: GET}]": "did you mean 'methods'",
    "rules: [{host: a.test, methods: []}]": "methods is empty",
    "rules: [{host: a.test, methods: }]": "methods has no value",
    "rules: [{host: a.test, methods: GET POST}]": "one method to an entry",
    "rules: [{host: a.test, paths: [v1]}]": "with a slash",
    "rules: [{host: a.test, paths: ['/a?b=c']}]": "remove the query",
    "rules: [{host: a.test, paths: ['!/a']}]": "starts with an exception",
    "rules: [{host: a.test, binaries: [curl]}]": "absolute path",
    "rules: [{host: a.test, binaries: [{sha256: ab}]}]": "64 hex digits",
    'rules: [{host: "a.test\\u200b"}]': "invisible character",
    "credentials: [{env: A}]": "needs 'hosts'",
    "credentials: [{env: sk-walnut, hosts: a.test}]": "a variable's name",
    "credentials: [{env: A, hosts: a.test, value: walnut}]": "unknown key 'value'",
    "credentials: [{env: A, hosts: ['*']}]": "anyone could be sent",
    "credentials: [{env: A, hosts: ['*.com']}]": "anyone could be sent",
    "credentials: [{env: A, hosts: a.test, file: a, command: b}]": "several sources",
    "credentials: [{env: A, hosts: a.test, header: 'A: walnut'}]": "name alone",
    "credentials: [{env: A, hosts: a.test}, {env: A, hosts: b.test}]": "join their hosts",
}
PACKAGE_MISTAKES = {
    "npm: [a@^1.0.0]": "ranges are not read",
    "npm: [a==1.0]": "NAME@VERSION",
    "npm: [a@latest]": "NAME@VERSION",
    "npm: ['@scope']": "NAME@VERSION",
    "pypi: [a@1.0]": "NAME==VERSION",
    "pypi: [a==1.0 sha256:ab]": "only hashes may follow",
    f"pypi: [a sha256:{'ab' * 32}]": "belongs to one release",
    "npm_registry: npm.test": "starts with https://",
    "npm_registry: https://me:walnut@npm.test": "network.credentials",
}


def test_each_mistake_is_named_with_its_line_and_no_secret(scene):
    for section, mistakes in [("network", MISTAKES), ("packages", PACKAGE_MISTAKES)]:
        for text, words in mistakes.items():
            said = refusal(scene, "check", scene.put("p.yaml", f"{section}:\n  {text}\n"))
            assert "p.yaml:2: " in said and words in said and "walnut" not in said, (text, said)


def test_what_is_shown_loads_elsewhere_to_the_same_hash(scene):
    file = scene.put("conf/policy.yaml", FULL)
    first = shown(scene, file)
    network = first["policy"]["network"]
    assert network["ca_file"] == f"{scene.workspace}/conf/company-ca.crt"
    assert network["credentials"][0]["file"] == f"{scene.home}/key"
    assert first["policy"]["identity"]["key_set"] == "https://example.com/keys"
    assert first["origins"]["network"]["hosts"] == {"api.example.com": f"{file}:8"}
    trusted = [network["ca_file"], f"{scene.home}/key", f"{scene.workspace}/conf/keys/a.pub"]
    assert set(trusted) < set(first["files"])
    for text in [scene.run("policy", "show", file).stdout, json.dumps(first["policy"])]:
        assert shown(scene, scene.put(scene.root / "again.yaml", text))["hash"] == first["hash"]


def test_the_hash_follows_values_and_not_the_checkout_or_order_of_keys(scene):
    def hash_of(where, text):
        return shown(where, where.put("p.yaml", text))["hash"]

    with Scene() as other:
        swapped = FULL.replace(
            "host: api.example.com, methods: [GET]", "methods: [GET], host: api.example.com"
        )
        assert hash_of(other, swapped) == hash_of(scene, FULL)
    edits = [
        ("[GET]", "[PUT]"),
        ("~/key", "key"),
        ("127.0.0.1", "10.0.0.1"),
        ("company-", ""),
        ("a.pub", "b"),
    ]
    assert len({hash_of(scene, FULL.replace(*edit)) for edit in [*edits, ("", "")]}) == 6


def test_merging(scene):
    def network(name, host):
        return {
            "allowed_domains": [name],
            "denied_domains": [name],
            "hosts": {name: "::1", "both.test": host},
            "rules": [{"host": name}, {"host": "both.test", "paths": f"/{host}"}],
            "credentials": [{"env": name[0], "hosts": name}, {"env": "C", "hosts": name}],
        }

    base = scene.put("base.json", json.dumps({"network": network("a.test", "::2")}))
    file = scene.policy(extends=str(base), network=network("b.test", "::3"))
    merged = shown(scene, file)["policy"]["network"]
    assert merged["allowed_domains"] == ["b.test"]
    assert merged["denied_domains"] == ["a.test", "b.test"]
    assert merged["hosts"] == {"a.test": "::1", "b.test": "::1", "both.test": "::3"}
    assert [rule.get("paths") for rule in merged["rules"]] == [None, None, "/::3"]
    assert [it["env"] + it["hosts"] for it in merged["credentials"]] == [
        "aa.test",
        "bb.test",
        "Cb.test",
    ]


@pytest.mark.parametrize(
    "keys",
    [
        {"allow_network": True},
        {"network": {"credentials": [{"env": "A", "hosts": "a.test", "command": "touch ran"}]}},
        {"network": {"credentials": [{"env": "A", "hosts": "a.test", "file": "~/.netrc"}]}},
        {"network": {"proxy": "a.test:1"}},
        {"network": {"no_proxy": ["*"]}},
        {"network": {"ca_file": "ca.crt"}},
        {"network": {"hosts": {"a.test": "::1"}}},
        {"network": {"host_ports": [22]}},
        {"network": {"host_sockets": ["/run/docker.sock"]}},
        {"network": {"publish": [80]}},
        {"network": {"allowed_addresses": ["10.0.0.0/8"]}},
        {"network": {"private_addresses": ["10.0.0.0/8"]}},
        {"network": {"denied_domains": ["!a.test"]}},
        {"packages": {"npm_registry": "https://a.test"}},
        {"identity": {"trusted_keys": ["mine.pub"], "issuer": "https://a.test"}},
    ],
    ids=str,
)
def test_an_untrusted_file_cannot_set(scene, keys):
    default = shown(scene, "--allow-host", "a.test")
    file = scene.put("agent-policy.yaml", json.dumps(keys))
    untrusted = shown(scene, "--allow-host", "a.test")
    assert (untrusted["hash"], untrusted["files"]) == (default["hash"], default["files"])
    assert "ignored" in untrusted["notices"][0]
    assert scene.run("policy", "trust", file).returncode == 0
    assert not any("ignored" in notice for notice in shown(scene)["notices"])
    assert shown(scene)["hash"] != shown(scene, scene.policy())["hash"]


def test_a_network_section_that_is_not_switched_on_is_pointed_out(scene):
    def notices(**keys):
        return shown(scene, scene.policy(**keys))["notices"]

    assert "add 'allow_network: true'" in notices(network={"allowed_domains": ["a.test"]})[0]
    assert notices(network={"allowed_domains": ["a.test"]}, allow_network=False) == []
    assert notices(network={"denied_domains": ["a.test"]}) == []


def test_check_warns_of_hosts_that_are_named_but_not_allowed(scene):
    def warnings(**keys):
        done = scene.run("policy", "check", "--json", scene.policy(allow_network=True, **keys))
        return [warning.split('"')[1] for warning in json.loads(done.stdout)["warnings"]]

    network = {"rules": [{"host": "a.test"}], "credentials": [{"env": "A", "hosts": "b.test"}]}
    packages = {"npm": [], "npm_registry": "https://c.test"}
    closed = network | {"allowed_domains": ["a.test"]}
    assert warnings(network=closed, packages=packages) == ["b.test", "c.test"]
    assert warnings(network=network, packages=packages) == ["packages.npm"]
    assert warnings(packages={"pypi": []}) == ["packages.pypi"]


def test_a_run_cannot_read_a_credential_file_or_change_the_ca(one_jail):
    key, ca = one_jail.put("conf/token", "pickled walnut"), one_jail.put("ca.crt", "ca")
    credentials = [{"env": "A", "hosts": "a.test", "file": str(key)}]
    one_jail.keys["network"] = {"credentials": credentials, "ca_file": str(ca)}
    done = one_jail.sh("cat conf/token ca.crt; ln conf/token a; mv conf b; cat a b/*; echo >ca.crt")
    assert (done.stdout, ca.read_text(), key.exists()) == ("ca", "ca", True)
