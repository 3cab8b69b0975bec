"""Fits the calibration that turns the network's scores into probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from ProstAttentionLib.evaluation.detector import froc
from ProstAttentionLib.evaluation.detector.outcomes import Detection, ExamOutcome
from ProstAttentionLib.model.classifier import Numbers
from ProstAttentionLib.model.score_calibration import ScoreCalibration, logit

_LEAST_SLOPE = 0.05
"""Above zero, so that a higher network score never lowers a probability."""
_PRIOR_MEANS, _PRIOR_SPREADS = np.array([1.0, 1.0, 0.0]), np.array([1.0, 1.0, 5.0])
"""Of both slopes and the log odds of an average candidate. They keep a separable fit finite."""
_MOST_PARTS, _PARTS_FOR_CHOICE = 50, 10
_RATES_TO_KEEP = (0.5, 1.0)

Fit = Callable[[Sequence[ExamOutcome]], ScoreCalibration]


def fit_calibration(outcomes: Sequence[ExamOutcome]) -> ScoreCalibration:
    """Fit the candidates' curve, with the lesion model only if that cross-validates better."""
    fit = FITS["with_lesion_model" if _lesion_model_helps(outcomes) else "network"]
    calibration = fit(outcomes)
    return replace(calibration, unmarked=_unmarked([rescored(m, calibration) for m in outcomes]))


def _lesion_model_helps(outcomes: Sequence[ExamOutcome]) -> bool:
    """Ask for a gain in Brier score above its standard error, and for no lesion to be lost."""
    if not has_lesion_odds(outcomes):
        return False
    trials = [cross_fitted(outcomes, fit, _PARTS_FOR_CHOICE) for fit in FITS.values()]
    without, with_it = (
        np.array(
            [sum((m.score - true) ** 2 for m, true in judged_candidates(one)) for one in trial]
        )
        for trial in trials
    )
    gains = without - with_it
    found = [
        [froc.sensitivity_at(tallies, rate) for rate in _RATES_TO_KEEP]
        for tallies in map(froc.product_tallies, trials)
    ]
    loses = np.less(found[1], found[0]).any()
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)) and not loses)


def has_lesion_odds(outcomes: Sequence[ExamOutcome]) -> bool:
    """Tell whether a lesion model has answered for the candidates."""
    return any(one.lesion_odds for outcome in outcomes for one in outcome.candidates)


def _fit_curve(outcomes: Sequence[ExamOutcome], *, with_lesion_model: bool) -> ScoreCalibration:
    known = [pair for outcome in outcomes for pair in judged_candidates(outcome)]
    odds = np.reshape([(logit(one.network_score), one.lesion_odds) for one, _ in known], (-1, 2))
    truth = np.array([is_cancer for _, is_cancer in known], float)
    middle = odds.sum(axis=0) / max(len(odds), 1)
    inputs = np.column_stack([odds - middle, np.ones(len(odds))])

    def loss_and_gradient(values: Numbers) -> tuple[float, Numbers]:
        fitted, off = inputs @ values, (values - _PRIOR_MEANS) / _PRIOR_SPREADS
        loss = (np.logaddexp(0, fitted) - truth * fitted).sum() + off @ off / 2
        return float(loss), (expit(fitted) - truth) @ inputs + off / _PRIOR_SPREADS

    bounds = [(_LEAST_SLOPE, None), (0, None if with_lesion_model else 0), (None, None)]
    slope, lesion_slope, level = minimize(loss_and_gradient, (1, 0, 0), jac=True, bounds=bounds).x
    # Laplace's rule of succession: n cancers in a row make the next (n + 1) / (n + 2) likely.
    # The floor gives back the one cancer that this takes from the expected count.
    lowest, highest = 1 / (len(known) + 3), (truth.sum() + 1) / (truth.sum() + 2)
    bias = level - middle @ (slope, lesion_slope)
    slope, bias, lowest, highest, lesion_slope = np.round(
        [slope, bias, lowest, highest, lesion_slope], 6
    ).tolist()
    return ScoreCalibration(slope, bias, lowest, highest, unmarked=0.0, lesion_slope=lesion_slope)


FITS: dict[str, Fit] = {
    "network": partial(_fit_curve, with_lesion_model=False),
    "with_lesion_model": partial(_fit_curve, with_lesion_model=True),
}


def rescored(outcome: ExamOutcome, calibration: ScoreCalibration | None) -> ExamOutcome:
    """Return the outcome that the model would have given with a calibration, or with none."""
    if calibration is None:
        raw = tuple(replace(one, score=one.network_score) for one in outcome.candidates)
        return replace(outcome, candidates=raw, patient_score=None)
    found = [
        replace(one, score=calibration.score(one.network_score, one.lesion_odds))
        for one in outcome.candidates
    ]
    has_score = outcome.mostly_assessed and not outcome.refusal
    patient_score = calibration.patient_score(one.score for one in found) if has_score else None
    return replace(outcome, candidates=tuple(found), patient_score=patient_score)


def cross_fitted(
    outcomes: Sequence[ExamOutcome], fit: Fit = fit_calibration, parts: int = _MOST_PARTS
) -> list[ExamOutcome]:
    """Score each exam by a calibration that never saw its patient."""
    patients = sorted({one.patient for one in outcomes})
    part_of = {patient: place % parts for place, patient in enumerate(patients)}
    calibrations = {
        part: fit([one for one in outcomes if part_of[one.patient] != part])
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
