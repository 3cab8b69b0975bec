"""The pixels around a lesion, in the geometry of the published PROSTATEx patches."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ProstAttentionLib.detection.preprocessing import adc_on
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.regions import Voxels
from ProstAttentionLib.model.classifier import Scale
from ProstAttentionLib.model.network.stage import TYPICAL_ADC_LEVEL

PIXEL_MM = {"t2w": 0.5, "adc": 2.0}
_SIDE_PX = {"t2w": 97, "adc": 31}
_POINT_RADIUS_MM = 3.0


@dataclass(frozen=True)
class Cutout:
    """One slice of the `t2w` and the `adc`, each an odd square with the lesion at its centre."""

    images: dict[str, Volume]
    extent_mm: float | None = None
    """The side of the square that holds the lesion, if it has an outline."""
    radiomics: dict[str, float] | None = None
    """Of its outline, on the physical ADC."""


def lesion_cutout(
    voxels: Voxels, exam: Exam, anatomy: Anatomy, scale: Scale, radiomics: dict[str, float] | None
) -> Cutout:
    """Cut around the middle of a lesion's largest slice."""
    section = voxels[voxels[:, 0] == np.bincount(voxels[:, 0]).argmax()][:, ::-1]
    points_mm = section * anatomy.grid.spacing_mm
    # The nearest voxel of the lesion, because the middle of a crescent lies outside it.
    middle = np.square(points_mm - points_mm.mean(axis=0)).sum(axis=1).argmin()
    centre_mm = anatomy.grid.to_patient(section[middle])
    t2w = _around(Grid.of(exam.t2w), centre_mm, "t2w").averages(exam.t2w)[0]
    adc = adc_on(exam, _around(exam.aligned_adc_grid, centre_mm, "adc"))[0]
    if scale is Scale.VOLUME_RANKS:
        t2w, adc = (
            ranks(part, sitk.GetArrayViewFromImage(whole))
            for part, whole in ((t2w, exam.t2w), (adc, exam.adc))
        )
    elif scale is Scale.PHYSICAL:
        gland = anatomy.grid.values(exam.t2w)[anatomy.gland]
        t2w, adc = t2w / max(float(np.median(gland)), 1e-12), adc / TYPICAL_ADC_LEVEL
    extent_mm = 2 * np.abs(points_mm - points_mm[middle]).max() + anatomy.grid.spacing_mm[0]
    return Cutout({"t2w": t2w, "adc": adc}, float(extent_mm), radiomics)


def disc_at(point_mm: ArrayLike, grid: Grid) -> Voxels:
    """Return the voxels that stand for a point: what the grid has of a disc in its slice."""
    centre = np.round(grid.to_index(point_mm)).astype(int)[::-1]
    reach = int(_POINT_RADIUS_MM / min(grid.spacing_mm))
    offsets = np.argwhere(np.ones((1, 2 * reach + 1, 2 * reach + 1))) - (0, reach, reach)
    voxels = (
        centre
        + offsets[np.linalg.norm(offsets * grid.spacing_mm[::-1], axis=1) <= _POINT_RADIUS_MM]
    )
    return voxels[((voxels >= 0) & (voxels < grid.size[::-1])).all(axis=1)]


def ranks(values: Volume, among: NDArray[np.floating]) -> Volume:
    """Return the share of `among` that is no higher than each value, as equalising does."""
    counts = np.searchsorted(np.sort(among, axis=None), values, side="right")
    return (counts / among.size).astype(np.float32)


def _around(native: Grid, centre_mm: ArrayLike, name: str) -> Grid:
    """Centre on the nearest voxel, so that pixels of the right size stay as they are."""
    side, pixel_mm = _SIDE_PX[name], PIXEL_MM[name]
    nearest = native.to_patient(np.round(native.to_index(centre_mm)))
    return native.recentred(nearest, (side, side, 1), (pixel_mm, pixel_mm, native.spacing_mm[2]))
