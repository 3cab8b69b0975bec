"""Stacks a series' images into a volume by their positions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.dicom.frames import Frame
from ProstAttentionLib.dicom.pixels import stored_values
from ProstAttentionLib.dicom.series import Series
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.geometry import Grid
from ProstAttentionLib.limits import check_voxel_count
from ProstAttentionLib.network.inputs import Volume

_SAME_POSITION_MM = 0.05
_STEP_TOLERANCE = 0.1


def read_volume(series: Series) -> sitk.Image:
    """Read a series that has one image at each position."""
    grid, slices = _read_slices(series)
    if any(not np.array_equal(copies[0], other) for copies in slices for other in copies[1:]):
        raise InputError(
            f"DICOM {series.label} has several images at each position, as multi-b DWI or a "
            "dynamic scan has; give the T2w series and the ADC series."
        )
    return grid.image(np.stack([copies[0] for copies in slices]))


def read_b_value(series: Series, b_value: float) -> sitk.Image:
    """Read one b-value of a DWI series. The geometric mean of its directions is the trace."""
    frames = [frame for frame in series.frames if frame.b_value == b_value]
    grid, slices = _read_slices(replace(series, frames=frames))
    traces = [np.prod(np.maximum(copies, 0) ** (1 / len(copies)), axis=0) for copies in slices]
    return grid.image(np.stack(traces))


def frames_by_position(series: Series) -> list[list[Frame]]:
    """Group the frames that share a position, in order along the series' normal."""
    normal = series.normal
    groups: list[list[Frame]] = []
    previous_mm = -np.inf
    for frame in sorted(series.frames, key=lambda frame: float(normal @ frame.position_mm)):
        height_mm = float(normal @ frame.position_mm)
        if height_mm - previous_mm > _SAME_POSITION_MM:
            groups.append([])
        groups[-1].append(frame)
        previous_mm = height_mm
    return groups


def series_grid(series: Series) -> Grid:
    """Return the series' grid, or raise an error if its slices are not evenly spaced."""
    frames = [group[0] for group in frames_by_position(series)]
    first, normal = frames[0], series.normal / np.linalg.norm(series.normal)
    positions = np.array([frame.position_mm for frame in frames])
    steps = np.diff(positions @ normal)
    if len(frames) > 1:
        _check_spacing(series, frames, steps)
        sideways = np.cross(positions - positions[0], normal)
        if np.linalg.norm(sideways, axis=1).max() > min(first.pixel_mm):
            raise InputError(
                f"The slices of DICOM {series.label} are shifted against each other; "
                "give a series that is one straight stack."
            )
    across = np.array(first.orientation[:3]) / np.linalg.norm(first.orientation[:3])
    return Grid(
        (*first.size, len(frames)),
        (*first.pixel_mm, float(steps.mean()) if len(frames) > 1 else 1.0),
        first.position_mm,
        tuple(np.column_stack([across, np.cross(normal, across), normal]).ravel().tolist()),
    )


def _check_spacing(series: Series, frames: Sequence[Frame], steps: Volume) -> None:
    usual = float(steps.min())
    stated = frames[0].slice_step_mm
    # With every second slice lost the steps are even, and only the stated spacing tells.
    if stated and usual > 1.9 * stated and abs(frames[1].number - frames[0].number) > 1:
        usual = stated
    widest = int(steps.argmax())
    if steps[widest] > (1 + _STEP_TOLERANCE) * usual:
        raise InputError(
            f"DICOM {series.label} has a missing slice: a gap of {steps[widest]:.1f} mm between "
            f"images {frames[widest].number} and {frames[widest + 1].number}, where the others "
            f"are {usual:.1f} mm apart; export the series again."
        )


def _read_slices(series: Series) -> tuple[Grid, list[list[Volume]]]:
    damaged = InputError(
        f"A file of DICOM {series.label} is truncated or damaged; export the series again."
    )
    if series.damaged_files:
        raise damaged
    check_voxel_count((*series.frames[0].size, len(series.frames)), f"DICOM {series.label}")
    grid = series_grid(series)
    decode = lru_cache(maxsize=1)(stored_values)
    try:
        return grid, [
            [
                (decode(frame.path)[frame.index] * frame.slope + frame.intercept).astype(np.float32)
                for frame in group
            ]
            for group in frames_by_position(series)
        ]
    except (AttributeError, EOFError, IndexError, OSError, RuntimeError, ValueError) as error:
        raise damaged from error
