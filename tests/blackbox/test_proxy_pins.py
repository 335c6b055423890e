"""Files whose hashes are pinned."""

import hashlib
import os

from networking import allow, refusals
from proxy_client import Client, inside

pytest_plugins = "lab_fixtures"


def pin(size):
    return "sha256:" + hashlib.sha256(bytes(size * 1024)).hexdigest()


def test_a_file_with_the_wrong_hash_never_arrives_whole(one_online, odd):
    allow(one_online)
    listed = [f"good@{size}.{form}.0 {pin(size)}" for size in (1, 2000) for form in (0, 1)]
    listed += [f"bad@{size}.{form}.0 {pin(3)}" for size in (1, 2000) for form in (0, 1)]
    registry = f"https://loopback.example.com:{odd['secure']}"
    one_online.keys["packages"] = {"npm": listed, "npm_registry": registry}

    @inside(one_online, port=odd["secure"])
    def _(port):
        def fetch(name, version):
            client = Client("loopback.example.com", port, tls=True)
            return client.ask(f"/{name}/-/{name}-{version}.0.tgz")

        for form in (0, 1):
            for size in (1, 2000):
                reply = fetch("good", f"{size}.{form}")
                assert reply.whole and reply.body == bytes(size * 1024)
            fetch("bad", f"1.{form}").says(403, "the server sent sha256:")
            reply = fetch("bad", f"2000.{form}")
            assert not reply.whole and len(reply.body) <= 1750 * 1024

    assert len(one_online.events(type="http.request", decision="deny")) == 4


def test_the_pin_follows_a_redirect_under_the_same_rules(one_online, odd):
    store = f"http://loopback.example.com:{odd['plain']}"
    cases = [
        (f"{store}/blob-1.0.tgz", 200, "\0" * 1024),
        (f"https://raw.example.com/redirect?{store}/blob-1.1.tgz", 200, "\0" * 1024),
        ("/good/-/good-1.0.0.tgz", 200, "\0" * 1024),
        (f"{store}/blob-2.0.tgz", 403, "the server sent sha256:"),
        ("/good/-/good-2.0.0.tgz", 403, "the server sent sha256:"),
        ("https://raw.example.com/described", 403, "the server sent sha256:"),
        ("https://other.example.org/blob", 403, "allowed_domains"),
        ("https://private.example.com/blob", 403, "builtin."),
        ("SELF", 502, "more than 5 times"),
        *[(url, 502, "cannot be followed") for url in ("", "//a.test/", "ftp://a/", "/a/../b")],
    ]
    cases = [("moved-" + url.encode().hex(), *rest) for url, *rest in cases]
    one_online.env["API_KEY"] = "pickled-walnut"
    hosts = ["loopback.example.com", "raw.example.com"]
    allow(one_online, credentials=[{"env": "API_KEY", "hosts": hosts}])
    one_online.keys["packages"] = {
        "npm": [f"{name}@1.0.0 {pin(1)}" for name, *_ in cases] + [f"good@2.0.0 {pin(2)}"],
        "npm_registry": f"https://loopback.example.com:{odd['secure']}",
    }
    one_online.keys["packages"]["npm"] += ["good@1.0.0"]

    @inside(one_online, port=odd["secure"], cases=cases)
    def _(port, cases):
        key = f"Authorization: Bearer {os.environ['API_KEY']}"
        for name, status, words in cases:
            captured, proxied = Client("loopback.example.com", port, tls=True), Client.of_proxy()
            site, path = f"{captured.host}:{port}", f"/{name}/-/{name}-1.0.0.tgz"
            captured.ask(path, key).says(status, words)
            proxied.ask(f"https://{site}{path}", key, host=site).says(status, words)

    assert {tuple(request["headers"]) for request in one_online.lab.requests()} == {
        ("host", "accept-encoding")
    }
    assert ("other.example.org:443", "network.allowed_domains") in refusals(one_online)
    assert one_online.events(type="http.request", target=f"{store}/blob-1.0.tgz", decision="allow")
