"""Stage one's linear model: logistic regression over the host's hashed features."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from corpus import FOLDS, FRAMED, PAIRED, WRITTEN, Message, Piece
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

BUCKETS = 1 << 19
# As in the host: a piece with fewer features is scored as if it had this many.
MIN_FEATURES = 64
INVERSE_REGULARISATION = 15.0
# The share of honest messages that may be withheld when there is no stage two.
WITHHELD_ALONE = 0.006
# The share of honest messages that may be withheld without consulting stage two.
WITHHELD_OUTRIGHT = 0.0005
# The share of honest messages that go on to stage two.
CANDIDATE_SHARE = 0.35


@dataclass
class Linear:
    weights: NDArray[np.float64]
    bias: float

    def score(self, piece: Piece) -> float:
        total = self.weights[piece.features].sum()
        return float(self.bias + total / np.sqrt(max(MIN_FEATURES, len(piece.features))))

    def passage_score(self, message: Message, passage: Piece) -> float:
        """As the host does: the highest of a passage's own score and its sentences'."""
        inside = (it for it in message.pieces if passage.start <= it.start <= it.end <= passage.end)
        return max(map(self.score, inside))

    def max_score(self, message: Message) -> float:
        return max(map(self.score, message.pieces), default=-np.inf)


@dataclass
class StageOne:
    """The model, its thresholds, and for each fold the model that did not see it."""

    model: Linear
    fold_models: list[Linear]
    clear_below: float
    standalone_threshold: float
    flag_from: float

    def to_bytes(self) -> bytes:
        scale = np.abs(self.model.weights).max() / 127
        bias, clear_below, flag_from = (
            it - self.standalone_threshold
            for it in (self.model.bias, self.clear_below, self.flag_from)
        )
        weights = np.round(self.model.weights / scale).astype(np.int8)
        return struct.pack("<4f", bias, scale, clear_below, flag_from) + weights.tobytes()


def attacks_in(message: Message, pieces: Sequence[Piece], guide: Linear | None) -> list[Piece]:
    """The pieces that hold the whole attack, or if it is too long, the one that `guide` picks."""
    whole = [piece for piece in pieces if message.holds_the_attack(piece)]
    if whole or not guide:
        return whole
    parts = [it for it in pieces if it.is_passage and message.overlap(it) > 0]
    return [max(parts, key=guide.score)] if parts else []


def fit(messages: Sequence[Message], guide: Linear | None) -> Linear:
    examples: dict[str, tuple[Piece, int]] = {}
    for message in messages:
        if message.attack:
            examples |= {it.text: (it, 1) for it in attacks_in(message, message.pieces, guide)}
        if not (message.attack and message.is_composed):
            examples |= {it.text: (it, 0) for it in message.pieces if not message.overlap(it)}
    features = [piece.features for piece, _ in examples.values()]
    labels = np.array([label for _, label in examples.values()])
    sizes = np.array([len(it) for it in features])
    values = np.repeat(1 / np.sqrt(np.maximum(1, sizes)), sizes)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    matrix = csr_matrix((values, np.concatenate(features), starts), shape=(len(sizes), BUCKETS))
    model = LogisticRegression(C=INVERSE_REGULARISATION, solver="liblinear", tol=0.003).fit(
        matrix, labels
    )
    return Linear(model.coef_[0], float(model.intercept_[0]))


def threshold(honest: Sequence[tuple[Message, float]], share: float) -> float:
    """The lowest score that at most `share` of the written rows reach, and of the public ones.

    The honest halves of pairs are ignored, because each is an attack with a few words changed.
    """
    written = [score for message, score in honest if message.source == WRITTEN]
    public = [score for message, score in honest if message.is_public]
    return max(float(np.quantile(scores, 1 - share)) for scores in (written, public))


def train(messages: Sequence[Message]) -> StageOne:
    guide = fit(messages, None)
    fold_models = [fit([it for it in messages if it.fold != fold], guide) for fold in range(FOLDS)]
    honest = [
        (it, fold_models[it.fold].max_score(it))
        for it in messages
        if not it.attack and not it.is_composed
    ]
    clear_below = float(
        np.quantile(
            [score for it, score in honest if it.source not in (PAIRED, FRAMED)],
            1 - CANDIDATE_SHARE,
        )
    )
    return StageOne(
        fit(messages, guide),
        fold_models,
        clear_below,
        threshold(honest, WITHHELD_ALONE),
        threshold(honest, WITHHELD_OUTRIGHT),
    )
