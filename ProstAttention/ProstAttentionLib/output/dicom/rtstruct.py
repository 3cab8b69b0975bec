"""An RT Structure Set of the gland and the reported lesions."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid
from skimage.measure import find_contours

from ProstAttentionLib.imaging.arrays import Mask
from ProstAttentionLib.output.dicom.source import EQUIPMENT, SourceStack
from ProstAttentionLib.results.result import Findings
from ProstAttentionLib.results.wording import RESEARCH_USE, outlined_by

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def build_rtstruct(findings: Findings, stack: SourceStack) -> Dataset:
    """Build the object, UNAPPROVED, with contours in the planes of the T2w images."""
    dataset = _identified(stack)
    frame_of_reference = dataset.FrameOfReferenceUID
    series = _item(
        SeriesInstanceUID=stack.headers[0].SeriesInstanceUID,
        ContourImageSequence=[_image(stack, index) for index in range(len(stack.headers))],
    )
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    dataset.ReferencedFrameOfReferenceSequence = [
        _item(FrameOfReferenceUID=frame_of_reference, RTReferencedStudySequence=[study])
    ]
    numbered = list(enumerate(stack.masks, start=1))
    dataset.StructureSetROISequence = [
        _item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=frame_of_reference,
            ROIName=segment.name,
            ROIDescription=segment.description,
            ROIGenerationAlgorithm=outlined_by(segment.lesion, findings).dicom_term,
        )
        for number, (segment, _) in numbered
    ]
    dataset.ROIContourSequence = [
        _item(
            ReferencedROINumber=number,
            ROIDisplayColor=list(segment.colour),
            ContourSequence=list(_contours(mask, stack)),
        )
        for number, (segment, mask) in numbered
    ]
    dataset.RTROIObservationsSequence = [
        _item(
            ObservationNumber=number,
            ReferencedROINumber=number,
            # A suspected lesion is not a GTV, so it gets no type.
            RTROIInterpretedType="" if segment.lesion else "ORGAN",
            ROIInterpreter="",
        )
        for number, (segment, _) in numbered
    ]
    return dataset


def _identified(stack: SourceStack) -> Dataset:
    now = datetime.now().astimezone()
    dataset = _item(
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=_new_uid(),
        SeriesInstanceUID=_new_uid(),
        Modality="RTSTRUCT",
        SeriesNumber=9003,
        InstanceNumber=1,
        SeriesDescription=f"ProstAttention contours - {RESEARCH_USE}",
        OperatorsName="",
        Manufacturer=EQUIPMENT["manufacturer"],
        SoftwareVersions=EQUIPMENT["software_versions"],
        StructureSetLabel="ProstAttention",
        StructureSetName=RESEARCH_USE,
        StructureSetDate=now.strftime("%Y%m%d"),
        StructureSetTime=now.strftime("%H%M%S"),
        ApprovalStatus="UNAPPROVED",
    )
    dataset.update(stack.context)
    dataset.file_meta = FileMetaDataset()
    # The explicit syntax caps a contour at 64 kB, which a finely sampled gland exceeds.
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def _contours(mask: Mask, stack: SourceStack) -> Iterator[Dataset]:
    """Trace half-way between pixels. A hole is a contour of its own, inside the outer one."""
    for index in np.flatnonzero(mask.any(axis=(1, 2))).tolist():
        for ring in find_contours(np.pad(mask[index], 1), 0.5, fully_connected="high"):
            corners = ring[:-1] - 1
            turns = (np.roll(corners, -1, axis=0) + np.roll(corners, 1, axis=0) != 2 * corners).any(
                1
            )
            rows, columns = corners[turns].T
            points_mm = stack.grid.to_patient(np.stack([columns, rows, 0 * rows + index], axis=1))
            yield _item(
                ContourImageSequence=[_image(stack, index)],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points_mm),
                ContourData=[f"{value:.4f}" for value in points_mm.ravel()],
            )


def _image(stack: SourceStack, index: int) -> Dataset:
    header = stack.headers[index]
    return _item(
        ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID
    )


def _item(**attributes: object) -> Dataset:
    item = Dataset()
    item.update(attributes)  # type: ignore[arg-type]
    return item


def _new_uid() -> UID:
    return generate_uid(prefix=None)
