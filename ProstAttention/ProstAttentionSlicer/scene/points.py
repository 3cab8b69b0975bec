"""Points that a reader places to ask for a second opinion. They are no lesions, nor exported."""

# The Markups classes may not have been loaded yet when Slicer imports this.
from __future__ import annotations

import slicer

from ProstAttentionSlicer.scene.hierarchy import file_exam
from ProstAttentionSlicer.scene.record import Record, Role
from ProstAttentionSlicer.scene.volumes import flipped, follow


def points_node(record: Record) -> slicer.vtkMRMLMarkupsFiducialNode:
    """Return a result's point list, adding it if need be."""
    if record[Role.POINTS] is None:
        name = slicer.mrmlScene.GenerateUniqueName("ProstAttention points")
        node = record[Role.POINTS] = slicer.mrmlScene.AddNewNodeByClass(
            "vtkMRMLMarkupsFiducialNode", name
        )
        node.CreateDefaultDisplayNodes()
        node.SetControlPointLabelFormat("P%d")
        follow(node, record[Role.T2W])
        file_exam(record[Role.T2W], [node])
    return record[Role.POINTS]


def start_placing(record: Record) -> None:
    """Let the next click in a view place one point."""
    application = slicer.app.applicationLogic()
    selection, interaction = application.GetSelectionNode(), application.GetInteractionNode()
    selection.SetReferenceActivePlaceNodeClassName("vtkMRMLMarkupsFiducialNode")
    selection.SetActivePlaceNodeID(points_node(record).GetID())
    interaction.SetPlaceModePersistence(0)
    interaction.SetCurrentInteractionMode(interaction.Place)


def placed_points(record: Record) -> list[tuple[str, tuple[float, ...]]]:
    """Return each point's label and its position in LPS, without the one under the cursor."""
    node = record[Role.POINTS]
    return [
        (
            node.GetNthControlPointLabel(index),
            tuple(flipped(node.GetNthControlPointPositionWorld(index))),
        )
        for index in range(node.GetNumberOfControlPoints() if node else 0)
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
