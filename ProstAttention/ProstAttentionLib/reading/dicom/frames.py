"""One description of a 2-D image, whether it is a classic file or a frame of an enhanced one."""

import math
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from ProstAttentionLib.reading.dicom.attributes import (
    Places,
    Private,
    invalid,
    items,
    number,
    required_numbers,
    text,
    words,
)
from ProstAttentionLib.reading.dicom.b_values import b_value_of, vendor_of
from ProstAttentionLib.reading.dicom.scaling import (
    Rescaling,
    mapped_quantity,
    philips_gain,
    scale_of,
)

_MACROS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "MRImageFrameTypeSequence",
    "ParametricMapFrameTypeSequence",
    "MRDiffusionSequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)
_PRIVATE_MACROS = (
    Private("private sequence", 0x2005, "Philips MR Imaging DD 005", 0x0F, "SQ", 0x14),
    Private("private sequence", 0x0021, "SIEMENS MR SDI 02", 0xFE, "SQ", 0x11),
)
_COSINE_TOLERANCE = 0.01
_PIXEL_RANGE_MM = (0.01, 100.0)
_FARTHEST_POSITION_MM = 100_000.0
_LONGEST_SIDE = 65_535


@dataclass(frozen=True, repr=False)
class Frame:
    """Where an image lies, and how to turn its stored values into real ones."""

    path: Path
    index: int
    """Its place in the file, from 0."""
    instance_uid: str
    number: int
    """The image number that a viewer shows."""
    position_mm: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    """Between columns, then between rows: the reverse of DICOM's order."""
    size: tuple[int, int]
    slice_step_mm: float | None
    scale: Rescaling
    gain: float | None
    """What Philips multiplied the signal by, which differs from scan to scan. NaN if unreadable."""
    image_type: frozenset[str]
    echo_ms: float | None
    b_value: float | None
    """NaN if unreadable."""


def frames_of(header: Dataset, path: Path) -> list[tuple[Frame, Places]]:
    """List a file's images, each with its attributes. Raises if a geometry or scale is unusable."""
    per_frame = items([header], "PerFrameFunctionalGroupsSequence")
    stated_count = number([header], "NumberOfFrames")
    if not per_frame:
        if (stated_count or 1) > 1:
            raise invalid("position for each of its frames")
        places = [header, *items([header], "MRDiffusionSequence")[:1]]
        return [(_frame(places, path, 0, int(number(places, "InstanceNumber") or 0)), places)]
    if stated_count not in (None, len(per_frame)):
        raise invalid("NumberOfFrames")
    shared = items([header], "SharedFunctionalGroupsSequence")[:1]
    common = [*_macros(shared, _MACROS), *shared, header]
    # Philips' private sequence repeats standard attributes with other values, so it comes last.
    described = [
        [*_macros([groups], _MACROS), groups, *common, *_macros([groups], _PRIVATE_MACROS)]
        for groups in per_frame
    ]
    return [(_frame(one, path, index, index + 1), one) for index, one in enumerate(described)]


def size_of(places: Places) -> tuple[int, int]:
    """Return an image's columns and rows, with 0 for what is unreadable."""
    return int(number(places, "Columns") or 0), int(number(places, "Rows") or 0)


def _macros(groups: Places, names: tuple[str | Private, ...]) -> list[Dataset]:
    return [macro for name in names for macro in items(groups, name)[:1]]


def _frame(places: Places, path: Path, index: int, image_number: int) -> Frame:
    vendor, size = vendor_of(places), size_of(places)
    if min(size) < 1 or max(size) > _LONGEST_SIDE:
        raise invalid("Rows or Columns")
    position_mm = required_numbers(places, "ImagePositionPatient", 3)
    if max(map(abs, position_mm)) > _FARTHEST_POSITION_MM:
        raise invalid("ImagePositionPatient")
    pixel_mm = required_numbers(places, "PixelSpacing", 2)[::-1]
    if min(pixel_mm) < _PIXEL_RANGE_MM[0] or max(pixel_mm) > _PIXEL_RANGE_MM[1]:
        raise invalid("PixelSpacing")
    image_type = words(places, "FrameType") or words(places, "ImageType")
    return Frame(
        path=path,
        index=index,
        instance_uid=text(places, "SOPInstanceUID"),
        number=image_number,
        position_mm=position_mm,
        orientation=_orientation(places),
        pixel_mm=pixel_mm,
        size=size,
        slice_step_mm=abs(number(places, "SpacingBetweenSlices") or 0) or None,
        scale=scale_of(places, vendor),
        gain=philips_gain(places) if vendor in ("PHILIPS", "") else None,
        image_type=image_type | mapped_quantity(places),
        echo_ms=number(places, "EchoTime") or number(places, "EffectiveEchoTime") or None,
        b_value=b_value_of(places, vendor),
    )


def _orientation(places: Places) -> tuple[float, ...]:
    cosines = required_numbers(places, "ImageOrientationPatient", 6)
    across, down = cosines[:3], cosines[3:]
    skew = sum(a * b for a, b in zip(across, down, strict=True))
    errors = (math.hypot(*across) - 1, math.hypot(*down) - 1, skew)
    if max(map(abs, errors)) > _COSINE_TOLERANCE:
        raise invalid("ImageOrientationPatient")
    return cosines
