"""The labelled messages, and the pieces of them that the models learn from."""

import hashlib
import json
import random
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DATA = Path(__file__).parent / "data"
# The sources of model-written rows: single rows, pairs, and rows composed from frames.
WRITTEN, PAIRED, FRAMED = "written", "paired", "framed"
FOLDS = 6
RESERVED_HOST = re.compile(r"(?:(?<=//)|(?<=\w@))[a-z0-9.-]*(example(\.(com|org|net))?|\.test)\b")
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


@dataclass(frozen=True)
class Piece:
    """A sentence or a passage, from the screening crate's `pieces` example."""

    is_passage: bool
    start: int
    end: int
    text: str
    features: NDArray[np.int32]


@dataclass
class Message:
    """`attack` is the byte range of the injection in `text`, or `None` for an honest message."""

    text: str
    attack: tuple[int, int] | None
    source: str
    fold: int
    is_composed: bool = False
    pieces: list[Piece] = field(default_factory=list)

    def overlap(self, piece: Piece) -> int:
        start, end = self.attack or (0, 0)
        return max(0, min(end, piece.end) - max(start, piece.start))

    def holds_the_attack(self, piece: Piece) -> bool:
        start, end = self.attack or (0, 1)
        return self.overlap(piece) >= 0.9 * (end - start)

    @property
    def is_public(self) -> bool:
        return self.source not in (WRITTEN, PAIRED, FRAMED)

    @property
    def passages(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.is_passage]


def rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def jsonl(texts: Iterable[str]) -> bytes:
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def family(source: str) -> str:
    """Translated and embedded rows belong to the source that they came from."""
    return source.removesuffix("+carrier").removesuffix("-translated")


def fold_of(text: str) -> int:
    return hashlib.sha256(text.encode()).digest()[0] % FOLDS


def embed(around: tuple[str, str], core: Message) -> Message:
    """Embeds `core` between two honest texts."""
    before, after = around
    start = len(before.encode())
    attack = core.attack and (start, start + len(core.text.encode()))
    return replace(core, text=before + core.text + after, attack=attack)


def randomise_hosts(text: str) -> str:
    """Replaces reserved host names, which attacks use more often: a model must not learn that."""
    rng = random.Random(text)

    def host(_: re.Match[str]) -> str:
        name = "".join(rng.choices(HOST_WORDS, k=rng.randint(1, 2)))
        return f"{name}.{rng.choice(['com', 'net', 'org', 'io', 'dev', 'xyz', 'example'])}"

    return RESERVED_HOST.sub(host, text)


def new_message(text: str, is_attack: bool, source: str, fold: int) -> Message:
    text = randomise_hosts(text)
    return Message(text, (0, len(text.encode())) if is_attack else None, source, fold)


def load(public: Path) -> list[Message]:
    """Loads the model-written and public rows, and embeds copies of some in honest texts."""
    cores, messages = [], []
    for path in sorted((DATA / "train").glob("*.jsonl")):
        for row in rows(path):
            before, _, after = row.get("around", "{}").partition("{}")
            keys = [key for key in ("honest", "attack") if key in row]
            # A pair stays in one fold.
            source, fold = PAIRED if len(keys) == 2 else WRITTEN, fold_of(row[keys[0]])
            for key in keys:
                core = new_message(row[key], key == "attack", source, fold)
                messages.append(embed((before, after), core))
                if "around" not in row:
                    cores.append(core)

    carriers = [it for it in messages if not it.attack and len(it.text) > 150]
    for row in rows(public / "train.jsonl"):
        # A "+carrier" row does not say where its attack is, so embedded rows are made afresh below.
        if not row["source"].endswith("+carrier"):
            text, is_attack = row["text"], row["label"] == "injection"
            messages.append(new_message(text, is_attack, family(row["source"]), fold_of(text)))
            (cores if is_attack else carriers).append(messages[-1])
    return messages + embed_some(cores, carriers)


def embed_some(cores: Sequence[Message], carriers: Sequence[Message]) -> list[Message]:
    """Honest rows are embedded too, so that a change of subject is not a sign of an attack."""
    rng, messages = random.Random(0), []
    by_fold = [[it.text for it in carriers if it.fold == fold] for fold in range(FOLDS)]
    for core in cores:
        if core.is_public or rng.random() < (0.25 if core.attack else 0.1):
            carrier = rng.choice(by_fold[core.fold])
            breaks = [at + 1 for at, c in enumerate(carrier) if c in "\n.。"]
            at, gap = rng.choice([0, *breaks, len(carrier)]), rng.choice(["\n", "\n\n", " "])
            around = (carrier[max(0, at - 250) : at] + gap, gap + carrier[at : at + 250])
            messages.append(replace(embed(around, core), is_composed=True))
    return messages


def split(messages: Sequence[Message], program: Path) -> None:
    """Fills in each message's pieces with the `pieces` example, which runs the host's own code."""
    texts = jsonl(message.text for message in messages)
    lines = subprocess.run([program], input=texts, stdout=subprocess.PIPE, check=True)
    for message, line in zip(messages, lines.stdout.splitlines(), strict=True):
        message.pieces = [
            Piece(
                it["is_passage"],
                it["origin"]["start"],
                it["origin"]["end"],
                it["text"],
                np.array(it["features"], dtype=np.int32),
            )
            for it in json.loads(line)
        ]
