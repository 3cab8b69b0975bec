"""Finds the MR series under a folder, from headers alone."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.misc import is_dicom
from pydicom.uid import (
    EnhancedMRImageStorage,
    LegacyConvertedEnhancedMRImageStorage,
    MRImageStorage,
)

from ProstAttentionLib.dicom.frames import Frame, first_value, frames_of, macros

_SAME_ORIENTATION = 0.01
_MR_IMAGE_CLASSES = (MRImageStorage, EnhancedMRImageStorage, LegacyConvertedEnhancedMRImageStorage)


@dataclass(repr=False)
class Series:
    """Images of one series that share an orientation, a size and a kind of content."""

    header: Dataset
    frames: list[Frame] = field(default_factory=list)
    damaged_files: int = 0

    def value(self, keyword: str) -> Any:  # noqa: ANN401
        """Return an attribute of the first image, wherever its file keeps it, or None."""
        return first_value(self._places, keyword)

    @cached_property
    def _places(self) -> list[Dataset]:
        groups = [
            *self.header.get("PerFrameFunctionalGroupsSequence", [])[:1],
            *self.header.get("SharedFunctionalGroupsSequence", []),
        ]
        return [*macros(groups), self.header]

    @property
    def number(self) -> int:
        """The series number."""
        return int(self.value("SeriesNumber") or 0)

    @property
    def description(self) -> str:
        """The name that the site gave the series, on one line."""
        name = str(self.value("SeriesDescription") or self.value("ProtocolName") or "unnamed")
        return "".join(letter if letter.isprintable() else " " for letter in name)

    @property
    def label(self) -> str:
        """The series as a message names it."""
        return f"series {self.number} ({self.description})"

    @property
    def normal(self) -> NDArray[np.float64]:
        """The direction through the slices."""
        orientation = self.frames[0].orientation
        return np.cross(orientation[:3], orientation[3:])

    @property
    def b_values(self) -> list[float]:
        """The distinct b-values, rising."""
        return sorted({frame.b_value for frame in self.frames if frame.b_value is not None})

    def accepts(self, frame: Frame) -> bool:
        """Tell whether a frame stacks with these. Philips stores the ADC inside the DWI series."""
        first = self.frames[0]
        turn = max(abs(a - b) for a, b in zip(first.orientation, frame.orientation, strict=True))
        kinds = (first.image_type ^ frame.image_type) & {"ADC", "EADC", "LOCALIZER"}
        return turn < _SAME_ORIENTATION and first.size == frame.size and not kinds


@dataclass(frozen=True, repr=False)
class Listing:
    """What a folder holds."""

    series: list[Series]
    unreadable_files: int
    """DICOM files too damaged to say which series they belong to."""


def list_series(files: Iterable[Path]) -> Listing:
    """Group MR images into series, passing over other files and second copies."""
    stacks: dict[str, list[Series]] = defaultdict(list)
    damaged: dict[str, str] = {}
    seen: set[str] = set()
    with warnings.catch_warnings():
        # pydicom's warnings quote attribute values, which may identify the patient.
        warnings.simplefilter("ignore")
        for path in files:
            uid = instance = ""
            try:
                header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
                instance = str(header.get("SOPInstanceUID", ""))
                if _is_other_content(header) or instance in seen:
                    continue
                uid = str(header.SeriesInstanceUID)
                _add(stacks[uid], header, frames_of(header, path))
                seen.add(instance)
            except Exception:  # noqa: BLE001
                # A stray file can break the parser in any way. Only a DICOM one is worth a word.
                if path.name.upper() != "DICOMDIR" and is_dicom(path):
                    damaged[instance or str(path)] = uid
    lost = [uid for instance, uid in damaged.items() if instance not in seen]
    for uid, group in stacks.items():
        for series in group:
            series.damaged_files = lost.count(uid)
    found = [series for group in stacks.values() for series in group]
    unreadable = sum(not stacks.get(uid) for uid in lost)
    return Listing(sorted(found, key=lambda series: series.number), unreadable)


def _is_other_content(header: Dataset) -> bool:
    """Recognise reports, structure sets, and colour pictures or graphs stored as MR."""
    placed = "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
    return (
        header.SOPClassUID not in _MR_IMAGE_CLASSES
        or header.get("SamplesPerPixel", 1) != 1
        or ("Rows" in header and not placed and "NumberOfFrames" not in header)
    )


def _add(group: list[Series], header: Dataset, frames: list[Frame]) -> None:
    for frame in frames:
        series = next((series for series in group if series.accepts(frame)), None)
        if series is None:
            group.append(Series(header, [frame]))
        else:
            series.frames.append(frame)
