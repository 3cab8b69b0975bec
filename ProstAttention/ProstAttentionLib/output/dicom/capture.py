"""An ordinary image series for any PACS viewer: the report, then the T2w with its outlines."""

from datetime import datetime

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from ProstAttentionLib.output.dicom.capture_pages import signing_text, summary_pages
from ProstAttentionLib.output.dicom.capture_slices import outlined_slices
from ProstAttentionLib.output.dicom.context import valid_text
from ProstAttentionLib.output.dicom.source import EQUIPMENT, SourceStack
from ProstAttentionLib.output.report.text import report_text
from ProstAttentionLib.results.result import Result
from ProstAttentionLib.results.wording import RESEARCH_USE

_LONGEST_COMMENT_BYTES = 10240


def build_captures(result: Result, stack: SourceStack, *, name_patient: bool) -> list[Dataset]:
    """Build the series, whose colour pictures all have one size."""
    findings, exam = result.findings, result.exam
    assert exam is not None
    common = _series(stack, is_signed=findings.sign_off is not None)
    text = report_text(findings, exam.source, name_patient=name_patient)
    captures = []
    for page in summary_pages(text, findings):
        captures.append(capture := _capture(common, page, text))
        # Even without the patient's name, a note may identify them.
        capture.BurnedInAnnotation = "YES"
    status = f"{RESEARCH_USE}. {signing_text(findings)}."
    for picture, view in outlined_slices(result, exam):
        captures.append(capture := _capture(common, picture, status))
        capture.PatientOrientation = ["L", "P"]
        capture.PixelSpacing = [format_number_as_ds(round(view.spacing_mm[0], 6))] * 2
        header, source = stack.headers[round(stack.grid.to_index(view.centre_mm)[2])], Dataset()
        source.ReferencedSOPClassUID = header.SOPClassUID
        source.ReferencedSOPInstanceUID = header.SOPInstanceUID
        capture.SourceImageSequence = [source]
    for number, capture in enumerate(captures, start=1):
        capture.InstanceNumber = number
    return captures


def _series(stack: SourceStack, *, is_signed: bool) -> Dataset:
    series, now = Dataset(), datetime.now().astimezone()
    series.update(stack.context)
    # With a frame of reference, a viewer would expect each picture to have a position.
    del series.FrameOfReferenceUID, series.PositionReferenceIndicator
    series.SOPClassUID, series.Modality = SecondaryCaptureImageStorage, "OT"
    series.SeriesInstanceUID, series.SeriesNumber = generate_uid(prefix=None), 9000
    state = "signed" if is_signed else "NOT SIGNED"
    series.SeriesDescription = f"ProstAttention report, {state} - {RESEARCH_USE}"
    series.SeriesDate, series.SeriesTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    series.BodyPartExamined, series.ConversionType = "PROSTATE", "WSD"
    series.ImageType = ["DERIVED", "SECONDARY"]
    series.Manufacturer = EQUIPMENT["manufacturer"]
    series.SoftwareVersions = EQUIPMENT["software_versions"]
    return series


def _capture(series: Dataset, picture: Image.Image, comment: str) -> Dataset:
    capture = Dataset()
    # New elements, since `update` would share each one between the images.
    for element in series:
        capture.add_new(element.tag, element.VR, element.value)
    capture.file_meta = FileMetaDataset()
    capture.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    capture.set_pixel_data(np.asarray(picture), "RGB", 8, generate_instance_uid=False)
    capture.SOPInstanceUID = generate_uid(prefix=None)
    capture.PatientOrientation, capture.BurnedInAnnotation = "", "NO"
    capture.ImageComments = (
        valid_text(comment).encode()[:_LONGEST_COMMENT_BYTES].decode(errors="ignore")
    )
    return capture
