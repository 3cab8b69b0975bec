"""How well scores serve as probabilities: Brier scores, expected counts and reliability."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ProstAttentionLib.evaluation.bootstrap import bootstrap
from ProstAttentionLib.evaluation.detector.metrics import Metrics
from ProstAttentionLib.evaluation.detector.outcomes import ExamOutcome
from ProstAttentionLib.evaluation.detector.probabilities import cross_fitted, judged_candidates
from ProstAttentionLib.evaluation.intervals import share_interval
from ProstAttentionLib.model.folder import ModelConfig

Forecast = tuple[str, float, bool]
"""The patient, the probability, and whether it was significant cancer."""

_BAND_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)


def probability_metrics(outcomes: Sequence[ExamOutcome], config: ModelConfig) -> Metrics:
    """Measure candidates' and patients' scores, cross-fitted on exams that calibrated them."""
    marks = set(config.calibrated_on if config.score_calibration else ())
    fitted = {one.patient for one in outcomes if one.fingerprint in marks}
    outcomes = [
        *cross_fitted([one for one in outcomes if one.patient in fitted]),
        *(one for one in outcomes if one.patient not in fitted),
    ]
    candidates = [
        (outcome.patient, one.score, is_cancer)
        for outcome in outcomes
        for one, is_cancer in judged_candidates(outcome)
    ]
    patients = [
        (one.patient, one.patient_score, one.significant)
        for one in outcomes
        if one.patient_score is not None and one.significant is not None
    ]
    return {
        "lesion_probability": forecast_metrics(candidates),
        "patient_probability": forecast_metrics(patients),
    }


def forecast_metrics(forecasts: Sequence[Forecast]) -> Metrics | None:
    """Compare probabilities with what was true, and with the best constant."""
    if not forecasts:
        return None
    scores, truth = np.array([forecast[1:] for forecast in forecasts], float).T
    errors = ((patient, (score - true) ** 2) for patient, score, true in forecasts)
    bands, reliability = np.digitize(scores, _BAND_EDGES), []
    for band in np.unique(bands):
        inside = bands == band
        count, true = int(inside.sum()), int(truth[inside].sum())
        low, high = share_interval(true / count, count)
        mean = float(scores[inside].mean())
        reliability.append({"score": mean, "count": count, "true": true, "low": low, "high": high})
    return {
        "brier": bootstrap(errors, fmean, student_within=(0, 1)),
        "constant_brier": float(truth.var()),
        "expected": float(scores.sum()),
        "true": int(truth.sum()),
        "reliability": reliability,
    }
