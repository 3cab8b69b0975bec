"""Lays one exam of a patient over another by their glands."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Self, TypeVar

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.reference import PERIPHERAL_ZONE

_Linear = TypeVar("_Linear", sitk.Euler3DTransform, sitk.AffineTransform)

_FINE_MM, _COARSER = 2.0, (2, 2, 2)
_MARGIN_MM = 6.0
_PERIPHERAL_LEVEL = 1.4
"""A gland is nearly an ellipsoid, so the border between its zones helps to fix the rotation."""
_TILTS = np.radians((0, -30, 30, -60, 60))
_STARTS_FOLLOWED = 4
_LARGEST_TURN = np.radians(90)
_STRETCH_RANGE = (0.75, 1.33)


@dataclass(frozen=True)
class PointMap:
    """A linear map from the current exam's patient space (LPS) to the prior's."""

    matrix: tuple[float, ...]
    """Three by three, row by row."""
    offset_mm: tuple[float, ...]
    gland_dice: float
    """Of the two glands under this map, where both exams have images."""

    @classmethod
    def of(cls, transform: _Linear, current: sitk.Image, prior: sitk.Image) -> Self:
        """Record a transform, and how well it fits two glands."""
        return cls(
            tuple(round(value, 9) + 0.0 for value in transform.GetMatrix()),
            tuple(round(value, 4) + 0.0 for value in transform.TransformPoint((0, 0, 0))),
            _dice(current, prior, transform),
        )

    @property
    def transform(self) -> sitk.Transform:
        """Resampling a prior image with this shows it on the current exam."""
        return sitk.AffineTransform(self.matrix, self.offset_mm)

    def to_prior(self, points_mm: ArrayLike) -> NDArray[np.float64]:
        """Map points of the current exam, one a row."""
        matrix = np.reshape(self.matrix, (3, 3))
        return np.asarray(
            np.einsum("...j,ij->...i", np.asarray(points_mm), matrix) + self.offset_mm
        )

    def to_current(self, points_mm: ArrayLike) -> NDArray[np.float64]:
        """Map points of the prior, one a row."""
        inverse = np.linalg.inv(np.reshape(self.matrix, (3, 3)))
        offsets_mm = np.subtract(points_mm, self.offset_mm)
        return np.asarray(np.einsum("...j,ij->...i", offsets_mm, inverse))


@dataclass(frozen=True)
class Registration:
    """How two exams lie to each other. Nothing is measured through either map."""

    rigid: PointMap
    """For viewing, since it keeps every size."""
    affine: PointMap
    """For finding the same tissue, since glands grow and the rectum presses on them."""


def register(current: sitk.Image, prior: sitk.Image) -> Registration:
    """Register two glands, each a mask or its zones' labels, in axial voxel order."""
    glands = _boxed(current), _boxed(prior)
    has_zones = all(sitk.GetArrayViewFromImage(one).max() > 1 for one in glands)
    fixed, moving = (_softened(one, has_zones=has_zones) for one in glands)
    coarse = (sitk.BinShrink(one, _COARSER) for one in (fixed, moving))
    rigid = _refined(fixed, moving, _search(*coarse))
    affine = sitk.AffineTransform(rigid.GetMatrix(), rigid.GetTranslation(), rigid.GetCenter())
    affine = _refined(fixed, moving, affine)
    left, stretches, right = np.linalg.svd(np.reshape(affine.GetMatrix(), (3, 3)))
    affine.SetMatrix((left * stretches.clip(*_STRETCH_RANGE) @ right).ravel().tolist())
    return Registration(PointMap.of(rigid, *glands), PointMap.of(affine, *glands))


def _boxed(labels: sitk.Image) -> sitk.Image:
    """Crop within the images, so that a gland's cut face is not taken for its capsule."""
    grid = Grid.of(labels)
    corners = grid.corners_of(sitk.GetArrayViewFromImage(labels) > 0)
    return labels[grid.spans(grid.around(corners, _MARGIN_MM))]


def _softened(labels: sitk.Image, *, has_zones: bool) -> sitk.Image:
    grid, voxels = Grid.of(labels), sitk.GetArrayViewFromImage(labels)
    levels = np.where(has_zones & (voxels == PERIPHERAL_ZONE), _PERIPHERAL_LEVEL, voxels > 0)
    size = np.maximum(np.multiply(grid.size, grid.spacing_mm) // _FINE_MM, 2).astype(int)
    even = grid.recentred(grid.centre_mm, tuple(size.tolist()), (_FINE_MM,) * 3)
    averaged = even.image(even.averages(grid.image(levels.astype(np.float32))))
    return sitk.DiscreteGaussian(averaged, 1.5**2)


def _search(fixed: sitk.Image, moving: sitk.Image) -> sitk.Euler3DTransform:
    """Try many rotations about the glands' centres, and follow the best few."""
    centre, moving_centre = _centre(fixed), _centre(moving)
    # The stacks are usually angled alike to the gland; if not, the patient lay alike.
    upright = (Grid.of(moving).axes @ np.linalg.inv(Grid.of(fixed).axes), np.eye(3))
    starts = []
    for base, tilt, turn in product(upright, _TILTS, _TILTS):
        start = sitk.Euler3DTransform(centre.tolist(), tilt, 0, turn)
        # Directions are stored rounded, and ITK insists on an exact rotation.
        left, _, right = np.linalg.svd(base @ np.reshape(start.GetMatrix(), (3, 3)))
        start.SetMatrix((left @ right).ravel().tolist())
        start.SetTranslation((moving_centre - centre).tolist())
        starts.append(start)

    def misfit(motion: sitk.Euler3DTransform) -> tuple[bool, float]:
        moved = sitk.GetArrayFromImage(sitk.Resample(moving, fixed, motion))
        squares = float(np.square(moved - sitk.GetArrayViewFromImage(fixed)).sum())
        turn = min(_angle(motion, base) for base in upright)
        # Of two equally good fits, the one that turns the patient less is the likelier.
        return turn > _LARGEST_TURN, (squares + 1) * (1 + turn)

    followed = [starts[0], *sorted(starts[1:], key=misfit)[: _STARTS_FOLLOWED - 1]]
    return min((_refined(fixed, moving, start) for start in followed), key=misfit)


def _centre(image: sitk.Image) -> NDArray[np.float64]:
    voxels = sitk.GetArrayViewFromImage(image)
    return np.asarray(Grid.of(image).points_of(voxels >= voxels.max() / 3).mean(axis=0))


def _refined(fixed: sitk.Image, moving: sitk.Image, start: _Linear) -> _Linear:
    motion, method = type(start)(start), sitk.ImageRegistrationMethod()
    # Sums in a fixed order give the same result on any number of cores.
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMeanSquares()
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    voxel_mm = fixed.GetSpacing()[0]
    method.SetOptimizerAsRegularStepGradientDescent(
        voxel_mm / 8, voxel_mm / 400, 40, relaxationFactor=0.6, gradientMagnitudeTolerance=1e-9
    )
    # A unit of rotation or stretch moves the capsule about as far as a shift by 10 mm does.
    method.SetOptimizerScales([10**2] * (len(start.GetParameters()) - 3) + [1] * 3)
    method.SetInitialTransform(motion, inPlace=True)
    # ITK gives up if a step leaves no overlap, as it can with a sliver of a gland.
    with suppress(RuntimeError):
        method.Execute(fixed, moving)
        return motion
    return start


def _angle(motion: sitk.Euler3DTransform, base: NDArray[np.floating]) -> float:
    cosine = (np.sum(np.reshape(motion.GetMatrix(), (3, 3)) * base) - 1) / 2
    return float(np.arccos(np.clip(cosine, -1, 1)))


def _dice(current: sitk.Image, prior: sitk.Image, transform: sitk.Transform) -> float:
    shares = []
    for gland, other, onto in (
        (current, prior, transform),
        (prior, current, transform.GetInverse()),
    ):
        inside = sitk.Cast(other > 0, sitk.sitkFloat32)
        moved = sitk.GetArrayFromImage(sitk.Resample(inside, gland, onto, sitk.sitkLinear, -1))
        imaged = sitk.GetArrayFromImage(gland > 0).view(bool)
        # Beyond the other's box there is either no gland or, if that gland is cut off, no image.
        if _is_cut_off(other):
            imaged &= moved >= 0
        shares.append(float((moved[imaged] > 0.5).mean()) if imaged.any() else 0.0)
    return round(float(2 * shares[0] * shares[1] / (sum(shares) or 1)), 4)


def _is_cut_off(box: sitk.Image) -> bool:
    voxels = sitk.GetArrayViewFromImage(box)
    return bool(np.count_nonzero(voxels[1:-1, 1:-1, 1:-1]) < np.count_nonzero(voxels))
