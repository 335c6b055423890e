"""What the network keys decide. Addresses here are only ever compared, never dialled."""

import ipaddress
import json
import random

import pytest
from network_policies import Oracle

PUBLIC, PUBLIC_V6 = "93.184.216.34", "2606:2800::1"
SHA256, SHA512 = "sha256:" + "ab" * 32, "sha512-" + "Ab+/" * 21 + "Aw=="


@pytest.fixture
def oracle(scene):
    made = Oracle(scene)
    yield made
    made.close()


def test_there_is_no_network_by_default(oracle):
    oracle.load(network={"host_ports": [80], "host_sockets": ["/run/a.sock"]})
    off = dict.fromkeys(["a.test", "a.test:443", "GET https://a.test/"], "allow_network")
    oracle.check(off | {"127.0.0.1:80": "host_port", "/run/a.sock": "host"})


def test_true_alone_allows_any_public_host(oracle):
    oracle.load(allow_network=True)
    oracle.check(dict.fromkeys(["a.test", "a.test:22", f"{PUBLIC}:443", f"[{PUBLIC_V6}]:443"]))
    oracle.check({"10.0.0.1:80": "address", "localhost:80": "host_port", "[::1]:80": "host_port"})
    oracle.check({"a.test:443": None}, address=PUBLIC)
    oracle.check({"a.test:443": "address"}, address="127.0.0.1")
    assert oracle.refusal("a.test:443", "host_address", address=PUBLIC) == "address"
    assert oracle.refusal(f"{PUBLIC}:443", "host_address") == "address"
    assert not oracle.decide("a.test:443").ends_tls


def test_names_are_compared_by_whole_labels(oracle):
    oracle.allow(allowed_domains=["API.Example.com.", "*.example.org"])
    allowed = ["api.example.com", "API.EXAMPLE.COM.:1", "a.example.org", "a.b.example.org:443"]
    refused = ["example.org", "xexample.org", "a.example.org.evil.test", "x.api.example.com"]
    refused += ["xapi.example.com", "api.example.co", f"{PUBLIC}:443"]
    oracle.check(dict.fromkeys(allowed) | dict.fromkeys(refused, "allowed_domains"))
    decision = oracle.decide("a.example.org")
    assert (decision.pattern, decision.line) == ("*.example.org", 2)
    assert oracle.decide("example.org").finding == "AS007"


def test_what_is_no_host_is_refused_even_in_an_audit(oracle):
    oracle.load(allow_network=True, mode="audit")
    odd = ["127.1:80", "0x7f000001:80", "2130706433:80", "017.0.0.1:80", "a..test", "a.test:0"]
    odd += ["a.test:65536", "a\t.test", "é.test", "x" * 64 + ".test", "[fe80::1%1]:80", "::1"]
    for what in [*odd, "[1.2.3.4]:80", "GET ftp://a.test/", "GET https://u@a.test/", ""]:
        decision = oracle.decide(what)
        assert (what, decision.rule, decision.waived) == (what, "builtin.malformed", False)
    assert oracle.refusal("a.test:80", address="a.test") == "malformed"
    assert oracle.refusal("GET http://a.test/", "malformed") == "malformed"


def test_a_denial_wins_and_alone_makes_a_block_list(oracle):
    oracle.allow(denied_domains=["*.a.test", "!ok.a.test", "b.test:22", "93.184.0.0/16"])
    oracle.check(dict.fromkeys(["x.a.test", "x.a.test:1", "b.test:22"], "denied_domains"))
    oracle.check(dict.fromkeys(["ok.a.test:1", "a.test:1", "b.test", "b.test:443"]))
    oracle.check({"c.test:1": "denied_domains"}, address=PUBLIC)
    oracle.allow(denied_domains=["*", "!a.test"])
    oracle.check({"a.test:1": None, "b.test:1": "denied_domains"}, address=PUBLIC)
    oracle.allow(allowed_addresses=["10.0.0.0/8"], denied_addresses=["10.1.0.0/16", "!10.1.1.1"])
    oracle.check({"10.0.0.1:1": None, "10.1.0.1:1": "denied_addresses", "10.1.1.1:1": None})
    oracle.check({"a.test:1": "denied_addresses"}, address="::ffff:10.1.0.1")


def test_ports(oracle):
    oracle.allow(allowed_domains=["b.test:22", "*.test", "c.org:8"], allowed_ports=[443, "80-81"])
    oracle.check(dict.fromkeys(["a.test:443", "a.test:81", "b.test:22", "c.org", "c.org:8"]))
    oracle.check({"a.test:22": "allowed_ports", "a.test:82": "allowed_ports"})
    oracle.check({"c.org:443": "allowed_domains", "GET http://a.test:79/": "allowed_ports"})
    oracle.allow(allowed_ports=[443.0])
    oracle.check({"a.test:443": None, "a.test:4430": "allowed_ports", "a.test:44": "allowed_ports"})
    oracle.allow(allowed_ports=[])
    oracle.check({"a.test:443": "allowed_ports"})


def test_protocols_are_blocked_by_port_and_by_sight(oracle):
    oracle.allow(blocked_protocols=["SSH", "smtp", "ftp", "!FTP", "http"])
    blocked = ["a.test:22", "a.test:587", "a.test:80", "GET http://a.test:81/"]
    oracle.check(dict.fromkeys(blocked, "blocked_protocols"))
    oracle.check(dict.fromkeys(["a.test", "a.test:21", "GET https://a.test/"]))
    seen = {it: oracle.refusal("a.test:443", protocol=it) for it in ["ssh", "http2", "tls", "ftp"]}
    assert [it for it in seen if seen[it]] == ["ssh", "http2"]


KINDS = {
    "loopback": "127.0.0.1 127.255.255.255 ::1 ::ffff:127.0.0.1",
    "private": "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 fc00:: fec0::1",
    "link-local": "169.254.0.1 fe80::1 febf::1",
    "carrier": "100.64.0.0 100.127.255.255",
    "multicast": "224.0.0.1 239.255.255.255 ff02::1",
    "reserved": "0.0.0.0 0.1.2.3 :: 192.0.2.1 240.0.0.1 255.255.255.255 2001:db8::1 100::1 4000::",
    "metadata": "169.254.169.254 100.100.100.200 168.63.129.16 fd00:ec2::254 ::ffff:a9fe:a9fe",
    "wrapped": "64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 ::10.0.0.1",
    "stands for a name": "198.18.0.0 198.19.255.255",
    None: "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 "
    "198.17.255.255 198.20.0.0 223.255.255.255 2000:: 2001:200:: 2003:: ::ffff:11.0.0.0",
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_address_filter(oracle, kind):
    oracle.allow(allowed_addresses=["0.0.0.0/0", "::/0"])
    for address in KINDS[kind].split():
        decision = oracle.decide("a.test:443", address=address)
        assert decision.allowed if kind is None else kind in decision.pattern, address


def test_the_filter_refuses_all_that_python_thinks_special(oracle):
    chance = random.Random(4)
    families = [(ipaddress.IPv4Address, 32), (ipaddress.IPv6Address, 128)]
    samples = [family(chance.getrandbits(bits)) for family, bits in families for _ in range(1500)]
    for family, _ in families:
        for block in family._constants._private_networks:
            samples += [block[0], block[-1], block[chance.randrange(block.num_addresses)]]
    for sample in samples:
        address = getattr(sample, "ipv4_mapped", None) or sample
        special = not address.is_global or address.is_multicast or address.is_reserved
        kind = oracle.ask(address=str(sample))["kind"]
        assert kind or not special, sample
        assert special or not kind or address.version == 6 or "192." in str(address), sample


def test_a_special_address_must_be_named_within_its_block(oracle):
    named = ["10.0.0.0/7", "169.254.0.0/16", "192.168.1.0/24:443", "64:ff9b::/96", "[fd00::/8]:1"]
    oracle.allow(allowed_domains=["a.test"], allowed_addresses=named)
    oracle.check({"10.0.0.1:1": "address", "11.0.0.1:1": None, "[fd00::1]:1": None})
    oracle.check({"169.254.0.1:80": None, "169.254.169.254:80": "address"})
    oracle.check({"a.test:443": None, "a.test:80": "address"}, address="192.168.1.1")
    oracle.check({"a.test:1": None}, address=f"64:ff9b::{PUBLIC}")
    oracle.check({"a.test:1": "address"}, address="64:ff9b::169.254.169.254")


def test_private_addresses_and_hosts_allow_nothing_by_themselves(oracle):
    hosts = {"*.test": "10.0.0.2", "a.test": "127.0.0.1", "*.b.test": "::FFFF:10.0.0.3"}
    oracle.allow(allowed_domains=["a.test"], hosts=hosts, private_addresses=["10.0.0.0/8"])
    pinned = [oracle.decide(name).pinned for name in ["a.test", "c.test", "x.b.test", "test"]]
    assert pinned == ["127.0.0.1", "10.0.0.2", "10.0.0.3", None]
    oracle.check({"c.test": "allowed_domains", "10.0.0.2:80": "address"})
    oracle.check({"a.test:80": "address"}, address="127.0.0.1")
    oracle.check({"a.test:80": None}, address="10.0.0.2")


def test_a_name_in_private_addresses_may_resolve_to_private_ones_and_no_further(oracle):
    oracle.allow(allowed_domains=["a.test", "b.test"], private_addresses=["a.test:443", "c.test"])
    expected = {"a.test:443": None, "a.test:80": "address", "b.test:443": "address"}
    for address in ["10.0.0.2", "100.64.0.1", "127.0.0.1", "fd00::1"]:
        oracle.check(expected | {"c.test:443": "allowed_domains"}, address=address)
    for address in ["169.254.0.1", "100.100.100.200", "fd00:ec2::254", "198.18.0.1"]:
        oracle.check({"a.test:443": "address"}, address=address)


def test_the_hosts_ports_and_sockets(scene):
    (scene.root / "link").symlink_to(scene.root / "real")
    (scene.workspace / "planted").symlink_to("/run/docker.sock")
    scene.env |= {"AGENT": f"{scene.root}/link/agent", "TOKEN": "pickled walnut"}
    oracle, control = Oracle(scene), f"{scene.state}/v1/control"
    sockets = ["$AGENT", "$TOKEN", "~/a", "@b", f"{scene.workspace}/planted", control]
    loaded = oracle.allow(allowed_ports=[], host_ports=["5432-5433"], host_sockets=sockets)
    oracle.check(dict.fromkeys(["127.0.0.1:5432", "[::1]:5433", "localhost:5432", "@b"]))
    oracle.check({"localhost:5432": None}, address="127.0.0.1")
    oracle.check({f"{scene.root}/real/agent": None, f"{scene.home}/a": None, control: "state"})
    oracle.check({"127.0.0.1:5434": "host_port", "/run/docker.sock": "host", "@bb": "host"})
    assert "does not follow the link" in loaded["notices"][0]
    assert "$TOKEN does not hold" in loaded["notices"][1]
    assert "walnut" not in loaded["archive"]
    oracle.close()


def test_a_host_with_rules_takes_only_what_one_matches(oracle):
    rules = [
        {"host": "a.test:443", "methods": ["get"], "paths": ["/v1/**", "!/v1/**/keys"]},
        {"host": "a.test:443", "methods": "POST", "paths": ["/v1/*/run", "/*.json"]},
        {"host": "a.test:22"},
        {"host": "unlisted.org"},
    ]
    oracle.allow(allowed_domains=["*.test"], rules=rules)
    passing = ["GET /v1/", "GET /v1/a/b", "GET /v1/keys/a", "POST /v1/a/run", "POST /a.json"]
    failing = ["GET /v1", "GET /v10/a", "GET /V1/a", "HEAD /v1/a", "GET /v1/keys", "GET /"]
    failing += ["GET /v1/a/b/keys", "POST /v1/a/b/run", "POST /v1/a/run/", "POST /a/b.json"]
    for requests, rule in [(passing, None), (failing, "rules")]:
        oracle.check({it.replace(" ", " https://a.test"): rule for it in requests})
    oracle.check({"a.test": None, "a.test:443": None, "a.test:80": "rules"})
    oracle.check({"DELETE https://b.test/": None, "unlisted.org:443": "allowed_domains"})
    oracle.check({"a.test:443": "rules", "a.test:22": None, "b.test:443": None}, protocol="ssh")
    assert oracle.refusal("a.test:443", "opaque", protocol="tls") == "rules"
    ended = [oracle.decide(it) for it in ["a.test:443", "a.test:22", "b.test:443"]]
    assert [(it.ends_tls, it.needs_requests) for it in ended] == [(1, 1), (0, 0), (0, 0)]


def test_rules_name_programs_by_path_and_hash(scene, oracle):
    (scene.root / "python3").symlink_to("/opt/python3.11")
    binaries = [f"{scene.root}/python3", "~/bin/*", {"path": "/opt/git", "sha256": "AB" * 32}]
    rules = [{"host": "a.test", "binaries": binaries}]
    oracle.allow(rules=[*rules, {"host": "a.test", "methods": ["GET"], "binaries": "/opt/curl"}])
    (scene.root / "python3").unlink()
    for program in ["/opt/python3.11", f"{scene.home}/bin/tool"]:
        oracle.check({"a.test:1": None, "PUT http://a.test/": None}, program=program)
        assert not oracle.decide("a.test:443", program=program).ends_tls
    for program in [None, "/opt/git", f"{scene.home}/bin/a/tool", "/opt/curl2"]:
        oracle.check({"a.test:1": "rules", "a.test": None}, program=program)
    oracle.check({"a.test:1": None}, program="/opt/git", program_sha256="ab" * 32)
    oracle.check({"a.test:1": "rules"}, program="/opt/git", program_sha256="ac" * 32)
    oracle.check({"GET http://a.test/": None, "PUT http://a.test/": "rules"}, program="/opt/curl")


def test_a_credential_ends_tls_only_for_its_hosts(oracle):
    oracle.allow(credentials=[{"env": "KEY", "hosts": ["*.a.test:443"]}])
    ended = [oracle.decide(it).ends_tls for it in ["x.a.test:443", "x.a.test:1", "a.test:443"]]
    assert ended == [True, False, False]


def test_an_audit_waives_all_but_budgets(oracle):
    network = {"allowed_domains": [], "max_connections": 1}
    oracle.load(mode="audit", allow_network=True, network=network)
    assert all(oracle.decide(it).waived for it in ["a.test", "10.0.0.1:1", "/run/a.sock"])
    budgets = {"over_rate": "requests_per_minute", "over_payload": "payload_bytes"}
    for fact, key in (budgets | {"over_connections": "connections"}).items():
        decision = oracle.decide("a.test:1", fact)
        assert (decision.rule, decision.waived) == (f"network.max_{key}", False)
    oracle.load(allow_network=True)
    faults = {"names_disagree": "names", "wrong_hash": "package_hash", "opaque": "opaque"}
    assert {fact: oracle.refusal("a.test:1", fact) for fact in faults} == faults


def at(site, rule, *requests):
    return {"{} {}{}".format(*(it.split(" ")[0], site, it.split(" ")[1])): rule for it in requests}


def test_npm(oracle):
    listed = [f"left-pad@1.3.0 {SHA512}", "@acme/*", "@types/node@20.*", "ms"]
    packages = {"npm": listed, "npm_registry": "https://npm.test/repo/"}
    oracle.load(allow_network=True, packages=packages)
    site, tarball = (
        "https://npm.test/repo/",
        "GET https://npm.test/repo/left-pad/-/left-pad-1.3.0.tgz",
    )
    passing = ["GET left-pad", "GET left-pad/latest", "HEAD ms/-/ms-2.1.3-rc.1.tgz", "GET @acme/a"]
    passing += ["GET @types/node/-/node-20.1.0.tgz", "GET @acme/a/-/@acme/a-1.0.0.tgz"]
    oracle.check(at(site, None, *passing, "POST -/npm/v1/security/advisories/bulk", "GET -/ping"))
    failing = ["GET evil", "GET Left-Pad", "GET left-pad/-/left-pad-1.3.1.tgz", "GET @acmex/a"]
    failing += ["GET left-pad/-/left-pad-1.3.0-x.tgz", "GET ms/-/evil-1.0.0.tgz", "PUT ms"]
    failing += ["GET ms/-/ms-.tgz", "GET ms/-/ms-1/../../e.tgz", "GET left-pad/left-pad-9.tgz"]
    failing += ["GET @types/node/-/node-200.1.0.tgz", "GET -/v1/search", "POST -/ping", "GET "]
    oracle.check(at(site, "npm", *failing))
    oracle.check(at("https://npm.test/", "npm", "GET other/ms", "GET repos/ms"))
    oracle.check({"GET http://npm.test/repo/evil": "npm", "GET https://b.test/a/-/a-1.tgz": None})
    oracle.check({"npm.test:443": "npm"}, protocol="http2")
    assert oracle.decide(tarball).digests == SHA512
    assert oracle.decide(f"GET {site}left-pad").digests == ""
    assert [oracle.decide(f"GET {site}{it}").finding for it in ["evil", "npm"]] == ["AS017", None]
    assert [oracle.decide(it).ends_tls for it in ["npm.test:443", "b.test:443"]] == [True, False]


def test_pypi(oracle):
    listed = [f"Zope.Interface==6.0 --hash={SHA256.upper()}", f"zope-interface==6.0 {SHA512}"]
    packages = {"pypi": [*listed, "six==1.*", "torch==2.1"], "pypi_files": "https://files.test"}
    oracle.load(allow_network=True, packages=packages | {"pypi_registry": "https://py.test/simple"})
    pages = ["GET simple/zope-interface/", "GET simple/Zope_Interface", "GET simple/"]
    oracle.check(at("https://py.test/", None, *pages, "GET pypi/six/json", "GET a/six-1.0.zip"))
    oracle.check(at("https://py.test/", "pypi", "GET simple/evil/", "POST legacy/", "GET a"))
    site, wheel = "https://files.test/packages/ab/", "zope_interface-6.0-py3-none-any.whl"
    passing = [wheel, "zope.interface-6.0.0.tar.gz", "torch-2.1.0+cpu-1-cp311-cp311-linux.whl"]
    passing += ["six-2.0-py3-none-any.whl.metadata"]
    failing = ["six-2.0.tar.gz", "six-evil-1.0.tar.gz", "torch-2.10.tar.gz", "six-1.0.exe", ""]
    failing += ["torch-2.1.post1.tar.gz", "torch-2.1rc1.zip", "evil-1-py3-none-any.whl.metadata"]
    failing += ["six.whl", "six-.tar.gz", "six-1.0.whl", "evil-1.0.tar.gz/", "-1.0.zip"]
    for files, rule in [(passing, None), (failing, "pypi")]:
        oracle.check({f"GET {site}{file}": rule for file in files})
    assert oracle.decide(f"GET {site}{wheel}").digests == f"{SHA256} {SHA512}"
    assert oracle.decide(f"GET {site}{wheel}.metadata").digests == ""


def test_one_host_may_serve_both_registries(oracle):
    sites = {"npm_registry": "https://r.test", "pypi_registry": "https://r.test/simple"}
    oracle.load(allow_network=True, packages=sites | {"pypi": ["six"]})
    oracle.check(at("https://r.test/", None, "GET ms/-/ms-1.0.0.tgz", "GET simple/six/"))
    oracle.check(at("https://r.test/", "pypi", "GET packages/evil-1.0.tar.gz"))
    oracle.load(allow_network=True, packages=sites | {"npm": []})
    oracle.check(at("https://r.test/", None, "GET packages/a-1.0.tar.gz", "GET simple/a/"))
    oracle.check(at("https://r.test/", "npm", "GET ms", "GET ms/-/ms-1.0.0.tgz"))


def test_with_no_registry_packages_are_told_by_their_urls_on_every_host(oracle):
    oracle.load(allow_network=True, packages={"npm": ["@a/b@1.0.0"], "pypi": ["six==1.0"]})
    site = "https://any.test/"
    oracle.check(at(site, None, "GET x/@a/b/-/b-1.0.0.tgz", "GET v1/chat", "GET src/a-1.tar.gz"))
    oracle.check(at(site, "npm", "GET x/b/-/b-1.0.0.tgz", "GET @a/b/-/b-2.0.0.tgz"))
    oracle.check(at(site, "pypi", "GET packages/six-2.0.tar.gz", "GET a-1-py3-none-any.whl"))
    assert oracle.decide("any.test:443").ends_tls


def test_allow_host_and_publish(scene, oracle):
    dormant = {"allowed_domains": ["b.test"], "host_ports": [1], "denied_domains": ["d.test"]}
    file = str(scene.policy(network=dormant | {"allowed_ports": [443]}))
    hosts = ["a.test", "c.test:8443", "d.test", "localhost:3000", "10.0.0.5", "[fd00::1]:80"]
    oracle.change(load=file, allow_hosts=hosts)
    oracle.check(dict.fromkeys(["a.test:443", "c.test:8443", "10.0.0.5:443", "[fd00::1]:80"]))
    oracle.check({"127.0.0.1:3000": None, "[::1]:3000": None, "127.0.0.1:1": "host_port"})
    oracle.check({"b.test": "allowed_domains", "d.test": "denied_domains"})
    assert oracle.decide("a.test").file == "--allow-host"
    oracle.change(load=None, publish=["8080:80"])
    oracle.check({"a.test": "allowed_domains"})
    oracle.change(load=str(scene.policy(allow_network=True, network=dormant)), allow_hosts=hosts)
    oracle.check({"a.test": None, "b.test": None, "e.test": "allowed_domains"})
    assert oracle.ask(load=None, allow_hosts=["https://a.test"])["error"].startswith("--allow-host")
    assert "published twice" in oracle.ask(load=None, publish=["1:2", "1:3"])["error"]


HOSTS = ["*", "a.test", "*.test", "*.a.test", "x.a.test", "localhost", "127.0.0.1", PUBLIC]
RANGES = ["0.0.0.0/0", "10.0.0.0/7", "10.0.0.0/8", "10.1.0.0/16", "169.254.0.0/16", "127.0.0.0/8"]
RANGES += ["169.254.169.254", "93.184.0.0/16", "localhost", "::1"]


def random_policy(chance):
    def some(choices):
        return chance.sample(choices, chance.randint(0, 3))

    def hosts(choices, signs=("",)):
        ports = ["", "", ":22", ":443"]
        return [
            chance.choice(signs) + it + ("" if "::" in it else chance.choice(ports))
            for it in some(choices)
        ]

    limits = [{}, {"methods": ["GET"]}, {"paths": ["/a/**"]}, {"binaries": ["/opt/a"]}]
    network = {
        "allowed_domains": hosts(HOSTS + RANGES),
        "allowed_addresses": hosts(RANGES),
        "private_addresses": hosts(RANGES),
        "denied_domains": hosts(HOSTS[1:], ["", "!"]),
        "denied_addresses": hosts(RANGES[1:], ["", "!"]),
        "allowed_ports": some(["*", 22, 443, "1-100"]),
        "host_ports": some(["*", 22, 443]),
        "blocked_protocols": some(["ssh", "!ssh", "http"]),
        "rules": [{"host": host} | chance.choice(limits) for host in hosts(HOSTS)],
    }
    npm = some(["*", "a", "a@1.*", f"a@1.0.0 {SHA256}", f"a@1.0.0 {SHA512}", "b*"])
    keys = {"network": {key: network[key] for key in network if chance.random() < 0.4}}
    return keys | ({"packages": {"npm": npm}} if chance.random() < 0.3 else {})


def test_an_untrusted_file_never_widens_a_base_that_has_network(oracle):
    chance, taken = random.Random(7), 0
    names = ["a.test", "x.a.test", "b.org", "localhost"]
    addresses = ["127.0.0.1", "127.0.0.2", "10.1.0.1", "169.254.169.254", PUBLIC]
    questions = [(f"{host}:{port}", (), {}) for host in names + addresses for port in (22, 443)]
    questions += [("a.test:443", (), {"address": address}) for address in addresses]
    questions += [(f"{PUBLIC}:443", ("host_address",), {}), ("a.test:443", (), {"protocol": "ssh"})]
    urls = ["GET /a/-/a-1.0.0.tgz", "GET /a/-/a-2.0.0.tgz", "PUT /b"]
    questions += [(url.replace(" ", " https://a.test"), (), {}) for url in urls]
    for _ in range(60):
        base = random_policy(chance)
        oracle.load(allow_network=True, **base)
        before = [oracle.decide(what, *facts, **more) for what, facts, more in questions]
        for layer in [random_policy(chance) for _ in range(4)]:
            oracle.change(narrow=json.dumps(layer))
            for (what, facts, more), old in zip(questions, before, strict=True):
                if old.allowed and not old.digests and chance.random() < 0.8:
                    continue
                new = oracle.decide(what, *facts, **more)
                taken += old.allowed and not new.allowed
                assert old.allowed or not new.allowed, (what, more, base, layer)
                if new.allowed and old.digests:
                    assert set() < set(new.digests.split()) <= set(old.digests.split())
    assert taken > 20


def test_an_untrusted_list_is_intersected(oracle):
    oracle.allow(allowed_domains=["a.x.test", "*.org", "b.test"])
    narrowed = oracle.change(narrow="network: {allowed_domains: ['*.x.test', a.org, c.test]}")
    oracle.check({"a.x.test": None, "a.org": None})
    oracle.check(dict.fromkeys(["b.x.test", "b.org", "b.test", "c.test"], "allowed_domains"))
    assert narrowed["notices"] == [
        'untrusted:1: ignored "*.x.test" and 1 more in network.allowed_domains'
    ]


def test_an_untrusted_file_cannot_open_a_ruled_host_or_drop_a_pin(oracle):
    network = {"rules": [{"host": "a.test:443", "methods": "GET"}]}
    oracle.load(allow_network=True, network=network, packages={"npm": ["*", f"a@1.0.0 {SHA256}"]})
    oracle.change(narrow="network: {rules: [{host: 'a.test:22'}, {host: b.test, methods: GET}]}")
    oracle.check({"a.test:22": "rules", "PUT https://b.test/": "rules"})
    for entry in ["a", "a@1.0.0", f"a@1.0.0 {SHA512}"]:
        oracle.change(narrow=json.dumps({"packages": {"npm": [entry]}}))
        assert oracle.decide("GET https://a.test/a/-/a-1.0.0.tgz").digests == SHA256


def test_a_reload_takes_only_the_network(scene, oracle):
    def write(host, **more):
        network = {"allowed_domains": [host], "credentials": [{"env": host[0], "hosts": host}]}
        return scene.policy(allow_network=True, network=network, **more)

    first = oracle.change(load=str(write("a.test")))
    assert oracle.change(reload=True)["hash"] == first["hash"]
    write("b.test", mode="audit")
    second = oracle.change(reload=True)
    assert second["hash"] != first["hash"]
    assert [notice.split()[3] for notice in second["notices"]] == ["mode", "network.credentials"]
    assert oracle.decide("b.test:1").allowed
    assert (oracle.decide("a.test:1").allowed, oracle.decide("a.test:1").waived) == (False, False)
    write("b.test", extends=str(scene.put("unsealed.yaml", "{}")))
    assert "may have written it" in oracle.ask(reload=True)["error"]
    write("https://b.test")
    assert ":2: " in oracle.ask(reload=True)["error"]


def test_a_reload_respects_trust(scene, oracle):
    text = "allow_network: true\nnetwork: {allowed_domains: [%s]}\n"
    file = scene.put("agent-policy.yaml", text % "a.test")
    assert scene.run("policy", "trust", file).returncode == 0
    oracle.change(load=None)
    scene.put(file, text % "b.test")
    assert "policy trust" in oracle.ask(reload=True)["error"]
    assert scene.run("policy", "trust", file).returncode == 0
    oracle.change(reload=True)
    oracle.check({"a.test": "allowed_domains", "b.test": None})


def test_an_archive_holds_no_secret_and_binds_every_value(scene, oracle):
    def load(word):
        credentials = [{"env": "A", "hosts": "a.test", "command": f"echo {word}"}]
        network = {"credentials": credentials, "hosts": {"b.test": "::1", "a.test": "::2"}}
        network |= {"rules": [{"paths": "/a", "host": "a.test"}], "ca_file": "~/ca.crt"}
        return oracle.load(network=network, redact_patterns=["walnut"], denied_paths=["~/é\u00a0"])

    loaded = load("walnut")
    assert "walnut" not in loaded["archive"]
    assert load("hazel")["hash"] != loaded["hash"]
    archive = json.loads(loaded["archive"])
    assert oracle.change(restore=json.dumps(archive, sort_keys=True))["hash"] == loaded["hash"]
    assert oracle.change(restore=loaded["archive"].replace("::2", "::3"))["hash"] != loaded["hash"]
    for key in set(archive) - {"withheld"}:
        for wrong in [None, 1, "a", [1], {"mode": [9, 1]}]:
            assert "error" in oracle.ask(restore=json.dumps(archive | {key: wrong})), (key, wrong)
