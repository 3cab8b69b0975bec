"""Writes label images into segmentation nodes, and reads their segments back."""

from __future__ import annotations

import zlib
from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from ProstAttentionLib.imaging.geometry import Grid, trimmed
from ProstAttentionLib.results.segments import Segment
from ProstAttentionSlicer.scene.volumes import (
    VolumeNode,
    follow,
    from_world,
    to_world,
    voxels_of,
    world_image,
)

_LABELMAP = "Binary labelmap"
_SHAPE_TAG = "ProstAttention.Shape"


def add_segmentation(name: str, t2w: VolumeNode) -> slicer.vtkMRMLSegmentationNode:
    """Add an empty segmentation that is edited on a T2w's voxels."""
    unique = slicer.mrmlScene.GenerateUniqueName(name)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", unique)
    node.CreateDefaultDisplayNodes()
    follow(node, t2w)
    # Slicer's own way to take it from the volume cuts an oblique one that lies under a warp.
    converter = slicer.vtkSegmentationConverter
    node.GetSegmentation().SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(),
        converter.SerializeImageGeometry(from_world(world_image(t2w), node)),
    )
    return node


def add_segments(
    node: slicer.vtkMRMLSegmentationNode, labels: sitk.Image, segments: Mapping[int, Segment]
) -> None:
    """Add one segment for each label value, all sharing one small labelmap."""
    box = trimmed(labels)
    if box is None or not segments:
        return
    values = sitk.GetArrayFromImage(box)
    values[~np.isin(values, list(segments))] = 0
    # Without a blank border, the surface would be left open where a segment meets the box.
    shared = from_world(sitk.ConstantPad(Grid.of(box).image(values), (1, 1, 1), (1, 1, 1)), node)
    with slicer.util.NodeModify(node):
        for value, description in segments.items():
            segment = slicer.vtkSegment()
            segment.SetLabelValue(value)
            segment.AddRepresentation(_LABELMAP, shared)
            describe(segment, description)
            segment.SetTag(_SHAPE_TAG, _shape(segment))
            node.GetSegmentation().AddSegment(segment, description.id)


def describe(segment: slicer.vtkSegment, description: Segment) -> None:
    """Name, colour and code a segment."""
    segment.SetName(description.full_name)
    segment.SetColor([channel / 255 for channel in description.colour])
    segment.SetTag("TerminologyEntry", description.terminology_entry)


def segment_ids(node: slicer.vtkMRMLSegmentationNode | None) -> list[str]:
    """List a node's segments."""
    return list(node.GetSegmentation().GetSegmentIDs()) if node else []


def read_segment(node: slicer.vtkMRMLSegmentationNode | None, segment_id: str) -> sitk.Image | None:
    """Return the box around a segment, in the world, or None if it is absent or empty."""
    segment = node.GetSegmentation().GetSegment(segment_id) if node else None
    labelmap = _labelmap(segment)
    if segment is None or labelmap is None:
        return None
    return trimmed(to_world(labelmap, node) == segment.GetLabelValue())


def read_labels(
    node: slicer.vtkMRMLSegmentationNode | None, ids: Mapping[int, str], grid: Grid
) -> sitk.Image:
    """Return a label image with each value where the segment of that ID is."""
    labels = np.zeros(grid.size[::-1], np.uint8)
    for value, segment_id in ids.items():
        if (mask := read_segment(node, segment_id)) is not None:
            part = grid.around(Grid.of(mask).corners_of())
            labels[grid.spans(part)[::-1]][part.labels(mask) > 0] = value
    return grid.image(labels)


def is_edited(node: slicer.vtkMRMLSegmentationNode, segment_id: str) -> bool:
    """Tell whether a segment's shape differs from the one it was added with."""
    segment = node.GetSegmentation().GetSegment(segment_id)
    return segment is None or tag_of(segment, _SHAPE_TAG) != _shape(segment)


def take_as_unedited(node: slicer.vtkMRMLSegmentationNode, segment_id: str) -> None:
    """Make a segment's present shape the one that later ones are compared with."""
    segment = node.GetSegmentation().GetSegment(segment_id)
    segment.SetTag(_SHAPE_TAG, _shape(segment))


def take_as_edited(node: slicer.vtkMRMLSegmentationNode, segment_id: str) -> None:
    """Mark a segment that a reader had changed before it was stored."""
    node.GetSegmentation().GetSegment(segment_id).SetTag(_SHAPE_TAG, "edited")


def is_visible(node: slicer.vtkMRMLSegmentationNode, segment_id: str) -> bool:
    """Tell whether a segment's own visibility is on."""
    return bool(node.GetDisplayNode().GetSegmentVisibility(segment_id))


def tag_of(segment: slicer.vtkSegment, name: str) -> str:
    """Return a segment's tag, or an empty string."""
    value = vtk.reference("")
    segment.GetTag(name, value)
    return str(value)


def change_stamp(node: slicer.vtkMRMLSegmentationNode | None) -> tuple[tuple[str, int], ...]:
    """Return a value that changes whenever any segment's voxels may have."""
    if node is None:
        return ()
    ids, segmentation = segment_ids(node), node.GetSegmentation()
    labelmaps = (segmentation.GetSegment(one).GetRepresentation(_LABELMAP) for one in ids)
    return tuple(zip(ids, (one.GetMTime() if one else 0 for one in labelmaps), strict=True))


def _labelmap(segment: slicer.vtkSegment | None) -> slicer.vtkOrientedImageData | None:
    labelmap = segment.GetRepresentation(_LABELMAP) if segment else None
    usable = labelmap and not labelmap.IsEmpty() and labelmap.GetPointData().GetScalars()
    return labelmap if usable else None


def _shape(segment: slicer.vtkSegment) -> str:
    """Digest a segment's voxels in a way that saving, cropping and transforms leave unchanged."""
    labelmap = _labelmap(segment)
    inside = (
        np.zeros(0, bool) if labelmap is None else voxels_of(labelmap) == segment.GetLabelValue()
    )
    if not inside.any():
        return "empty"
    voxels = np.column_stack(np.unravel_index(np.flatnonzero(inside), inside.shape))
    return str(zlib.crc32((voxels - voxels.min(axis=0)).astype("<i4").tobytes()))
