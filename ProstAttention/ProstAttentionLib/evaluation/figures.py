"""Each kind of figure, with the interval that suits it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from ProstAttentionLib.evaluation import grading, intervals
from ProstAttentionLib.evaluation.bootstrap import Figure, bootstrap
from ProstAttentionLib.evaluation.detector import froc


def auc(truth: NDArray[np.intp], scores: NDArray[np.number]) -> NDArray[np.float64]:
    """Return the area under the ROC curve of each column; NaN unless both classes occur."""
    positives, negatives = truth.sum(), (1 - truth).sum()
    above = rankdata(scores, axis=0)[truth == 1].sum(axis=0) - positives * (positives + 1) / 2
    return np.asarray(above / (positives * negatives or np.nan))


def auc_figure(
    patients: Sequence[str], truth: NDArray[np.intp], scores: NDArray[np.number]
) -> Figure:
    """Return the AUC, as a mean over any columns of the scores."""
    positives, negatives = (len(set(np.array(patients)[truth == one])) for one in (1, 0))
    return bootstrap(
        zip(patients, range(len(patients)), strict=True),
        lambda rows: float(auc(truth[rows], scores[rows]).mean()),
        partial(intervals.auc_interval, positives=positives, negatives=negatives),
    )


def kappa_figure(
    patients: Sequence[str], truth: NDArray[np.intp], calls: NDArray[np.intp], classes: int
) -> Figure:
    """Return the quadratic-weighted kappa, as a mean over the columns of the calls."""

    def tables(rows: Sequence[int] | slice) -> list[NDArray[np.int64]]:
        return [grading.class_counts(truth[rows], column, classes) for column in calls[rows].T]

    return bootstrap(
        zip(patients, range(len(patients)), strict=True),
        lambda rows: fmean(map(grading.kappa_of, tables(rows))),
        lambda _: intervals.kappa_interval(np.sum(tables(slice(None)), axis=0), len(set(patients))),
    )


def grade_figure(pairs: Sequence[tuple[str, grading.GradePair]]) -> Figure:
    """Return the kappa of each patient's pairs of Gleason groups."""
    ranks = grading.ranks_of([pair for _, pair in pairs])
    return kappa_figure([one for one, _ in pairs], ranks[:, 0], ranks[:, 1:], grading.CLASSES)


def sensitivity_figure(tallies: Sequence[froc.Tally], fp_per_patient: float) -> Figure:
    """Return the share of lesions found within a false-positive rate."""
    return bootstrap(
        ((one.patient, one) for one in tallies),
        partial(froc.sensitivity_at, fp_per_patient=fp_per_patient),
        among_patients(one.patient for one in tallies if one.lesion_scores),
    )


def rate_figure(counts: Sequence[tuple[str, int]]) -> Figure:
    """Return the mean of each exam's count."""
    size = len({patient for patient, _ in counts})
    return bootstrap(counts, fmean, partial(intervals.rate_interval, size=size))


def among_patients(patients: Iterable[str]) -> Callable[[float], intervals.Interval]:
    """Return what gives a share's exact interval, with one trial for each of these patients."""
    return partial(intervals.share_interval, size=len(set(patients)))
