"""The 12 first-order features of many samples at once."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

FIRST_ORDER = {
    "mean": "mean",
    "median": "median",
    "entropy": "entropy",
    "uniformity": "uniformity",
    "sd": "standard deviation",
    "mad": "median absolute deviation",
    "iqr": "interquartile range",
    "cv": "coefficient of variation",
    "skewness": "skewness",
    "kurtosis": "kurtosis",
    "top_mean": "mean of the last decile",
    "top_median": "median of the last decile",
}
"""Each feature's key, and its name for a reader."""

BINS = 16
"""Entropy and uniformity count in this many equal bins over a sample's own range."""

_FLAT = 1e-9
"""A spread below this share of a sample's size is rounding, and counts as none."""
_EDGE = 1e-6
"""Keeps a value that lies exactly on a bin's edge on the same side in every unit."""


def first_order(samples: Values) -> Values:
    """Describe each row, in which NaN is absent and something is present, as (feature, row)."""
    ordered = np.sort(samples, axis=1)
    present = ~np.isnan(ordered)
    count = present.sum(axis=1)
    lowest, lower, median, upper, decile, highest = (
        _at(ordered, share * (count - 1)) for share in (0, 0.25, 0.5, 0.75, 0.9, 1)
    )
    values = np.where(present, ordered, 0)
    tolerance = _FLAT * np.maximum(np.abs(lowest), np.abs(highest))
    varies = highest - lowest > tolerance

    mean = values.sum(axis=1) / count
    centred = (values - mean[:, None]) * (present & varies[:, None])
    squares = centred * centred
    second, third, fourth = (
        power.sum(axis=1) / count for power in (squares, squares * centred, squares * squares)
    )
    sd = np.sqrt(second * count / np.maximum(count - 1, 1))
    mad = _at(np.sort(np.abs(ordered - median[:, None]), axis=1), (count - 1) / 2)

    top = ordered >= (decile - tolerance)[:, None]
    top_count = top.sum(axis=1)
    width = np.where(varies, highest - lowest, np.inf)
    shares = _histograms((values - lowest[:, None]) / width[:, None], present) / count[:, None]
    return np.stack(
        [
            mean,
            median,
            (shares * np.log2(1 / np.maximum(shares, 1e-300))).sum(axis=1),
            (shares * shares).sum(axis=1),
            sd,
            mad,
            upper - lower,
            _ratio(sd, np.where(np.abs(mean) > tolerance, mean, 0)),
            _ratio(third, second**1.5),
            _ratio(fourth, second**2),
            (values * top).sum(axis=1) / top_count,
            _at(ordered, count - (top_count + 1) / 2),
        ]
    )


def _at(ordered: Values, position: NDArray[np.number]) -> Values:
    """Interpolate each sorted row at a position of its own."""
    rows, below = np.arange(len(ordered)), np.floor(position).astype(np.intp)
    low, high = ordered[rows, below], ordered[rows, np.ceil(position).astype(np.intp)]
    return low + (high - low) * (position - below)


def _histograms(scaled: Values, present: NDArray[np.bool_]) -> NDArray[np.intp]:
    bins = np.clip(scaled * BINS + _EDGE, 0, BINS - 1).astype(np.intp)
    bins += BINS * np.arange(len(bins))[:, None]
    return np.bincount(bins[present], minlength=BINS * len(bins)).reshape(-1, BINS)


def _ratio(above: Values, below: Values) -> Values:
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)
