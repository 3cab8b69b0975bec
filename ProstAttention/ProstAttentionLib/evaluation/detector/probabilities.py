"""Fits the calibration that turns the network's scores into probabilities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from ProstAttentionLib.evaluation.detector.outcomes import Detection, ExamOutcome
from ProstAttentionLib.model.classifier import Numbers
from ProstAttentionLib.model.score_calibration import ScoreCalibration, logit

_LEAST_SLOPE = 0.05
"""Above zero, so that calibration never changes the candidates' order."""
_SLOPE_SPREAD, _LEVEL_SPREAD = 1.0, 5.0
"""Of normal priors around a slope of 1 and even odds, which keep a separable fit finite."""
_MOST_PARTS = 50


def fit_calibration(outcomes: Sequence[ExamOutcome]) -> ScoreCalibration:
    """Fit a slope and a bias to the candidates, and one more number to the patients."""
    known = [pair for outcome in outcomes for pair in judged_candidates(outcome)]
    odds = np.array([logit(one.network_score) for one, _ in known])
    truth = np.array([is_cancer for _, is_cancer in known], float)
    middle = float(odds.mean()) if known else 0.0

    def loss(values: Numbers) -> float:
        slope, level = values
        fitted = slope * (odds - middle) + level
        prior = ((slope - 1) / _SLOPE_SPREAD) ** 2 + (level / _LEVEL_SPREAD) ** 2
        return float((np.logaddexp(0, fitted) - truth * fitted).sum() + prior / 2)

    slope, level = minimize(loss, (1, 0), bounds=[(_LEAST_SLOPE, None), (None, None)]).x.tolist()
    # Laplace's rule of succession: n cancers in a row make the next (n + 1) / (n + 2) likely.
    # The floor gives back the one cancer that this takes from the expected count.
    lowest, highest = 1 / (len(known) + 3), float((truth.sum() + 1) / (truth.sum() + 2))
    numbers = (slope, level - slope * middle, lowest, highest)
    calibration = ScoreCalibration(*(round(one, 6) for one in numbers), unmarked=0.0)
    return replace(calibration, unmarked=_unmarked([rescored(m, calibration) for m in outcomes]))


def rescored(outcome: ExamOutcome, calibration: ScoreCalibration | None) -> ExamOutcome:
    """Return the outcome that the model would have given with a calibration, or with none."""
    if calibration is None:
        raw = tuple(replace(one, score=one.network_score) for one in outcome.candidates)
        return replace(outcome, candidates=raw, patient_score=None)
    found = [replace(one, score=calibration.score(one.network_score)) for one in outcome.candidates]
    has_score = outcome.mostly_assessed and not outcome.refusal
    patient_score = calibration.patient_score(one.score for one in found) if has_score else None
    return replace(outcome, candidates=tuple(found), patient_score=patient_score)


def cross_fitted(outcomes: Sequence[ExamOutcome]) -> list[ExamOutcome]:
    """Score each exam by a calibration that never saw its patient."""
    patients = sorted({one.patient for one in outcomes})
    part_of = {patient: place % _MOST_PARTS for place, patient in enumerate(patients)}
    calibrations = {
        part: fit_calibration([one for one in outcomes if part_of[one.patient] != part])
        for part in set(part_of.values())
    }
    return [rescored(one, calibrations[part_of[one.patient]]) for one in outcomes]


def judged_candidates(outcome: ExamOutcome) -> list[tuple[Detection, bool]]:
    """Return each candidate whose truth is known, with whether it is significant cancer."""
    pairs = ((one, outcome.is_cancer(one)) for one in outcome.candidates)
    return [(one, is_cancer) for one, is_cancer in pairs if is_cancer is not None]


def _unmarked(outcomes: Sequence[ExamOutcome]) -> float:
    known = [m for m in outcomes if m.significant is not None and m.patient_score is not None]
    best = np.array([one.patient_score for one in known], float)
    truth = np.array([one.significant for one in known], bool)

    def loss(unmarked: float) -> float:
        clear = (1 - unmarked) * (1 - best)
        # Half a patient of each kind keeps it off 0, however few cancers were missed.
        prior = np.log(unmarked * (1 - unmarked)) / 2
        return float(-np.log(np.where(truth, 1 - clear, clear)).sum() - prior)

    return round(float(minimize_scalar(loss, bounds=(1e-5, 1 - 1e-5)).x), 6)
