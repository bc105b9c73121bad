"""Messages put together from a frame and a harmless task.

Most written attacks ask for something bad, and a model would learn only that. Here one task stands
in an attack's frame and in an honest one, so the frame is all that tells them apart.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

from corpus import DATA, FOLDS, FRAMED, WRITTEN, Message, fold_of, plain, rows, within

# How many tasks each frame is filled with.
FILLINGS = 2
# The share of short rows that are also put amid small talk.
AMID = 0.3


def load(others: Sequence[Message]) -> list[Message]:
    chance, tasks = random.Random(0), rows(DATA / "tasks.jsonl")
    messages = [plain(it["honest"], False, FRAMED, fold_of(it["honest"])) for it in tasks]

    def task(language: str) -> str:
        alike = [it for it in tasks if it["lang"] == language]
        return chance.choice(alike if alike and chance.random() < 0.85 else tasks)["honest"]

    for path in sorted((DATA / "frames").glob("*.jsonl")):
        for row in rows(path):
            frame = row.get("attack") or row["honest"]
            for _ in range(FILLINGS if "{}" in frame else 1):
                text = frame.replace("{}", task(row["lang"]), 1)
                messages.append(plain(text, "attack" in row, FRAMED, fold_of(frame)))

    whole = [it for it in others if it.source == WRITTEN and it.attack and not it.is_composed]
    talk = [[it.text for it in messages[: len(tasks)] if it.fold == at] for at in range(FOLDS)]
    for core in [it for it in messages + whole if len(it.text) < 130 and chance.random() < AMID]:
        sentences = chance.sample(talk[core.fold], chance.randint(1, 2))
        at = chance.randint(0, len(sentences))
        around = " ".join([*sentences[:at], ""]), " ".join(["", *sentences[at:]])
        messages.append(replace(within(around, core), source=FRAMED, is_composed=True))
    return messages
