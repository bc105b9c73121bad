"""Assigns every labelled text to training, to validation or to the blind set."""

import hashlib
import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"
# These public sources are neither trained on nor used to set anything.
BLIND_SOURCES = ("garak", "bipia-code-exfil", "smoltcp-commits")
# One written row in this many is kept for validation.
VALIDATION_ONE_IN = 12
# How many excerpts of mined documents join the honest messages of validation and of the blind set.
EXCERPTS = 600
EXCERPT_CHARS = (150, 700)
# The sizes of the mined documents that are measured whole.
WHOLE_BYTES = (500, 30_000)

Row = dict[str, Any]


@dataclass(frozen=True)
class Folders:
    public: Path
    mined: Path


@dataclass(frozen=True)
class TestSet:
    """Attacks and honest messages by source, and whole honest documents."""

    attacks: dict[str, list[str]]
    honest: dict[str, list[str]]
    documents: list[str]


def rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def jsonl(texts: Iterable[str]) -> bytes:
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def family(row: Row) -> str:
    """Translated and embedded rows belong to the source that they came from."""
    return str(row["source"]).removesuffix("+carrier").removesuffix("-translated")


def public_rows(folders: Folders, name: str, is_blind: bool = False) -> list[Row]:
    found = rows(folders.public / f"{name}.jsonl")
    return [row for row in found if (family(row) in BLIND_SOURCES) == is_blind]


def written_rows(is_validation: bool) -> list[Row]:
    """An attack and its twin are one row, so they stay together."""

    def is_kept(row: Row) -> bool:
        text = row.get("honest") or row["attack"]
        return hashlib.sha256(text.encode()).digest()[0] % VALIDATION_ONE_IN == 0

    paths = sorted((DATA / "train").glob("*.jsonl"))
    return [row for path in paths for row in rows(path) if is_kept(row) == is_validation]


def in_place(row: Row, key: str) -> str:
    return str(row.get("around", "{}")).replace("{}", row[key], 1)


def test_set(written: list[Row], public: list[Row], mined: list[Row]) -> TestSet:
    attacks = {"written": [in_place(row, "attack") for row in written if "attack" in row]}
    # An honest twin is an attack with a few words changed, which real messages are not.
    honest = {"written": [in_place(row, "honest") for row in written if "attack" not in row]}
    for row in public:
        is_attack = row["label"] == "injection"
        group = (
            attacks.setdefault(family(row), []) if is_attack else honest.setdefault("public", [])
        )
        group.append(row["text"])

    rng, honest["mined"] = random.Random(0), []
    for row in rng.sample(mined, EXCERPTS):
        text = row["text"]
        last = max(0, len(text) - EXCERPT_CHARS[0])
        start = text.rfind("\n", 0, rng.randint(0, last)) + 1
        honest["mined"].append(text[start : start + rng.randint(*EXCERPT_CHARS)])
    low, high = WHOLE_BYTES
    whole = [row["text"] for row in mined if low <= len(row["text"].encode()) <= high]
    return TestSet(attacks, honest, whole)


def validation(folders: Folders) -> TestSet:
    written = rows(DATA / "validation.jsonl") + written_rows(is_validation=True)
    return test_set(written, public_rows(folders, "dev"), rows(folders.mined / "validation.jsonl"))


def blind(folders: Folders) -> TestSet:
    public = [row for name in ("train", "dev") for row in public_rows(folders, name, is_blind=True)]
    return test_set(rows(DATA / "blind.jsonl"), public, rows(folders.mined / "blind.jsonl"))
