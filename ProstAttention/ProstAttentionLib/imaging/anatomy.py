"""The gland on the T2w's voxels, and where in it a point lies."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.imaging.arrays import Mask, Volume
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.reference import PERIPHERAL_ZONE
from ProstAttentionLib.imaging.regions import Voxels

# Sector borders, as shares of the gland's half-width and half-depth in the slice.
MEDIAL_SHARE = 0.42
STROMA_BACKWARD = -0.65
TRANSITION_SPLIT = -0.15
CENTRAL_ZONE_BACKWARD = (0.25, 0.7)

_MIDLINE_MM = 2.0


class Side(StrEnum):
    """The patient's side, from the gland's own centre."""

    LEFT = "left"
    RIGHT = "right"
    MIDLINE = "midline"


class Level(StrEnum):
    """A third of the gland's length, from the feet up."""

    APEX = "apex"
    MID = "mid"
    BASE = "base"


class Zone(StrEnum):
    """The two zones that the model outlines."""

    PERIPHERAL = "PZ"
    TRANSITION = "TZ"


@dataclass(frozen=True)
class Anatomy:
    """Arrays on a box of the T2w's grid, in axial voxel order."""

    grid: Grid
    gland: Mask
    zones: NDArray[np.uint8] | None
    adc: Volume
    """0 where the ADC does not cover the voxel."""

    @cached_property
    def gland_voxels(self) -> Voxels:
        """The voxels inside the gland."""
        return np.argwhere(self.gland)

    @cached_property
    def _midline_column(self) -> float:
        return float(self.gland_voxels[:, 2].mean())

    def side(self, voxels: Voxels) -> Side:
        """Return the side that holds a region's centre."""
        leftward_mm = (voxels[:, 2].mean() - self._midline_column) * self.grid.spacing_mm[0]
        if abs(leftward_mm) < _MIDLINE_MM:
            return Side.MIDLINE
        return Side.LEFT if leftward_mm > 0 else Side.RIGHT

    def level(self, voxels: Voxels) -> Level:
        """Return the third of the gland's length that holds a region's centre."""
        first, last = self.gland_voxels[[0, -1], 0]
        share = (voxels[:, 0].mean() - first + 0.5) / (last - first + 1)
        return list(Level)[int(np.clip(3 * share, 0, 2))]

    def position_in_slice(self, voxels: Voxels) -> tuple[float, float]:
        """Return a region's centre as (leftward, backward), each -1 to 1 across the gland there."""
        centre = voxels.mean(axis=0)
        heights = self.gland_voxels[:, 0]
        section = self.gland_voxels[heights == heights[np.abs(heights - centre[0]).argmin()]]
        low, high = section.min(axis=0), section.max(axis=0)
        half = (high - low + 1) / 2
        leftward = (centre[2] - self._midline_column) / half[2]
        backward = (centre[1] - (low[1] + high[1]) / 2) / half[1]
        return float(np.clip(leftward, -1, 1)), float(np.clip(backward, -1, 1))


def zone_of(voxels: Voxels, zones: NDArray[np.uint8] | None, grid: Grid) -> Zone | None:
    """Return the zone by majority, or by the nearest gland for a region outside it."""
    if zones is None or not zones.any():
        return None
    labels = zones[tuple(voxels.T)]
    if not labels.any():
        zoned = np.argwhere(zones)
        offsets_mm = (zoned - voxels.mean(axis=0)) * grid.spacing_mm[::-1]
        labels = zones[tuple(zoned[[(offsets_mm**2).sum(axis=1).argmin()]].T)]
    is_peripheral = (labels[labels > 0] == PERIPHERAL_ZONE).mean() >= 0.5
    return Zone.PERIPHERAL if is_peripheral else Zone.TRANSITION


def sector(zone: Zone | None, level: Level, position: tuple[float, float]) -> str | None:
    """Name the PI-RADS sector from geometry. The model outlines neither the stroma nor the CZ."""
    if zone is None:
        return None
    medial, backward = abs(position[0]) < MEDIAL_SHARE, position[1]
    if (
        level is Level.BASE
        and medial
        and CENTRAL_ZONE_BACKWARD[0] < backward < CENTRAL_ZONE_BACKWARD[1]
    ):
        return "CZ"
    if medial and backward < STROMA_BACKWARD:
        return "AS"
    if zone is Zone.TRANSITION:
        return "TZa" if backward < TRANSITION_SPLIT else "TZp"
    if backward < 0:
        return "PZa"
    return "PZpm" if medial else "PZpl"
