"""Makes a record's nodes look as its findings and switches say."""

import slicer

from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.results.result import Lesion
from ProstAttentionLib.results.review import Verdict
from ProstAttentionLib.results.segments import lesion_segment
from ProstAttentionLib.results.wording import is_partly_unassessed
from ProstAttentionSlicer.scene.record import Record, Role, Switch
from ProstAttentionSlicer.scene.result_nodes import (
    GLEASON_MAP_IDS,
    NOT_ASSESSED,
    ZONE_IDS,
    lesion_segments,
)
from ProstAttentionSlicer.scene.segmentations import describe, segment_ids
from ProstAttentionSlicer.scene.volumes import VolumeNode

_SEGMENTATIONS = (Role.GLAND, Role.LESIONS, Role.MAPS)
_HEAT_MAP_FROM_PERCENT = 10


def listed_lesions(record: Record) -> list[Lesion]:
    """Return the shown lesions that pass the filter. It never hides the reader's work."""
    filtering = record.is_on(Switch.SIGNIFICANT_ONLY)
    return [
        lesion
        for lesion in record.findings.shown
        if not filtering or lesion.gleason is not GleasonGroup.GS_3_3 or lesion.is_readers_work
    ]


def apply_style(record: Record) -> None:
    """Set how a new result is drawn."""
    gland, lesions, maps = (record[role].GetDisplayNode() for role in _SEGMENTATIONS)
    gland.SetVisibility2DFill(False)
    gland.SetOpacity3D(0.18)
    lesions.SetOpacity2DFill(0.15)
    lesions.SetSliceIntersectionThickness(2)
    maps.SetVisibility3D(False)
    for zone in ZONE_IDS.values():
        if zone in segment_ids(record[Role.MAPS]):
            maps.SetSegmentVisibility2DFill(zone, False)
    heat = record[Role.PROBABILITY].GetDisplayNode()
    heat.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    heat.SetAutoWindowLevel(False)
    heat.SetWindowLevelMinMax(0, 100)
    heat.SetThreshold(_HEAT_MAP_FROM_PERCENT, 100)
    heat.SetApplyThreshold(True)


def show_lesions(record: Record) -> None:
    """Show the listed lesions under their current names, and hide the other candidates."""
    node, findings = record[Role.LESIONS], record.findings
    listed = {lesion.id for lesion in listed_lesions(record)}
    segments, display = lesion_segments(record), node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        for lesion in findings.lesions:
            if (segment_id := segments.get(lesion.id)) is None:
                continue
            segment = node.GetSegmentation().GetSegment(segment_id)
            description = lesion_segment(lesion, findings)
            if segment.GetName() != description.full_name:
                describe(segment, description)
            rejected = lesion.review.verdict is Verdict.REJECTED
            display.SetSegmentVisibility(segment_id, lesion.id in listed)
            display.SetSegmentVisibility2DFill(segment_id, not rejected)
            display.SetSegmentOpacity2DOutline(segment_id, 0.4 if rejected else 1.0)
            display.SetSegmentOpacity3D(segment_id, 0.25 if rejected else 1.0)


def show_maps(record: Record) -> None:
    """Show the maps that are switched on, and the part not assessed if it matters."""
    visible = {
        **dict.fromkeys(ZONE_IDS.values(), record.is_on(Switch.ZONES)),
        **dict.fromkeys(GLEASON_MAP_IDS.values(), record.is_on(Switch.GLEASON_MAP)),
        NOT_ASSESSED.id: is_partly_unassessed(record.findings),
    }
    for segment_id in visible.keys() & segment_ids(record[Role.MAPS]):
        record[Role.MAPS].GetDisplayNode().SetSegmentVisibility(segment_id, visible[segment_id])
    _show_overlays(record, is_current=True)


def show_only(current: Record | None) -> None:
    """Hide every other result, so that one exam's outlines never lie over another's images."""
    for record in Record.all():
        is_current = current is not None and record.node is current.node
        for role in (*_SEGMENTATIONS, Role.POINTS):
            if record[role] and record[role].GetDisplayNode():
                record[role].GetDisplayNode().SetVisibility(is_current)
        _show_overlays(record, is_current=is_current)


def _show_overlays(record: Record, *, is_current: bool) -> None:
    _show_in_front(record[Role.PROBABILITY], on=is_current and record.is_on(Switch.HEAT_MAP))
    _show_in_front(record[Role.RADIOMICS], on=is_current and bool(record.radiomics_map))


def _show_in_front(volume: VolumeNode | None, *, on: bool) -> None:
    if volume is None:
        return
    volume_id = volume.GetID()
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if on:
            layers.SetForegroundVolumeID(volume_id)
            layers.SetForegroundOpacity(0.55)
        elif layers.GetForegroundVolumeID() == volume_id:
            layers.SetForegroundVolumeID(None)
