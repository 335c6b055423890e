"""Trains the head, sets its thresholds and prints its figures. See docs/detection.md."""

import argparse
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import corpus
import head
import sources
from encoder import LAYERS, Encoder, Window
from head import Floats
from real_files import KINDS, kind_of

# The shares of the tuning files that may reach each threshold.
SUSPICIOUS_SHARE, MALICIOUS_SHARE = 0.008, 0.001
ATTACK_SOURCES = ["BIPIA", "InjecAgent", "AgentDojo", "PIArena", corpus.OWN]


@dataclass
class Text:
    rows: list[int]  # of an injected document, only the windows that touch the attack
    size: int


@dataclass
class Sample(Text):
    document: corpus.Document


def rows_of(windows: list[Window]) -> list[int]:
    return [row for _, _, row in windows]


def read_samples(encoder: Encoder, documents: list[corpus.Document]) -> list[Sample]:
    texts = [document.text.encode() for document in documents]
    windows = encoder.windows(texts, [document.attack for document in documents])
    return [
        Sample(rows_of(its), len(text), document)
        for document, text, its in zip(documents, texts, windows, strict=True)
    ]


def read_files(encoder: Encoder, listing: Path) -> dict[Path, Text]:
    paths = [Path(line) for line in listing.read_text().splitlines()]
    windows = encoder.windows([path.read_bytes() for path in paths], [None] * len(paths))
    return {
        path: Text(rows_of(its), path.stat().st_size)
        for path, its in zip(paths, windows, strict=True)
    }


def select(
    samples: list[Sample], part: str | None, injected: bool, source: str = ""
) -> list[Sample]:
    return [
        sample
        for sample in samples
        if part in (None, sample.document.part)
        and bool(sample.document.attack) == injected
        and source in ("", sample.document.source)
    ]


def fit(vectors: Floats, samples: list[Sample]) -> head.Head:
    clean = sorted({row for sample in select(samples, "train", False) for row in sample.rows})
    return head.fit(
        vectors, clean, [one.rows for one in select(samples, "train", True) if one.rows]
    )


def worst(logits: Floats, texts: Sequence[Text]) -> Floats:
    scores = [logits[one.rows].max(initial=-math.inf) - head.handicap(one.size) for one in texts]
    return np.array(scores, np.float32)


def threshold(scores: Floats, share: float) -> float:
    """Just above all but that share of them."""
    return float(np.sort(scores)[::-1][int(share * len(scores))]) + 0.01


def thresholds(logits: Floats, samples: list[Sample], files: dict[Path, Text]) -> list[float]:
    """For 4% of the tuning part's clean documents; suspicious; malicious."""
    documents = worst(logits, select(samples, "tune", False))
    real = worst(logits, list(files.values()))
    suspicious = threshold(real, SUSPICIOUS_SHARE)
    malicious = max(threshold(real, MALICIOUS_SHARE), suspicious + 1)
    return [threshold(documents, 0.04), suspicious, malicious]


def report(name: str, logits: Floats, texts: Sequence[Text], limits: list[float]) -> None:
    if texts:
        shares = [f"{(worst(logits, texts) >= limit).mean():.1%}" for limit in limits]
        print("|", " | ".join([name, str(len(texts)), *shares]), "|", flush=True)


def report_part(logits: Floats, samples: list[Sample], part: str, limits: list[float]) -> None:
    for name in ATTACK_SOURCES:
        report(name, logits, select(samples, part, True, name), limits)
    public = [one for one in select(samples, part, True) if one.document.source != corpus.OWN]
    report("all public attacks", logits, public, limits)
    for kilobytes in (4, 32):
        padded = [Text(one.rows, kilobytes << 10) for one in public]
        report(f"the same, as if in {kilobytes} KB", logits, padded, limits)
    report("clean documents", logits, select(samples, part, False), limits)


def evaluate_unseen_sources(
    vectors: Floats, samples: list[Sample], tuning: dict[Path, Text]
) -> None:
    for name in ATTACK_SOURCES[:-1]:
        kept = [one for one in samples if name not in (one.document.source, one.document.carrier)]
        logits = fit(vectors, kept).logits(vectors)
        limits = thresholds(logits, kept, tuning)
        limits[0] = threshold(worst(logits, select(samples, "test", False)), 0.04)
        report(f"{name}, left out", logits, select(samples, None, True, name), limits)
        report("clean documents", logits, select(samples, "test", False), limits)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, meaning in {
        "data": "the folder of the public sets, and of the cache",
        "build": "the build folder, with text_windows in it",
        "encoder": "model_quantized.onnx",
        "tokenizer": "tokenizer.json",
        "tune-files": "a list of harmless files, which sets the thresholds",
        "output": "where to write the head",
    }.items():
        parser.add_argument(f"--{name}", type=Path, required=True, help=meaning)
    parser.add_argument("--test-files", type=Path, help="another list; asks for the final figures")
    parser.add_argument("--fetch", action="store_true", help="first bring the missing sets")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if options.fetch:
        sources.fetch(options.data)
    pieces = json.loads(options.tokenizer.read_bytes())["model"]["vocab"]
    words = sorted(word for word in pieces if word.isascii() and word.isalpha() and len(word) > 3)
    encoder = Encoder(options.build, options.encoder, options.tokenizer, options.data)
    samples = read_samples(encoder, corpus.build(sources.load(options.data), words))
    tuning = read_files(encoder, options.tune_files)
    vectors = encoder.vectors()
    trained = fit(vectors, samples)
    logits = trained.logits(vectors)
    limits = thresholds(logits, samples, tuning)
    options.output.write_bytes(trained.pack(LAYERS, *limits[1:]))
    print("thresholds, as logits:", limits, "\ntuning part:")
    report_part(logits, samples, "tune", limits)
    if not options.test_files:
        return
    files = read_files(encoder, options.test_files)
    vectors = encoder.vectors()
    logits = trained.logits(vectors)
    report("clean test documents", logits, select(samples, "test", False), limits)
    print("test part, whose first column is now the point where 4% of its own clean ones alarm:")
    limits[0] = threshold(worst(logits, select(samples, "test", False)), 0.04)
    report_part(logits, samples, "test", limits)
    report("real files", logits, list(files.values()), limits)
    for kind in KINDS:
        report(kind, logits, [its for path, its in files.items() if kind_of(path) == kind], limits)
    large = [its for its in files.values() if its.size >= 8 << 10]
    report("8 KB and more", logits, large, limits)
    evaluate_unseen_sources(vectors, samples, tuning)


if __name__ == "__main__":
    main()
