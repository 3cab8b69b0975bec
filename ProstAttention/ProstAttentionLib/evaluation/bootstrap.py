"""Intervals from resampling patients, so that one patient's exams and lesions stay together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Figure = dict[str, float | int | None]

_RESAMPLES = 1000


def bootstrap(
    items: Iterable[tuple[str, Item]], statistic: Callable[[Sequence[Item]], float]
) -> Figure:
    """Return a statistic of (patient, item) pairs, its 95% interval, and what it rests on.

    What cannot be computed is None, as is the interval from a single patient.
    """
    by_patient = defaultdict(list)
    for patient, item in items:
        by_patient[patient].append(item)
    groups = list(by_patient.values())
    pooled = [item for group in groups for item in group]
    figure: Figure = {"value": None, "low": None, "high": None}
    if pooled and not np.isnan(value := statistic(pooled)):
        figure["value"] = float(value)
        if len(groups) > 1:
            draws = np.random.default_rng(0).integers(len(groups), size=(_RESAMPLES, len(groups)))
            values = [statistic([item for pick in draw for item in groups[pick]]) for draw in draws]
            figure["low"], figure["high"] = np.nanpercentile(values, (2.5, 97.5)).tolist()
    return figure | {"count": len(pooled), "patients": len(groups)}
