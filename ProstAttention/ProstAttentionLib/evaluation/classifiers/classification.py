"""The figures of a classifier, from its answers on findings that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.characterisation.second_opinion.crops import central_adc
from ProstAttentionLib.cohort.labelled_lesion import LabelledLesion
from ProstAttentionLib.evaluation.bootstrap import Figure
from ProstAttentionLib.evaluation.classifiers.stress import SHIFTS_MM
from ProstAttentionLib.evaluation.detector.metrics import Metrics
from ProstAttentionLib.evaluation.figures import auc, auc_figure, kappa_figure
from ProstAttentionLib.evaluation.grading import class_counts, kappa_of
from ProstAttentionLib.model.classifier import Numbers, Question, Scale

Classes = NDArray[np.intp]


@dataclass(frozen=True)
class Answers:
    """Arrays of (finding, stress, repeat), in the order of `stress.stressed`."""

    question: Question
    scale: Scale
    findings: Sequence[LabelledLesion]
    scores: Numbers
    calls: Classes

    @property
    def truth(self) -> Classes:
        """Each finding's true class."""
        return np.array([finding.labels[self.question] for finding in self.findings])


def classifier_metrics(answers: Answers) -> Metrics:
    """Return the AUC or kappa as a mean over the repeats, beside its baseline and its stresses."""
    question, truth, count = answers.question, answers.truth, len(answers.question.classes)
    darkness = -np.array([central_adc(one.cutout, answers.scale) for one in answers.findings])
    simple_calls = np.searchsorted(cutoffs_by_share(darkness, truth, count), darkness, side="right")
    binary = question is Question.SIGNIFICANCE
    given, simple = (answers.scores, darkness) if binary else (answers.calls, simple_calls)

    def measure(values: NDArray[np.number]) -> float:
        if binary:
            return float(auc(truth, values).mean())
        return float(np.mean([kappa_of(class_counts(truth, calls, count)) for calls in values.T]))

    def with_interval(values: NDArray[Any]) -> Figure:
        patients = [finding.patient for finding in answers.findings]
        if binary:
            return auc_figure(patients, truth, values)
        return kappa_figure(patients, truth, values, count)

    under_stress = [measure(given[:, stress]) for stress in range(1, given.shape[1])]
    counts = np.mean([class_counts(truth, calls, count) for calls in answers.calls[:, 0].T], axis=0)
    return {
        "question": question,
        "scale": answers.scale,
        "figure": with_interval(given[:, 0]),
        "baseline": with_interval(simple[:, None]),
        "shifted": _lowest(under_stress[: len(SHIFTS_MM)]),
        "cropped": _lowest(under_stress[len(SHIFTS_MM) :]),
        "repeats": given.shape[2],
        "confusion": counts.round(1).tolist(),
        **(_at_cutoff(counts) if binary else {}),
        "findings": [
            {"patient": finding.patient, "true": question.classes[true]}
            | {"score": round(score, 4), "call": question.classes[call]}
            for finding, true, score, call in zip(
                answers.findings,
                truth,
                answers.scores[:, 0, 0].tolist(),
                answers.calls[:, 0, 0],
                strict=True,
            )
        ],
    }


def youden(truth: Classes, scores: Numbers) -> tuple[float, float]:
    """Return the highest sensitivity + specificity - 1, and a cut-off that gives it."""
    values = np.unique(scores)
    cutoffs = (values + np.concatenate([values[:1], values[:-1]])) / 2
    missed, cleared = (
        np.searchsorted(np.sort(scores[truth == one]), cutoffs) / (truth == one).sum()
        for one in (1, 0)
    )
    best = (cleared - missed).argmax()
    return float(cleared[best] - missed[best]), float(cutoffs[best])


def cutoffs_by_share(scores: Numbers, truth: Classes, classes: int) -> tuple[float, ...]:
    """Cut scores so that each class is called as often as it occurs."""
    shares = np.bincount(truth, minlength=classes).cumsum()[:-1] / len(truth)
    return tuple(np.quantile(scores, shares).tolist())


def _lowest(values: list[float]) -> float | None:
    return None if np.isnan(values).any() else min(values)


def _at_cutoff(counts: Numbers) -> Metrics:
    (cleared, alarms), (missed, found) = counts.tolist()
    shares = {
        "sensitivity": (found, missed),
        "specificity": (cleared, alarms),
        "positive_predictive_value": (found, alarms),
        "negative_predictive_value": (cleared, missed),
    }
    return {"at_cutoff": {name: a / (a + b) if a + b else None for name, (a, b) in shares.items()}}
