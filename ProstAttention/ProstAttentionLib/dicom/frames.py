"""One description of a 2-D image, whether it is a classic file or a frame of an enhanced one."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue

_PRIVATE_B_VALUES = {"SIEMENS": 0x0019100C, "GE": 0x00431039, "PHILIPS": 0x20011003}
_GE_B_VALUE_OFFSET = 1e9


@dataclass(frozen=True)
class Frame:
    """Where an image lies, and how to turn its stored values into real ones."""

    path: Path
    index: int
    """Its place in the file, from 0."""
    number: int
    """The image number that a viewer shows."""
    position_mm: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    """Between columns, then between rows: the reverse of DICOM's order."""
    size: tuple[int, int]
    slice_step_mm: float | None
    slope: float
    intercept: float
    image_type: frozenset[str]
    b_value: float | None


def frames_of(header: Dataset, path: Path) -> list[Frame]:
    """List a file's images. Raises an error if their geometry is missing."""
    if "PerFrameFunctionalGroupsSequence" not in header:
        return [_frame([header], path, 0, int(header.get("InstanceNumber") or 0))]
    shared = macros(header.get("SharedFunctionalGroupsSequence") or [])
    return [
        _frame([*macros([groups]), *shared, header], path, index, index + 1)
        for index, groups in enumerate(header.PerFrameFunctionalGroupsSequence)
    ]


def macros(groups: list[Dataset]) -> list[Dataset]:
    """Flatten functional groups to the data sets that hold their attributes."""
    return [
        element.value[0]
        for group in groups
        for element in group
        if element.VR == "SQ" and element.value and not element.is_private
    ]


def first_value(places: list[Dataset], keyword: str) -> Any:  # noqa: ANN401
    """Return an attribute from the most specific data set that has it, or None."""
    values = (place.get(keyword) for place in places)
    return next((value for value in values if value is not None and value != ""), None)


def words(value: object) -> frozenset[str]:
    """Return the values of a code string, however many it has."""
    values = value if isinstance(value, MultiValue) else [value or ""]
    return frozenset(str(word).strip().upper() for word in values) - {""}


def _frame(places: list[Dataset], path: Path, index: int, number: int) -> Frame:
    header = places[-1]
    slope, intercept = _rescale(places)
    step_mm = first_value(places, "SpacingBetweenSlices")
    between_rows, between_columns = map(float, first_value(places, "PixelSpacing"))
    x, y, z = map(float, first_value(places, "ImagePositionPatient"))
    return Frame(
        path=path,
        index=index,
        number=number,
        position_mm=(x, y, z),
        orientation=tuple(map(float, first_value(places, "ImageOrientationPatient"))),
        pixel_mm=(between_columns, between_rows),
        size=(int(header.Columns), int(header.Rows)),
        slice_step_mm=abs(float(step_mm)) if step_mm else None,
        slope=slope,
        intercept=intercept,
        image_type=words(first_value(places, "FrameType") or header.get("ImageType")),
        b_value=_b_value(places),
    )


def _rescale(places: list[Dataset]) -> tuple[float, float]:
    """Use the rescale slope if there is one, else the real-world mapping; never a private one."""
    if (slope := first_value(places, "RescaleSlope")) is not None:
        return float(slope), float(first_value(places, "RescaleIntercept") or 0)
    places = [*places, *places[-1].get("RealWorldValueMappingSequence", [])]
    slope = first_value(places, "RealWorldValueSlope")
    return float(slope or 1), float(first_value(places, "RealWorldValueIntercept") or 0)


def _b_value(places: list[Dataset]) -> float | None:
    if (standard := first_value(places, "DiffusionBValue")) is not None:
        return float(standard)
    header = places[-1]
    if "EP" not in words(header.get("ScanningSequence", "EP")):
        # Other sequences use the private attributes for other things.
        return None
    maker = str(header.get("Manufacturer", "")).upper()
    for vendor, tag in _PRIVATE_B_VALUES.items():
        if maker.startswith(vendor) and tag in header and not header[tag].is_empty:
            value = header[tag].value
            # A PACS that does not know a private attribute passes it on as raw bytes.
            if isinstance(value, bytes):
                value = struct.unpack("<f", value) if vendor == "PHILIPS" else value.split(b"\\")
            first = value[0] if isinstance(value, tuple | list | MultiValue) else value
            return float(first) % _GE_B_VALUE_OFFSET
    named = re.search(r"_b(\d+)(t|#\d+)?$", str(header.get("SequenceName", "")))
    return float(named[1]) if named else None
