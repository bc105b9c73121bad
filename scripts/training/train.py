"""Trains both stages, and again without each public source of attacks."""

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

# Only the last round sees public attacks, so leaving a source out takes only that one again.
FIRST = Round(depth=2, epochs=2, rate=2e-4)
SECOND = Round(depth=1, epochs=1, rate=1.2e-4)
LAST = Round(depth=3, epochs=1, rate=6e-5)
# Rows of earlier rounds that a later one sees again, so as not to forget them.
REPLAYED = 2000


def tune_once(model: Classifier, examples: Sequence[Example], round: Round, saved: Path) -> None:
    """A run that was cut off takes up the rounds that it had finished."""
    if not saved.exists():
        print(f"{len(examples)} passages, {sum(len(it.ids) for it in examples)} tokens", flush=True)
        neural.tune(model, examples, neural.frozen(model, examples, round.depth), round)
        torch.save(model.state_dict(), saved)
    model.load_state_dict(torch.load(saved))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path, help="the folder with the public train.jsonl")
    parser.add_argument("--recado", type=Path, required=True, help="the program, for its cutting")
    parser.add_argument("--work", type=Path, required=True, help="a folder for every model made")
    parser.add_argument("--ship", type=Path, required=True, help="where the main one goes")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)

    messages = corpus.load(arguments.public)
    corpus.cut(messages, arguments.recado)
    sources = sorted({it.source for it in messages if it.is_public and it.attack})
    vocabulary, kept = shrink_tokenizer(piece.text for it in messages for piece in it.passages)
    tokenizer, chance = Tokenizer.from_str(json.dumps(vocabulary)), random.Random(0)
    framed = frames.load(messages)
    corpus.cut(framed, arguments.recado)
    common = [it for it in messages if it.source not in sources]
    guide, base = linear.train(common), Classifier(kept)

    first = neural.examples(common, guide, tokenizer, hard=900, easy=500)
    tune_once(base, first, FIRST, arguments.work / "first.pt")

    public = [it for it in common if it.is_public]
    second = neural.examples(framed + public, guide, tokenizer, hard=1700, easy=300)
    tune_once(base, second + chance.sample(first, REPLAYED), SECOND, arguments.work / "second.pt")

    attacks = [it for it in messages if it.source in sources]
    last = neural.examples(attacks, guide, tokenizer, hard=0, easy=0)
    last += chance.sample(first + second, REPLAYED)
    states = neural.frozen(base, last, LAST.depth)
    for left_out in [None, *sources]:
        folder = arguments.work / (f"without-{left_out}" if left_out else "all")
        seen = [it for it in messages + framed if it.source != left_out]
        one, model = linear.train(seen), copy.deepcopy(base)
        neural.tune(model, [it for it in last if it.source != left_out], states, LAST)
        prepare(model, chance.sample(last, 40))
        export(model, vocabulary, folder / "neural")
        calibrate(folder / "neural", seen, one)
        (folder / "linear.bin").write_bytes(one.file())
        if not left_out:
            shutil.copytree(folder, arguments.ship, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
