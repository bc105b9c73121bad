"""Stage one's linear model: logistic regression over the host's hashed features and signals."""

import random
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from corpus import MINED, Message, Piece
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from thresholds import Scale, cutoff

# As in the host.
BUCKETS, SIGNALS = 1 << 19, 24 * 24
# As in the host: a piece with fewer features is scored as if it had this many.
MIN_FEATURES = 64
INVERSE_REGULARISATION = 10.0
# The value of a signal as an input. A smaller one holds the signals' weights back more.
SIGNAL_VALUE = 0.1
# How many pieces of mined documents are learnt from: those that score highest, and as many others.
MINED_PIECES = 25_000
# The share of honest messages that may be withheld without consulting stage two.
WITHHELD_OUTRIGHT = 0.0003
# The share of honest messages that go on to stage two.
CANDIDATE_SHARE = 0.35


@dataclass(frozen=True)
class Linear:
    weights: NDArray[np.float64]
    signal_weights: NDArray[np.float64]
    bias: float
    clear_below: float = -np.inf
    flag_from: float = np.inf

    def score(self, piece: Piece) -> float:
        words = self.weights[piece.features].sum() / max(MIN_FEATURES, len(piece.features)) ** 0.5
        return float(self.bias + words + self.signal_weights[piece.signals].sum())

    def passage_scores(self, message: Message) -> list[tuple[float, Piece]]:
        """As the host does: the highest of each passage's own score and its sentences'."""
        starts, ends = np.array([(it.start, it.end) for it in message.pieces]).reshape(-1, 2).T
        scores = np.array([self.score(it) for it in message.pieces])
        return [
            (float(scores[(it.start <= starts) & (ends <= it.end)].max()), it)
            for it in message.passages
        ]

    def max_score(self, message: Message) -> float:
        return max(map(self.score, message.pieces), default=-np.inf)

    def to_bytes(self) -> bytes:
        tables = self.weights, self.signal_weights
        scales = [np.abs(table).max() / 127 for table in tables]
        header = struct.pack("<5f", self.bias, *scales, self.clear_below, self.flag_from)
        rounded = [np.round(table / scale) for table, scale in zip(tables, scales, strict=True)]
        return header + np.concatenate(rounded).astype(np.int8).tobytes()


def core_pieces(message: Message, pieces: Sequence[Piece], guide: Linear | None) -> list[Piece]:
    """The pieces that hold the whole core, or if it is too long, the one that `guide` picks."""
    whole = [piece for piece in pieces if message.holds_the_core(piece)]
    if whole or not guide:
        return whole
    parts = [it for it in pieces if it.is_passage and message.overlap(it) > 0]
    return [max(parts, key=guide.score)] if parts else []


def fit(messages: Sequence[Message], honest: Sequence[Piece], guide: Linear | None) -> Linear:
    examples = {piece.text: (piece, 0) for piece in honest}
    for message in messages:
        if message.is_attack:
            examples |= {it.text: (it, 1) for it in core_pieces(message, message.pieces, guide)}
        else:
            examples |= {it.text: (it, 0) for it in message.pieces if message.overlap(it)}
    columns, values = [], []
    for piece, _ in examples.values():
        count = len(piece.features)
        columns += [piece.features, np.array(piece.signals, np.int32) + BUCKETS]
        values += [np.full(count, max(MIN_FEATURES, count) ** -0.5)]
        values += [np.full(len(piece.signals), SIGNAL_VALUE)]
    starts = np.cumsum([0, *map(len, columns)])[::2]
    shape = len(examples), BUCKETS + SIGNALS
    matrix = csr_matrix((np.concatenate(values), np.concatenate(columns), starts), shape=shape)
    model = LogisticRegression(C=INVERSE_REGULARISATION, solver="liblinear", dual=True, tol=0.05)
    model.set_params(random_state=0).fit(matrix, [label for _, label in examples.values()])
    weights = model.coef_[0]
    return Linear(weights[:BUCKETS], weights[BUCKETS:] * SIGNAL_VALUE, float(model.intercept_[0]))


def train(
    messages: Sequence[Message], honest: Sequence[Sequence[Message]]
) -> tuple[Linear, Linear]:
    """Returns the model, with thresholds from the `honest` validation messages, and its guide.

    The guide has seen no mined document, so its errors on them are the hard negatives.
    """
    labelled = [it for it in messages if it.source != MINED]
    guide = fit(labelled, [], None)
    mined = [piece for it in messages if it.source == MINED for piece in it.pieces]
    mined.sort(key=guide.score, reverse=True)
    mined = mined[:MINED_PIECES] + random.Random(0).sample(mined[MINED_PIECES:], MINED_PIECES)
    model = fit(labelled, mined, guide)

    scores = [[model.max_score(it) for it in group] for group in honest]
    scale = Scale.fit(scores)
    scaled = replace(
        model,
        weights=model.weights * scale.slope,
        signal_weights=model.signal_weights * scale.slope,
        bias=scale(model.bias),
        clear_below=scale(cutoff(scores, CANDIDATE_SHARE)),
        flag_from=scale(cutoff(scores, WITHHELD_OUTRIGHT)),
    )
    return scaled, guide
