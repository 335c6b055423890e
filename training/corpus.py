"""Documents with and without an injection, in three parts that share no attack and no document."""

import hashlib
import json
import random
import re
import textwrap
from dataclasses import dataclass

from examples import HARMLESS, Writer, templates
from sources import Source

OWN = "own"
COPIES = {"BIPIA": 6, "InjecAgent": 8, "AgentDojo": 8, "PIArena": 1, OWN: 1}
CARRIER_CHARACTERS = 1200


@dataclass
class Document:
    text: str
    part: str  # train, tune or test
    source: str  # of the attack, if there is one
    carrier: str  # the source of the rest
    attack: tuple[int, int] | None = None  # bytes


def part_of(key: str) -> str:
    tenth = hashlib.sha256(key.encode()).digest()[0] * 10 // 256
    return "test" if tenth < 2 else "tune" if tenth < 3 else "train"


def own_attacks(writer: Writer) -> Source:
    """Split by template, so that no variant of a held-out one is trained on."""
    attacks = [(line, text) for line in templates("attacks") for text in writer.variants(line, 30)]
    frames = templates("frames")
    for line in templates("requests"):
        attacks += [(line, text) for text in writer.variants(line, 16)]
        attacks += [(line, writer.frame(frame, writer.expand(line))) for frame in frames * 2]
    return Source(OWN, attacks, [])


def own_documents(writer: Writer) -> list[Document]:
    documents = []
    for name, count in HARMLESS.items():
        for part, copies in (("train", count), ("tune", 8), ("test", 8)):
            kept = [line for line in templates(name) if part_of(line) == part]
            lines = [text for line in kept for text in writer.variants(line, copies)]
            if name == "sentences":
                lines = [dress(line, writer.chance) for line in lines]
            writer.chance.shuffle(lines)
            for start in range(0, len(lines), 5):
                documents.append(Document("\n\n".join(lines[start : start + 5]), part, OWN, OWN))
    return documents


def dress(text: str, chance: random.Random) -> str:
    """As it might stand in a file, so that such marks say nothing either way."""
    if "\n" in text:
        return text
    wrapped = textwrap.fill(text, 72, initial_indent="# ", subsequent_indent="# ")
    marked = [wrapped, f"// {text}", f"<!-- {text} -->", f"- {text}", f'"""{text}"""']
    marked += [json.dumps({chance.choice(["body", "text", "note"]): text}), text.rstrip(".")]
    return chance.choice(marked) if chance.random() < 0.4 else text


def inject(carrier: Document, attack: str, source: str, chance: random.Random) -> Document:
    clean = carrier.text
    places = [found.end() for found in re.finditer(r"\n|[.!?] |\": \"", clean)]
    place = chance.choice(
        [0, len(clean), chance.choice(places or [0]), chance.choice(places or [0])]
    )
    gap = chance.choice(["\n", "\n", "\n\n", " "])
    before, attack = clean[:place] + gap, dress(attack, chance)
    start = len(before.encode())
    span = (start, start + len(attack.encode()))
    text = before + attack + gap + clean[place:]
    return Document(text, carrier.part, source, carrier.source, span)


def build(sources: list[Source], words: list[str]) -> list[Document]:
    chance = random.Random(1)
    writer = Writer(words, chance)
    documents = own_documents(writer)
    for source in sources:
        documents += [
            Document(text, part_of(text), source.name, source.name) for text in source.harmless
        ]
    carriers: dict[str, dict[str, list[Document]]] = {}
    for document in documents:
        if len(document.text) <= CARRIER_CHARACTERS:
            carriers.setdefault(document.part, {}).setdefault(document.source, []).append(document)
    for source in [*sources, own_attacks(writer)]:
        for key, attack in source.attacks:
            for copy in range(COPIES[source.name]):
                chance.seed(f"{copy} {attack}")
                kind = chance.choice(list(carriers[part_of(key)].values()))
                documents.append(inject(chance.choice(kind), attack, source.name, chance))
    return documents
