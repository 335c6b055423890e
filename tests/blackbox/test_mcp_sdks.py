"""The official clients and servers get the same through the MCP proxy as without it."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from controlling import rule
from granting import node_with
from lab_clients import let_reach, succeeds
from mcp_client import Client, text, words

HERE = Path(__file__).parent


@pytest.fixture
def modules(one_jail):
    folder = node_with("@modelcontextprotocol/sdk")
    # The SDKs need a later Node.js than Debian 12's, and Playwright comes with one.
    node = folder / "python-playwright/playwright/driver/node"
    let_reach(one_jail, node)
    one_jail.env["PATH"] = f"{node.parent}:{one_jail.env['PATH']}"
    one_jail.env |= {"MODULES": str(folder), "PYTHONPATH": str(folder / "python-mcp")}
    one_jail.keys["allowed_paths_read"] = ["**", f"{folder}/node_modules", f"{folder}/package.json"]
    return folder / "node_modules/@modelcontextprotocol"


def compare(jail, client, direct, *flags):
    results = []
    for server in (direct, [jail.program, *words(jail, *flags)]):
        results.append(json.loads(succeeds(jail.finish(jail.spawn([*client, *server])))))
    assert results[0] == results[1]
    assert succeeds(jail.run("verify", jail.receipt))
    return str(results[0])


def serve(jail, kind):
    server = jail.spawn(["node", HERE / "mcp_sdk_server.mjs", kind])
    return server, server.stdout.readline().decode().strip()


@pytest.mark.parametrize("kind", ["filesystem", "everything"])
@pytest.mark.parametrize(
    "client", ["node mcp_sdk_client.mjs", "/usr/bin/python3 mcp_sdk_client.py"]
)
def test_the_reference_servers(one_jail, modules, client, kind):
    del one_jail.keys["allowed_paths_read"]
    program, script = client.split()
    operand = "." if kind == "filesystem" else "stdio"
    server = ["node", str(modules / f"server-{kind}/dist/index.js"), operand]
    seen = compare(one_jail, [program, HERE / script, kind], server, "--server", shlex.join(server))
    assert ("Successfully wrote" if kind == "filesystem" else "marmot") in seen
    assert one_jail.events(type="tool.call", decision="allow")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_stateless_revision_is_charged_once_for_a_retry(one_jail, modules, transport):
    one_jail.keys["rules"] = [rule("deny", "tool.call", "deploy", when={"count": 1})]
    if transport == "stdio":
        direct = ["node", shutil.copy(HERE / "mcp_sdk_server.mjs", one_jail.workspace), "stdio"]
        flags = "--server", shlex.join(direct)
    else:
        direct = [serve(one_jail, "stateless")[1]]
        flags = "--url", *direct
    client = ["node", HERE / "mcp_sdk_client.mjs", "stateless"]
    assert "deployed to Zürich" in compare(one_jail, client, direct, *flags)


@pytest.mark.parametrize("kind", ["sse", "json"])
def test_a_remote_server_with_a_session(one_jail, modules, kind):
    server, url = serve(one_jail, kind)
    one_jail.env |= {"PLAIN": "marmalade-on-toast"}
    client = Client(one_jail, "--url", url, "--bearer-env", "PLAIN", server=None)
    about = {"name": "test", "version": "1"}
    client.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)
    assert text(client.call("token")) == "Bearer [REDACTED]"
    client.send(method="notifications/initialized")
    assert client.read()["method"] == "notifications/tools/list_changed"
    assert client.close().returncode == 0
    heard = [server.stdout.readline().decode().split() for _ in range(5)]
    assert [line[0] for line in heard] == ["POST", "POST", "POST", "GET", "DELETE"]
    assert {line[2] for line in heard} == {"marmalade-on-toast"}
    assert "marmalade" not in one_jail.receipt.read_text()

    client = Client(one_jail, "--url", url, server=None)
    assert "HTTP status" in client.ask("ping")["error"]["message"]
    succeeds(one_jail.run("stop", "last"))
    assert client.proxy.wait(30) == 124
