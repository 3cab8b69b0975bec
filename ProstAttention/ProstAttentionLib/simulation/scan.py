"""A labelled exam as plain arrays, which needs no imaging library to load or change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.imaging.arrays import Mask, Volume
from ProstAttentionLib.simulation.fields import blur

NO_GRADE = -1
SOFT_LABELS = ("gland", "peripheral", "lesion", "lesion_weight")


@dataclass
class Scan:
    """Arrays of one shape, (slice, row, column), in axial voxel order. Labels run from 0 to 1."""

    pixel_mm: float
    slice_mm: float
    t2w: Volume
    adc: Volume
    gland: Volume
    peripheral: Volume
    zones_known: bool
    lesion: Volume
    lesion_weight: Volume
    """How much `lesion` counts; 0 where it is unknown whether the tissue holds cancer."""
    grade: NDArray[np.int8]
    """The rank of the lesion's Gleason group, or `NO_GRADE`."""

    def volume_ml(self, share: Volume | Mask) -> float:
        """Return the volume of a label or a mask."""
        return float(share.sum()) * self.pixel_mm**2 * self.slice_mm / 1000

    def gland_moments(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the gland's centre and standard deviation in voxels, along each array axis."""
        shadow = self.gland.sum(axis=0)
        profiles = (self.gland.sum(axis=(1, 2)), shadow.sum(axis=1), shadow.sum(axis=0))
        moments = []
        for profile in profiles:
            steps, weights = np.arange(len(profile)), profile + 1e-9
            centre = np.average(steps, weights=weights)
            moments.append((centre, np.average((steps - centre) ** 2, weights=weights) ** 0.5))
        centres, spreads = np.transpose(moments)
        return centres, spreads + 0.3

    def gland_frame(self) -> tuple[list[Volume], list[float]]:
        """Return the mm upwards, backwards and leftwards of the gland's centre, and its radii.

        The three coordinates broadcast to the scan's shape.
        """
        centres, spreads = self.gland_moments()
        spacing_mm = np.array([self.slice_mm, self.pixel_mm, self.pixel_mm])
        steps = np.ix_(*map(np.arange, self.gland.shape))
        offsets_mm = [
            ((step - centre) * size).astype(np.float32)
            for step, centre, size in zip(steps, centres, spacing_mm, strict=True)
        ]
        # The radius of a solid ellipsoid is √5 standard deviations.
        return offsets_mm, (5**0.5 * spreads * spacing_mm).tolist()

    def near_lesions(self) -> Mask:
        """Mark the lesions, about 3 mm around them, and the same in the neighbouring slices."""
        near = np.zeros(self.lesion.shape, bool)
        for height in np.flatnonzero(self.lesion.any(axis=(1, 2))):
            outline = (self.lesion[height] > 0).astype(np.float32)
            near[max(height - 1, 0) : height + 2] |= blur(outline, 2 / self.pixel_mm) > 0.04
        return near
