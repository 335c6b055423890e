"""An MCP client that can send any bytes."""

import json
import select
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).with_name("mcp_server.py")
SERVER = f"/usr/bin/python3 -I {SCRIPT}"


def words(jail, *more):
    jail.env["AGENT_SANDBOX_MODEL_DIR"] = str(jail.root / "no-model")
    return ["mcp", "--policy", jail.policy(**jail.keys), "--receipt", jail.receipt, *more]


def text(reply):
    return "\n".join(block["text"] for block in reply["result"]["content"])


def refused(reply):
    return reply["result"].get("isError", False)


class Client:
    def __init__(self, jail, *flags, server=SERVER):
        self.jail, self.count = jail, 0
        flags += ("--server", server) if server else ()
        self.proxy = jail.start(*words(jail, *flags), stdin=subprocess.PIPE, bufsize=0)
        self.unread = b""

    def write(self, line):
        view = memoryview((line if isinstance(line, bytes) else line.encode()) + b"\n")
        while view:
            view = view[self.proxy.stdin.write(view) :]

    def line(self):
        while b"\n" not in self.unread:
            assert select.select([self.proxy.stdout], [], [], 60)[0], "no answer came"
            more = self.proxy.stdout.read(1 << 20)
            assert more, self.proxy.stderr.read().decode()
            self.unread += more
        line, _, self.unread = self.unread.partition(b"\n")
        return line

    def read(self):
        return json.loads(self.line())

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def begin(self, method, **params):
        self.count += 1
        self.send(id=self.count, method=method, params=params)
        return self.count

    def ask(self, method, **params):
        number, reply = self.begin(method, **params), self.read()
        assert reply["id"] == number, reply
        return reply

    def call(self, name, **arguments):
        return self.ask("tools/call", name=name, arguments=arguments)

    def say(self, line, **more):
        """Has the server print a line, in which ID stands for this request's."""
        line = line.replace("ID", str(self.count + 1))
        self.begin("tools/call", name="say", arguments={"line": line, **more})

    def result(self, **result):
        self.say('{"jsonrpc":"2.0","id":ID,"result":' + json.dumps(result) + "}")
        return self.read()

    def tools(self):
        return [tool["name"] for tool in self.ask("tools/list")["result"]["tools"]]

    def close(self):
        return self.jail.finish(self.proxy)
