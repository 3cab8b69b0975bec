"""The reading layout: T2w and ADC side by side, then the DWI if there is one, and a 3D view."""

from collections.abc import Sequence

import slicer
import vtk

from ProstAttentionSlicer.display import views
from ProstAttentionSlicer.scene.volumes import VolumeNode

_WITHOUT_DWI, _WITH_DWI = 7301, 7302
_VIEW_GROUP = 73
_ROLES = ("T2w", "ADC", "DWI")
_LAYOUT_KEY = "ProstAttention.Layout"
_THREE_D = (
    '<item><view class="vtkMRMLViewNode" singletontag="1">'
    '<property name="viewlabel" action="default">1</property></view></item>'
)


def view_name(role: str) -> str:
    """Return the layout name of the view for `T2w`, `ADC` or `DWI`."""
    return f"ProstAttention{role}"


def register_layouts() -> None:
    """Make the layouts known, now or as soon as the main window adds the scene's layout node."""
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, _on_node_added)
    for layouts in slicer.util.getNodesByClass("vtkMRMLLayoutNode"):
        _add_to(layouts)


@vtk.calldata_type(vtk.VTK_OBJECT)  # type: ignore[untyped-decorator]
def _on_node_added(_scene: object, _event: object, node: slicer.vtkMRMLNode) -> None:
    if node.IsA("vtkMRMLLayoutNode"):
        _add_to(node)


def _add_to(layouts: slicer.vtkMRMLLayoutNode) -> None:
    top = _row(_slice_view("T2w") + _slice_view("ADC"))
    for number, bottom in ((_WITHOUT_DWI, _THREE_D), (_WITH_DWI, _slice_view("DWI") + _THREE_D)):
        description = f'<layout type="vertical" split="true">{top}{_row(bottom)}</layout>'
        layouts.AddLayoutDescription(number, description)
    layouts.AddObserver(vtk.vtkCommand.ModifiedEvent, _keep_out_of_saved_scenes)


def _keep_out_of_saved_scenes(layouts: slicer.vtkMRMLLayoutNode, _event: object = None) -> None:
    """Note our layout on our view. A Slicer without it would open the scene with no views."""
    number = layouts.GetViewArrangement()
    is_ours = number in (_WITHOUT_DWI, _WITH_DWI)
    layouts.SetSaveWithScene(not is_ours)
    if (layers := _layers("T2w")) is not None:
        layers.SetAttribute(_LAYOUT_KEY, str(number) if is_ours else None)


def restore() -> None:
    """Return to the layout if the scene that has just been opened was saved in it."""
    manager, layers = slicer.app.layoutManager(), _layers("T2w")
    if manager is not None and layers is not None and layers.GetAttribute(_LAYOUT_KEY):
        manager.setLayout(int(layers.GetAttribute(_LAYOUT_KEY)))
    _hold_views()


def _hold_views() -> None:
    """Keep volumes that are loaded later out of views that show an exam, and its outlines."""
    t2w = _layers("T2w")
    for layers in filter(None, map(_layers, _ROLES)):
        layers.SetDoPropagateVolumeSelection(t2w is None or not t2w.GetBackgroundVolumeID())


def _layers(role: str) -> slicer.vtkMRMLSliceCompositeNode | None:
    return slicer.mrmlScene.GetSingletonNode(view_name(role), "vtkMRMLSliceCompositeNode")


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
    manager.setLayout(_WITH_DWI if dwi else _WITHOUT_DWI)
    # The new views get their size from the event loop, and the zoom depends on it.
    slicer.app.processEvents()
    ours = dict(zip(map(view_name, _ROLES), (t2w, adc, dwi), strict=True))
    for logic in views.slice_logics():
        view = logic.GetSliceNode()
        if view.GetLayoutName() in ours:
            view.SetOrientation("Axial")
            view.SetViewGroup(_VIEW_GROUP)
            logic.GetSliceCompositeNode().SetLinkedControl(True)
            logic.GetSliceCompositeNode().SetHotLinkedControl(True)
        # The other layouts' views would otherwise keep the last patient under these outlines.
        views.show_in_view(logic, ours.get(view.GetLayoutName(), t2w), t2w)
    _hold_views()
    _keep_out_of_saved_scenes(manager.layoutLogic().GetLayoutNode())
    views.centre_on(centre_lps_mm)
    for volume in filter(None, (t2w, dwi)):
        views.window_anatomy(volume, centre_lps_mm)
    views.window_adc(adc)


def replace_in_view(role: str, old: VolumeNode, new: VolumeNode | None) -> bool:
    """Swap the volume in the view for `ADC` or `DWI` if it is `old`, and tell whether it was."""
    layers = _layers(role)
    if layers is None or layers.GetBackgroundVolumeID() != old.GetID():
        return False
    layers.SetBackgroundVolumeID(new.GetID() if new else None)
    return True


def _slice_view(role: str) -> str:
    return (
        f'<item><view class="vtkMRMLSliceNode" singletontag="{view_name(role)}">'
        '<property name="orientation" action="default">Axial</property>'
        f'<property name="viewlabel" action="default">{role}</property>'
        '<property name="viewcolor" action="default">#8C8C8C</property></view></item>'
    )


def _row(items: str) -> str:
    return f'<item splitSize="500"><layout type="horizontal">{items}</layout></item>'
