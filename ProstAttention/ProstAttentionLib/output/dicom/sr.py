"""A TID 1500 measurement report, whose regions are the segments of a DICOM Segmentation."""

from collections.abc import Sequence

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ProstAttentionLib.imaging.anatomy import Side
from ProstAttentionLib.output.dicom.source import EQUIPMENT, SourceStack
from ProstAttentionLib.results import wording
from ProstAttentionLib.results.result import Findings, Lesion
from ProstAttentionLib.results.review import BIOPSY_RESULTS
from ProstAttentionLib.results.segments import PROSTATE, Segment

_DEVICE_UID = "2.25.187354120698730157240586312904417650931"
_PROCEDURE = Code("719178004", "SCT", "Multiparametric magnetic resonance imaging of prostate")
_MILLILITRE = Code("ml", "UCUM", "milliliter")
_ADC_UNIT = Code("um2/s", "UCUM", "um2/s")
_PSA = Code("2857-1", "LN", "Prostate Specific Antigen")
_PSA_DENSITY = Code("15325-4", "LN", "Prostate Specific Antigen Density")
_SCORE = Code("score", "99PROSTATT", "ProstAttention score")
_TENTH_PERCENTILE = Code("p10", "99PROSTATT", "10th percentile")
_SIDES = {Side.LEFT: codes.SCT.Left, Side.RIGHT: codes.SCT.Right}


def build_sr(
    findings: Findings, stack: SourceStack, segmentation: hd.seg.Segmentation
) -> hd.sr.Comprehensive3DSR:
    """Build the report. It is UNVERIFIED and PRELIMINARY, whatever the reader accepted."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name="ProstAttention")
    context = hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
    )
    groups = [
        _group(number, segment, findings, segmentation)
        for number, (segment, _) in enumerate(stack.masks, start=1)
    ]
    report = hd.sr.MeasurementReport(
        observation_context=context, procedure_reported=_PROCEDURE, imaging_measurements=groups
    )
    return hd.sr.Comprehensive3DSR(
        evidence=[*stack.headers, segmentation],
        content=report[0],
        series_instance_uid=hd.UID(),
        series_number=9002,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        series_description=f"ProstAttention measurements - {wording.RESEARCH_USE}",
        is_complete=True,
        is_final=False,
        is_verified=False,
        **EQUIPMENT,  # type: ignore[arg-type]
    )


def _group(
    number: int, segment: Segment, findings: Findings, segmentation: hd.seg.Segmentation
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    lesion = segment.lesion
    source_series_uid = segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID
    description = segmentation.get_segment_description(number)
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(description.tracking_uid, segment.name),
        referenced_segment=hd.sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            number,
            source_series=hd.sr.SourceSeriesForSegmentation(source_series_uid),
        ),
        finding_type=Code(*segment.type),
        finding_sites=[
            hd.sr.FindingSite(Code(*PROSTATE), _SIDES.get(lesion.side) if lesion else None)
        ],
        measurements=_lesion_measurements(lesion) if lesion else _gland_measurements(findings),
    )
    for remark in _lesion_remarks(lesion, findings) if lesion else _exam_remarks(findings):
        group[0].ContentSequence.append(
            hd.sr.TextContentItem(codes.DCM.Comment, remark, hd.sr.RelationshipTypeValues.CONTAINS)
        )
    return group


def _gland_measurements(findings: Findings) -> list[hd.sr.Measurement]:
    return _present(
        [
            (codes.SCT.Volume, findings.gland.volume_ml, _MILLILITRE, None),
            (_PSA, findings.psa, Code("ng/ml", "UCUM", "ng/ml"), None),
            (_PSA_DENSITY, findings.psa_density, Code("ng/ml/ml", "UCUM", "ng/ml/ml"), None),
        ]
    )


def _lesion_measurements(lesion: Lesion) -> list[hd.sr.Measurement]:
    adc = codes.DCM.ApparentDiffusionCoefficient
    return _present(
        [
            (codes.SCT.Volume, lesion.volume_ml, _MILLILITRE, None),
            (codes.SCT.LongAxis, lesion.diameter_mm, codes.UCUM.Millimeter, None),
            (adc, lesion.adc_mean, _ADC_UNIT, codes.SCT.Mean),
            (adc, lesion.adc_10th_percentile, _ADC_UNIT, _TENTH_PERCENTILE),
            # Not "probability of cancer": the score ranks candidates and is not calibrated as one.
            (_SCORE, lesion.score, codes.UCUM.NoUnits, None),
        ]
    )


def _present(
    rows: Sequence[tuple[Code, float | None, Code, Code | None]],
) -> list[hd.sr.Measurement]:
    return [
        hd.sr.Measurement(name, round(value, 4), unit, derivation=derivation)
        for name, value, unit, derivation in rows
        if value is not None
    ]


def _exam_remarks(findings: Findings) -> list[str]:
    return [
        f"{wording.RESEARCH_USE}.",
        *([] if findings.reported else [f"{wording.nothing_shown(findings)}."]),
        *wording.warnings(findings),
        findings.calibration.describe(findings.operating_point.threshold),
    ]


def _lesion_remarks(lesion: Lesion, findings: Findings) -> list[str]:
    review = lesion.review
    remarks = [
        f"{wording.location(lesion)}, {wording.lesion_kind(lesion, findings)}",
        f"Outlined {wording.outlined_by(lesion, findings)}",
    ]
    if review.pirads is not None:
        remarks.append(f"Reader's PI-RADS: {review.pirads}")
    if review.biopsy_isup is not None:
        remarks.append(f"Biopsy, as the reader entered it: {BIOPSY_RESULTS[review.biopsy_isup]}")
    if review.note:
        remarks.append(f"Reader's note: {review.note}")
    return remarks
