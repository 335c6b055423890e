"""What works outside the sandbox trusts no variable that leads to where a sandbox can write."""

import json
import os
import signal
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import hooked
import pytest
from calling import daemon_pid
from controlling import until
from mcp_client import Client
from test_id_tokens import VARIABLE, encode
from test_scan_judge import DOUBTFUL

ADVICE = "is ignored outside the sandbox"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.heard += 1
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_error(404)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Only its own certificate, `pem`, vouches for it. It counts the requests that arrive."""
    folder = tmp_path_factory.mktemp("tls")
    words = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out crt -subj /CN=own -addext"
    command = [*words.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "crt", folder / "key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.socket = context.wrap_socket(made.socket, server_side=True)
        made.url, made.pem = f"https://127.0.0.1:{made.server_port}", (folder / "crt").read_text()
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


def courier(jail, url):
    jail.flags = ["--cloud-endpoint", url, "--cloud-api-key", "k" * 32]
    return jail.exec("true").stderr


def judge(jail, url):
    policy = jail.policy(
        scan={"stages": ["patterns", "judge"], "judge": {"url": url, "model": "m"}}
    )
    return jail.run("scan", "--policy", policy, feed=DOUBTFUL).stderr


def token_check(jail, url):
    jail.keys["identity"] = {"issuer": url, "audience": "us"}
    parts = [{"alg": "ES256", "kid": "a"}, {"iss": url, "aud": "us", "sub": "a"}, "x" * 62]
    token = ".".join(encode(json.dumps(part).encode()) for part in parts)
    return jail.exec("true", env=jail.env | {VARIABLE: token}).stderr


def remote_server(jail, url):
    client = Client(jail, "--url", url, server=None)
    client.begin("ping")
    client.read()
    return client.close().stderr


def arrives(server, use, jail):
    """Whether a request got through. The user is told if, and only if, none did."""
    server.heard = 0
    said = use(jail, server.url)
    assert (ADVICE in said) == (server.heard == 0), said
    return server.heard > 0


@pytest.mark.parametrize(
    ("use", "variable"),
    [
        (courier, "SSL_CERT_FILE"),
        (courier, "CURL_CA_BUNDLE"),
        (judge, "SSL_CERT_FILE"),
        (token_check, "SSL_CERT_FILE"),
        (remote_server, "SSL_CERT_FILE"),
        (remote_server, "CURL_CA_BUNDLE"),
    ],
)
def test_a_bundle_in_the_workspace_vouches_for_nobody(one_jail, server, use, variable):
    one_jail.env[variable] = str(one_jail.put(one_jail.home / "ca.crt", server.pem))
    assert arrives(server, use, one_jail)
    one_jail.env[variable] = str(one_jail.put(".venv/certifi/cacert.pem", server.pem))
    assert not arrives(server, use, one_jail)


@pytest.mark.parametrize(
    ("setting", "writable", "trusted"),
    [
        ("SSL_CERT_FILE=~/cas/ca.crt", "~/other/**", True),
        ("SSL_CERT_FILE=~/cas/ca.crt", "~/cas/*.log", True),
        ("SSL_CERT_FILE=~/cas/ca.crt", "~/cas/*.crt", False),
        ("SSL_CERT_FILE=../home/cas/ca.crt", "**", False),
        ("SSL_CERT_FILE=~/through/ca.crt", "**", False),
        ("SSL_CERT_FILE=~/other/link/ca.crt", "**", True),
        ("SSL_CERT_FILE=~/other/link/ca.crt", "~/other/**", False),
        ("SSL_CERT_FILE=~/other/missing.crt", "~/other/**", False),
        ("SSL_CERT_DIR=~/cas", "~/other/**", True),
        ("SSL_CERT_DIR=~/cas", "~/cas/*.0", False),
        ("SSL_CERT_DIR=~/cas", "~/cas/00000000.0", False),
        ("SSL_CERT_DIR=~/linked", "**", False),
        ("SSL_CERT_DIR=~/other/folder", "**", False),
        ("SSL_CERT_DIR=~/cas:/tmp/asb-test-never-made/cas", "**", False),
    ],
)
def test_every_way_into_reach_counts(one_jail, server, setting, writable, trusted):
    jail = one_jail
    jail.put(jail.home / "cas/ca.crt", server.pem)
    jail.put("ca.crt", server.pem)
    jail.outside("""
        mkdir ~/other ~/linked; ln -s ~/cas ~/other/link; ln -s ~/cas link
        ln -s ~/linked ~/other/folder
        ln -s "$PWD/link" ~/through; ln -s "$PWD/ca.crt" ~/linked; openssl rehash ~/cas ~/linked
    """)
    name, value = setting.replace("~", str(jail.home)).split("=")
    jail.env[name] = value.replace("../home", os.path.relpath(jail.home, jail.workspace))
    jail.keys["allowed_paths_write"] = [writable]
    assert arrives(server, token_check, jail) == trusted


def test_a_hook_keeps_the_rule(one_jail, server):
    for folder, trusted in ((one_jail.workspace, False), (one_jail.home, True)):
        server.heard = 0
        one_jail.env["SSL_CERT_FILE"] = str(one_jail.put(folder / "ca.crt", server.pem))
        one_jail.env["AGENT_SANDBOX_CLOUD_API_KEY"] = "k" * 32
        talk = hooked.Conversation(one_jail, "codex", "--cloud-endpoint", server.url)
        assert talk.shell("ls") is None
        talk.end()
        assert until(lambda: server.heard, "a request") if trusted else server.heard == 0


def test_the_sandbox_keeps_its_own_variable_and_nobody_is_told_without_cause(one_jail):
    one_jail.env["SSL_CERT_FILE"] = path = str(one_jail.put("ca.crt", ""))
    one_jail.keys["allowed_env"] = ["SSL_CERT_FILE"]
    done = one_jail.exec("printenv", "SSL_CERT_FILE")
    assert done.stdout.strip() == path and ADVICE not in done.stderr


def test_a_credentials_command_runs_no_planted_code(one_jail):
    jail = one_jail
    planted = jail.put("my hooks/start", "touch planted-ran")
    jail.env |= {
        "BASH_ENV": str(planted),
        "NODE_OPTIONS": f"--trace-warnings --require={jail.workspace}/a.js",
        "HELPER_OPTIONS": f"--import=file://{jail.workspace}/a.mjs",
        "LD_LIBRARY_PATH": f"/usr/lib:{jail.workspace}/lib",
        "AWS_CONFIG_FILE": f"{jail.home}/aws",
    }
    command = ["bash", "-c", "env > seen; exit 3"]
    entry = {"env": "ONE", "command": command, "hosts": ["api.example.com"]}
    jail.keys |= {"allow_network": True, "network": {"credentials": [entry]}}
    jail.keys["network"]["allowed_domains"] = entry["hosts"]
    done = jail.exec("true")
    assert "can change in BASH_ENV, NODE_OPTIONS, HELPER_OPTIONS, LD_LIBRARY_PATH" in done.stderr
    seen = (jail.home / "seen").read_text()
    assert "AWS_CONFIG_FILE=" in seen and str(jail.workspace) not in seen
    assert not (jail.home / "planted-ran").exists()


def test_a_daemon_that_a_run_starts_takes_nothing_from_its_workspace(one_jail):
    jail = one_jail
    for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "AGENT_SANDBOX_APP_PATH", "TMPDIR"):
        jail.env[name] = str(jail.workspace)
    jail.env |= {"PATH": f"{jail.workspace}/bin:/usr/bin:/bin", "SSL_CERT_DIR": "/etc/ssl/certs"}
    jail.keys["allowed_apps"] = ["*"]
    jail.exec("true")
    daemon = daemon_pid(SimpleNamespace(scene=jail))
    try:
        seen = Path(f"/proc/{daemon}/environ").read_text().split("\0")
    finally:
        os.kill(daemon, signal.SIGTERM)
    assert {"PATH=/usr/bin:/bin", "SSL_CERT_DIR=/etc/ssl/certs"} <= set(seen)
    assert not [entry for entry in seen if str(jail.workspace) in entry]


@pytest.mark.parametrize(
    "name", ["AGENT_SANDBOX_HOME", "XDG_STATE_HOME", "AGENT_SANDBOX_SIGNING_KEY", "server key"]
)
def test_a_link_on_the_way_to_a_key_or_the_state_stays(one_jail, server, name):
    jail = one_jail
    jail.outside("""
        mkdir ~/kept; ln -s ~/kept link; ln -s ~/kept other; cd ~/kept
        openssl genpkey -algorithm ed25519 -out key; openssl pkey -in key -pubout -out key.pub
    """)
    if name == "server key":
        jail.flags = ["--cloud-endpoint", server.url, "--cloud-api-key", "k" * 32]
        jail.env["AGENT_SANDBOX_CLOUD_SERVER_KEY"] = "link/key.pub"
    else:
        jail.env.pop("AGENT_SANDBOX_HOME")
        jail.env[name] = f"{jail.workspace}/link" + ("/key" if "KEY" in name else "")
    done = jail.sh("rm link other")
    assert jail.has("link") and not jail.has("other"), done.stderr


@pytest.mark.parametrize(
    "name", ["AGENT_SANDBOX_HOME", "AGENT_SANDBOX_SIGNING_KEY", "default state", "plan"]
)
def test_a_way_from_outside_through_the_workspace_stays(one_jail, name):
    jail = one_jail
    jail.outside("""
        mkdir ~/kept deep climbed; ln -s ~/kept deep/last; ln -s deep/last first; ln -s ~/kept other
        ln -s "$PWD/climbed/../first" ~/outer; cd ~/kept
        openssl genpkey -algorithm ed25519 -out key
        echo '{purpose: p, steps: [{action: process.exec, target: "*"},
               {action: [file.read, file.write], target: "**"}]}' > plan
    """)
    outer = jail.outside("echo ~/outer").strip()
    if name == "plan":
        jail.flags = ["--plan", f"{outer}/plan"]
    elif name == "default state":
        jail.env.pop("AGENT_SANDBOX_HOME")
        jail.env.pop("XDG_STATE_HOME", None)
        jail.outside("mkdir -p ~/.local; ln -s ~/outer ~/.local/state")
    else:
        jail.env[name] = outer + ("/key" if "KEY" in name else "")
    done = jail.sh("""
        rm first deep/last other; mv deep moved; ln -s / new; mv -T new first
        touch deep/a climbed/a; rm climbed/a; rmdir climbed; ln -sT / climbed; mkdir -p climbed
    """)
    assert jail.has("deep/a") and not jail.has("other"), done.stderr
    assert jail.outside("realpath ~/outer") == jail.outside("realpath ~/kept")


def test_a_sealed_link_still_leads_to_what_may_be_written(one_jail):
    jail = one_jail
    jail.outside("mkdir real; ln -s real link; openssl genpkey -algorithm ed25519 -out real/key")
    jail.env["AGENT_SANDBOX_SIGNING_KEY"] = "link/key"
    done = jail.sh("touch link/new")
    assert (done.returncode, jail.has("real/new")) == (0, True), done.stderr
