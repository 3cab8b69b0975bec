"""Gives a model the slider curve, and the grade status, that a cohort measured."""

from collections.abc import Sequence
from dataclasses import replace

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation import grading
from ProstAttentionLib.evaluation.detector import froc
from ProstAttentionLib.evaluation.detector.outcomes import ExamOutcome
from ProstAttentionLib.evaluation.figures import grade_figure
from ProstAttentionLib.model.folder import ModelConfig
from ProstAttentionLib.model.provenance import Estimate

_FEWEST_LESIONS_FOR_KAPPA = 30
"""With fewer, a resampled interval is too narrow to be believed."""


def calibrated(
    config: ModelConfig, outcomes: Sequence[ExamOutcome], cohort: str, *, guided_development: bool
) -> ModelConfig:
    """Return the config with this cohort's curve."""
    outlined = [outcome for outcome in outcomes if outcome.lesions is not None]
    tallies = [froc.product_tally(outcome) for outcome in outlined]
    curve = froc.curve(tallies, cohort, guided_development=guided_development)
    if not curve.lesions:
        raise InputError(
            "No usable exam has a significant lesion outlined, so no curve can be measured; "
            "add exams with lesion labels."
        )
    if not curve.exams:
        raise InputError(
            f"No exam with lesion labels gave a result; for the first: {outlined[0].refusal}"
        )
    pairs = [
        (outcome.patient, pair)
        for outcome in outcomes
        for pair in grading.grade_pairs(outcome, outcome.candidates, with_missed=False)
    ]
    kappa = None
    if len(pairs) >= _FEWEST_LESIONS_FOR_KAPPA and not guided_development:
        figure = grade_figure(pairs)
        value, low, high = figure["value"], figure["low"], figure["high"]
        if value is not None and low is not None and high is not None:
            kappa = Estimate(value, low, high)
    marks = tuple(sorted({outcome.fingerprint for outcome in outlined if outcome.fingerprint}))
    return replace(config, calibration=curve, grade_kappa=kappa, calibrated_on=marks)
