"""Gives a model the slider curve, and the grade status, that a cohort measured."""

from collections.abc import Sequence
from dataclasses import replace

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation import froc, grading
from ProstAttentionLib.evaluation.bootstrap import bootstrap
from ProstAttentionLib.evaluation.outcomes import Outcome
from ProstAttentionLib.model import Manifest
from ProstAttentionLib.provenance import Estimate

_FEWEST_LESIONS_FOR_KAPPA = 30
"""With fewer, a resampled interval is too narrow to be believed."""


def calibrated(
    manifest: Manifest, outcomes: Sequence[Outcome], cohort: str, *, guided_development: bool
) -> Manifest:
    """Return the manifest with this cohort's curve."""
    tallies = [froc.product_tally(outcome) for outcome in outcomes if outcome.lesions is not None]
    curve = froc.curve(tallies, cohort, guided_development=guided_development)
    if not curve.lesions:
        raise InputError(
            "No usable exam has a significant lesion outlined, so no curve can be measured; "
            "add exams with lesion labels."
        )
    pairs = [
        (outcome.patient, pair)
        for outcome in outcomes
        for pair in grading.grade_pairs(outcome, outcome.candidates, with_missed=False)
    ]
    kappa = None
    if len(pairs) >= _FEWEST_LESIONS_FOR_KAPPA and not guided_development:
        figure = bootstrap(pairs, grading.quadratic_kappa)
        value, low, high = figure["value"], figure["low"], figure["high"]
        if value is not None and low is not None and high is not None:
            kappa = Estimate(value, low, high)
    return replace(manifest, calibration=curve, grade_kappa=kappa)
