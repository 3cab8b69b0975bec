"""Whose images these are."""

from collections.abc import Sequence

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.exam import DicomSource
from ProstAttentionLib.reading.dicom.stack import Series


def check_one_study(found: Sequence[Series], subject: str, remedy: str) -> None:
    """Raise an error if series come from several patients or studies. It names none of them."""
    check_one_patient(found, subject, remedy)
    if (count := len(set(study_names(found)) - {""})) > 1:
        raise InputError(f"{subject} come from {count} different studies; {remedy}.")


def check_one_patient(found: Sequence[Series], subject: str, remedy: str) -> None:
    """Raise an error if series come from several patients."""
    patients = {one.identity.patient_id for one in found}
    if "" in patients and len(patients) <= 2:
        patients = {one.identity.patient_name for one in found}
    if (count := len(patients - {""})) > 1:
        raise InputError(f"{subject} come from {count} different patients; {remedy}.")


def study_names(found: Sequence[Series]) -> list[str]:
    """Name each series' study by its UID or, where UIDs are missing, by its date."""
    uids = [one.identity.study_uid for one in found]
    return [one.value("StudyDate") for one in found] if "" in uids and len(set(uids)) <= 2 else uids


def check_pair(t2w: Series, adc: Series) -> None:
    """Raise an error unless a T2w and an ADC belong to one study."""
    check_one_study([t2w, adc], "The T2w and the ADC", "give two series of the same exam")


def source_of(t2w: Series) -> DicomSource:
    """Describe a T2w series for the panel, the report and the DICOM exports."""
    frames = [group[0] for group in t2w.frames_by_position()]
    date = t2w.value("StudyDate")
    numbers = tuple(frame.number for frame in frames)
    return DicomSource(
        patient_name=" ".join(t2w.identity.patient_name.replace("^", " ").split()),
        patient_id=t2w.identity.patient_id,
        study_date=f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else date,
        series=t2w.caption,
        files=tuple(dict.fromkeys(frame.path for frame in frames)),
        # Numbers that were blanked, or are all alike, would lead a reader to no image.
        image_numbers=numbers if len(set(numbers)) > 1 else tuple(range(1, len(frames) + 1)),
        positions_mm=tuple(frame.position_mm for frame in frames),
        birth_date=t2w.value("PatientBirthDate"),
    )
