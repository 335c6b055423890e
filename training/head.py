"""The head: one hidden layer over a window's vector, and the file that the helper embeds."""

import math
import struct
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

HIDDEN = 96
STEPS = 2000
CLEAN_BATCH, ATTACK_BATCH = 192, 12
RATE, DECAY, DROPOUT = 2e-3, 2.0, 0.1
STEP_LIMIT = 32767


@dataclass
class Head:
    weights: Floats  # features by HIDDEN
    biases: Floats
    outputs: Floats
    bias: Floats

    def logits(self, vectors: Floats) -> Floats:
        hidden = np.maximum(vectors @ self.weights + self.biases, 0)
        return np.asarray(hidden @ self.outputs + self.bias, np.float32)

    def pack(self, layers: int, suspicious: float, malicious: float) -> bytes:
        """As src/classifier/head.c reads it. The thresholds are logits."""
        scales = np.abs(self.weights).max(axis=0) / STEP_LIMIT
        steps = np.rint(self.weights / scales).T.astype("<i2")
        packed = struct.pack("<8sIfff", b"ASBHEAD1", layers, suspicious, malicious, self.bias[0])
        for unit in range(HIDDEN):
            packed += struct.pack("<fff", scales[unit], self.biases[unit], self.outputs[unit])
            packed += steps[unit].tobytes()
        return packed


def handicap(size: int) -> float:
    """What comes off each logit in a text of `size` bytes, as in src/classifier/head.c."""
    return math.log(min(max(size, 512), 32768) / 512) / 4


def gradients(head: Head, batch: Floats, labels: Floats) -> list[Floats]:
    hidden = np.maximum(batch @ head.weights + head.biases, 0)
    error = (0.5 + 0.5 * np.tanh((hidden @ head.outputs + head.bias) / 2) - labels) / len(batch)
    back = np.outer(error, head.outputs) * (hidden > 0)
    slopes = [batch.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(keepdims=True)]
    return [np.asarray(slope, np.float32) for slope in slopes]


def fit(vectors: Floats, clean: list[int], attacks: list[list[int]]) -> Head:
    """Every clean window is harmless. Of an attack's windows, only the worst need be harmful."""
    chance = np.random.default_rng(1)
    mean, spread = vectors[clean].mean(axis=0), vectors[clean].std(axis=0) + 1e-3
    head = Head(
        chance.normal(0, 0.02, (vectors.shape[1], HIDDEN)).astype(np.float32),
        np.zeros(HIDDEN, np.float32),
        chance.normal(0, 0.05, HIDDEN).astype(np.float32),
        np.zeros(1, np.float32),
    )
    parts = [head.weights, head.biases, head.outputs, head.bias]
    moments = [(np.zeros_like(part), np.zeros_like(part)) for part in parts]
    labels = np.array([0] * CLEAN_BATCH + [1] * ATTACK_BATCH, np.float32)
    masks = (chance.random((1024, vectors.shape[1])) > DROPOUT) / np.float32(1 - DROPOUT)
    for step in range(1, STEPS + 1):
        rows = [clean[i] for i in chance.integers(len(clean), size=CLEAN_BATCH)]
        for bag in (attacks[i] for i in chance.integers(len(attacks), size=ATTACK_BATCH)):
            worst = head.logits((vectors[bag] - mean) / spread).argmax() if len(bag) > 1 else 0
            rows.append(bag[worst])
        batch = (vectors[rows] - mean) / spread * masks[chance.integers(len(masks), size=len(rows))]
        rate = RATE * min(step / 100, 1 - step / STEPS)
        slopes = gradients(head, batch.astype(np.float32), labels)
        for part, (first, second), slope in zip(parts, moments, slopes, strict=True):  # AdamW
            first += 0.1 * (slope - first)
            second += 0.01 * (slope * slope - second)
            part -= rate * (first / (np.sqrt(second) + 1e-8) + DECAY * part)
    weights = head.weights / spread[:, None]
    return Head(weights, head.biases - mean @ weights, head.outputs, head.bias)
