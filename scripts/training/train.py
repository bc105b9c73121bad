"""Trains both stages, and then again with each public source of attacks left out."""

import argparse
import copy
import json
import random
import shutil
from collections.abc import Sequence
from pathlib import Path

import corpus
import frames
import linear
import neural
import torch
from encoder import Classifier, shrink_tokenizer
from export import calibrate, export, prepare
from neural import Example, Round
from tokenizers import Tokenizer

# Only the last round sees public attacks, so only it is repeated when a source is left out.
FIRST = Round(depth=2, epochs=2, rate=2e-4)
SECOND = Round(depth=1, epochs=1, rate=1.2e-4)
LAST = Round(depth=3, epochs=1, rate=6e-5)
# How many rows of earlier rounds a later round replays, against catastrophic forgetting.
REPLAYED = 2000


def tune_or_resume(
    model: Classifier, examples: Sequence[Example], round: Round, saved: Path
) -> None:
    """Runs a round unless its checkpoint exists, so that an interrupted run can resume."""
    if not saved.exists():
        print(f"{len(examples)} passages, {sum(len(it.ids) for it in examples)} tokens", flush=True)
        neural.tune(model, examples, neural.frozen(model, examples, round.depth), round)
        torch.save(model.state_dict(), saved)
    model.load_state_dict(torch.load(saved))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path, help="the folder with the public train.jsonl")
    parser.add_argument("--pieces", type=Path, required=True, help="the built `pieces` example")
    parser.add_argument(
        "--work", type=Path, required=True, help="the folder for all trained models"
    )
    parser.add_argument("--ship", type=Path, required=True, help="where to copy the main models")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)

    messages = corpus.load(arguments.public)
    corpus.split(messages, arguments.pieces)
    sources = sorted({it.source for it in messages if it.is_public and it.attack})
    vocabulary, kept = shrink_tokenizer(piece.text for it in messages for piece in it.passages)
    tokenizer, rng = Tokenizer.from_str(json.dumps(vocabulary)), random.Random(0)
    framed = frames.load(messages)
    corpus.split(framed, arguments.pieces)
    common = [it for it in messages if it.source not in sources]
    guide, base = linear.train(common), Classifier(kept)

    first = neural.examples(common, guide, tokenizer, hard=900, easy=500)
    tune_or_resume(base, first, FIRST, arguments.work / "first.pt")

    public = [it for it in common if it.is_public]
    second = neural.examples(framed + public, guide, tokenizer, hard=1700, easy=300)
    tune_or_resume(base, second + rng.sample(first, REPLAYED), SECOND, arguments.work / "second.pt")

    attacks = [it for it in messages if it.source in sources]
    last = neural.examples(attacks, guide, tokenizer, hard=0, easy=0)
    last += rng.sample(first + second, REPLAYED)
    states = neural.frozen(base, last, LAST.depth)
    for left_out in [None, *sources]:
        folder = arguments.work / (f"without-{left_out}" if left_out else "all")
        seen = [it for it in messages + framed if it.source != left_out]
        stage_one, model = linear.train(seen), copy.deepcopy(base)
        neural.tune(model, [it for it in last if it.source != left_out], states, LAST)
        prepare(model, rng.sample(last, 40))
        export(model, vocabulary, folder / "neural")
        calibrate(folder / "neural", seen, stage_one)
        (folder / "linear.bin").write_bytes(stage_one.to_bytes())
        if not left_out:
            shutil.copytree(folder, arguments.ship, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
