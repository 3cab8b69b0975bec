"""Whose images these are."""

from collections.abc import Sequence

from ProstAttentionLib.dicom.series import Series
from ProstAttentionLib.dicom.volumes import frames_by_position
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.exam import DicomSource


def check_one_study(found: Sequence[Series], subject: str, remedy: str) -> None:
    """Raise an error if series come from several patients or studies. It names none of them."""
    patients = {str(one.value("PatientID") or one.value("PatientName")).strip() for one in found}
    if len(patients) > 1:
        raise InputError(f"{subject} come from {len(patients)} different patients; {remedy}.")
    studies = {one.value("StudyInstanceUID") for one in found}
    if len(studies) > 1:
        raise InputError(f"{subject} come from {len(studies)} different studies; {remedy}.")


def check_pair(t2w: Series, adc: Series) -> None:
    """Raise an error unless a T2w and an ADC belong to one study."""
    check_one_study([t2w, adc], "The T2w and the ADC", "give two series of the same exam")


def source_of(t2w: Series) -> DicomSource:
    """Describe a T2w series for the panel, the report and the DICOM exports."""
    frames = [group[0] for group in frames_by_position(t2w)]
    date = str(t2w.value("StudyDate") or "")
    return DicomSource(
        patient_name=" ".join(str(t2w.value("PatientName") or "").replace("^", " ").split()),
        patient_id=str(t2w.value("PatientID") or ""),
        study_date=f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else date,
        series=t2w.label,
        files=tuple(dict.fromkeys(frame.path for frame in frames)),
        image_numbers=tuple(frame.number for frame in frames),
        positions_mm=tuple(frame.position_mm for frame in frames),
    )
