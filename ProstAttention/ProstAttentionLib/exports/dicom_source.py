"""The T2w instances that DICOM exports reference, and a result's masks on their pixels."""

from dataclasses import dataclass

import pydicom
from pydicom import Dataset

from ProstAttentionLib import __version__
from ProstAttentionLib.dicom.frames import Frame
from ProstAttentionLib.dicom.series import list_series
from ProstAttentionLib.dicom.volumes import frames_by_position, series_grid
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.geometry import Grid
from ProstAttentionLib.network.inputs import Mask
from ProstAttentionLib.result import Result
from ProstAttentionLib.segments import Segment, reported_segments

EQUIPMENT = {
    "manufacturer": "ProstAttention",
    "manufacturer_model_name": "ProstAttention",
    "software_versions": __version__,
    "device_serial_number": "0",
}

MAY_BE_EMPTY = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
)
"""Attributes that every derived object must have, and that anonymisers often remove."""


@dataclass(frozen=True)
class SourceStack:
    """A T2w series in order of position, with the segments to export."""

    grid: Grid
    frames: list[Frame]
    headers: list[Dataset]
    """One for each frame; the frames of an enhanced file share theirs."""
    masks: list[tuple[Segment, Mask]]

    @property
    def instances(self) -> list[Dataset]:
        """Each file's header, once."""
        return list({header.SOPInstanceUID: header for header in self.headers}.values())

    @property
    def is_multiframe(self) -> bool:
        """Whether references need a frame number."""
        return "PerFrameFunctionalGroupsSequence" in self.headers[0]


def source_stack(result: Result) -> SourceStack:
    """Reopen the T2w's headers, and map each segment onto them through patient space."""
    source = result.exam.source if result.exam else None
    files = [path for path in source.files if path.is_file()] if source else []
    found = list_series(files).series
    if source is None or len(files) < len(source.files) or not found:
        raise InputError("The T2w's DICOM files are no longer there; put them back and try again.")
    series = max(found, key=lambda series: len(series.frames))
    grid = series_grid(series)
    frames = [group[0] for group in frames_by_position(series)]
    headers = {path: pydicom.dcmread(path, stop_before_pixels=True, force=True) for path in files}
    for header in headers.values():
        if "FrameOfReferenceUID" not in header:
            raise InputError("The T2w has no frame of reference to refer to; export it again.")
        header.decode()
        for keyword in MAY_BE_EMPTY:
            header.setdefault(keyword)
    gland, lesions = grid.labels(result.gland), grid.labels(result.candidates)
    masks = [
        (segment, lesions == segment.lesion.id if segment.lesion else gland > 0)
        for segment in reported_segments(result.findings)
    ]
    return SourceStack(grid, frames, [headers[frame.path] for frame in frames], masks)
