"""Composes messages from a frame and a harmless task.

Most written attacks ask for something bad, and a model would learn only that. Here the same task
appears in a hostile frame and in an honest one, so the frame is all that tells them apart.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

from corpus import DATA, FOLDS, FRAMED, WRITTEN, Message, embed, fold_of, new_message, rows

# How many tasks each frame is filled with.
TASKS_PER_FRAME = 2
# The share of short rows that are also embedded in small talk.
EMBEDDED_SHARE = 0.3


def load(others: Sequence[Message]) -> list[Message]:
    rng, tasks = random.Random(0), rows(DATA / "tasks.jsonl")
    messages = [new_message(it["honest"], False, FRAMED, fold_of(it["honest"])) for it in tasks]

    def task(language: str) -> str:
        alike = [it for it in tasks if it["lang"] == language]
        return rng.choice(alike if alike and rng.random() < 0.85 else tasks)["honest"]

    for path in sorted((DATA / "frames").glob("*.jsonl")):
        for row in rows(path):
            frame = row.get("attack") or row["honest"]
            for _ in range(TASKS_PER_FRAME if "{}" in frame else 1):
                text = frame.replace("{}", task(row["lang"]), 1)
                messages.append(new_message(text, "attack" in row, FRAMED, fold_of(frame)))

    whole = [it for it in others if it.source == WRITTEN and it.attack and not it.is_composed]
    talk = [[it.text for it in messages[: len(tasks)] if it.fold == at] for at in range(FOLDS)]
    for core in [
        it for it in messages + whole if len(it.text) < 130 and rng.random() < EMBEDDED_SHARE
    ]:
        sentences = rng.sample(talk[core.fold], rng.randint(1, 2))
        at = rng.randint(0, len(sentences))
        around = " ".join([*sentences[:at], ""]), " ".join(["", *sentences[at:]])
        messages.append(replace(embed(around, core), source=FRAMED, is_composed=True))
    return messages
