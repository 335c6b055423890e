"""Real clients do their work under rules and credentials, with no set-up, on every kind of host."""

import base64
import hashlib
import json
import random

import pytest
from lab import HOST, HOST6, PROXY, PROXY_LOGIN
from lab_clients import provide, refusals, succeeds
from lab_content import CRATE, GIT_LOGIN, GO_MODULE

pytest_plugins = "lab_fixtures"

KEY = "quince-and-damson"
API = "https://api.example.com"
# Each makes a request that is allowed, one that is not, and one to a host whose TLS is not ended.
# It writes to a file, where the scrubber of output cannot hide a leak.
CURL = f"""
curl -sS -H "Authorization: Bearer $API_KEY" -d hello {API}/v1/curl
curl -sS -o /dev/null -w '%{{http_code}}\\n' {API}/admin
curl -sS https://www.example.com/hello
"""
URLLIB = f"""
import os, ssl, urllib.error, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
headers = {{"Authorization": "Bearer " + os.environ["API_KEY"]}}
request = urllib.request.Request("{API}/v1/urllib", b"hello", headers)
print(urllib.request.urlopen(request, context=context).read().decode(), end="")
try:
    urllib.request.urlopen("{API}/admin", context=context)
except urllib.error.HTTPError as error:
    print(error.code)
print(urllib.request.urlopen("https://www.example.com/hello", context=context).read().decode())
"""
REQUESTS = f"""
import os, requests
session = requests.Session()
headers = {{"Authorization": "Bearer " + os.environ["API_KEY"]}}
print(session.post("{API}/v1/requests", b"hello", headers=headers).text, end="")
print(session.get("{API}/admin").status_code)
print(session.get("https://www.example.com/hello").text)
"""
FETCH = f"""
const headers = {{Authorization: `Bearer ${{process.env.API_KEY}}`}};
const reply = await fetch("{API}/v1/fetch", {{method: "POST", body: "hello", headers}});
console.log((await reply.text()).trim());
console.log((await fetch("{API}/admin")).status);
console.log(await (await fetch("https://www.example.com/hello")).text());
"""
CLIENTS = {
    "curl": ("sh", CURL),
    "urllib": ("/usr/bin/python3", URLLIB),
    "requests": ("/usr/bin/python3", REQUESTS),
    "fetch": ("node --input-type=module", FETCH),
}
NO_PROXY_VARIABLES = "unset $(env | grep -io '^[a-z_]*_proxy')\n"


def guard_api(jail, *others, **keys):
    jail.env["API_KEY"] = KEY
    jail.keys["fail_on"] = "none"
    jail.allow(
        "api.example.com",
        *others,
        rules=[{"host": "api.example.com", "paths": ["/v1/**"]}],
        credentials=[{"env": "API_KEY", "hosts": ["api.example.com"]}],
        **keys,
    )


def end_tls(jail, *hosts, **keys):
    jail.allow(*hosts, rules=[{"host": host, "methods": ["GET", "POST"]} for host in hosts], **keys)


@pytest.mark.parametrize("start", ["", NO_PROXY_VARIABLES], ids=["variables", "captured"])
def test_http_clients_use_a_key_that_they_never_hold(online, start):
    provide(online, "node")
    # Node has its own list of public authorities, and the lab's is not on it.
    online.env["NODE_EXTRA_CA_CERTS"] = str(online.lab.ca)
    guard_api(online, "www.example.com")
    for name, (interpreter, text) in CLIENTS.items():
        online.put(f"src/{name}.txt", text)
        start += f"{interpreter} < src/{name}.txt > {name}.out\n"
    succeeds(online.sh("set -e\n" + start))
    for name in CLIENTS:
        described, refused, tunnelled = online.text(f"{name}.out").strip().splitlines()
        assert (json.loads(described)["body"], refused, tunnelled) == ("hello", "403", "hello")
        assert KEY not in described
    arrived = [(each["target"], each["headers"]["authorization"]) for each in online.lab.requests()]
    assert arrived == [(f"/v1/{name}", f"Bearer {KEY}") for name in CLIENTS]
    assert refusals(online) == [f"{API}/admin"] * len(CLIENTS)
    assert KEY not in online.receipt.read_text()
    succeeds(online.run("verify", online.receipt, "--replay"))


def test_curl_sends_a_key_in_each_form_and_a_large_body(one_online):
    guard_api(one_online)
    body = random.Random(1).randbytes(3 << 20)
    one_online.put("body", body)
    script = f"""set -e; exec > replies
        curl -sS -H "X-Api-Key: $API_KEY" -T body {API}/v1/length
        curl -sS -u "me:$API_KEY" -T - {API}/v1/chunks < body
    """
    succeeds(one_online.sh(script))
    replies = [json.loads(line) for line in one_online.text("replies").splitlines()]
    assert [reply["sha256"] for reply in replies] == [hashlib.sha256(body).hexdigest()] * 2
    custom, basic = (request["headers"] for request in one_online.lab.requests())
    login = base64.b64encode(f"me:{KEY}".encode()).decode()
    assert (custom["x-api-key"], basic["authorization"]) == (KEY, f"Basic {login}")
    assert KEY not in one_online.text("replies") and login not in one_online.text("replies")


def test_git_clones_and_pushes_with_a_placeholder(online):
    name = online.lab.repository()
    online.env["GIT_TOKEN"] = GIT_LOGIN[1]
    credentials = [{"env": "GIT_TOKEN", "hosts": ["git.example.com"]}]
    online.allow("git.example.com", credentials=credentials)
    # Past a megabyte, git sends its pack in chunks.
    online.put("large", random.Random(1).randbytes(2 << 20))
    script = f"""set -e
        git clone -q "https://{GIT_LOGIN[0]}:$GIT_TOKEN@git.example.com/{name}" $TMPDIR/copy
        cp large $TMPDIR/copy; cd $TMPDIR/copy; cat README
        git add large; git commit -qm second; git push -q
    """
    assert succeeds(online.sh(script)) == "hello\n"
    assert online.lab.last_commit(name) == "second"


def test_go_and_cargo_fetch_through_ended_tls(online):
    provide(online, "go", "cargo")
    end_tls(online, "go.example.com", "crates.example.com")
    online.env |= {"GOPROXY": "https://go.example.com", "GOSUMDB": "off"}
    online.env["CARGO_REGISTRIES_LAB_INDEX"] = "sparse+https://crates.example.com/"
    online.put("src/lib.rs", "")
    online.put(
        "Cargo.toml",
        '[package]\nname = "app"\nversion = "1.0.0"\n'
        f'[dependencies]\n{CRATE} = {{version = "1", registry = "lab"}}\n',
    )
    succeeds(online.sh(f"set -e; go mod download {GO_MODULE}@v1.0.0; cargo fetch"))
    fetched = {event["target"] for event in online.events(type="http.request", decision="allow")}
    assert f"https://go.example.com/{GO_MODULE}/@v/v1.0.0.zip" in fetched
    assert f"https://crates.example.com/crates/{CRATE}/1.0.0/download" in fetched
    assert refusals(online) == []


def test_a_tunnel_carries_http2_and_the_servers_own_certificate(online):
    online.allow("api.example.com", "six.example.com")
    online.put("lab-ca.crt", online.lab.ca.read_text())
    ask = f"curl -sS --http2 --cacert lab-ca.crt -w '%{{http_version}}\\n' {API}/hello\n"
    six = "curl -sS https://six.example.com/\n"
    *hellos, described = succeeds(online.sh(ask + NO_PROXY_VARIABLES + ask + six)).splitlines()
    assert (hellos, json.loads(described)["peer"]) == (["hello", "2"] * 2, HOST6)


# The server sends its second event only once the first has been seen, so a delay would be for ever.
STREAMS = """
import http.client, os, socket, ssl, sys, uuid
for scheme, host in (argument.split("://") for argument in sys.argv[1:]):
    kind = http.client.HTTPSConnection if scheme == "https" else http.client.HTTPConnection
    headers = {"Authorization": "Bearer " + os.environ["API_KEY"]} if scheme == "https" else {}
    stream, control, key = kind(host, timeout=20), kind(host, timeout=20), uuid.uuid4()
    stream.request("GET", f"/events/{key}", headers=headers)
    events = stream.getresponse()
    assert events.read(13) == b"data: first\\n\\n"
    control.request("GET", f"/release/{key}")
    assert control.getresponse().read() == b"" and events.read() == b"data: second\\n\\n"

    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    stream.request("GET", "/socket", headers=upgrade | {"Sec-WebSocket-Key": "a" * 22 + "=="})
    frames = stream.sock.makefile("rb")
    assert b" 101 " in frames.readline()
    assert b"upgrade: websocket" in b"".join(iter(frames.readline, b"\\r\\n")).lower()
    for word in (b"one", b"two"):
        stream.sock.sendall(b"\\x81\\x83\\0\\0\\0\\0" + word)
        assert frames.read(5) == b"\\x81\\x03" + word
    print(scheme, host)
"""


def test_events_stream_at_once_and_websockets_work(online):
    online.env["API_KEY"] = KEY
    ended = ["api.example.com", "raw.example.com"]
    online.allow(*ended, "www.example.com", credentials=[{"env": "API_KEY", "hosts": ended}])
    sites = [f"https://{host}" for host in ended] + ["http://www.example.com"]
    sites += ["https://www.example.com"]
    output = succeeds(online.exec(*online.script(STREAMS, "python3"), *sites))
    assert len(output.splitlines()) == len(sites)


def test_a_company_proxy_is_used_but_for_no_proxy(online):
    guard_api(online, "www.example.com", "other.example.org")
    proxy = f"http://{':'.join(PROXY_LOGIN)}@proxy.example.com:3129"
    online.env |= {"HTTPS_PROXY": proxy, "http_proxy": proxy, "NO_PROXY": "x.test, .example.org"}
    urls = [f"{API}/v1/ended", "https://www.example.com/tunnel", "http://www.example.com/plain"]
    urls += ["https://other.example.org/direct", "https://uploads.example.com/refused"]
    ask = f"curl -s {' '.join(urls)}\n"
    online.sh("env > seen\n" + ask + NO_PROXY_VARIABLES + ask)
    requests = online.lab.requests()
    assert [request["peer"] for request in requests] == [PROXY, PROXY, PROXY, HOST] * 2
    assert PROXY_LOGIN[1] not in online.text("seen") + online.receipt.read_text()
    assert not any("proxy-authorization" in request["headers"] for request in requests)
    assert "uploads.example.com" not in online.lab.lookups()
