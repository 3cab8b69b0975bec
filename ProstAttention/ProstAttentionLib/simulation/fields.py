"""Smooth random fields and blurs, from which simulated tissue gets its texture."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.imaging.arrays import Volume

_WIDTHS_PER_OCTAVE = 8
"""Widths are rounded to these steps, so that their weights can be kept and used again."""


def blur(volume: Volume, sigma_px: float) -> Volume:
    """Blur within each slice. On crops this small, two matrix products beat a filter."""
    rows, columns = (_blur_weights(size, _rounded(sigma_px)) for size in volume.shape[-2:])
    return rows @ volume @ columns.T


def random_field(
    rng: np.random.Generator, shape: Sequence[int], sigma_px: float, sigma_slices: float = 0.3
) -> Volume:
    """Return Gaussian noise of unit variance that is smooth over the given distances."""
    slices, rows, columns = (
        _field_weights(size, _rounded(sigma))
        for size, sigma in zip(shape, (sigma_slices, sigma_px, sigma_px), strict=True)
    )
    knots = rng.standard_normal((slices.shape[1], rows.shape[1], columns.shape[1]), np.float32)
    return rows @ np.tensordot(slices, knots, 1) @ columns.T


def ramp(values: NDArray[np.floating], width: float) -> Volume:
    """Rise smoothly from 0 to 1 as the values cross zero, over about `width` on each side."""
    return np.asarray(0.5 + 0.5 * np.tanh(values / width), np.float32)


def _rounded(sigma: float) -> float:
    return 2 ** (round(math.log2(sigma) * _WIDTHS_PER_OCTAVE) / _WIDTHS_PER_OCTAVE)


@lru_cache(maxsize=512)
def _blur_weights(size: int, sigma: float) -> Volume:
    weights = _gaussian_rows(size, 1.0, sigma)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@lru_cache(maxsize=512)
def _field_weights(size: int, sigma: float) -> Volume:
    weights = _gaussian_rows(size, max(1.0, sigma), sigma)
    return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True))


def _gaussian_rows(size: int, step: float, sigma: float) -> Volume:
    """Weigh knots that lie `step` apart, for each of `size` positions."""
    distances = np.subtract.outer(np.arange(size), np.arange(0, size - 1 + step, step)) / sigma
    # Cutting the tails avoids denormal numbers, which slow the products down.
    return np.where(np.abs(distances) < 4, np.exp(-0.5 * distances**2), 0).astype(np.float32)
