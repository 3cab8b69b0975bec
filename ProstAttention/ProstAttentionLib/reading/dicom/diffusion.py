"""The ADC computed from DWI, and the DWI that a reader wants beside it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.exam import Dwi
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.reading.dicom.choice import choose_dwi
from ProstAttentionLib.reading.dicom.files import Flaw
from ProstAttentionLib.reading.dicom.frames import Frame
from ProstAttentionLib.reading.dicom.roles import is_calculated, is_dwi, why_not_a_stack
from ProstAttentionLib.reading.dicom.scaling import Rescaling
from ProstAttentionLib.reading.dicom.stack import Series
from ProstAttentionLib.reading.dicom.volumes import flawed, read_b_value

_NARROWEST_B_RANGE = 300
_LOWEST_HIGH_B = 500
_NOISE_SHARE = 0.02


def dwi_for_adc(found: Sequence[Series], t2w: Series) -> list[Series]:
    """Pick measured DWI with two or more b-values: one series, or several with one echo time."""
    measured = [series for series in _dwi(found) if not is_calculated(series)]
    groups: dict[object, dict[float, Series]] = defaultdict(dict)
    for series in measured:
        if spans_b_values([series]):
            continue
        frame = series.frames[0]
        # Another echo time means another T2 weighting, which would pass for diffusion.
        groups[frame.echo_ms, frame.size][series.b_values[0]] = series
    options = [list(group.values()) for group in groups.values()] + [[one] for one in measured]
    able = {option[0]: option for option in options if spans_b_values(option)}
    choice = choose_dwi(list(able), t2w)
    return able[choice.series] if choice else []


def spans_b_values(group: Sequence[Series]) -> bool:
    """Tell whether the b-values lie far enough apart to fit an ADC."""
    b_values = [b_value for series in group for b_value in series.b_values]
    return bool(b_values) and max(b_values) - min(b_values) >= _NARROWEST_B_RANGE


def compute_adc(group: Sequence[Series]) -> sitk.Image:
    """Fit a line to the log signal against the b-value, as the paper does. In 10⁻⁶ mm²/s."""
    scans = sorted(
        ((b_value, series) for series in _comparable(group) for b_value in series.b_values),
        key=lambda scan: scan[0],
    )
    images = [read_b_value(series, b_value) for b_value, series in scans]
    if len({image.GetSize() for image in images}) > 1:
        raise InputError(
            f"DICOM {group[0].label} has a missing slice or b-value in one of its volumes; "
            "export it again."
        )
    grid = Grid.of(images[0])
    signals = np.stack([grid.values(image) for image in images])
    offsets = np.array([b_value for b_value, _ in scans])
    offsets -= offsets.mean()
    slope = np.tensordot(offsets / (offsets @ offsets), np.log(np.maximum(signals, 1e-9)), 1)
    usable = (signals > 0).all(axis=0) & (signals[0] > _NOISE_SHARE * np.percentile(signals[0], 99))
    return grid.image((np.maximum(-1e6 * slope, 0) * usable).astype(np.float32))


def highest_b(found: Sequence[Series]) -> tuple[Series, float] | None:
    """Return the DWI series with the highest b-value, and that value."""
    options = [(series, series.b_values[-1]) for series in _dwi(found)]
    return max(options, key=lambda option: (option[1], option[0].number), default=None)


def read_high_b(found: Sequence[Series]) -> Dwi | None:
    """Read the DWI for the key images. It is only shown, so a flaw in it stops nothing."""
    if (highest := highest_b(found)) and highest[1] >= _LOWEST_HIGH_B:
        with suppress(InputError, OSError):
            kind = "cDWI" if is_calculated(highest[0]) else "DWI"
            return Dwi(read_b_value(*highest), f"{kind} b={highest[1]:g}")
    return None


def _comparable(group: Sequence[Series]) -> Sequence[Series]:
    """Take out the gain that Philips sets anew for each scan, which would pass for diffusion."""
    if all(frame.gain is None for series in group for frame in series.frames):
        return group
    return [
        replace(series, frames=[_without_gain(frame, series) for frame in series.frames])
        for series in group
    ]


def _without_gain(frame: Frame, series: Series) -> Frame:
    if frame.gain is None or math.isnan(frame.gain):
        raise flawed(series, Flaw("has no valid Philips scale slope (2005,100E)"))
    offset = frame.scale.intercept / frame.scale.slope
    return replace(frame, scale=Rescaling(1 / frame.gain, offset / frame.gain))


def _dwi(found: Sequence[Series]) -> list[Series]:
    return [one for one in found if is_dwi(one) and one.b_values and not why_not_a_stack(one)]
