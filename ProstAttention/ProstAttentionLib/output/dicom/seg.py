"""A DICOM Segmentation of the gland and the reported lesions."""

import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ProstAttentionLib.output.dicom.source import EQUIPMENT, SourceStack
from ProstAttentionLib.results.result import Findings
from ProstAttentionLib.results.segments import Segment
from ProstAttentionLib.results.wording import RESEARCH_USE, outlined_by


def build_seg(findings: Findings, stack: SourceStack) -> hd.seg.Segmentation:
    """Build the object, with one frame for each segment on each T2w image that it crosses."""
    pixels = np.stack([mask for _, mask in stack.masks], axis=-1).view(np.uint8)
    return hd.seg.Segmentation(
        source_images=stack.headers,
        pixel_array=pixels,
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[
            _describe(number, segment, findings)
            for number, (segment, _) in enumerate(stack.masks, start=1)
        ],
        series_instance_uid=hd.UID(),
        series_number=9001,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        series_description=f"ProstAttention segments - {RESEARCH_USE}",
        content_label="PROSTATTENTION",
        content_description=RESEARCH_USE,
        **EQUIPMENT,  # type: ignore[arg-type]
    )


def _describe(number: int, segment: Segment, findings: Findings) -> hd.seg.SegmentDescription:
    kind = outlined_by(segment.lesion, findings).dicom_term
    algorithm = hd.AlgorithmIdentificationSequence(
        name="ProstAttention",
        family=codes.DCM.ArtificialIntelligence,
        version=findings.model.version,
    )
    described = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name,
        segmented_property_category=Code(*segment.category),
        segmented_property_type=Code(*segment.type),
        algorithm_type=kind,
        algorithm_identification=None if kind == "MANUAL" else algorithm,
        tracking_uid=hd.UID(),
        tracking_id=segment.name,
        display_color=hd.color.CIELabColor.from_rgb(*segment.colour),
    )
    if segment.description:
        described.SegmentDescription = segment.description
    return described
