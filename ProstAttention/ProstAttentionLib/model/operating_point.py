"""The measured curve behind the slider, and the point on it that decides what is shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ProstAttentionLib.errors import InputError


@dataclass(frozen=True)
class CurvePoint:
    """What showing every candidate of at least `score` gave on the cohort."""

    score: float
    found: int
    false_positives: int
    sensitivity_low: float
    sensitivity_high: float
    """With `sensitivity_low`, the exact binomial 95% interval."""


@dataclass(frozen=True)
class OperatingPoint:
    """A score threshold, with the false positives per patient that it stands for."""

    threshold: float
    fp_per_patient: float

    def shows(self, score: float) -> bool:
        """Apply the one rule for whether a candidate is shown."""
        return score >= self.threshold


def score_to_beat(false_scores: Sequence[float], exams: int, fp_per_patient: float) -> float:
    """Return the score of the first false positive beyond a rate, or minus infinity if none is."""
    if not 0 <= fp_per_patient < math.inf:
        raise InputError("False positives per patient must be a number of 0 or more.")
    allowed = fp_per_patient * exams + 1e-9
    if allowed >= len(false_scores):
        return -math.inf
    return sorted(false_scores, reverse=True)[int(allowed)]


@dataclass(frozen=True)
class FrocCurve:
    """A FROC curve. Its points fall in score; the first is the one that shows nothing."""

    cohort: str
    patients: int
    lesions: int
    points: tuple[CurvePoint, ...]
    guided_development: bool = False
    hit_rule: str = "a candidate hits when 10% of it lies in a true lesion"
    of_folds: bool = False
    """It was measured on each fold's own network, on the exams that it never saw."""
    exams: int | None = None
    """Those that gave a result. Releases up to 0.2.0 left it out, and put exams in `patients`."""
    refused: int = 0
    """Further exams, which gave no result. Their lesions are missed, and they have no rate."""
    default_fp_per_patient: float = 1.0
    """The setting at which a result opens."""

    @property
    def exam_count(self) -> int:
        """The number of exams that the rates are of."""
        return self.patients if self.exams is None else self.exams

    def at_false_positives(self, fp_per_patient: float) -> OperatingPoint:
        """Return the most sensitive point that stayed within a false-positive rate."""
        false_scores = [
            point.score
            for above, point in pairwise(self.points)
            for _ in range(point.false_positives - above.false_positives)
        ]
        to_beat = score_to_beat(false_scores, self.exam_count, fp_per_patient)
        if to_beat < 0:
            return OperatingPoint(0.0, fp_per_patient)
        # Any threshold between two scores gives the same counts; the middle generalises best.
        lowest_shown = min(point.score for point in self.points if point.score > to_beat)
        return OperatingPoint((lowest_shown + to_beat) / 2, fp_per_patient)

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """Return the point for a score threshold, with the rate that it gave."""
        if not 0 <= threshold <= 1:
            raise InputError("The threshold must be a number from 0 to 1.")
        return OperatingPoint(threshold, self.rate(self.measured(threshold)))

    def choose(
        self, fp_per_patient: float | None = None, threshold: float | None = None
    ) -> OperatingPoint:
        """Return the point for whichever of the two a user gave, or the default."""
        if threshold is None:
            rate = self.default_fp_per_patient if fp_per_patient is None else fp_per_patient
            return self.at_false_positives(rate)
        if fp_per_patient is not None:
            raise InputError("Give either false positives per patient or a threshold, not both.")
        return self.at_threshold(threshold)

    def measured(self, threshold: float) -> CurvePoint:
        """Return the counts that a threshold gave."""
        return self.points[sum(point.score >= threshold for point in self.points[1:])]

    def rate(self, point: CurvePoint) -> float:
        """Return a point's false positives per patient."""
        return point.false_positives / max(self.exam_count, 1)

    def describe(self, threshold: float) -> str:
        """Say, for a reader, how well a threshold did and on whom."""
        if not self.lesions:
            return "The model has not been calibrated, so its accuracy is unmeasured."
        point = self.measured(threshold)
        unit, among = "exam", counted(self.exam_count, "exam")
        if self.exams == self.patients:
            unit, among = "patient", counted(self.patients, "patient")
        elif self.exams is not None:
            among += f" of {counted(self.patients, 'patient')}"
        counts = (
            f"Found {point.found} of {counted(self.lesions, 'lesion')} "
            f"(95% interval {point.sensitivity_low:.0%} to {point.sensitivity_high:.0%}) "
            f"with {self.rate(point):.2f} false positives per {unit}, "
            f"in {among} of {self.cohort}; {self.hit_rule}."
        )
        sentences = [counts]
        if self.refused:
            sentences.append(refusals_text(self.refused))
        if self.of_folds:
            sentences.append("Measured on the cross-validation folds, not on this model itself.")
        if self.guided_development:
            sentences.append("These exams guided development, so expect less elsewhere.")
        return " ".join(sentences)


def counted(number: int, noun: str) -> str:
    """Put a number before a noun."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def refusals_text(refused: int) -> str:
    """Say how the exams without a result enter the counts."""
    return f"{counted(refused, 'more exam')} gave no result; any lesions there count as missed."


NOTHING_SHOWN = 1.000001
"""The score of a curve's first point: above any candidate's."""

UNCALIBRATED = FrocCurve("no cohort", 0, 0, (CurvePoint(NOTHING_SHOWN, 0, 0, 0.0, 1.0),))
"""The curve of a model that has not been measured yet. It shows every candidate."""
