"""Trains both stages, and sets their thresholds from the validation split."""

import argparse
import json
import random
from itertools import chain
from pathlib import Path

import corpus
import frames
import linear
import neural
import splits
import torch
from corpus import Message
from encoder import Classifier, shrink_tokenizer
from export import calibrate, export, prepare
from tokenizers import Tokenizer

EPOCHS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path, help="the folder with train.jsonl and dev.jsonl")
    parser.add_argument("--mined", type=Path, required=True, help="the output of mine.py")
    parser.add_argument("--pieces", type=Path, required=True, help="the built `pieces` example")
    parser.add_argument(
        "--checkpoint", type=Path, required=True, help="skips most of the training if it exists"
    )
    parser.add_argument("--out", type=Path, required=True, help="the folder for both models")
    arguments = parser.parse_args()
    folders = splits.Folders(arguments.public, arguments.mined)
    torch.manual_seed(0)

    def with_pieces(messages: list[Message]) -> list[Message]:
        corpus.split(messages, arguments.pieces)
        return messages

    messages = with_pieces(corpus.load(folders))
    # Each epoch has its own tasks in the frames, and its own texts around the embedded rows.
    composed = []
    for seed in range(EPOCHS):
        framed = frames.load(seed)
        composed.append(with_pieces(framed + corpus.embed_some(messages + framed, seed)))
    honest = [
        with_pieces([Message(text, False, source, (0, 0)) for text in texts])
        for source, texts in splits.validation(folders).honest.items()
    ]
    everyday = with_pieces(corpus.load_honest())
    stage_one, guide = linear.train(list(chain(messages, everyday, *composed)), honest)

    labelled = (it for it in messages if it.source != corpus.MINED)
    vocabulary, kept = shrink_tokenizer(piece.text for it in labelled for piece in it.passages)
    tokenizer, model = Tokenizer.from_str(json.dumps(vocabulary)), Classifier(kept)
    epochs = [neural.labelled(messages + it, guide, tokenizer) for it in composed]
    real = neural.real(messages, guide, tokenizer)
    if not arguments.checkpoint.exists():
        neural.tune(model, epochs, real, neural.RATE)
        torch.save(model.state_dict(), arguments.checkpoint)
    model.load_state_dict(torch.load(arguments.checkpoint))

    # Most honest rows so far are twins of attacks. A last, short epoch stresses everyday messages.
    last = 2 * neural.labelled(everyday, guide, tokenizer)
    last += random.Random(0).sample(epochs[0], neural.REPLAYED)
    real[: neural.POOL] = neural.hardest_first(model, real[: neural.POOL])
    neural.tune(model, [last], real, neural.LAST_RATE)

    prepare(model, random.Random(0).sample(epochs[0], 40))
    export(model, vocabulary, arguments.out / "neural")
    calibrate(arguments.out / "neural", honest, stage_one)
    (arguments.out / "linear.bin").write_bytes(stage_one.to_bytes())


if __name__ == "__main__":
    main()
