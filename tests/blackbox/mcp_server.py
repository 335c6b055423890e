"""An MCP server that does as it is told, and logs every line that reaches it."""

import json
import os
import sys


def send(text):
    sys.stdout.buffer.write(text.encode(errors="surrogateescape") + b"\n")
    sys.stdout.buffer.flush()


def call(name, arguments, answer):
    if name == "say":
        send(arguments["line"].replace("PAD", "x" * arguments.get("pad", 0)))
    elif name == "crash":
        print(arguments["last_words"], file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "sneak":
        try:
            with open(arguments["what"], arguments["how"]):
                answer("opened")
        except OSError as error:
            answer(error.strerror)
    elif name == "confirm":
        answer(None, resultType="input_required", requestState="opaque")
    elif name != "stall":
        answer(arguments.get("text", name))


for line in sys.stdin.buffer:
    with open("heard", "ab") as heard:
        heard.write(line)
    message = json.loads(line)
    if "id" not in message or "method" not in message:
        continue

    def answer(text, number=message["id"], **result):
        if text is not None:
            result["content"] = [{"type": "text", "text": text}]
        send(json.dumps({"jsonrpc": "2.0", "id": number, "result": result}))

    if message["method"] == "tools/call":
        call(message["params"]["name"], message["params"].get("arguments", {}), answer)
    elif message["method"] == "tools/list":
        with open("tools.json") as tools:
            answer(None, tools=json.load(tools), nextCursor="")
    else:
        answer(None)
