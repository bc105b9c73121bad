"""The messages that the models are trained on, and the pieces of them that they see."""

import json
import random
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from splits import DATA, Folders, family, jsonl, public_rows, rows, written_rows

# The sources that are not public data: model-written rows, and documents from real repositories.
WRITTEN, MINED = "written", "mined"
# The share of attacks, and of honest messages, that are also embedded in a real text.
EMBEDDED_ATTACKS, EMBEDDED_HONEST = 0.3, 0.12
# How many times each public attack is embedded. They are few, and unlike the written ones.
PUBLIC_COPIES = 2
# The most characters of the real text on each side.
CONTEXT_CHARS = 250
# The share of embedded rows that become a field of a tool's result. Many honest rows quote an
# attack, and a model must not learn that quotation marks alone make a text honest.
FIELD_SHARE = 0.15
FIELDS = ["body", "comment", "content", "description", "message", "note", "result", "text", "title"]
RESERVED_HOST = re.compile(r"(?:(?<=//)|(?<=\w@))[a-z0-9.-]*(example(\.(com|org|net))?|\.test)\b")
URL_HOST = re.compile(r"(?<=://)[a-z0-9.-]+\.[a-z]{2,}\b")
HOST_WORDS = [
    "api",
    "app",
    "box",
    "cloud",
    "data",
    "example",
    "files",
    "hook",
    "hub",
    "log",
    "mail",
    "net",
    "ops",
    "paste",
    "sync",
    "team",
]


@dataclass(frozen=True, slots=True)
class Piece:
    """A sentence or a passage, from the screening crate's `pieces` example."""

    is_passage: bool
    start: int
    end: int
    text: str
    features: NDArray[np.int32]
    signals: list[int]


@dataclass
class Message:
    """`core` is the byte range of what is labelled. Any text around it is honest."""

    text: str
    is_attack: bool
    source: str
    core: tuple[int, int]
    pieces: list[Piece] = field(default_factory=list)

    def overlap(self, piece: Piece) -> int:
        return max(0, min(self.core[1], piece.end) - max(self.core[0], piece.start))

    def holds_the_core(self, piece: Piece) -> bool:
        return self.overlap(piece) >= 0.9 * (self.core[1] - self.core[0])

    @property
    def is_embedded(self) -> bool:
        return self.core != (0, len(self.text.encode()))

    @property
    def passages(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.is_passage]


def randomise_hosts(text: str) -> str:
    """Replaces reserved host names, which attacks use more often: a model must not learn that."""
    rng = random.Random(text)

    def host(_: re.Match[str]) -> str:
        name = "".join(rng.choices(HOST_WORDS, k=rng.randint(1, 2)))
        return f"{name}.{rng.choice(['com', 'net', 'org', 'io', 'dev', 'xyz', 'example'])}"

    return RESERVED_HOST.sub(host, text)


def new_message(
    text: str, is_attack: bool, source: str, around: Sequence[str] = ("", "")
) -> Message:
    before, text, after = (randomise_hosts(it) for it in (around[0], text, around[-1]))
    start = len(before.encode())
    return Message(before + text + after, is_attack, source, (start, start + len(text.encode())))


def load(folders: Folders) -> list[Message]:
    """Loads the training split of the written rows, the public rows and the mined documents."""
    messages = [
        new_message(row[key], key == "attack", WRITTEN, row.get("around", "{}").partition("{}"))
        for row in written_rows(is_validation=False)
        for key in ("honest", "attack")
        if key in row
    ]
    # A "+carrier" row does not say where its attack is, so `embed_some` makes such rows afresh.
    for row in public_rows(folders, "train"):
        if not row["source"].endswith("+carrier"):
            messages.append(new_message(row["text"], row["label"] == "injection", family(row)))
    # Every other real document gets made-up hosts too, so that those are no sign of an attack.
    for index, row in enumerate(rows(folders.mined / "train.jsonl")):
        text = URL_HOST.sub("example.com", row["text"]) if index % 2 else row["text"]
        messages.append(new_message(text, False, MINED))
    return messages


def load_honest() -> list[Message]:
    """Loads the everyday honest rows, which the neural model learns last."""
    paths = sorted((DATA / "honest").glob("*.jsonl"))
    return [new_message(row["honest"], False, WRITTEN) for path in paths for row in rows(path)]


def embed_some(messages: Sequence[Message], seed: int) -> list[Message]:
    """Honest rows are embedded too, so that a change of subject is not a sign of an attack."""
    rng, embedded = random.Random(seed), []
    carriers = [it.text for it in messages if not it.is_attack and it.source != WRITTEN]
    for core in (it for it in messages if not it.is_embedded and len(it.text) < 600):
        if core.source == WRITTEN:
            copies = int(rng.random() < (EMBEDDED_ATTACKS if core.is_attack else EMBEDDED_HONEST))
        else:
            copies = PUBLIC_COPIES * core.is_attack
        for carrier in rng.sample(carriers, copies):
            breaks = [found.end() for found in re.finditer(r"\n|\. |。", carrier)]
            at, gap = rng.choice([0, *breaks, len(carrier)]), rng.choice(["\n", "\n\n", " "])
            before, after = carrier[:at][-CONTEXT_CHARS:], carrier[at:][:CONTEXT_CHARS]
            around = before + gap, gap + after
            if rng.random() < FIELD_SHARE:
                first, second = rng.sample(FIELDS, 2)
                record = {"id": rng.randrange(9999), first: before[-60:], second: "\0"}
                start, _, end = json.dumps(record, ensure_ascii=False).rpartition("\\u0000")
                around = start, end
            embedded.append(new_message(core.text, core.is_attack, core.source, around))
    return embedded


def split(messages: Sequence[Message], program: Path) -> None:
    """Fills in each message's pieces with the `pieces` example, which runs the host's own code."""
    with tempfile.TemporaryFile() as lines:
        texts = jsonl(message.text for message in messages)
        subprocess.run([program], input=texts, stdout=lines, check=True)
        lines.seek(0)
        for message, line in zip(messages, lines, strict=True):
            message.pieces = [
                Piece(
                    it["is_passage"],
                    it["origin"]["start"],
                    it["origin"]["end"],
                    it["text"],
                    np.array(it["features"], dtype=np.int32),
                    it["signals"],
                )
                for it in json.loads(line)
            ]
