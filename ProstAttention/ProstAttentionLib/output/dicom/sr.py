"""A TID 1500 measurement report, whose regions are the segments of a DICOM Segmentation."""

from collections.abc import Sequence

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ProstAttentionLib.imaging.anatomy import Side, Zone
from ProstAttentionLib.output.dicom.context import valid_text
from ProstAttentionLib.output.dicom.source import EQUIPMENT, SourceStack
from ProstAttentionLib.results import read_wording, wording
from ProstAttentionLib.results.result import Findings, Lesion
from ProstAttentionLib.results.segments import PERIPHERAL, PROSTATE, TRANSITION, Segment

_DEVICE_UID = "2.25.187354120698730157240586312904417650931"
_PROCEDURE = Code("719178004", "SCT", "Multiparametric magnetic resonance imaging of prostate")
_MILLILITRE = Code("ml", "UCUM", "milliliter")
_ADC_UNIT = Code("um2/s", "UCUM", "um2/s")
_PSA = Code("2857-1", "LN", "Prostate Specific Antigen")
_PSA_DENSITY = Code("15325-4", "LN", "Prostate Specific Antigen Density")
_SCORE = Code("score", "99PROSTATT", "ProstAttention uncalibrated score")
_TENTH_PERCENTILE = Code("p10", "99PROSTATT", "10th percentile")
_SIDES = {Side.LEFT: codes.SCT.Left, Side.RIGHT: codes.SCT.Right}
_ZONES = {Zone.PERIPHERAL: PERIPHERAL, Zone.TRANSITION: TRANSITION}
_CONTACT = Code("contact", "99PROSTATT", "Length of capsular contact")
_PROBABILITY = Code("probability", "99PROSTATT", "Model's probability of significant cancer")
_CATEGORY = codes.DCM.PIRADSV2Point1
_LIKELIHOODS = ("VeryLow", "Low", "Intermediate", "High", "VeryHigh")


def build_sr(
    findings: Findings, stack: SourceStack, segmentation: hd.seg.Segmentation
) -> hd.sr.Comprehensive3DSR:
    """Build the report. Research software verifies nothing, so even a signed one is UNVERIFIED."""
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
            hd.sr.FindingSite(Code(*PROSTATE), _SIDES.get(lesion.side) if lesion else None),
            *([hd.sr.FindingSite(Code(*_ZONES[lesion.zone]))] if lesion and lesion.zone else []),
        ],
        measurements=_lesion_measurements(lesion, findings)
        if lesion
        else _gland_measurements(findings),
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(name, value)
            for name, value in (
                _lesion_codes(lesion, findings) if lesion else _exam_codes(findings)
            )
        ],
    )
    remarks = _lesion_remarks(lesion, findings) if lesion else _exam_remarks(findings)
    texts = [(codes.DCM.Comment, remark) for remark in remarks]
    if lesion is None:
        texts.insert(0, (codes.DCM.Conclusion, read_wording.conclusion(findings)))
    score = lesion.score if lesion else findings.patient_score
    if findings.model.calibrated and score is not None:
        # As text, because a viewer would show a number with more digits than the evidence allows.
        texts.append((_PROBABILITY, wording.score_text(score, findings)))
    group[0].ContentSequence.extend(
        hd.sr.TextContentItem(name, valid_text(text), hd.sr.RelationshipTypeValues.CONTAINS)
        for name, text in texts
        if text.strip()
    )
    return group


def _scored(score: int, sequence: str = "", suffix: str = "") -> Code:
    code: Code = getattr(codes.RADLEX, f"PIRADS{score}{sequence}{_LIKELIHOODS[score - 1]}{suffix}")
    return code


def _exam_codes(findings: Findings) -> list[tuple[Code, Code]]:
    """Code the overall category only once it is signed, since a code has no room for "so far"."""
    if findings.sign_off and findings.pirads and read_wording.overall_text(findings):
        return [(_CATEGORY, _scored(findings.pirads))]
    return []


def _lesion_codes(lesion: Lesion, findings: Findings) -> list[tuple[Code, Code]]:
    scores, dce, found = read_wording.sequence_scores(lesion), lesion.review.dce, []
    if lesion.pirads:
        category = _scored(lesion.pirads, suffix="Lesion")
        found.append((codes.DCM.PIRADSLocalizedAbnormalityAssessment, category))
    if (t2w := scores["T2w"]) and lesion.zone:
        found.append((codes.DCM.PIRADST2WILesionAssessment, _scored(t2w, f"T2WI{lesion.zone}")))
    if dwi := scores["DWI"]:
        found.append((codes.DCM.PIRADSDWILesionAssessment, _scored(dwi, "DWI")))
    if dce is not None:
        value = codes.RADLEX.PIRADS_DCEPositive if dce else codes.RADLEX.PIRADS_DCENegative
        found.append((codes.DCM.PIRADSDCELesionAssessment, value))
    if lesion is findings.index_lesion:
        found.append((codes.NCIt.IndexLesion, codes.SCT.Yes))
    return found


def _gland_measurements(findings: Findings) -> list[hd.sr.Measurement]:
    return _present(
        [
            (codes.SCT.Volume, findings.gland.volume_ml, _MILLILITRE, None),
            (_PSA, findings.psa, Code("ng/ml", "UCUM", "ng/ml"), None),
            (_PSA_DENSITY, findings.psa_density, Code("ng/ml/ml", "UCUM", "ng/ml/ml"), None),
        ]
    )


def _lesion_measurements(lesion: Lesion, findings: Findings) -> list[hd.sr.Measurement]:
    adc = codes.DCM.ApparentDiffusionCoefficient
    return _present(
        [
            (codes.SCT.Volume, lesion.volume_ml, _MILLILITRE, None),
            (codes.SCT.LongAxis, lesion.diameter_mm, codes.UCUM.Millimeter, None),
            (adc, lesion.adc_mean, _ADC_UNIT, codes.SCT.Mean),
            (adc, lesion.adc_10th_percentile, _ADC_UNIT, _TENTH_PERCENTILE),
            (_CONTACT, lesion.capsular_contact_mm, codes.UCUM.Millimeter, None),
            (_SCORE, None if findings.model.calibrated else lesion.score, codes.UCUM.NoUnits, None),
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
        f"{read_wording.status_text(findings)}.",
        f"{wording.RESEARCH_USE}.",
        read_wording.quality_text(findings),
        *wording.warnings(findings),
        wording.setting_text(findings),
    ]


def _lesion_remarks(lesion: Lesion, findings: Findings) -> list[str]:
    note = lesion.review.note
    return [
        wording.exported_kind(lesion, findings),
        f"Outlined {wording.outlined_by(lesion, findings)}",
        f"Reader's PI-RADS: {lesion.pirads}" if lesion.pirads else "",
        read_wording.category_note(lesion),
        read_wording.spread_text(lesion),
        read_wording.biopsy_text(lesion),
        note and f"Reader's note: {note}",
    ]
