"""The classifier, installed once under the build folder, and tiny ONNX models of our own."""

import functools
import json
import os
import struct
import subprocess

import pytest
from scene import BUILD

MODELS = BUILD / "models"


def framed(texts):
    data = [text if isinstance(text, bytes) else text.encode() for text in texts]
    return b"".join(b"%d\n%s" % (len(text), text) for text in data)


def drive(*argv, texts=(), folder=MODELS, **variables):
    environment = {**os.environ, "AGENT_SANDBOX_MODEL_DIR": str(folder), **variables}
    output = subprocess.check_output(
        [BUILD / argv[0], *argv[1:]], input=framed(texts), env=environment, timeout=600
    )
    return [json.loads(line) for line in output.splitlines()]


@functools.cache
def installed():
    """The bundle's folder. Without it the tests fail, since a skip would pass unseen."""
    [answer] = drive("score_texts", "setup")
    if "error" in answer:
        pytest.fail(f"THE CLASSIFIER CANNOT BE INSTALLED, SO IT IS UNTESTED: {answer['error']}")
    return MODELS / "v1"


def score(*texts, milliseconds=0, custom=None):
    installed()
    return drive("score_texts", str(milliseconds), *([custom] if custom else []), texts=texts)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protocol Buffers, from (number, value) pairs."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def tiny_model(rows, name="input_ids", keep_tokens=False):
    """Each token has a row of logits, and the model gives their maxima."""
    numbers = [number for row in rows for number in row]
    packed = struct.pack(f"<{len(numbers)}f", *numbers)
    table = message((1, len(rows)), (1, len(rows[0])), (2, 1), (8, "table"), (9, packed))
    axes = message((1, "axes"), (8, 1), (20, 7))
    keep = message((1, "keepdims"), (3, int(keep_tokens)), (20, 2))
    graph = message(
        (1, message((1, "table"), (1, name), (2, "rows"), (4, "Gather"))),
        (1, message((1, "rows"), (2, "logits"), (4, "ReduceMax"), (5, axes), (5, keep))),
        (2, "tiny"),
        (5, table),
        (11, message((1, name), (2, message((1, message((1, 7))))))),
        (12, message((1, "logits"), (2, message((1, message((1, 1))))))),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


def tiny_classifier(folder, model, labels=None, kind="WordPiece"):
    """Its fourth token is "attack"."""
    tokenizer = {
        "normalizer": {"type": "BertNormalizer"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": kind, "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "attack": 3}},
    }
    (folder / "tokenizer.json").write_text("\ufeff" + json.dumps(tokenizer) + "\r\n")
    (folder / "model.onnx").write_bytes(model)
    if labels:
        (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(labels))}))
    return folder
