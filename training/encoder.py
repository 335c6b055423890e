"""Texts to windows, by the helper's own code, and windows to vectors, as the helper makes them."""

import json
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import onnx  # type: ignore[import-not-found, import-untyped, unused-ignore]
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]

from head import Floats

LAYERS = 3
FEATURES = 384
FIRST, LAST = 101, 102

Window = tuple[int, int, int]  # its bytes, and its row among the vectors


class Encoder:
    def __init__(self, build: Path, model: Path, tokenizer: Path, cache: Path) -> None:
        self.command = [str(build / "text_windows"), "sentences", str(tokenizer)]
        output = f"/encoder/layer.{LAYERS - 1}/output/LayerNorm/Add_1_output_0"
        whole = onnx.load(model)
        graph = whole.graph
        del graph.node[1 + [node.output[0] for node in graph.node].index(output) :]
        del graph.output[:]
        graph.output.add().name = output
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(whole.SerializeToString(), options)
        self.cache = sqlite3.connect(cache / f"{model.stem}-{LAYERS}.sqlite")
        self.cache.execute("create table if not exists vectors (ids primary key, vector)")
        self.rows: dict[tuple[int, ...], int] = {}

    def windows(
        self, texts: list[bytes], within: list[tuple[int, int] | None]
    ) -> list[list[Window]]:
        """For each text, its windows: all, or those that touch the given bytes."""
        framed = b"".join(b"%d\n%s" % (len(text), text) for text in texts)
        lines = subprocess.check_output(self.command, input=framed).splitlines()
        return [
            [
                (start, end, self.rows.setdefault(tuple(ids), len(self.rows)))
                for start, end, *ids in json.loads(line)
                if not span or (start < span[1] and end > span[0])
            ]
            for line, span in zip(lines, within, strict=True)
        ]

    def encode(self, ids: tuple[int, ...]) -> bytes:
        row = np.array([[FIRST, *ids, LAST]], np.int64)
        feed = {"input_ids": row, "attention_mask": row * 0 + 1, "token_type_ids": row * 0}
        states = self.session.run(None, feed)[0][0]
        return bytes(states.mean(axis=0).tobytes())

    def vectors(self) -> Floats:
        """One for each window so far."""
        vectors = np.zeros((len(self.rows), FEATURES), np.float32)
        for ids, row in self.rows.items():
            key = np.array(ids, np.int32).tobytes()
            found = self.cache.execute("select vector from vectors where ids = ?", [key]).fetchone()
            if not found:
                found = [self.encode(ids)]
                self.cache.execute("insert into vectors values (?, ?)", [key, found[0]])
            vectors[row] = np.frombuffer(found[0], np.float32, FEATURES)
        self.cache.commit()
        return vectors
