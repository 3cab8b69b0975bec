"""How well scores serve as probabilities: Brier scores, expected counts and reliability."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ProstAttentionLib.evaluation.bootstrap import Figure, bootstrap
from ProstAttentionLib.evaluation.detector.froc import product_tallies
from ProstAttentionLib.evaluation.detector.metrics import FP_RATES, Metrics
from ProstAttentionLib.evaluation.detector.outcomes import ExamOutcome
from ProstAttentionLib.evaluation.detector.probabilities import (
    FITS,
    cross_fitted,
    has_lesion_odds,
    judged_candidates,
    rescored,
)
from ProstAttentionLib.evaluation.figures import sensitivity_figure
from ProstAttentionLib.evaluation.intervals import share_interval
from ProstAttentionLib.model.folder import ModelConfig

Forecast = tuple[str, float, bool]
"""The patient, the probability, and whether it was significant cancer."""

_BAND_EDGES = (0.2, 0.4, 0.6, 0.8)


def probability_metrics(outcomes: Sequence[ExamOutcome], config: ModelConfig) -> Metrics:
    """Measure candidates' and patients' scores, cross-fitted on exams that calibrated them."""
    marks = set(config.calibrated_on if config.score_calibration else ())
    fitted = {one.patient for one in outcomes if one.fingerprint in marks}
    calibrating = [one for one in outcomes if one.patient in fitted]
    outcomes = [*cross_fitted(calibrating), *(m for m in outcomes if m.patient not in fitted)]
    patients = [
        (one.patient, one.patient_score, one.significant)
        for one in outcomes
        if one.patient_score is not None and one.significant is not None
    ]
    return {
        "lesion_probability": forecast_metrics(_of_candidates(outcomes)),
        "patient_probability": forecast_metrics(patients),
        "rescoring": _rescoring(calibrating, config) if has_lesion_odds(calibrating) else None,
    }


def _of_candidates(outcomes: Sequence[ExamOutcome]) -> list[Forecast]:
    return [
        (outcome.patient, one.score, is_cancer)
        for outcome in outcomes
        for one, is_cancer in judged_candidates(outcome)
    ]


def _rescoring(outcomes: Sequence[ExamOutcome], config: ModelConfig) -> Metrics:
    """Compare the network's score alone with it and the lesion model, both cross-fitted."""
    calibration = config.score_calibration
    metrics: Metrics = {"uses_lesion_model": bool(calibration and calibration.lesion_slope)}
    for name, fit in FITS.items():
        scored = cross_fitted(outcomes, fit)
        # The network's own order needs no fit, and cross-fitting would only disturb it.
        ranked = [rescored(one, None) for one in outcomes] if name == "network" else scored
        tallies = product_tallies(ranked)
        metrics[name] = {
            "brier": _brier(_of_candidates(scored)),
            "sensitivity_at_fp": {f"{m:g}": sensitivity_figure(tallies, m) for m in FP_RATES},
        }
    return metrics


def _brier(forecasts: Sequence[Forecast]) -> Figure:
    errors = ((patient, (score - true) ** 2) for patient, score, true in forecasts)
    return bootstrap(errors, fmean, student_within=(0, 1))


def forecast_metrics(forecasts: Sequence[Forecast]) -> Metrics | None:
    """Compare probabilities with what was true, and with the best constant."""
    if not forecasts:
        return None
    scores, truth = np.array([forecast[1:] for forecast in forecasts], float).T
    bands, reliability = np.digitize(scores, _BAND_EDGES), []
    for band in np.unique(bands):
        inside = bands == band
        count, true = int(inside.sum()), int(truth[inside].sum())
        low, high = share_interval(true / count, count)
        mean = float(scores[inside].mean())
        reliability.append({"score": mean, "count": count, "true": true, "low": low, "high": high})
    return {
        "brier": _brier(forecasts),
        "constant_brier": float(truth.var()),
        "expected": float(scores.sum()),
        "true": int(truth.sum()),
        "reliability": reliability,
    }
