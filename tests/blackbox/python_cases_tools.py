"""The Python package: tool calls, through the filter and the decorator."""

import asyncio
import dataclasses
import enum
import inspect
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from controlling import rule, until
from python_case import SECRETS, call, events, failure, program, run_case

from agent_sandbox import (
    ArgumentError,
    ExecutionSandbox,
    MCPProxyFilter,
    Policy,
    PolicyViolation,
    SandboxClosed,
)

MALFORMED = {"rule": "builtin.malformed"}


def the_filter_and_the_decorator_give_the_proxys_verdicts():
    keys = SECRETS | {"denied_tools": ["erase"], "denied_commands": ["git push*"]}
    keys["rules"] = [
        rule(
            "deny",
            "tool.call",
            "send",
            when={"after": {"action": "file.read", "target": "build/**"}},
        )
    ]
    Path("../policy.yaml").write_text(json.dumps(keys))
    policy = Policy.from_file(os.path.abspath("../policy.yaml"))
    calls = [
        ("add", {"a": 1}),
        ("erase", {}),
        ("read_file", {"path": "secrets/key"}),
        ("write_file", {"path": ".git/hooks/pre-commit", "content": ""}),
        ("run_command", {"CommandLine": "curl https://example.com"}),
        ("run_command", {"CommandLine": "git push"}),
        ("run_command", {"CommandLine": "ls"}),
        ("é", {}),
        ("add", {"a": 2**64}),
        ("add", {"a": "\0"}),
        ("add", {"a": "\ud83d"}),
    ]
    messages = [call(tool, n, **arguments) for n, (tool, arguments) in enumerate(calls)]
    messages += [
        {
            "jsonrpc": "2.0",
            "id": 20,
            "method": "resources/read",
            "params": {"uri": "file:///root/a"},
        },
        {"jsonrpc": "2.0", "id": 21, "method": "Tools/Call"},
        {"jsonrpc": "2.0", "id": 22, "method": "tools/call", "params": {"name": 1}},
        {"jsonrpc": "2.0", "id": 23, "method": "ping"},
    ]
    server = """sed -u 's/,."method".*/,"result":{}}/'"""
    words = ["--policy", "../policy.yaml", "--deny-with", "protocol-error", "--fail-on", "none"]
    lines = program(
        "mcp", *words, "--server", server, feed="\n".join(map(json.dumps, messages)) + "\n"
    )
    errors = {reply["id"]: reply.get("error") for reply in map(json.loads, lines.splitlines())}
    assert sum(error is None for error in errors.values()) == 4

    def gist(error):
        return error and (error["code"], error["message"], error.get("data", {}).get("rule"))

    with MCPProxyFilter(".", policy) as guard, ExecutionSandbox(".", policy) as sandbox:
        for message in messages:
            decision = guard.filter_message(message)
            error = decision.response_override and decision.response_override["error"]
            assert gist(error) == gist(errors[message["id"]]), message
            assert decision.allowed == (error is None)
        for number, (tool, arguments) in enumerate(calls):
            function = sandbox.tool(name=tool)(lambda **_: "ran")
            if errors[number]:
                refusal = failure(PolicyViolation, function, **arguments)
                assert refusal.decision.rule == errors[number].get("data", MALFORMED)["rule"]
            else:
                assert function(**arguments) == "ran"

        # No reply is ever shown to it, so no id stays in use.
        assert all(guard.filter_message(call("send")) for _ in range(3))
        assert guard.filter_message(call("read_file", path="build/report.txt"))
        assert not asyncio.run(guard.filter_message_async(call("send")))
        assert guard.filter_message('{"jsonrpc":"2.0","id":1,"result":{}}\r\n')
        for message in (
            "{",
            b"\xff",
            [call("add")],
            '{"id":1,"id":2}',
            call("add", a=float("nan")),
        ):
            decision = guard.filter_message(message)
            assert not decision and decision.reason and decision.response_override
        notification = call("erase")
        del notification["id"]
        decision = guard.filter_message(notification)
        assert not decision and decision.response_override is None

        send = sandbox.tool(name="send")(lambda: "sent")
        assert send() == "sent" and sandbox.run_command("cat build/report.txt").exit_code == 0
        failure(PolicyViolation, send)
    refused = [event for event in events(guard, "tool.call") if event["decision"] == "deny"]
    assert len(refused) == 17, refused
    failure(SandboxClosed, send)
    failure(SandboxClosed, guard.filter_message, call("add"))


def the_decorator_sees_every_argument():
    limit = rule(
        "deny", "tool.call", "send", when={"after": {"action": "file.read", "target": "M*"}}
    )
    sandbox = ExecutionSandbox(".", Policy(**SECRETS, rules=[limit]))

    class Place(enum.Enum):
        KEY = "secrets/key"

    @dataclasses.dataclass
    class Order:
        path: Path

    class Model:
        def model_dump(self, mode):
            return {"path": "secrets/key"}

    class Files:
        @sandbox.tool(ignore=["context"])
        def read_file(self, path="secrets/key", /, context=None, **more):
            """Reads."""
            return "ran"

    @sandbox.tool
    async def read_file(path):
        return "ran"

    read = Files().read_file
    assert (read("Makefile", object()), read.__doc__) == ("ran", "Reads.")
    failure(PolicyViolation, read)
    for spelling in (Path("secrets/key"), b"secrets/key", Place.KEY, {"secrets/key"}):
        failure(PolicyViolation, read, spelling)
    for holder in (Order(Path("secrets/key")), Model()):
        failure(PolicyViolation, read, "Makefile", order=holder)
    assert failure(ArgumentError, read, "secrets/key", path="Makefile").field == "path"
    assert failure(ArgumentError, read, iter(["secrets/key"])).field == "path"
    assert failure(ArgumentError, sandbox.tool(ignore=["typo"]), lambda: 0).field == "ignore"
    assert asyncio.run(read_file("Makefile")) == "ran"
    failure(PolicyViolation, asyncio.run, read_file("secrets/key"))
    # No kernel sees what a function reads, so the call itself must count.
    failure(PolicyViolation, sandbox.tool(name="send")(lambda: 0))
    assert "secrets/\ufffd:" in str(failure(PolicyViolation, read, "secrets/\ufffd"))
    os.symlink("secrets/key", b"\xff")
    assert failure(ArgumentError, read, b"\xff").field == "path"
    failure(PolicyViolation, read, Path("\udcff"))

    @sandbox.tool(name="read_file")
    async def stream(path):
        yield path

    async def drain(path):
        return [each async for each in stream(path)]

    assert inspect.isasyncgenfunction(stream) and asyncio.run(drain("Makefile")) == ["Makefile"]
    failure(PolicyViolation, asyncio.run, drain("secrets/key"))


def a_relative_path_is_judged_from_where_the_tool_starts_it():
    guard = MCPProxyFilter(".", Policy(**SECRETS))

    def allowed(path, **where):
        verdict = guard.filter_message(call("read_file", path=path), **where).allowed
        try:
            guard.tool(name="read_file", **where)(lambda path: 0)(path)
        except PolicyViolation:
            assert not verdict
        else:
            assert verdict
        return verdict

    assert allowed("key") and not allowed("key", cwd="secrets")
    os.chdir("secrets")
    assert not allowed("key") and allowed("key", cwd=".")
    os.chdir("../..")
    assert not allowed("secrets/key") and not allowed("workspace/secrets/key", cwd=Path.cwd())
    for folder in ("missing", "Makefile", "a" * 5000, "", 1.5):
        assert failure(ArgumentError, allowed, "key", cwd=folder).field == "cwd"


def a_held_call_waits_for_a_person_while_commands_go_on():
    sandbox = ExecutionSandbox(".", Policy(rules=[rule("approve", "tool.call", "pay")]))
    pay = sandbox.tool(name="pay")(lambda amount: amount)

    def held():
        return until(lambda: json.loads(program("pending", "--json"))["pending"], "a question")

    with ThreadPoolExecutor() as pool:
        paying = pool.submit(pay, 5)
        (question,) = held()
        # Long enough for the call to be asked about again, which must not be a new question.
        assert sandbox.run_command("sleep 0.15").exit_code == 0
        assert [each["id"] for each in held()] == [question["id"]] and not paying.done()
        program("approve", question["id"])
        assert paying.result() == 5
        paying = pool.submit(pay, 6)
        program("approve", "--deny", held()[0]["id"])
        failure(PolicyViolation, paying.result)


if __name__ == "__main__":
    run_case(globals())
