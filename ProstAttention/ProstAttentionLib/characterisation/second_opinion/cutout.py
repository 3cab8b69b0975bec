"""The pixels around a lesion, in the geometry of the published PROSTATEx patches."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ProstAttentionLib.detection.preprocessing import adc_on
from ProstAttentionLib.imaging.anatomy import Anatomy, Zone, zone_of
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.regions import Voxels
from ProstAttentionLib.model.classifier import Scale
from ProstAttentionLib.model.network.stage import TYPICAL_ADC_LEVEL

PIXEL_MM = {"t2w": 0.5, "adc": 2.0}
_SIDE_PX = {"t2w": 97, "adc": 31}
_POINT_RADIUS_MM = 3.0
ANTERIOR_STROMA = "AS"
CROP_OVER_BOX = 1.4
"""The side of a lesion crop, over the longer side of the box around the lesion."""


@dataclass(frozen=True)
class Cutout:
    """One slice of the `t2w` and the `adc`, each an odd square with the lesion at its centre."""

    images: dict[str, Volume]
    extent_mm: float | None = None
    """The side of the square that holds the lesion, if it has an outline."""
    radiomics: dict[str, float] | None = None
    """Of its outline, on the physical ADC."""
    zone: str | None = None
    """For a lesion crop: PZ, TZ, or AS for the anterior stroma."""
    gland_ml: float | None = None


def lesion_cutout(
    voxels: Voxels, exam: Exam, anatomy: Anatomy, scale: Scale, radiomics: dict[str, float] | None
) -> Cutout:
    """Cut around the middle of a lesion's largest slice."""
    if scale is Scale.CROP:
        return outline_crop(voxels, exam, anatomy)
    section = _largest_section(voxels)
    points_mm = section * anatomy.grid.spacing_mm
    # The nearest voxel of the lesion, because the middle of a crescent lies outside it.
    middle = np.square(points_mm - points_mm.mean(axis=0)).sum(axis=1).argmin()
    centre_mm = anatomy.grid.to_patient(section[middle])
    t2w = _square(Grid.of(exam.t2w), centre_mm, _SIDE_PX["t2w"], "t2w").averages(exam.t2w)[0]
    adc = adc_on(exam, _square(exam.aligned_adc_grid, centre_mm, _SIDE_PX["adc"], "adc"))[0]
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


def outline_crop(voxels: Voxels, exam: Exam, anatomy: Anatomy) -> Cutout:
    """Cut the lesion crop of an outline's largest slice."""
    section, grid = _largest_section(voxels), anatomy.grid
    low, high = section.min(axis=0), section.max(axis=0)
    box_mm = float(((high - low + 1) * grid.spacing_mm)[:2].max())
    zone = zone_of(voxels, anatomy.zones, grid)
    # Radiologists give the anterior stroma far more lesions than its narrow sector holds.
    is_anterior = zone is Zone.TRANSITION and anatomy.position_in_slice(voxels)[1] < -1 / 3
    return replace(
        lesion_crop(exam, grid.to_patient((low + high) / 2), CROP_OVER_BOX * box_mm),
        zone=ANTERIOR_STROMA if is_anterior else zone,
        gland_ml=len(anatomy.gland_voxels) * grid.voxel_ml,
    )


def lesion_crop(exam: Exam, centre_mm: ArrayLike, side_mm: float) -> Cutout:
    """Cut a square from both images, in the same way from a whole exam as from a stored crop."""
    adc_px = int(np.clip(round(side_mm / PIXEL_MM["adc"]), 1, _SIDE_PX["adc"]))
    side_mm = adc_px * PIXEL_MM["adc"]
    t2w_px = min(round(side_mm / PIXEL_MM["t2w"]), _SIDE_PX["t2w"])
    t2w = _square(Grid.of(exam.t2w), centre_mm, t2w_px, "t2w").averages(exam.t2w)[0]
    adc = adc_on(exam, _square(exam.aligned_adc_grid, centre_mm, adc_px, "adc"))[0]
    scaled = {"t2w": t2w / max(float(np.median(t2w)), 1e-12), "adc": adc / TYPICAL_ADC_LEVEL}
    images = {}
    for name, image in scaled.items():
        spare = _SIDE_PX[name] - len(image)
        images[name] = np.pad(image, (spare // 2, spare - spare // 2))
    return Cutout(images, side_mm / CROP_OVER_BOX)


def crop_pixels(cutout: Cutout) -> Volume:
    """Return a lesion crop's ADC without the padding."""
    adc = cutout.images["adc"]
    side = round((cutout.extent_mm or 0) * CROP_OVER_BOX / PIXEL_MM["adc"])
    first = (len(adc) - side) // 2
    return adc[first : first + side, first : first + side]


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


def _largest_section(voxels: Voxels) -> Voxels:
    """Return the x, y and z of each voxel in a region's largest slice."""
    return np.asarray(voxels[voxels[:, 0] == np.bincount(voxels[:, 0]).argmax()][:, ::-1])


def _square(native: Grid, centre_mm: ArrayLike, side_px: int, name: str) -> Grid:
    """Centre on the nearest voxel or corner, so that pixels of the right size stay as they are."""
    pixel_mm, half = PIXEL_MM[name], np.array([0.5, 0.5, 0]) * (1 - side_px % 2)
    nearest = native.to_patient(np.round(native.to_index(centre_mm) - half) + half)
    spacing_mm = (pixel_mm, pixel_mm, native.spacing_mm[2])
    return native.recentred(nearest, (side_px, side_px, 1), spacing_mm)
