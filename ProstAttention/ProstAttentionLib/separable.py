"""Linear resampling along one axis at a time, for grids whose axes are parallel.

It gives what SimpleITK gives, several times faster.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def resample_separably(
    voxels: NDArray[np.float32], positions: Sequence[NDArray[np.float64]]
) -> NDArray[np.float32]:
    """Average linear samples. For z, y and x, `positions` holds indices as (voxel, sample)."""
    spans, (slices, rows, columns) = zip(*map(_weights, positions, voxels.shape), strict=True)
    planes = rows @ voxels[spans] @ columns.T
    if slices.shape[0] == slices.shape[1] and (slices.diagonal() > 1 - 1e-6).all():
        return planes
    return np.tensordot(slices, planes, 1)


def _weights(positions: NDArray[np.float64], count: int) -> tuple[slice, NDArray[np.float32]]:
    """Return the span of an axis that is used, and each of its voxels' weight in each output."""
    # A voxel reaches half a step beyond its centre, and past that the image is 0.
    inside = (positions >= -0.5) & (positions < count - 0.5)
    clipped = np.clip(positions, 0, count - 1)
    first, below = int(clipped.min()), clipped.astype(np.intp)
    outputs, part = np.arange(len(positions))[:, None], clipped - below
    weights = np.zeros((len(positions), below.max() + 2 - first))
    np.add.at(weights, (outputs, below - first), inside * (1 - part))
    np.add.at(weights, (outputs, below - first + 1), inside * part)
    span = slice(first, min(int(np.ceil(clipped.max() - 1e-6)) + 1, count))
    return span, (weights[:, : span.stop - first] / positions.shape[1]).astype(np.float32)
