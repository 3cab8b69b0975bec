"""Picks the best of the series that could be the T2w, the ADC or the DWI, and says why."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ProstAttentionLib.reading.dicom.attributes import words
from ProstAttentionLib.reading.dicom.roles import (
    TENSOR_TYPES,
    is_adc,
    is_named,
    why_not_a_stack,
    why_not_t2w,
)
from ProstAttentionLib.reading.dicom.stack import Series

_WIDEST_PROSTATE_FIELD_MM = 280
_WHOLE_GLAND_MM = 50.0
_FINE_ADC_PIXEL_MM = 2.0
_THIN_SLICE_MM = 3.0
_SIMILAR_COVERAGE = 0.85
_SIMILAR_RESOLUTION = 0.78


@dataclass(frozen=True)
class Choice:
    """The series picked for a role."""

    series: Series
    reason: str


@dataclass(frozen=True)
class _Preference:
    """A quality that makes a series the better choice."""

    quality: Callable[[Series], float]
    fault: str
    """What is said of a series that loses by it."""
    share: float = 1.0
    """A series with this share of the best quality is as good."""


def choose_t2w(found: Sequence[Series]) -> Choice | None:
    """Pick the axial T2w."""
    return _best(
        [series for series in found if why_not_t2w(series) is None],
        "axial T2-weighted spin echo",
        [
            _SINGLE_VOLUME,
            _Preference(lambda series: not _is_fat_suppressed(series), "is fat-suppressed"),
            _coverage(None, _WHOLE_GLAND_MM),
            _NARROW_FIELD,
            _Preference(lambda one: "DERIVED" not in one.frames[0].image_type, "is a reformat"),
            _Preference(lambda series: series.value("MRAcquisitionType") != "3D", "is a 3D scan"),
            _THIN_SLICES,
            _fine_pixels(),
            _coverage(None),
        ],
    )


def choose_adc(found: Sequence[Series], t2w: Series | None = None) -> Choice | None:
    """Pick the ADC, which should cover the T2w."""
    return _best(
        [series for series in found if is_adc(series) and not why_not_a_stack(series)],
        "axial ADC map",
        [
            _SINGLE_VOLUME,
            _coverage(t2w, _WHOLE_GLAND_MM),
            _THIN_SLICES,
            # A workstation's map may be resampled, so at first it gains nothing by tiny pixels.
            _fine_pixels(_FINE_ADC_PIXEL_MM),
            _Preference(lambda one: not _is_from_tensor(one, found), "comes from a tensor scan"),
            _Preference(lambda series: not _is_derived_later(series), "was derived afterwards"),
            _fine_pixels(),
            _coverage(t2w),
            _NARROW_FIELD,
        ],
    )


def choose_dwi(able: list[Series], t2w: Series) -> Choice | None:
    """Pick the DWI to compute an ADC from."""
    preferences = [
        _coverage(t2w, _WHOLE_GLAND_MM),
        _THIN_SLICES,
        _fine_pixels(),
        _coverage(t2w),
        _Preference(lambda series: len(series.b_values) > 1, "has a single b-value"),
    ]
    return _best(able, "axial DWI", preferences)


def _best(able: list[Series], kind: str, preferences: list[_Preference]) -> Choice | None:
    if not able:
        return None
    faults: dict[Series, str] = {}
    left = able
    for preference in preferences:
        if len(left) == 1:
            break
        qualities = {series: preference.quality(series) for series in left}
        enough = preference.share * max(qualities.values())
        faults |= {one: preference.fault for one in left if qualities[one] < enough}
        left = [series for series in left if series not in faults]
    # A scan is repeated because the first was poor, so the later one counts.
    order = _order_of_acquisition(left)
    best = max(left, key=order.__getitem__)
    for series in left:
        faults[series] = "is equivalent" if order[series] == order[best] else "was acquired earlier"
    losers = [f"series {other.number} {faults[other]}" for other in able if other is not best]
    return Choice(best, "; ".join([f"an {kind}" if losers else f"the only {kind}", *losers]))


def _order_of_acquisition(rivals: Sequence[Series]) -> dict[Series, tuple[float, ...]]:
    """Order by date, time and number, leaving out what any of the series lacks."""
    columns = []
    for keyword, pattern in (("SeriesDate", r"\d{8}"), ("SeriesTime", r"\d{6}(\.\d+)?")):
        values = [series.value(keyword).replace(":", "") for series in rivals]
        if all(re.fullmatch(pattern, value) for value in values):
            columns.append([float(value) for value in values])
    columns.append([series.number for series in rivals])
    return dict(zip(rivals, zip(*columns, strict=True), strict=True))


def _coverage(t2w: Series | None, enough_mm: float = np.inf) -> _Preference:
    """Prefer the longer stack, or the one that covers more of the T2w, up to what is enough."""

    def covered_mm(series: Series) -> float:
        low, high = _span_mm(series, t2w or series)
        t2w_low, t2w_high = _span_mm(t2w, t2w) if t2w else (low, high)
        return float(np.clip(min(high, t2w_high) - max(low, t2w_low), 0, enough_mm))

    fault = "covers less of the T2w" if t2w else "covers less"
    return _Preference(covered_mm, fault, _SIMILAR_COVERAGE)


def _span_mm(series: Series, along: Series) -> tuple[float, float]:
    """Return where a stack's centre line begins and ends, along another's normal."""
    frame = series.frames[0]
    half_field_mm = np.multiply(frame.size, frame.pixel_mm) / 2
    to_centre_mm = half_field_mm @ np.reshape(frame.orientation, (2, 3))
    heights_mm = (
        np.array([one.position_mm for one in series.frames]) + to_centre_mm
    ) @ along.normal
    margin_mm = series.slice_step_mm / 2
    return heights_mm.min() - margin_mm, heights_mm.max() + margin_mm


def _fine_pixels(enough_mm: float = 0.0) -> _Preference:
    return _Preference(
        lambda series: 1 / max(*series.frames[0].pixel_mm, enough_mm),
        "has coarser pixels",
        _SIMILAR_RESOLUTION,
    )


def _is_single_volume(series: Series) -> bool:
    # A second copy with a new UID still has its image number and its echo time.
    groups = series.frames_by_position()
    return all(len({(frame.number, frame.echo_ms) for frame in group}) == 1 for group in groups)


def _is_fat_suppressed(series: Series) -> bool:
    return bool(
        words(series.places, "ScanOptions") & {"FS", "SFS"}
        or "IR" in words(series.places, "ScanningSequence")
        or series.value("SpectrallySelectedSuppression") == "FAT"
        or is_named(series, r"(?<![a-z])(fs|spair|spir|stir|fatsat)(?![a-z])")
    )


def _has_narrow_field(series: Series) -> bool:
    frame = series.frames[0]
    return frame.size[0] * frame.pixel_mm[0] <= _WIDEST_PROSTATE_FIELD_MM


def _is_from_tensor(series: Series, found: Sequence[Series]) -> bool:
    # A tensor scan also yields an anisotropy map, with the same time of acquisition.
    time = series.value("AcquisitionTime")
    return is_named(series, r"(?<![a-z])dti(?![a-z])|tensor|mddw") or any(
        other.frames[0].image_type & TENSOR_TYPES and other.value("AcquisitionTime") == time
        for other in found
        if time
    )


def _is_derived_later(series: Series) -> bool:
    # A workstation's map keeps the type of the images it was made from, or is secondary.
    return bool(series.frames[0].image_type & {"TRACEW", "SECONDARY"})


_SINGLE_VOLUME = _Preference(_is_single_volume, "has several images at each position")
_NARROW_FIELD = _Preference(_has_narrow_field, "has a wide field of view")
_THIN_SLICES = _Preference(
    lambda series: 1 / max(series.slice_step_mm, _THIN_SLICE_MM),
    "has thicker slices",
    _SIMILAR_RESOLUTION,
)
