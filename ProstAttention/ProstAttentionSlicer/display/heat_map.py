"""The heat map's colours, from pale yellow to full red, and its colour bar."""

from __future__ import annotations

import numpy as np
import slicer
from slicer.i18n import tr as _

from ProstAttentionSlicer.scene.volumes import VolumeNode

_TABLE = "ProstAttention heat map colours"
_FROM_PERCENT = 10
_RGB_AT = {0.0: (1, 1, 0.6), 0.5: (1, 0.65, 0), 1.0: (1, 0, 0)}
_STEPS = 256


def style_heat_map(volume: VolumeNode) -> None:
    """Colour a volume of percentages. Its bar appears in the views that show it."""
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID(_colours().GetID())
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 100)
    display.SetThreshold(_FROM_PERCENT, 100)
    display.SetApplyThreshold(True)
    bar = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
    bar.SetTitleText(_("Heat map, %"))
    bar.SetLabelFormat("%.0f")
    bar.SetNumberOfLabels(3)
    bar.SetVisibility3D(False)


def colour_bar(volume: VolumeNode) -> slicer.vtkMRMLDisplayNode | None:
    """Return a volume's colour bar. A heat map of version 0.2.0 or earlier has none."""
    return slicer.modules.colors.logic().GetColorLegendDisplayNode(volume)


def _colours() -> slicer.vtkMRMLColorTableNode:
    table = slicer.mrmlScene.GetFirstNodeByName(_TABLE)
    if table is None:
        table = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", _TABLE)
        with slicer.util.NodeModify(table):
            table.SetTypeToUser()
            table.SetHideFromEditors(False)
            table.SetNumberOfColors(_STEPS)
            table.GetLookupTable().SetTableRange(0, _STEPS - 1)
            shares, channels = np.linspace(0, 1, _STEPS), zip(*_RGB_AT.values(), strict=True)
            ramps = [np.interp(shares, list(_RGB_AT), channel) for channel in channels]
            for index, rgb in enumerate(np.transpose(ramps).tolist()):
                table.SetColor(index, str(index), *rgb, 1)
    return table
