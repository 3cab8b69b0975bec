"""Intervals from resampling patients, so that one patient's exams and lesions stay together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from scipy import stats

from ProstAttentionLib.evaluation.intervals import TAILS, Interval

Item = TypeVar("Item")
Figure = dict[str, float | int | None]

_RESAMPLES = 1000


def bootstrap(
    items: Iterable[tuple[str, Item]],
    statistic: Callable[[Sequence[Item]], float],
    at_least: Callable[[float], Interval] | None = None,
    student_within: Interval | None = None,
) -> Figure:
    """Return a statistic of (patient, item) pairs, its 95% interval, and what it rests on.

    Resamples of few patients vary too little, so the interval also spans the one that `at_least`
    gives for the value, or Student's as far as it lies in the range `student_within`. What cannot
    be computed is None, as is an interval that would have no width.
    """
    by_patient = defaultdict(list)
    for patient, item in items:
        by_patient[patient].append(item)
    groups = list(by_patient.values())
    pooled, size = [item for group in groups for item in group], len(groups)
    figure: Figure = {"value": None, "low": None, "high": None}
    if pooled and not np.isnan(value := statistic(pooled)):
        figure["value"] = float(value)
        ends = [value, *(at_least(value) if at_least else ())]
        if size > 1:
            draws = np.random.default_rng(0).integers(size, size=(_RESAMPLES, size))
            values = [statistic([item for pick in draw for item in groups[pick]]) for draw in draws]
            ends += np.nanquantile(values, TAILS).tolist()
            if student_within is not None:
                error = np.nanstd(values) * np.sqrt(size / (size - 1))
                ends += np.clip(
                    value + error * stats.t.ppf(TAILS, size - 1), *student_within
                ).tolist()
        if not np.isclose(min(ends), max(ends)):
            figure["low"], figure["high"] = float(min(ends)), float(max(ends))
    return figure | {"count": len(pooled), "patients": size}
