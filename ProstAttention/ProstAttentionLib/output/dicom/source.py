"""The T2w images that DICOM exports refer to, and a result's masks on their pixels."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset, uid
from pydicom.valuerep import format_number_as_ds

from ProstAttentionLib import __version__
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.arrays import Mask
from ProstAttentionLib.imaging.exam import DicomSource
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.output.dicom.context import is_uid, patient_and_study, shared_uid, unusable
from ProstAttentionLib.reading.dicom.attributes import number
from ProstAttentionLib.reading.dicom.files import Opener, file_on_disk
from ProstAttentionLib.reading.dicom.frames import Frame
from ProstAttentionLib.reading.dicom.headers import read_header, sop_class
from ProstAttentionLib.reading.dicom.identity import source_of
from ProstAttentionLib.reading.dicom.series import Series, list_series
from ProstAttentionLib.reading.dicom.volumes import series_grid
from ProstAttentionLib.results.result import Result
from ProstAttentionLib.results.segments import Segment, reported_masks

EQUIPMENT = {
    "manufacturer": "ProstAttention",
    "manufacturer_model_name": "ProstAttention",
    "software_versions": __version__,
    "device_serial_number": "0",
}

_LISTS_OF_FILES = ("ReferencedInstanceSequence", "ReferencedSOPSequence")
"""Sequences that name an enhanced file once, where the others name each of its frames."""
_LARGEST_OVERLAP = 4


@dataclass(frozen=True, repr=False)
class _Image:
    """How another object refers to one slice."""

    sop_class: str
    instance_uid: str
    frame_number: int | None


@dataclass(frozen=True, repr=False)
class SourceStack:
    """A T2w series in order of position, with the segments to export.

    The exports never see the T2w's own headers, whose variety no library copes with. They see a
    valid classic header for each slice, with a UID that stands in for the real image until
    `resolve_references`.
    """

    grid: Grid
    context: Dataset
    """The patient, the study and the frame of reference."""
    headers: list[Dataset]
    images: dict[str, _Image]
    """By the UIDs that stand in for them."""
    masks: list[tuple[Segment, Mask]]

    def resolve_references(self, dataset: Dataset, *, by_frame: bool = True) -> None:
        """Make a finished object refer to the real images."""
        image = self.images.get(dataset.get("ReferencedSOPInstanceUID", ""))
        if image is not None:
            dataset.ReferencedSOPClassUID = image.sop_class
            dataset.ReferencedSOPInstanceUID = image.instance_uid
            if by_frame and image.frame_number:
                dataset.ReferencedFrameNumber = image.frame_number
        for sequence in (element for element in dataset if element.VR == "SQ"):
            lists_files = sequence.keyword in _LISTS_OF_FILES
            for item in sequence.value:
                self.resolve_references(item, by_frame=not lists_files)
            if lists_files:
                files = {item.ReferencedSOPInstanceUID: item for item in sequence.value}
                sequence.value = list(files.values())


def source_stack(result: Result) -> SourceStack:
    """Reopen the T2w's headers, and map each segment onto them through patient space."""
    series = _reopened(result.exam.source if result.exam else None)
    grid = series_grid(series)
    frames = [group[0] for group in series.frames_by_position()]
    with closing(Opener()) as opener:
        paths = dict.fromkeys(frame.path for frame in frames)
        originals = {path: read[0] for path in paths if (read := read_header(path, opener))}
    instance_uids = {frame.instance_uid for frame in frames}
    if len(instance_uids) < len(paths) or not all(map(is_uid, instance_uids)):
        raise unusable("SOPInstanceUID")
    files = list(originals.values())
    context = patient_and_study(files, series.identity.patient_id)
    common = _series_header(series, grid, shared_uid(files, "SeriesInstanceUID"))
    headers, images = [], {}
    for frame in frames:
        header = Dataset()
        header.update(context)
        header.update(common)
        header.SOPInstanceUID = uid.generate_uid(prefix=None)
        header.ImagePositionPatient = _decimals(frame.position_mm)
        headers.append(header)
        images[header.SOPInstanceUID] = _image(frame, originals[frame.path])
    return SourceStack(grid, context, headers, images, reported_masks(result, grid))


def _reopened(source: DicomSource | None) -> Series:
    if source is None or not all(map(file_on_disk, source.files)):
        raise InputError("The T2w's DICOM files are no longer there; put them back and try again.")
    for series in list_series(source.files).series:
        now = source_of(series)
        if (now.patient_id, now.positions_mm) == (source.patient_id, source.positions_mm):
            return series
    raise InputError("The T2w's DICOM files have changed since they were read; open them again.")


def _series_header(series: Series, grid: Grid, series_uid: str) -> Dataset:
    header, step_mm = Dataset(), round(grid.spacing_mm[2], 4)
    header.SOPClassUID, header.Modality = uid.MRImageStorage, "MR"
    header.SeriesInstanceUID = series_uid
    header.Columns, header.Rows = grid.size[:2]
    header.ImageOrientationPatient = _decimals(grid.axes.T[:2].ravel())
    header.PixelSpacing = _decimals(grid.spacing_mm[1::-1])
    thickness_mm = number(series.places, "SliceThickness") or 0
    is_plausible = step_mm / _LARGEST_OVERLAP < thickness_mm < step_mm * _LARGEST_OVERLAP
    header.SliceThickness, header.SpacingBetweenSlices = _decimals(
        [thickness_mm if is_plausible else step_mm, step_mm]
    )
    if series.value("LossyImageCompression") == "01":
        header.LossyImageCompression = "01"
    return header


def _image(frame: Frame, original: Dataset) -> _Image:
    is_multiframe = "PerFrameFunctionalGroupsSequence" in original
    usual_class = uid.EnhancedMRImageStorage if is_multiframe else uid.MRImageStorage
    stated_class = sop_class(original)
    return _Image(
        stated_class if is_uid(stated_class) else usual_class,
        frame.instance_uid,
        frame.index + 1 if is_multiframe else None,
    )


def _decimals(values: ArrayLike) -> list[str]:
    return [format_number_as_ds(round(value, 10)) for value in np.asarray(values, float).tolist()]
