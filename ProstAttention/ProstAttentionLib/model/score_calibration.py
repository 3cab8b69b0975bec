"""From the network's scores to probabilities of significant cancer."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ProstAttentionLib.model.classifier import Regression

_SATURATED = 5e-6
"""Network scores have 5 decimals, so one of 0 or 1 may lie this far inside."""


def logit(network_score: float) -> float:
    """Return the log odds, which tell apart the scores that crowd just below 1."""
    inside = min(max(network_score, _SATURATED), 1 - _SATURATED)
    return math.log(inside / (1 - inside))


@dataclass(frozen=True)
class ScoreCalibration:
    """A rising logistic curve of the network's log odds and, if that helped, a lesion model's."""

    slope: float
    bias: float
    lowest: float
    highest: float
    """With `lowest`, the most certainty that the number of candidates supports."""
    unmarked: float
    """The probability that a patient has a cancer although the best candidate is none."""
    lesion_slope: float = 0.0
    regression: Regression | None = None
    """A copy of the lesion model that `lesion_slope` weighs, so that retraining moves no score."""

    def __post_init__(self) -> None:
        if not (self.slope > 0 and 0 < self.lowest < self.highest < 1 and 0 <= self.unmarked < 1):
            raise ValueError("A calibration must rise, and stay between 0 and 1.")

    def score(self, network_score: float, lesion_odds: float = 0.0) -> float:
        """Return the probability that a candidate is significant cancer."""
        odds = self.slope * logit(network_score) + self.lesion_slope * lesion_odds + self.bias
        share = (1 + math.tanh(odds / 2)) / 2
        return self.bounded(self.lowest + (self.highest - self.lowest) * share)

    def bounded(self, probability: float) -> float:
        """Keep a probability within the range of a candidate's."""
        return round(min(max(probability, self.lowest), self.highest), 7)

    def patient_score(self, scores: Iterable[float]) -> float:
        """Return the probability of significant cancer anywhere, given each candidate's."""
        # Only the best counts, since one patient's candidates are far from independent.
        return round(1 - (1 - self.unmarked) * (1 - max(scores, default=0.0)), 7)
