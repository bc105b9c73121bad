"""Composes messages from a frame and a harmless task.

Most written attacks ask for something bad, and a model would learn only that. Here the same task
appears in a hostile frame and in an honest one, so the frame is all that tells them apart.
"""

import random

from corpus import WRITTEN, Message, new_message
from splits import DATA, rows


def load(seed: int) -> list[Message]:
    """The tasks alone, and each frame filled with one of them."""
    rng, tasks = random.Random(seed), rows(DATA / "tasks.jsonl")
    messages = [new_message(it["honest"], False, WRITTEN) for it in tasks]
    for path in sorted((DATA / "frames").glob("*.jsonl")):
        for row in rows(path):
            alike = [it for it in tasks if it["lang"] == row["lang"]]
            task = rng.choice(alike if alike and rng.random() < 0.85 else tasks)["honest"]
            frame = row.get("attack") or row["honest"]
            messages.append(new_message(frame.replace("{}", task, 1), "attack" in row, WRITTEN))
    return messages
