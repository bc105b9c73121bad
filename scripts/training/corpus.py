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
# The sources of the model-written rows: single, written as pairs, and put together from frames.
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
    """A sentence or a passage, as `recado pieces` cut it."""

    is_passage: bool
    start: int
    end: int
    text: str
    features: NDArray[np.int32]


@dataclass
class Message:
    """`attack` is the bytes of the injection in `text`, and `None` for an honest message."""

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
    """Translations, and rows in carriers, belong to the source that they came from."""
    return source.removesuffix("+carrier").removesuffix("-translated")


def fold_of(text: str) -> int:
    return hashlib.sha256(text.encode()).digest()[0] % FOLDS


def within(around: tuple[str, str], core: Message) -> Message:
    """A message whose whole text is `core`'s, between two honest texts."""
    before, after = around
    start = len(before.encode())
    attack = core.attack and (start, start + len(core.text.encode()))
    return replace(core, text=before + core.text + after, attack=attack)


def other_hosts(text: str) -> str:
    """Attacks name certain reserved hosts more often, which a model must not learn."""
    chance = random.Random(text)

    def host(_: re.Match[str]) -> str:
        name = "".join(chance.choices(HOST_WORDS, k=chance.randint(1, 2)))
        return f"{name}.{chance.choice(['com', 'net', 'org', 'io', 'dev', 'xyz', 'example'])}"

    return RESERVED_HOST.sub(host, text)


def plain(text: str, is_attack: bool, source: str, fold: int) -> Message:
    text = other_hosts(text)
    return Message(text, (0, len(text.encode())) if is_attack else None, source, fold)


def load(public: Path) -> list[Message]:
    """The written and the public training rows, and some of them again inside honest texts."""
    cores, messages = [], []
    for path in sorted((DATA / "train").glob("*.jsonl")):
        for row in rows(path):
            before, _, after = row.get("around", "{}").partition("{}")
            keys = [key for key in ("honest", "attack") if key in row]
            # A pair stays in one fold.
            source, fold = PAIRED if len(keys) == 2 else WRITTEN, fold_of(row[keys[0]])
            for key in keys:
                core = plain(row[key], key == "attack", source, fold)
                messages.append(within((before, after), core))
                if "around" not in row:
                    cores.append(core)

    carriers = [it for it in messages if not it.attack and len(it.text) > 150]
    for row in rows(public / "train.jsonl"):
        # These do not say where their attack is. Carriers are made anew below.
        if not row["source"].endswith("+carrier"):
            text, is_attack = row["text"], row["label"] == "injection"
            messages.append(plain(text, is_attack, family(row["source"]), fold_of(text)))
            (cores if is_attack else carriers).append(messages[-1])
    return messages + carried(cores, carriers)


def carried(cores: Sequence[Message], carriers: Sequence[Message]) -> list[Message]:
    """Honest rows are carried too, so that a change of subject is no sign of an attack."""
    chance, messages = random.Random(0), []
    by_fold = [[it.text for it in carriers if it.fold == fold] for fold in range(FOLDS)]
    for core in cores:
        if core.is_public or chance.random() < (0.25 if core.attack else 0.1):
            carrier = chance.choice(by_fold[core.fold])
            breaks = [at + 1 for at, c in enumerate(carrier) if c in "\n.。"]
            at, gap = chance.choice([0, *breaks, len(carrier)]), chance.choice(["\n", "\n\n", " "])
            around = (carrier[max(0, at - 250) : at] + gap, gap + carrier[at : at + 250])
            messages.append(replace(within(around, core), is_composed=True))
    return messages


def cut(messages: Sequence[Message], recado: Path) -> None:
    """Gives each message its pieces. The host's own code does the cutting."""
    texts = jsonl(message.text for message in messages)
    lines = subprocess.run([recado, "pieces"], input=texts, stdout=subprocess.PIPE, check=True)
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
