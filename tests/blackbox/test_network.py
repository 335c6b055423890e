"""Where a sandbox with a network can go, on each kind of host, and what is recorded of it."""

import hashlib
import json
import os
import re
from pathlib import Path

import lab as sites
import pytest
from networking import PRELUDE, proxy_of, refusals, step, tell

pytest_plugins = "lab_fixtures"


def python(jail, text):
    """Runs a script that ends by printing JSON."""
    done = jail.python(PRELUDE + text)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_allowed_names_are_reached_by_every_kind_of_socket_without_noise(online):
    online.allow("api.example.com", "six.example.com")
    done = online.python(
        PRELUDE
        + """
import select, subprocess
for family in (socket.AF_INET, socket.AF_INET6):
    address = socket.getaddrinfo("six.example.com", 80, family, socket.SOCK_STREAM)[0][4]
    for blocking in (True, False):
        client = socket.socket(family)
        client.setblocking(blocking)
        assert client.connect_ex(address) in (0, errno.EINPROGRESS)
        assert select.select([], [client], [], 20)[1]
        assert client.connect_ex(address) == errno.EISCONN
        client.setblocking(True)
        print(get(client, "six.example.com"))
assert socket.getaddrinfo("api.example.com", 443, socket.AF_INET, flags=socket.AI_ADDRCONFIG)
assert socket.gethostbyname(socket.gethostname()) == "127.0.0.1"
for flags in ([], ["--noproxy", "*"]):
    print(subprocess.check_output(["curl", "-s", *flags, "https://api.example.com/hello"]).decode())
"""
    )
    assert done.stdout.split() == ["hello"] * 6, done.stderr
    assert refusals(online) == set() and online.events(type="net.notice") == []
    assert online.record()["run"]["controls"]["network"] == "proxied"
    opened = [e for e in online.events(type="net.connect") if "address" not in e]
    assert [Path(e["program"]).name[:4] for e in opened] == ["pyth"] * 4 + ["curl"] * 2
    assert {e["pid"] for e in opened} <= {e["pid"] for e in online.events(type="process.start")}
    closed = online.events(type="net.close")
    assert sorted(e["cause"] for e in closed) == [e["index"] for e in opened]
    assert all(e["received_bytes"] > 0 for e in closed)
    assert len(online.events(type="http.request", target="http://six.example.com/hello")) == 4
    assert len(online.events(type="net.lookup", target="six.example.com")) < 4


def test_names_addresses_ports_and_datagrams_are_no_way_out(online):
    online.allow("api.example.com", allowed_ports=[80])
    outcomes = python(
        online,
        f"""
api = socket.gethostbyname("api.example.com")
udp = lambda to: socket.socket(type=socket.SOCK_DGRAM).sendto(query("leak.example.org"), to)
show(
    name=attempt(socket.gethostbyname, "www.example.com"),
    port=attempt(connect, api, 443),
    four=attempt(connect, "{sites.WEB}", 80),
    six=attempt(connect, "{sites.WEB6}", 80),
    mapped=attempt(connect, "::ffff:{sites.WEB}", 80),
    unissued=attempt(connect, "198.18.7.7", 80),
    tcp_dns=attempt(connect, "{sites.RESOLVER}", 53),
    udp_dns=attempt(udp, ("{sites.RESOLVER}", 53)),
    quic=attempt(udp, (api, 443)),
    proxied=through_proxy("www.example.com:80").split()[1],
)
""",
    )
    unreachable = ["four", "six", "mapped", "unissued", "tcp_dns", "udp_dns", "quic"]
    assert outcomes == dict.fromkeys(unreachable, "ENETUNREACH") | {
        "name": "gaierror",
        "port": "ECONNREFUSED",
        "proxied": "403",
    }
    assert online.lab.lookups() == [] and online.lab.requests() == []
    assert refusals(online) >= {
        ("www.example.com", "network.allowed_domains"),
        ("www.example.com:80", "network.allowed_domains"),
        ("api.example.com:443", "network.allowed_ports"),
        (f"{sites.RESOLVER}:53", "builtin.datagram"),
    }


def test_a_udp_resolver_works_in_a_namespace_and_is_explained_elsewhere(online):
    online.allow("api.example.com")
    done = online.python(
        PRELUDE
        + """
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(20)
for name in ("api.example.com", "www.example.com"):
    client.sendto(query(name), (open("/etc/resolv.conf").read().split()[1], 53))
    print(client.recv(512)[3] & 15)
"""
    )
    if online.has_namespaces():
        assert done.stdout.split() == ["0", "3"], done.stderr
    else:
        assert done.stdout == "" and "UDP" in done.stderr
    assert online.lab.lookups() == []


def test_a_stalled_or_garbled_query_holds_nobody_up(one_online):
    one_online.allow("api.example.com")
    outcomes = python(
        one_online,
        """
server = open("/etc/resolv.conf").read().split()[1]
stalled, garbled, long = (connect(server, 53) for _ in range(3))
asked = query("api.example.com")
stalled.sendall(len(asked).to_bytes(2, "big") + asked[:5])
garbled.sendall(b"\\0\\3abc")
long.sendall(b"\\xff\\xff")
ends = [garbled.recv(9), long.recv(9)]
page = fetch("api.example.com")
stalled.sendall(asked[5:])
idle = []
while (flood := attempt(lambda: idle.append(connect(server, 53)))) == "ok":
    pass
show(ends=ends == [b"", b""], page=page, code=stalled.recv(512)[5] & 15, flood=flood)
""",
    )
    assert outcomes == {"ends": True, "page": "hello", "code": 0, "flood": "ENOBUFS"}
    assert {rule for _, rule in refusals(one_online)} == {"builtin.network_busy"}


def test_a_stranger_at_the_brokers_listener_gets_nobodys_connection(one_online, programs):
    one_online.prefix = [programs / "limited_host", "container"]
    one_online.allow("api.example.com")
    keeper = step(
        one_online,
        """
first = connect(socket.gethostbyname("api.example.com"), 80)
pause([get(first, "api.example.com"), first.getpeername()[1]])
pause(fetch("api.example.com"))
""",
    )
    _, port = tell(keeper, None)
    stranger = one_online.spawn(["bash", "-c", f"exec </dev/tcp/127.0.0.1/{port}; echo; cat"])
    assert stranger.stdout.readline() == b"\n"
    assert tell(keeper) == "hello"
    assert one_online.finish(stranger).stdout == ""
    one_online.finish(keeper, "\n")


def test_what_an_allowed_name_leads_to_is_checked(one_online):
    one_online.allow("*.example.com", blocked_protocols=["ssh"])
    outcomes = python(
        one_online,
        """
import ssl
def fronted():
    wrap = ssl.create_default_context().wrap_socket
    client = wrap(connect("api.example.com", 443), server_hostname="other.example.org")
    return get(client, "other.example.org")
show(
    **{name: fetch(name + ".example.com") for name in ("private", "host", "loopback", "down")},
    header=get(connect("api.example.com", 80), "other.example.org"),
    sni=fronted(),
)
""",
    )
    assert outcomes.pop("down") == "502"
    assert set(outcomes.values()) == {"403"}
    refused = {e.get("address") or e.get("detail") for e in one_online.events(decision="deny")}
    assert refused == {sites.PRIVATE, sites.HOST, "127.0.0.1", "other.example.org"}
    assert len(one_online.events(decision="deny", detail="other.example.org")) == 2
    assert one_online.events(type="net.notice", target="down.example.com:80")


def test_the_host_is_known_by_every_address_that_leads_to_it(one_online):
    pins = {"four.test": sites.ROUTED, "six.test": sites.ROUTED6}
    pins |= {"wrapped.test": f"64:ff9b::{sites.HOST}", "other.test": f"64:ff9b::{sites.WEB}"}
    one_online.allow("*.test", hosts=pins, private_addresses=["64:ff9b::/96"])
    done = one_online.sh("curl -sm 20 " + " ".join(f"http://{name}/" for name in pins))
    assert done.stdout.count("[builtin.address]") == 3, done.stdout
    assert "cannot reach other.test" in done.stdout


def test_only_a_name_without_a_dot_is_looked_for_in_the_hosts_search_domains(one_online):
    settings = one_online.lab.root / "etc/resolv.conf"
    before = settings.read_text()
    one_online.allow("www.example", "www")
    settings.write_text(before + "search com example.com\noptions ndots:5\n")
    try:
        outcomes = python(one_online, "show(dotted=fetch('www.example'), bare=fetch('www'))")
    finally:
        settings.write_text(before)
    assert outcomes == {"dotted": "502", "bare": "hello"}
    assert set(one_online.lab.lookups()) == {"www.example", "www.com", "www.example.com"}


def test_request_rules_hold_under_every_reading_and_cannot_be_tunnelled_past(one_online):
    rules = [{"host": "raw.example.com", "methods": ["GET"], "paths": ["/v1/**", "!/v1/admin"]}]
    one_online.allow("raw.example.com", rules=rules, allowed_ports=[7, 80, 443])
    done = one_online.sh("""
        ask() { curl -s --path-as-is -o /dev/null -w '%{http_code} ' "$@"; }
        ask https://raw.example.com/v1/a?key=walnut
        ask -X DELETE https://raw.example.com/v1/a
        ask 'https://raw.example.com/v1/admin;x'
        ask 'https://raw.example.com/v1;x/a'
        env -i /usr/bin/curl -s https://raw.example.com/admin
        exec 3<>/dev/tcp/raw.example.com/7; printf '\\0unread\\n' >&3; cat <&3
    """)
    assert re.match(r"200 403 403 403 .*network\.rules.*policy\.yaml:\d", done.stdout), done
    assert "unread" not in done.stdout
    assert [request["target"] for request in one_online.lab.requests()] == ["/v1/a?key=walnut"]
    assert one_online.events(type="http.request")[0]["target"] == "https://raw.example.com/v1/a"


def test_binaries_are_matched_by_real_path_and_by_hash(online):
    curl = Path("/usr/bin/curl").read_bytes()
    online.put("src/copy", curl).chmod(0o755)
    online.put("src/changed", curl + b"\0").chmod(0o755)
    (online.workspace / "src/alias").symlink_to("/usr/bin/curl")
    by_hash = {"sha256": hashlib.sha256(curl).hexdigest()}
    online.allow(
        "*.example.com",
        rules=[
            {"host": "api.example.com", "binaries": ["/usr/bin/curl"]},
            {"host": "www.example.com", "binaries": [by_hash]},
        ],
    )
    done = online.sh("""
        ask() { "$1" -fs "http://$2.example.com/hello" || echo no; }
        ask src/alias api; ask src/copy api; ask src/copy www; ask src/changed www
        echo >> src/copy; ask src/copy www
    """)
    assert done.stdout.split() == ["hello", "no", "hello", "no", "no"], done.stderr


def test_the_rate_counts_requests_where_they_are_seen_and_else_tunnels(one_online):
    one_online.allow("api.example.com", max_requests_per_minute=3)
    done = one_online.sh("""
        curl -sS https://api.example.com/hello https://api.example.com/hello
        curl -sS http://api.example.com/hello{,,}
        curl -s --noproxy '*' https://api.example.com/hello || echo closed
    """)
    lines = done.stdout.splitlines()
    assert lines[:4] == ["hello"] * 4 and lines[5:] == ["closed"], done
    assert "network.max_requests_per_minute" in lines[4]


def test_a_sub_agent_spends_its_parents_rate(one_online):
    one_online.env["SUB"] = f"{one_online.program} exec"
    one_online.allow("api.example.com", max_requests_per_minute=2)
    one_online.put("fetch", "curl -fs http://api.example.com/hello || echo no")
    done = one_online.sh("$SUB -- sh fetch; sh fetch; $SUB -- sh fetch; sh fetch")
    assert done.stdout.split() == ["hello", "hello", "no", "no"], done.stderr


def test_payloads_and_open_connections_are_limited(one_online):
    one_online.allow("raw.example.com", max_payload_bytes=20000, max_connections=2)
    one_online.put("large", b"x" * 200000)
    done = one_online.sh("""
        send() { curl -fso /dev/null -HExpect: --data-binary @large "$@" && echo sent || echo no; }
        send http://raw.example.com/declared
        send -H 'Transfer-Encoding: chunked' http://raw.example.com/chunked
        send https://raw.example.com/tunnelled
        curl -fs http://raw.example.com/bytes/200000 | wc -c
        open() { eval "exec $1<>/dev/tcp/raw.example.com/80"; } 2>/dev/null
        for fd in 3 4; do until open $fd; do sleep 0.01; done; done
        open 5 || echo full
        printf 'GET / HTTP/1.0\\r\\nHost: raw.example.com\\r\\n\\r\\n' >&4
        cat <&4 >/dev/null; exec 4>&-
        until open 5; do sleep 0.01; done
    """)
    assert done.stdout.split() == ["no", "no", "no", "200000", "full"], done.stderr
    assert done.returncode == 123
    assert refusals(one_online) == {
        ("http://raw.example.com/declared", "network.max_payload_bytes"),
        ("http://raw.example.com/chunked", "network.max_payload_bytes"),
        ("raw.example.com:443", "network.max_payload_bytes"),
        ("raw.example.com:80", "network.max_connections"),
    }


def test_the_users_proxy_and_keys_stay_outside_and_their_cas_come_in(one_online):
    company = one_online.lab.company_ca.read_text()
    key = (one_online.lab.root / "company-ca.key").read_text()
    one_online.allow("*.example.com")
    one_online.keys["allowed_env"] = ["*"]
    one_online.keys["redact_secrets"] = False
    one_online.env |= {
        "https_proxy": "http://{}:{}@proxy.example.com:3129".format(*sites.PROXY_LOGIN),
        "ALL_PROXY": "socks5://proxy.example.com",
        "CURL_CA_BUNDLE": str(one_online.put(one_online.home / "both.pem", key + company)),
    }
    done = one_online.sh("""
        curl -sS https://company.example.com/ https://api.example.com/where
        env; cat "$CURL_CA_BUNDLE"
    """)
    assert done.stdout.startswith("company"), done.stderr
    assert one_online.lab.requests()[0]["peer"] == sites.PROXY
    assert "proxy.example.com" not in done.stdout and "PRIVATE KEY" not in done.stdout


def test_an_audit_records_names_even_if_the_policy_allows_no_network(online):
    online.keys["mode"] = "audit"
    done = online.sh("""
        curl -sS --noproxy '*' https://api.example.com/hello http://www.example.com/hello
        curl -sS https://uploads.example.com/hello
    """)
    assert done.stdout.split() == ["hello"] * 3, done.stderr
    assert {target for target, _ in refusals(online)} >= {
        "api.example.com:443",
        "http://www.example.com/hello",
        "uploads.example.com:443",
    }


@pytest.mark.parametrize("network", [False, True])
def test_the_proxy_runs_only_with_a_network_and_never_outlives_the_run(one_online, network):
    if network:
        one_online.allow("api.example.com")
    keeper = one_online.begin("echo ready; read -r _", stdin=-1)
    assert keeper.stdout.readline() == b"ready\n"
    proxy = proxy_of(keeper)
    assert one_online.finish(keeper, "\n").returncode == 0
    assert bool(proxy) == network and not Path(f"/proc/{proxy}").exists()


def test_the_network_closes_when_the_proxy_dies(one_online):
    one_online.allow("raw.example.com", allowed_ports=[7, 80])
    keeper = step(
        one_online,
        """
echo = connect("raw.example.com", 7)
address = socket.gethostbyname("raw.example.com")
pause(echoes(echo))
assert has_ended(echo)
while attempt(connect, address, 80) == "ok":
    pass
# That one may have been allowed just before the keeper learnt of the death, and then dropped.
assert attempt(connect, address, 80) == "ECONNREFUSED"
""",
    )
    assert tell(keeper, None) is True
    os.kill(proxy_of(keeper), 9)
    done = one_online.finish(keeper, "\n")
    assert done.returncode == 0 and "the proxy ended" in done.stderr, done.stderr
    assert refusals(one_online) == {("raw.example.com:80", "builtin.network_closed")}
