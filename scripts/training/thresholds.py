"""Scales a model's scores, so that the host's fixed thresholds give the wanted false alarms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The shares of honest validation messages that may be withheld, and withheld or marked.
WITHHELD, MARKED = 0.009, 0.05
# The host flags from log-odds of zero, and marks from these: a score of 0.2.
CAUTION_LOG_ODDS = math.log(0.2 / 0.8)

# The scores of honest messages, with a list for each kind of source.
Scores = Sequence[Sequence[float]]


def cutoff(honest: Scores, share: float) -> float:
    """The score that this share of honest messages reach. Each kind of source counts the same."""
    weights = np.concatenate([np.full(len(group), 1 / len(group)) for group in honest])
    scores = np.concatenate(honest)
    return float(np.quantile(scores, 1 - share, weights=weights, method="inverted_cdf"))


@dataclass(frozen=True)
class Scale:
    slope: float
    zero: float

    @staticmethod
    def fit(honest: Scores) -> "Scale":
        withheld, marked = cutoff(honest, WITHHELD), cutoff(honest, MARKED)
        return Scale(CAUTION_LOG_ODDS / (marked - withheld), withheld)

    def __call__(self, score: float) -> float:
        return self.slope * (score - self.zero)
