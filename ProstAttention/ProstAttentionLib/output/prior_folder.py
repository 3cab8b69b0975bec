"""Opens a result folder as a later exam's prior."""

from dataclasses import replace
from pathlib import Path

from ProstAttentionLib.imaging.exam import DicomSource
from ProstAttentionLib.output.result_folder import load_result
from ProstAttentionLib.results.exam_mark import ExamMark
from ProstAttentionLib.results.result import Result


def load_prior(folder: Path) -> Result:
    """Open a result. One of 0.2.0 has no mark, but its DICOM exports may say whose it is."""
    prior = load_result(folder)
    if prior.findings.exam_mark or (source := _exported_source(folder)) is None:
        return prior
    mark = ExamMark(images="").of_patient(source)
    return replace(prior, findings=replace(prior.findings, exam_mark=mark))


def _exported_source(folder: Path) -> DicomSource | None:
    path = next(filter(Path.is_file, (folder / "seg.dcm", folder / "rtstruct.dcm")), None)
    if path is None:
        return None
    import pydicom

    from ProstAttentionLib.reading.dicom.attributes import quiet, text

    with quiet():
        header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        name, patient_id, date = (
            text([header], keyword) for keyword in ("PatientName", "PatientID", "StudyDate")
        )
    return DicomSource(name, patient_id, date, "", (), (), ())
