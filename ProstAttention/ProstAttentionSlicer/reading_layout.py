"""The reading layout: T2w and ADC side by side, then the DWI if there is one, and a 3D view."""

from collections.abc import Sequence

import slicer

from ProstAttentionSlicer import views
from ProstAttentionSlicer.images import VolumeNode

_WITHOUT_DWI, _WITH_DWI = 7301, 7302
_VIEW_GROUP = 73
_THREE_D = (
    '<item><view class="vtkMRMLViewNode" singletontag="1">'
    '<property name="viewlabel" action="default">1</property></view></item>'
)


def view_name(role: str) -> str:
    """Return the layout name of the view for `T2w`, `ADC` or `DWI`."""
    return f"ProstAttention{role}"


def register_layouts() -> None:
    """Make the layouts known, which a saved scene needs before it is opened."""
    manager = slicer.app.layoutManager()
    if manager is None:
        return
    layouts = manager.layoutLogic().GetLayoutNode()
    top = _row(_slice_view("T2w") + _slice_view("ADC"))
    for number, bottom in ((_WITHOUT_DWI, _THREE_D), (_WITH_DWI, _slice_view("DWI") + _THREE_D)):
        if not layouts.IsLayoutDescription(number):
            description = f'<layout type="vertical" split="true">{top}{_row(bottom)}</layout>'
            layouts.AddLayoutDescription(number, description)


def is_active() -> bool:
    """Tell whether the reading layout is on screen."""
    manager = slicer.app.layoutManager()
    return manager is not None and manager.layout in (_WITHOUT_DWI, _WITH_DWI)


def show(
    t2w: VolumeNode, adc: VolumeNode, dwi: VolumeNode | None, centre_lps_mm: Sequence[float]
) -> None:
    """Switch to the layout, with its views linked, aligned to the T2w and windowed."""
    manager = slicer.app.layoutManager()
    if manager is None:
        return
    register_layouts()
    manager.setLayout(_WITH_DWI if dwi else _WITHOUT_DWI)
    # The new views get their size from the event loop, and the zoom depends on it.
    slicer.app.processEvents()
    for role, volume in (("T2w", t2w), ("ADC", adc), ("DWI", dwi)):
        logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(view_name(role))
        if logic is not None:
            logic.GetSliceNode().SetOrientation("Axial")
            logic.GetSliceNode().SetViewGroup(_VIEW_GROUP)
            logic.GetSliceCompositeNode().SetLinkedControl(True)
            logic.GetSliceCompositeNode().SetHotLinkedControl(True)
            views.show_in_view(logic, volume, t2w)
    views.centre_on(centre_lps_mm)
    for volume in filter(None, (t2w, dwi)):
        views.window_anatomy(volume, centre_lps_mm)
    views.window_adc(adc)


def _slice_view(role: str) -> str:
    return (
        f'<item><view class="vtkMRMLSliceNode" singletontag="{view_name(role)}">'
        '<property name="orientation" action="default">Axial</property>'
        f'<property name="viewlabel" action="default">{role}</property>'
        '<property name="viewcolor" action="default">#8C8C8C</property></view></item>'
    )


def _row(items: str) -> str:
    return f'<item splitSize="500"><layout type="horizontal">{items}</layout></item>'
