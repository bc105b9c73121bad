"""Stage two: fine-tunes the encoder on passages."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from corpus import Message
from encoder import POSITIONS, Classifier
from linear import StageOne, attacks_in
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

# The fold that the encoder never sees. It is used to set the threshold.
HELD_OUT = 0
BATCH = 24


@dataclass(frozen=True)
class Example:
    ids: tuple[int, ...]
    is_attack: bool
    source: str


@dataclass(frozen=True)
class Round:
    """Only the layers above `depth` learn."""

    depth: int
    epochs: int
    rate: float


def examples(
    messages: Sequence[Message], stage_one: StageOne, tokenizer: Tokenizer, hard: int, easy: int
) -> list[Example]:
    """Samples the many public honest passages: `hard` that score highest, and `easy` at random."""
    chosen, public = [], []
    for message in (it for it in messages if it.fold != HELD_OUT):
        passages, fold_model = message.passages, stage_one.fold_models[message.fold]
        if message.attack:
            chosen += [(message, it) for it in attacks_in(message, passages, stage_one.model)[:1]]
        elif message.is_composed:
            chosen.append((message, max(passages, key=fold_model.score)))
        elif not message.is_public:
            chosen += [(message, it) for it in passages]
        else:
            public += [(fold_model.passage_score(message, it), message, it) for it in passages]
    ranked = [(message, it) for _, message, it in sorted(public, key=lambda it: -it[0])]
    chosen += ranked[:hard] + random.Random(0).sample(ranked[hard:], easy)
    return [
        Example(tuple(tokenizer.encode(it.text).ids[:POSITIONS]), bool(of.attack), of.source)
        for of, it in chosen
    ]


def batches(examples: Sequence[Example], rng: random.Random) -> list[list[Example]]:
    """Batches examples of similar length, so that little time is spent on padding."""
    ordered = sorted(examples, key=lambda it: len(it.ids) * rng.uniform(0.9, 1.1))
    chunks = [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
    return rng.sample(chunks, len(chunks))


def mask_of(batch: Sequence[Example]) -> Tensor:
    return pad_sequence([torch.ones(len(it.ids)) for it in batch], batch_first=True)


@torch.no_grad()
def frozen(model: Classifier, examples: Sequence[Example], depth: int) -> dict[Example, Tensor]:
    states: dict[Example, Tensor] = {}
    for batch in batches(examples, random.Random(0)):
        ids = pad_sequence([torch.tensor(it.ids) for it in batch], batch_first=True)
        rows = model.lower(ids, mask_of(batch), depth)
        states |= {it: row[: len(it.ids)] for it, row in zip(batch, rows, strict=True)}
    return states


def tune(
    model: Classifier, examples: Sequence[Example], states: dict[Example, Tensor], round: Round
) -> None:
    rng = random.Random(0)
    steps = [batch for _ in range(round.epochs) for batch in batches(examples, rng)]
    groups = [
        {"params": model.layers[round.depth :].parameters(), "lr": round.rate},
        {"params": model.head.parameters(), "lr": 10 * round.rate},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(16 * (step + 1) / len(steps), 1 - step / len(steps))
    )
    recent = 0.7
    for step, batch in enumerate(steps):
        inputs = pad_sequence([states[it] for it in batch], batch_first=True)
        log_odds = model.upper(inputs, mask_of(batch), round.depth)[:, 0]
        labels = torch.tensor([float(it.is_attack) for it in batch])
        loss = binary_cross_entropy_with_logits(log_odds, labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        model.zero_grad()
        recent += (loss.item() - recent) / 30
        if step % 50 == 49:
            print(f"step {step + 1} of {len(steps)}: loss {recent:.3f}", flush=True)
