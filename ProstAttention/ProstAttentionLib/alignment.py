"""Finds how far the ADC lies from the T2w at the gland.

Echo-planar distortion and movement between the series often displace it by 1 to 4 mm, which is as
much as a small lesion's radius.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.exam import NO_SHIFT, Exam
from ProstAttentionLib.network.inputs import Mask, Volume
from ProstAttentionLib.preprocessing import Crop, adc_on

_REACH_MM = 10.0
_RIM_MM = 2.0
"""Left out of the match, because the fat around the gland is bright on the T2w alone."""
_FINEST_MM, _COARSEST_MM = 0.6, 3.5
"""The detail that is matched. Coarser shading differs between the two images."""
_LEAST_CORRELATION = 0.15
_FEWEST_VOXELS = 500


def aligned(exam: Exam, images: Crop, gland: Mask) -> tuple[Exam, Crop]:
    """Return the exam and its crop with the ADC moved onto the T2w."""
    moved = replace(exam, adc_shift_mm=_adc_shift_mm(images, gland))
    return moved, replace(images, adc=adc_on(moved, images.grid))


def _adc_shift_mm(images: Crop, gland: Mask) -> tuple[float, ...]:
    """Return the move within the slices, in LPS, that best lays the ADC over the T2w.

    Within the gland, fluid is bright and dense tissue dark on both images, so their detail
    correlates. Without a clear best match, the ADC stays where it is.
    """
    pixel_mm, measured = images.grid.spacing_mm[0], images.adc > 0
    rim, core = round(_RIM_MM / pixel_mm), gland
    for axis in (1, 2):
        core = np.all([np.roll(core, step, axis) for step in range(-rim, rim + 1)], axis=0)
    if (core & measured).sum() < _FEWEST_VOXELS:
        return NO_SHIFT
    slices = (core & measured).any(axis=(1, 2))
    inside = core[slices]
    # The edge of a blanked region is no anatomy.
    filled = np.where(measured, images.adc, np.median(images.adc[core & measured]))
    t2w, adc = (_detail(image[slices], pixel_mm) for image in (images.t2w, filled))
    t2w = (t2w - t2w[inside].mean()) * inside
    reach = round(_REACH_MM / pixel_mm)
    energy = _overlaps(inside.astype(np.float32), adc**2, reach) * np.square(t2w).sum(dtype=float)
    match = _overlaps(t2w, adc, reach) / np.sqrt(np.maximum(energy, 1e-30))
    row, column = map(int, np.unravel_index(match.argmax(), match.shape))
    if match.max() < _LEAST_CORRELATION or {row, column} & {0, 2 * reach}:
        return NO_SHIFT
    found = np.array([_summit(match[row], column), _summit(match[:, column], row)]) - reach
    return tuple((images.grid.axes[:, :2] @ -found * pixel_mm).round(3).tolist())


def _detail(image: Volume, pixel_mm: float) -> Volume:
    rows, columns = image.shape[1:]
    waves = np.fft.fftfreq(rows, pixel_mm)[:, None] ** 2 + np.fft.rfftfreq(columns, pixel_mm) ** 2
    fine, coarse = (np.exp(-2 * (np.pi * mm) ** 2 * waves) for mm in (_FINEST_MM, _COARSEST_MM))
    spectrum = np.fft.rfft2(image / (image.max() + 1e-30)) * (fine - coarse).astype(np.float32)
    return np.asarray(np.fft.irfft2(spectrum, (rows, columns)), np.float32)


def _overlaps(fixed: Volume, moving: Volume, reach: int) -> NDArray[np.float64]:
    """Sum the product of two volumes, with the second sampled at each offset up to `reach`."""
    spectrum = (np.fft.rfft2(fixed).conj() * np.fft.rfft2(moving)).sum(axis=0, dtype=complex)
    offsets = np.arange(-reach, reach + 1)
    return np.fft.irfft2(spectrum, fixed.shape[1:])[np.ix_(offsets, offsets)]


def _summit(values: NDArray[np.float64], highest: int) -> float:
    """Locate a maximum between samples, by a parabola through it and its neighbours."""
    before, top, after = values[highest - 1 : highest + 2]
    return float(highest + 0.5 * (before - after) / (before - 2 * top + after - 1e-12))
