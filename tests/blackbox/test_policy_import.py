"""`policy import`. The results are put to the real decision function."""

import json

import pytest
from network_policies import Oracle
from policies import refusal, shown

SRT = {
    "network": {
        "allowedDomains": ["a.test", "*.b.test:443"],
        "deniedDomains": ["up.b.test"],
        "deniedResolvedAddresses": ["93.184.0.0/16"],
        "parentProxy": {"https": "http://proxy.test:3128", "noProxy": "a.test, .c.test"},
        "allowMachLookup": ["com.apple.a"],
        "allowAllUnixSockets": False,
    },
    "filesystem": {
        "denyRead": ["~/.ssh", "secrets"],
        "allowWrite": [".", "~/out"],
        "denyWrite": ["config/prod.json"],
    },
    "credentials": {
        "envVars": [{"name": "KEY", "mode": "mask", "injectHosts": ["a.test"]}],
        "files": [{"path": "~/.netrc", "mode": "deny"}],
    },
}

OPENSHELL = """\
version: 1
filesystem_policy: {read_only: [/usr, /sandbox, /app], read_write: [/sandbox/out, /tmp]}
network_policies:
  api:
    binaries: [{path: /opt/curl}]
    endpoints:
      - {host: read.test, port: 443, protocol: rest, enforcement: enforce, access: read-only}
      - host: "**.write.test"
        ports: [443, 8443]
        protocol: rest
        enforcement: enforce
        access: read-write
        deny_rules: [{method: POST, path: "/repos/*/hooks"}, {method: GET, path: /keys}]
      - host: rules.test
        port: 443
        protocol: rest
        rules:
          - allow: {method: GET, path: "/v1/*"}
          - allow: {method: GET, path: "/v2/**"}
          - allow: {method: POST, path: /search, query: {q: a}}
      - {host: graph.test, port: 443, protocol: graphql, access: read-only}
  git:
    binaries: [{path: "/opt/**"}]
    endpoints: [{host: git.test, port: 22, allowed_ips: [10.0.0.0/8]}]
  nobody:
    endpoints: [{host: nobody.test, port: 443}]
"""


def imported(scene, kind, source):
    """The file that the result was saved in, and its notes by kind."""
    file = scene.put("source", source if isinstance(source, str) else json.dumps(source, indent=1))
    done = scene.run("policy", "import", "--from", kind, file)
    assert done.returncode == 0, done.stderr
    answer = json.loads(scene.run("policy", "import", "--json", "--from", kind, file).stdout)
    assert answer["policy"] == done.stdout
    assert len(done.stderr.splitlines()) == len(answer["differences"])
    assert done.stdout.count("\n#   line ") == len(answer["differences"])
    notes = dict.fromkeys(["looser", "stricter", "ignored"], "")
    for note in answer["differences"]:
        notes[note["kind"]] += note["text"] + "\n"
    return scene.put(scene.root / "imported.yaml", done.stdout), notes


def test_srt(scene):
    file, notes = imported(scene, "srt", SRT)
    policy = shown(scene, file)["policy"]
    assert policy["allowed_paths_read"] == policy["allowed_paths_write"] == ["**", "~/out"]
    assert {"~/.ssh", "./secrets", "~/.netrc"} < set(policy["denied_paths"])
    assert {"./config/prod.json", ".ripgreprc"} < set(policy["protected_paths"])
    assert policy["network"]["credentials"] == [{"env": "KEY", "hosts": ["a.test"]}]
    assert policy["network"]["proxy"] == "http://proxy.test:3128"
    assert policy["network"]["no_proxy"] == ["a.test", ".c.test"]
    assert "allowMachLookup" in notes["ignored"] and "allowAllUnixSockets" not in str(notes)
    oracle = Oracle(scene)
    oracle.change(load=str(file))
    oracle.check({"a.test:22": None, "x.y.b.test:443": None, "x.b.test:80": "allowed_domains"})
    oracle.check({"up.b.test:443": "denied_domains", "b.test:443": "allowed_domains"})
    oracle.check({"a.test:443": "denied_addresses"}, address="93.184.216.34")


def test_empty_srt_lists_allow_nothing(scene):
    file, _ = imported(scene, "SRT", {"network": {"allowedDomains": []}, "filesystem": {}})
    policy = shown(scene, file)["policy"]
    assert (policy["allow_network"], policy["allowed_paths_write"]) == (False, [])
    file, _ = imported(scene, "srt", {"network": {"allowUnixSockets": ["/run/a.sock"]}})
    assert shown(scene, file)["policy"]["network"]["allowed_domains"] == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"network": {"deniedDomains": ["a*.test"]}}, "a*.test"),
        ({"network": {"allowUnixSockets": ["/run/a.sock"]}}, "allowUnixSockets"),
        ({"network": {"httpProxyPort": 8080}}, "httpProxyPort"),
        ({"network": {"parentProxy": {"http": "http://me:walnut@a.test"}}}, "no password"),
        ({"network": {"denyEverything": True}}, "denyEverything"),
        ({"filesystem": {"allowWrite": ["src/*.c"]}}, "src/*.c"),
        ({"filesystem": {"denyRead": ["../sibling"]}}, "../sibling"),
        ({"filesystem": {"denyRead": ["a\nmode: audit\u2028"]}}, "denied_paths"),
        ({"filesystem": {"denyRead": ["/home"]}}, "/home"),
        ({"network": {}, "credentials": {"envVars": [{"name": "PIN", "mode": "deny"}]}}, "PIN"),
    ],
    ids=str,
)
def test_srt_says_where_it_is_looser(scene, source, words):
    file, notes = imported(scene, "srt", source)
    assert words in notes["looser"]
    assert "walnut" not in file.read_text()
    assert shown(scene, file)["policy"]["mode"] == "enforce"


def test_openshell(scene):
    file, notes = imported(scene, "openshell", OPENSHELL)
    policy = shown(scene, file)["policy"]
    assert policy["allowed_paths_read"] == ["**", "./out"]
    assert policy["allowed_paths_write"] == ["./out"]
    for words in ["/app", "graph.test", "'nobody'", "a rule for rules.test", "only audited"]:
        assert words in notes["stricter"]
    assert '"/v1/*", only' in notes["stricter"] and "/v2" not in notes["stricter"]
    assert "allowed_ips" in notes["looser"] and "any depth" not in notes["looser"]
    oracle = Oracle(scene)
    oracle.change(load=str(file))
    passing = ["HEAD https://read.test/", "PUT https://a.b.write.test:8443/repos/a/hooks"]
    passing += ["HEAD https://rules.test/v1/a", "GET https://rules.test/v2/a/b"]
    passing += ["POST https://a.write.test/repos/a"]
    failing = ["POST https://read.test/", "DELETE https://a.write.test/"]
    failing += ["POST https://rules.test/search", "POST https://a.write.test/repos/a/b/hooks"]
    failing += ["GET https://rules.test/v1/a/b", "HEAD https://a.write.test/keys"]
    absent = ["graph.test:443", "nobody.test:443", "read.test:80", "write.test:443"]
    expected = dict.fromkeys(passing) | dict.fromkeys(failing, "rules")
    oracle.check(expected | dict.fromkeys(absent, "allowed_domains"), program="/opt/curl")
    oracle.check({"read.test:443": "rules", "git.test:22": None}, program="/opt/bin/ssh")
    oracle.check({"git.test:22": None}, program="/opt/ssh", address="10.0.0.1", protocol="ssh")


def test_openshell_says_where_it_is_looser(scene):
    endpoints = [{"host": "*.a.test", "port": 1, "novel": 1}, {"host": "*-x.a.test", "port": 1}]
    source = {"version": 1, "process": {"run_as_user": "a"}, "network_middlewares": {"a": {}}}
    source["network_policies"] = {"a": {"binaries": [{"path": "/a"}], "endpoints": endpoints}}
    _, notes = imported(scene, "openshell", source)
    for words in ["*.a.test", "novel", "process", "network_middlewares"]:
        assert words in notes["looser"]
    assert "*-x.a.test" in notes["stricter"]


def test_bad_input(scene):
    def said(kind, text, code=1):
        return refusal(scene, "import", "--from", kind, scene.put("f", text), code=code)

    assert "f:1: these are not srt's" in said("srt", "version: 1")
    assert "f:1: this is not" in said("srt", "")
    assert "f:2: allowedDomains must be a list" in said("srt", "network:\n allowedDomains: a")
    assert "f:1: network must be keys" in said("srt", "network: [a]")
    assert "needs 'path'" in said("srt", "network: {}\ncredentials: {files: [{mode: deny}]}")
    assert "'version: 1'" in said("openshell", json.dumps(SRT))
    assert "f:2: network_policies must be" in said("openshell", "version: 1\nnetwork_policies: [a]")
    assert "srt or openshell" in said("docker", "{}", code=2)
    assert "larger than 256 KB" in said("srt", "#" * (300 << 10), code=2)
    assert "cannot read" in refusal(scene, "import", "--from", "srt", "missing", code=2)
    assert "--from" in refusal(scene, "import", "f", code=2)
