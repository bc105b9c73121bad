"""Stage two: fine-tunes the encoder on passages."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from corpus import WRITTEN, Message
from encoder import POSITIONS, Classifier
from linear import Linear, core_pieces
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

BATCH = 32
RATE, LAST_RATE = 1.5e-4, 5e-5
# How many examples of the earlier epochs the last one repeats, so that they are not forgotten.
REPLAYED = 12_000
# The lowest layers stay as they are, which saves a sixth of the time for each.
FROZEN_LAYERS = 1
# The share of tokens that are left out at random, so that no single word decides.
DROPPED_TOKENS = 0.05
# Labels are moved this far towards each other, because a few of them are wrong.
SMOOTHING = 0.01
# Real honest passages far outnumber the rest. The pool has those that the linear guide ranks
# highest. An epoch takes the hardest of the pool, and some of all the others at random.
POOL, HARD, EASY = 16_000, 4500, 2000


@dataclass(frozen=True)
class Example:
    ids: tuple[int, ...]
    is_attack: bool


def encode(texts: Sequence[str], is_attack: bool, tokenizer: Tokenizer) -> list[Example]:
    encodings = tokenizer.encode_batch(list(texts))
    return [Example(tuple(it.ids[:POSITIONS]), is_attack) for it in encodings]


def is_real_and_honest(message: Message) -> bool:
    return not message.is_attack and message.source != WRITTEN


def labelled(messages: Sequence[Message], guide: Linear, tokenizer: Tokenizer) -> list[Example]:
    """One passage of each attack, and the passages of each written honest message."""
    attacks: list[str] = []
    honest: list[str] = []
    for message in (it for it in messages if not is_real_and_honest(it)):
        if message.is_attack or message.is_embedded:
            core = core_pieces(message, message.passages, guide)[:1]
            (attacks if message.is_attack else honest).extend(it.text for it in core)
        else:
            honest += [it.text for it in message.passages]
    return encode(attacks, True, tokenizer) + encode(honest, False, tokenizer)


def real(messages: Sequence[Message], guide: Linear, tokenizer: Tokenizer) -> list[Example]:
    """The distinct passages of real honest texts, from the highest of the guide's scores down."""
    honest = filter(is_real_and_honest, messages)
    scores = {it.text: score for message in honest for score, it in guide.passage_scores(message)}
    return encode(sorted(scores, key=lambda text: -scores[text]), False, tokenizer)


def batches(examples: Sequence[Example], rng: random.Random) -> list[list[Example]]:
    """Batches examples of similar length, so that little time is spent on padding."""
    ordered = sorted(examples, key=lambda it: len(it.ids) * rng.uniform(0.95, 1.05))
    chunks = [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
    return rng.sample(chunks, len(chunks))


def log_odds(model: Classifier, rows: Sequence[Sequence[int]]) -> Tensor:
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    mask = pad_sequence([torch.ones(len(row)) for row in rows], batch_first=True)
    with torch.autocast("cpu", torch.bfloat16):
        return model.log_odds(ids, mask)[:, 0].float()


@torch.no_grad()
def hardest_first(model: Classifier, honest: Sequence[Example]) -> list[Example]:
    scores: dict[Example, float] = {}
    for batch in batches(honest, random.Random(0)):
        scores |= zip(batch, log_odds(model, [it.ids for it in batch]).tolist(), strict=True)
    return sorted(honest, key=lambda it: -scores[it])


def tune(
    model: Classifier, epochs: Sequence[Sequence[Example]], real: Sequence[Example], rate: float
) -> None:
    """Trains on each epoch's examples, and on the `real` honest ones that are hardest by then."""
    model.layers[:FROZEN_LAYERS].requires_grad_(False)
    rates = {model.layers[FROZEN_LAYERS:]: rate, model.head: 10 * rate}
    groups = [{"params": part.parameters(), "lr": it} for part, it in rates.items()]
    optimiser = torch.optim.AdamW(groups, fused=True)
    total = sum((len(examples) + HARD + EASY) // BATCH + 1 for examples in epochs)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(16 * (step + 1) / total, 1 - step / total)
    )
    rng, pool, recent = random.Random(0), list(real[:POOL]), 0.7

    def thinned(ids: Sequence[int]) -> list[int]:
        return [ids[0], *(it for it in ids[1:-1] if rng.random() >= DROPPED_TOKENS), ids[-1]]

    for epoch, examples in enumerate(epochs):
        if epoch:
            pool = hardest_first(model, pool)
        honest = pool[:HARD] + rng.sample([*pool[HARD:], *real[POOL:]], EASY)
        for batch in batches([*examples, *honest], rng):
            labels = torch.tensor([abs(it.is_attack - SMOOTHING) for it in batch])
            scores = log_odds(model, [thinned(it.ids) for it in batch])
            loss = binary_cross_entropy_with_logits(scores, labels)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            model.zero_grad()
            recent += (loss.item() - recent) / 50
            if schedule.last_epoch % 100 == 0:
                print(f"step {schedule.last_epoch} of {total}: loss {recent:.3f}", flush=True)
