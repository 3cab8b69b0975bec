"""Decides which series is the axial T2w, the ADC and the DWI, by the attributes vendors set."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ProstAttentionLib.dicom.frames import words
from ProstAttentionLib.dicom.series import Series

_FEWEST_SLICES = 5
_AXIAL_COSINE = 0.7
_SHORTEST_T2_ECHO_MS = 60
_SHORTEST_T2_REPETITION_MS = 900
_WIDEST_PROSTATE_FIELD_MM = 280
_TENSOR_TYPES = {"FA", "TENSOR", "DIFFUSION_ANISO"}
_DIFFUSION_TYPES = {"DIFFUSION", "TRACEW", "ADC", "EADC", "ISOTROPIC", *_TENSOR_TYPES}

Preference = tuple[Callable[[Series], object], str]
"""A quality that makes a series the better choice, and what is said of one that loses by it."""


@dataclass(frozen=True)
class Choice:
    """The series picked for a role."""

    series: Series
    reason: str


def is_adc(series: Series) -> bool:
    """Tell whether a series is an ADC map. GE says so only in the description."""
    kinds = series.frames[0].image_type
    if kinds & {"EADC", "EXP", *_TENSOR_TYPES} or _named(series, r"(?<![a-z])eadc|exponential"):
        return False
    if "ADC" in kinds:
        return True
    weighted = kinds & {"TRACEW", "ISOTROPIC", "CALC_BVALUE"} or len(series.b_values) > 1
    return not weighted and _named(series, r"adc(?![a-z])|adcmap|apparent diff")


def is_dwi(series: Series) -> bool:
    """Tell whether a series holds diffusion-weighted images rather than a map."""
    kinds = series.frames[0].image_type
    maps = kinds & {"EADC", "EXP", *_TENSOR_TYPES} or _named(series, r"(?<![a-z])eadc|exponential")
    # Philips gives every image a b-value, which is 0 outside diffusion scans.
    weighted = any(series.b_values) or (series.b_values and _is_echo_planar(series))
    return bool(weighted or "TRACEW" in kinds) and not maps and not is_adc(series)


def is_calculated(series: Series) -> bool:
    """Tell whether a DWI was extrapolated to its b-value, and so is no measurement."""
    calculated = "CALC_BVALUE" in series.frames[0].image_type
    return calculated or _named(series, r"calc|synth|computed|cdwi")


def why_not_a_stack(series: Series) -> str | None:
    """Say why a series cannot be an axial volume, if it cannot."""
    if "LOCALIZER" in series.frames[0].image_type or _named(series, r"locali[sz]|scout|survey"):
        return "a localiser"
    if abs(series.normal[2]) < _AXIAL_COSINE:
        return "not axial"
    return "too few slices" if len(series.frames) < _FEWEST_SLICES else None


def why_not_t2w(series: Series) -> str | None:
    """Say why a series cannot be the axial T2w, if it cannot."""
    if reason := why_not_a_stack(series):
        return reason
    if _is_echo_planar(series) or is_adc(series) or is_dwi(series):
        return "a diffusion series"
    sequence = words(series.value("ScanningSequence")) | words(series.value("EchoPulseSequence"))
    echo_ms = series.value("EchoTime") or series.value("EffectiveEchoTime")
    repetition_ms = series.value("RepetitionTime") or _SHORTEST_T2_REPETITION_MS
    if echo_ms is None:
        weighted = series.value("AcquisitionContrast") == "T2" or _named(series, "t2")
    else:
        weighted = echo_ms >= _SHORTEST_T2_ECHO_MS and repetition_ms >= _SHORTEST_T2_REPETITION_MS
    gradient_only = sequence and sequence <= {"GR", "GRADIENT"}
    return None if weighted and not gradient_only else "not T2-weighted"


def choose_t2w(found: Sequence[Series]) -> Choice | None:
    """Pick the axial T2w."""
    return _best(
        [series for series in found if why_not_t2w(series) is None],
        "axial T2-weighted spin echo",
        [
            (lambda series: not _is_fat_suppressed(series), "is fat-suppressed"),
            (_has_narrow_field, "has a wide field of view"),
            (lambda series: "DERIVED" not in series.frames[0].image_type, "is a reformat"),
            (lambda series: series.value("MRAcquisitionType") != "3D", "is a 3D scan"),
            (lambda series: series.frames[0].pixel_mm[0] <= 0.9, "has coarse pixels"),
        ],
    )


def choose_adc(found: Sequence[Series]) -> Choice | None:
    """Pick the ADC."""
    return _best(
        [series for series in found if is_adc(series) and not why_not_a_stack(series)],
        "axial ADC map",
        [
            (lambda series: not _is_from_tensor(series, found), "comes from a tensor scan"),
            (lambda series: not _is_derived_later(series), "was derived afterwards"),
        ],
    )


def _best(able: list[Series], kind: str, preferences: list[Preference]) -> Choice | None:
    if not able:
        return None
    # A scan is repeated because the first was poor, so the later one counts.
    preferences = [*preferences, (_acquired, "was acquired earlier")]
    best = max(able, key=lambda series: [quality(series) for quality, _ in preferences])
    losers = [
        f"series {other.number} "
        + next((flaw for key, flaw in preferences if key(other) != key(best)), "is equivalent")
        for other in able
        if other is not best
    ]
    return Choice(best, "; ".join([f"an {kind}" if losers else f"the only {kind}", *losers]))


def _acquired(series: Series) -> tuple[str, str, int]:
    date, time = (str(series.value(keyword) or "") for keyword in ("SeriesDate", "SeriesTime"))
    return date, time, series.number


def _named(series: Series, pattern: str) -> bool:
    return re.search(pattern, series.description, re.IGNORECASE) is not None


def _is_echo_planar(series: Series) -> bool:
    return bool(
        "EP" in words(series.value("ScanningSequence"))
        or series.value("EchoPlanarPulseSequence") == "YES"
        or series.frames[0].image_type & _DIFFUSION_TYPES
    )


def _is_fat_suppressed(series: Series) -> bool:
    return bool(
        words(series.value("ScanOptions")) & {"FS", "SFS"}
        or "IR" in words(series.value("ScanningSequence"))
        or series.value("SpectrallySelectedSuppression") == "FAT"
        or _named(series, r"(?<![a-z])(fs|spair|spir|stir|fatsat)(?![a-z])")
    )


def _has_narrow_field(series: Series) -> bool:
    frame = series.frames[0]
    return frame.size[0] * frame.pixel_mm[0] <= _WIDEST_PROSTATE_FIELD_MM


def _is_from_tensor(series: Series, found: Sequence[Series]) -> bool:
    # A tensor scan also yields an anisotropy map, with the same time of acquisition.
    time = series.value("AcquisitionTime")
    return _named(series, r"(?<![a-z])dti(?![a-z])|tensor|mddw") or any(
        other.frames[0].image_type & _TENSOR_TYPES and other.value("AcquisitionTime") == time
        for other in found
        if time
    )


def _is_derived_later(series: Series) -> bool:
    # A workstation's map keeps the type of the images it was made from, or is secondary.
    return bool(series.frames[0].image_type & {"TRACEW", "SECONDARY"})
