"""Smooth random fields and blurs, from which simulated tissue gets its texture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.network.inputs import Volume


def blur(volume: Volume, sigma_px: float) -> Volume:
    """Blur within each slice. On crops this small, two matrix products beat a filter."""
    rows, columns = (_gaussian_rows(size, 1.0, sigma_px) for size in volume.shape[-2:])
    return (
        (rows / rows.sum(1, keepdims=True)) @ volume @ (columns / columns.sum(1, keepdims=True)).T
    )


def random_field(
    rng: np.random.Generator, shape: Sequence[int], sigma_px: float, sigma_slices: float = 0.3
) -> Volume:
    """Return Gaussian noise of unit variance that is smooth over the given distances."""
    slices, rows, columns = (
        _gaussian_rows(size, max(1.0, sigma), sigma)
        for size, sigma in zip(shape, (sigma_slices, sigma_px, sigma_px), strict=True)
    )
    for weights in (slices, rows, columns):
        weights[:] /= np.linalg.norm(weights, axis=1, keepdims=True)
    knots = rng.standard_normal((slices.shape[1], rows.shape[1], columns.shape[1]), np.float32)
    return rows @ np.tensordot(slices, knots, 1) @ columns.T


def ramp(values: NDArray[np.floating], width: float) -> Volume:
    """Rise smoothly from 0 to 1 as the values cross zero, over about `width` on each side."""
    return np.asarray(0.5 + 0.5 * np.tanh(values / width), np.float32)


def _gaussian_rows(size: int, step: float, sigma: float) -> Volume:
    """Weigh knots that lie `step` apart, for each of `size` positions."""
    distances = np.subtract.outer(np.arange(size), np.arange(0, size - 1 + step, step)) / sigma
    # Cutting the tails avoids denormal numbers, which slow the products down.
    return np.where(np.abs(distances) < 4, np.exp(-0.5 * distances**2), 0).astype(np.float32)
