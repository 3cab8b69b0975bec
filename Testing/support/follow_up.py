"""Makes a second exam from a first: moved, deformed, noisier, or with a lesion changed."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.imaging.geometry import Grid, to_axial_order
from support.dicom_writer import ADC, T2W, save, series

_FIELD_MM, _FIELD_VOXELS = 2.0, 72


def rigid_motion(rng, centre_mm, degrees, shift_mm):
    angles = np.radians(rng.uniform(-1, 1, 3) * degrees)
    shift = rng.uniform(-1, 1, 3) * shift_mm
    return sitk.Euler3DTransform(list(centre_mm), *angles, shift.tolist())


def relocated(image, motion):
    """Give the same voxels other scanner coordinates."""
    return Grid.of(image).transformed(motion).image(sitk.GetArrayFromImage(image))


def deformation(rng, centre_mm, *, growing_at_mm=None, radius_mm=0.0):
    """Return a smooth map from a later exam to the first, in which the gland was smaller.

    The tissue within `radius_mm` of a point can also have grown, to 2.5 times its volume.
    """
    grid = Grid((1, 1, 1), (1.0,) * 3, (0.0,) * 3, tuple(np.eye(3).ravel()))
    grid = grid.recentred(centre_mm, (_FIELD_VOXELS,) * 3, (_FIELD_MM,) * 3)
    points = grid.points_of(np.ones(grid.size, bool))
    offsets = points - centre_mm
    source = centre_mm + offsets / rng.uniform(0.98, 1.08, 3)
    for _ in range(4):
        wave = rng.normal(0, 2 * np.pi / 90, 3)
        source += np.outer(np.sin(offsets @ wave + rng.uniform(0, 7)), rng.normal(0, 0.7, 3))
    if growing_at_mm is not None:
        away = source - growing_at_mm
        reach = np.linalg.norm(away, axis=1, keepdims=True) / (2.2 * radius_mm)
        source -= away * (1 - 2.5 ** (-1 / 3)) * np.exp(-(reach**4))
    field = sitk.GetImageFromArray((source - points).reshape(*grid.size, 3), isVector=True)
    field.SetOrigin(grid.origin_mm)
    field.SetSpacing(grid.spacing_mm)
    return sitk.DisplacementFieldTransform(field)


@dataclass(frozen=True)
class Images:
    t2w: sitk.Image
    adc: sitk.Image

    @classmethod
    def around(cls, t2w, adc, centre_mm, reach_mm=60):
        """Keep only the middle of each image, which is quicker to resample."""
        images = (sitk.Cast(to_axial_order(one), sitk.sitkFloat32) for one in (t2w, adc))
        return cls(
            *(one[Grid.of(one).spans(Grid.of(one).around([centre_mm], reach_mm))] for one in images)
        )

    def rescanned(self, rng, warp, noise=0.05):
        """Resample through a map to the first exam, with other pixels, noise and gain."""

        def scan(image, gain):
            grid, coarser = Grid.of(image), rng.uniform(1, 1.2)
            size = (*(int(count / coarser) for count in grid.size[:2]), grid.size[2])
            spacing = (*(mm * coarser for mm in grid.spacing_mm[:2]), grid.spacing_mm[2])
            grid = grid.recentred(grid.centre_mm, size, spacing)
            blank = grid.image(np.zeros(size[::-1], np.float32))
            moved = sitk.Resample(image, blank, warp, useNearestNeighborExtrapolator=True)
            voxels = sitk.GetArrayFromImage(moved)
            noisy = voxels + rng.normal(0, noise * np.median(voxels[voxels > 0]), voxels.shape)
            return grid.image((np.abs(noisy) * (voxels > 0) * gain).astype(np.float32))

        return Images(scan(self.t2w, rng.uniform(0.7, 1.4)), scan(self.adc, rng.normal(1, 0.02)))

    def relocated(self, motion):
        return Images(relocated(self.t2w, motion), relocated(self.adc, motion))

    def with_lesion(self, centre_mm, radius_mm=6.0):
        """Darken a ball on both images."""

        def darkened(image, level):
            grid, voxels = Grid.of(image), sitk.GetArrayFromImage(image)
            distances = np.linalg.norm(grid.points_of(voxels >= -np.inf) - centre_mm, axis=1)
            weight = (0.5 - 0.5 * np.tanh(distances - radius_mm)).reshape(voxels.shape)
            typical = np.median(voxels[distances.reshape(voxels.shape) < 20])
            dark = np.minimum(voxels, level * typical * 0.8 + 0.1 * voxels)
            return grid.image((voxels + weight * (dark - voxels)).astype(np.float32))

        return replace(self, t2w=darkened(self.t2w, 0.6), adc=darkened(self.adc, 0.5))

    def without_lesion(self, outline, gland):
        """Fill an outline with the brighter half of the gland's values."""

        def healed(image):
            grid, voxels = Grid.of(image), sitk.GetArrayFromImage(image)
            soft = sitk.SmoothingRecursiveGaussian(sitk.Cast(outline, sitk.sitkFloat32), 2.0)
            weight = np.clip(4 * grid.values(soft), 0, 1)
            healthy = np.percentile(voxels[grid.labels(gland) > 0], 65)
            filled = np.maximum(voxels, 0.75 * healthy + 0.35 * voxels)
            return grid.image((voxels + weight * (filled - voxels)).astype(np.float32))

        return Images(healed(self.t2w), healed(self.adc))


def write_visit(phantom, folder, date, **attributes):
    rng = np.random.default_rng(int(date))
    images = Images.around(phantom.t2w, phantom.adc, (0, 0, 0), 1000)
    images = images.rescanned(rng, sitk.Transform(), 0.01)
    images = images.relocated(rigid_motion(rng, (0, 0, 0), 10, 50))
    attributes |= {"StudyDate": date, "StudyInstanceUID": f"2.25.{date}"}
    return save(
        series(images.t2w, 4, T2W, **attributes) + series(images.adc, 7, ADC, **attributes), folder
    )
