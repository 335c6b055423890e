"""A model's API that plays a script, in the dialects of Anthropic, OpenAI and Gemini.

A script is a list of steps, made by shell(), call() and say(). A request that offers tools gets the
step after the last whose result it carries, so an agent may retry, and may ask for a title on the
side. The script and the record of requests are files in a folder, since the server lives in another
network than the test: in the lab at HOSTS, or by Script.around() on a loopback that leads nowhere.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lab_origin import Origin

HOSTS = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com", "chatgpt.com"]
LOOPBACK = "http://127.0.0.1:8642"
LAST_WORDS = "The script is over."
# Each agent's tool for running a command, and the argument that takes it.
SHELLS = {
    "Bash": "command",
    "bash": "command",
    "exec_command": "cmd",
    "shell_command": "command",
    "run_shell_command": "command",
}

Json = dict[str, Any]


def shell(command: str) -> Json:
    return {"shell": command}


def call(tool: str, arguments: Json | str) -> Json:
    """Text for arguments suits a free-form tool."""
    return {"tool": tool, "arguments": arguments}


def codex_call(tool: str, arguments: Json | str) -> Json:
    """Codex has its newer models call tools from JavaScript."""
    return call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")


def say(text: str) -> Json:
    """As the first step, it also answers an agent that offers no tools."""
    return {"text": text}


def objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else []:
        yield from objects(inner)


def results(body: Json) -> list[str]:
    """What the tools returned, in order. Whatever is more than text is given as JSON."""
    found = []
    for item in objects([body.get(name) for name in ("messages", "input", "contents")]):
        if item.get("type") == "tool_result" or item.get("role") == "tool":
            found.append(item.get("content", ""))
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            found.append(item["output"])
        elif "functionResponse" in item:
            found.append(item["functionResponse"]["response"])
    return [each if isinstance(each, str) else json.dumps(each) for each in found]


def tools(body: Json) -> list[str]:
    lists = [item["tools"] for item in objects(body) if isinstance(item.get("tools"), list)]
    return [item["name"] for item in objects(lists) if isinstance(item.get("name"), str)]


class Script:
    """The test's side."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps, self.log = folder / "model-script.json", folder / "model-requests.log"

    def play(self, *steps: Json) -> None:
        self.steps.write_text(json.dumps(steps))
        self.log.write_text("")

    def requests(self) -> list[Json]:
        """Each one's host, method, target, headers and body."""
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def results(self) -> list[str]:
        return max((results(request["body"]) for request in self.requests()), key=len, default=[])

    def around(self) -> list[str]:
        """Words to put before a command, so that all its network is this server, at LOOPBACK."""
        as_user = ["--user", "--map-current-user", "--keep-caps"] if os.getuid() else []
        return ["unshare", *as_user, "--net", sys.executable, "-B", __file__, str(self.folder)]

    def step(self, body: Json) -> Json:
        steps, offered, done = json.loads(self.steps.read_text()), tools(body), len(results(body))
        step = steps[done] if done < len(steps) else say(LAST_WORDS)
        if not offered and "text" not in step:
            return say("A title")
        if "shell" in step and "exec" in offered:
            step = codex_call("exec_command", {"cmd": step["shell"]})
        elif "shell" in step:
            tool = next((name for name in SHELLS if name in offered), None)
            if not tool:
                return say(f"None of these runs a command: {offered}")
            step = call(tool, {SHELLS[tool]: step["shell"]})
        return {**step, "id": f"call_{done}"}


def anthropic_events(step: Json, model: str) -> Iterator[Json]:
    if "text" in step:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    else:
        block = {"type": "tool_use", "id": step["id"], "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["arguments"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant"}
    stop = {"stop_reason": "end_turn" if "text" in step else "tool_use"}
    message |= {"model": model, "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(step: Json, model: str) -> Iterator[Json]:
    if "text" in step:
        content = [{"type": "output_text", "text": step["text"], "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif isinstance(step["arguments"], str):
        item = {"type": "custom_tool_call", "input": step["arguments"]}
    else:
        item = {"type": "function_call", "arguments": json.dumps(step["arguments"])}
    if "tool" in step:
        item |= {"name": step["tool"], "call_id": step["id"]}
    item |= {"id": f"item_{os.urandom(8).hex()}", "status": "completed"}
    response = {"id": f"resp_{os.urandom(8).hex()}", "created_at": 0, "model": model}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response | {"output": [item], "usage": usage}}


def chat_events(step: Json, model: str) -> Iterator[Json]:
    delta: Json = {"role": "assistant", "content": step.get("text")}
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["arguments"])}
        delta["tool_calls"] = [
            {"index": 0, "id": step["id"], "type": "function", "function": function}
        ]
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": model}
    stop = "stop" if "text" in step else "tool_calls"
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}


def gemini_events(step: Json, _: str) -> Iterator[Json]:
    part = {"text": step.get("text")}
    if "tool" in step:
        part = {"functionCall": {"name": step["tool"], "args": step["arguments"]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


DIALECTS = {
    "/messages": anthropic_events,
    "/responses": responses_events,
    "/chat/completions": chat_events,
    ":streamGenerateContent": gemini_events,
}


class Model(Origin):
    """Its script is in the current folder."""

    def serve(self) -> None:
        script, route = Script(Path()), self.path.partition("?")[0]
        sent = self.read_body()
        body = json.loads(sent) if sent.startswith(b"{") else {}
        headers = {name.lower(): value for name, value in self.headers.items()}
        record = {"host": headers["host"], "method": self.command, "target": self.path}
        with open(script.log, "ab", buffering=0) as log:
            log.write(json.dumps(record | {"headers": headers, "body": body}).encode() + b"\n")
        dialect = next((each for end, each in DIALECTS.items() if route.endswith(end)), None)
        if not dialect or self.command != "POST":
            # Codex takes 426 to mean that it should do without a WebSocket.
            self.reply(b"{}", 426 if "upgrade" in headers else 404)
            return
        if dialect is chat_events and not body.get("stream"):
            whole = next(dialect(script.step(body), body["model"]))
            whole["choices"][0]["message"] = whole["choices"][0].pop("delta")
            self.reply(json.dumps(whole).encode(), headers={"Content-Type": "application/json"})
            return
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in dialect(script.step(body), body.get("model", "")):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
        if dialect is chat_events:
            self.chunk(b"data: [DONE]\n\n")
        self.chunk(b"")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve


def serve_around(folder: str, *command: str) -> int:
    subprocess.run(
        ["ip", "link", "set", "lo", "up"], env={"PATH": "/usr/sbin:/sbin:/bin"}, check=True
    )
    server = ThreadingHTTPServer(("127.0.0.1", int(LOOPBACK.rpartition(":")[2])), Model)
    start = os.getcwd()
    os.chdir(folder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.call(command, cwd=start)


if __name__ == "__main__":
    sys.exit(serve_around(*sys.argv[1:]))
