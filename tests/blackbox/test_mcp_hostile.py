"""The MCP proxy, against a server or a setting that would lead it astray."""

import select
import socket

from mcp_client import Client, text
from test_mcp import INJECTION, KEY


def test_a_token_for_localhost_goes_to_no_proxy(one_jail):
    loopback = ("127.0.0.1", 0)
    with socket.create_server(loopback) as server, socket.create_server(loopback) as proxy:
        one_jail.env["http_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        one_jail.env["TOKEN"] = "marmalade-on-toast"
        url = f"http://127.0.0.1:{server.getsockname()[1]}/mcp"
        client = Client(one_jail, "--url", url, "--bearer-env", "TOKEN", server=None)
        client.begin("ping")
        assert select.select([server, proxy], [], [], 30)[0] == [server]
    assert "error" in client.read()
    client.close()


def test_an_id_with_a_nul_answers_no_request(one_jail):
    client = Client(one_jail)
    answer = '{"jsonrpc":"2.0","id":"%s","result":{}}'
    lines = answer % "a\\u0000b" + "\n" + answer % "a"
    client.send(id="a", method="tools/call", params={"name": "say", "arguments": {"line": lines}})
    assert client.read()["id"] == "a"
    client.close()


def test_text_does_not_pass_for_an_image(one_jail):
    client = Client(one_jail)
    words = "\n".join(INJECTION.split()[:4] * 20)
    assert "injection" in text(client.result(content=[], image={"mimeType": "a", "data": words}))
    word = "AKIA" + KEY[4:20].upper()
    assert word not in str(client.result(content=[], image={"mimeType": "a", "data": word}))
    client.close()
