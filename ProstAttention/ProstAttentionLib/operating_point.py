"""The measured curve behind the slider, and the point on it that decides what is shown."""

import math
from dataclasses import dataclass

from ProstAttentionLib.errors import InputError

DEFAULT_FP_PER_PATIENT = 1.0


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


@dataclass(frozen=True)
class Calibration:
    """A FROC curve. Its points fall in score; the first is the one that shows nothing."""

    cohort: str
    patients: int
    lesions: int
    points: tuple[CurvePoint, ...]
    guided_development: bool = False
    hit_rule: str = "a candidate hits when 10% of it lies in a true lesion"
    of_folds: bool = False
    """It was measured on each member of the ensemble alone, on the exams that it never saw."""

    def at_false_positives(self, fp_per_patient: float) -> OperatingPoint:
        """Return the most sensitive point that stayed within a false-positive rate."""
        if not 0 <= fp_per_patient < math.inf:
            raise InputError("False positives per patient must be a number of 0 or more.")
        allowed = fp_per_patient * self.patients + 1e-9
        last = sum(point.false_positives <= allowed for point in self.points) - 1
        if last + 1 == len(self.points):
            return OperatingPoint(0.0, fp_per_patient)
        # Any threshold between two scores gives the same counts; the middle generalises best.
        between = (self.points[last].score + self.points[last + 1].score) / 2
        return OperatingPoint(between, fp_per_patient)

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """Return the point for a score threshold, with the rate that it gave."""
        if not 0 <= threshold <= 1:
            raise InputError("The threshold must be a number from 0 to 1.")
        return OperatingPoint(threshold, self.rate(self.measured(threshold)))

    def choose(self, fp_per_patient: float | None, threshold: float | None) -> OperatingPoint:
        """Return the point for whichever of the two a user gave, or the default."""
        if threshold is None:
            rate = DEFAULT_FP_PER_PATIENT if fp_per_patient is None else fp_per_patient
            return self.at_false_positives(rate)
        if fp_per_patient is not None:
            raise InputError("Give either false positives per patient or a threshold, not both.")
        return self.at_threshold(threshold)

    def measured(self, threshold: float) -> CurvePoint:
        """Return the counts that a threshold gave."""
        return self.points[sum(point.score >= threshold for point in self.points[1:])]

    def rate(self, point: CurvePoint) -> float:
        """Return a point's false positives per patient."""
        return point.false_positives / max(self.patients, 1)

    def describe(self, threshold: float) -> str:
        """Say, for a reader, how well a threshold did and on whom."""
        point = self.measured(threshold)
        caveat = " These exams guided development, so expect less elsewhere."
        return (
            f"Found {point.found} of {self.lesions} lesions "
            f"(95% interval {point.sensitivity_low:.0%} to {point.sensitivity_high:.0%}) "
            f"with {self.rate(point):.2f} false positives per patient, "
            f"in {self.patients} patients of {self.cohort}; {self.hit_rule}."
            f"{' Measured on the folds singly, not their ensemble.' * self.of_folds}"
            f"{caveat if self.guided_development else ''}"
        )


NOTHING_SHOWN = 1.000001
"""The score of a curve's first point: above any candidate's."""

UNCALIBRATED = Calibration("no cohort", 0, 0, (CurvePoint(NOTHING_SHOWN, 0, 0, 0.0, 1.0),))
"""The curve of a model that has not been measured yet. It shows every candidate."""
