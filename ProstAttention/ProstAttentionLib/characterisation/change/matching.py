"""Finds which lesions of two exams lie in the same place, and pairs them one to one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ProstAttentionLib.imaging.arrays import Mask
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.regions import Voxels

Points = NDArray[np.float64]
"""Positions in patient space, one a row."""

_CELL_MM = 2.0
_MOST_PROBES = 100
_TOLERANCE_MM = 3.0
"""About a slice's thickness, and the error of a registration by the gland's outline."""
_LEAST_NEARNESS = 0.3
_MOST_UNASSESSED_SHARE = 0.2
_LEAST_TRACE_SHARE = 1 / 3


@dataclass(frozen=True)
class Overlap:
    """A lesion of each exam, of which one lies largely on or beside the other."""

    lesion_id: int
    prior_id: int
    strength: float
    """From 0 to 1, which two equal outlines have."""


def find_overlaps(current: Mapping[int, Points], prior: Mapping[int, Points]) -> list[Overlap]:
    """Compare lesions, by id, whose voxels are given in the same exam's space."""
    prior_cells = {prior_id: _cells(points) for prior_id, points in prior.items()}
    overlaps = []
    for lesion_id, points in current.items():
        ours = _cells(points)
        for prior_id, theirs in prior_cells.items():
            gap_mm = np.maximum(ours.min(0) - theirs.max(0), theirs.min(0) - ours.max(0)).max()
            if gap_mm > 2 * _TOLERANCE_MM:
                continue
            # Either direction will do, since a lesion that grew holds all of what it was.
            nearness = (_nearness(ours, theirs), _nearness(theirs, ours))
            if max(nearness) >= _LEAST_NEARNESS:
                overlaps.append(Overlap(lesion_id, prior_id, round(sum(nearness) / 2, 3)))
    return overlaps


def pair_up(
    overlaps: Iterable[Overlap], weight: Callable[[Overlap], float] = lambda _overlap: 1.0
) -> dict[int, int]:
    """Give each lesion at most one prior lesion, the strongest overlaps first."""
    pairs: dict[int, int] = {}
    for one in sorted(overlaps, key=lambda one: -one.strength * weight(one)):
        if one.lesion_id not in pairs and one.prior_id not in pairs.values():
            pairs[one.lesion_id] = one.prior_id
    return pairs


def unassessed(
    lesions: Mapping[int, Points], gland: sitk.Image, not_assessed: sitk.Image
) -> tuple[int, ...]:
    """Return the id of each lesion that an exam could not have shown.

    Both masks lie on one grid, which ends where the T2w does or far from the gland.
    """
    grid = Grid.of(gland)
    rows, columns = (slice(None, None, max(int(_CELL_MM / mm), 1)) for mm in grid.spacing_mm[1::-1])
    sampled = np.zeros(grid.size[::-1], bool)
    sampled[:, rows, columns] = sitk.GetArrayViewFromImage(gland)[:, rows, columns]
    tissue_mm, is_blank = (
        grid.points_of(sampled),
        sitk.GetArrayViewFromImage(not_assessed)[sampled] > 0,
    )

    def missed_share(points: Points) -> float:
        missed = ~_voxels_at(points, grid)[1]
        if is_blank.any():
            # Outside the gland, the nearest part of the gland speaks for a point.
            missed |= is_blank[_squared_mm2(points, tissue_mm).argmin(axis=1)]
        return float(missed.mean())

    return tuple(
        lesion_id
        for lesion_id, points in lesions.items()
        if missed_share(_probes(points)) > _MOST_UNASSESSED_SHARE
    )


def has_trace(points: Points, suspected: sitk.Image) -> bool:
    """Tell whether an exam showed something faint at some points, although no candidate."""
    voxels, inside = _voxels_at(points, Grid.of(suspected))
    hits = sitk.GetArrayViewFromImage(suspected)[tuple(voxels[inside].T)]
    return bool(np.count_nonzero(hits) >= _LEAST_TRACE_SHARE * len(points))


def _voxels_at(points: Points, grid: Grid) -> tuple[Voxels, Mask]:
    """Return the voxel at each point, and whether the grid has it."""
    indices = grid.to_index(points).round().astype(int)
    return indices[:, ::-1], np.asarray(((indices >= 0) & (indices < grid.size)).all(axis=1))


def _cells(points: Points) -> Points:
    """Keep one point in each small cube, so that fine pixels cost and count no more."""
    cubes = ((points - points.min(axis=0)) // _CELL_MM).astype(int)
    keys = np.ravel_multi_index(tuple(cubes.T), cubes.max(axis=0) + 1)
    _, cube, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(cube, along) / counts for along in points.T])


def _probes(points: Points) -> Points:
    return points[np.linspace(0, len(points) - 1, min(len(points), _MOST_PROBES)).astype(int)]


def _squared_mm2(points: Points, others: Points) -> NDArray[np.float64]:
    """Return the squared distance from each point, a row, to each of the others."""
    along = (np.subtract.outer(points[:, axis], others[:, axis]) for axis in range(3))
    return np.asarray(sum(one * one for one in along))


def _nearness(points: Points, others: Points) -> float:
    nearest_mm2 = _squared_mm2(_probes(points), others).min(axis=1)
    return float(np.exp(-nearest_mm2 / _TOLERANCE_MM**2).mean())
