"""The reading layout: the T2w, ADC, DWI and another series, and a 3D view if there is room."""

from collections.abc import Mapping, Sequence

import slicer
import vtk

from ProstAttentionSlicer.display import views
from ProstAttentionSlicer.scene.volumes import VolumeNode

USUAL_LAYOUT = 7302
_LAYOUTS = {
    7301: ("T2w", "ADC"),
    USUAL_LAYOUT: ("T2w", "ADC", "DWI"),
    7303: ("T2w", "ADC", "DWI", "Series"),
    7304: ("T2w", "ADC", "Series"),
    7305: ("T2w",),
    7306: ("T2w", "DWI"),
    7307: ("T2w", "Series"),
    7308: ("T2w", "DWI", "Series"),
    7309: ("T2w", "PriorT2w", "ADC", "PriorADC"),
    7310: ("T2w", "PriorT2w"),
}
_VIEW_GROUP = 73
ROLES = ("T2w", "ADC", "DWI", "Series")
_PRIOR_LABELS = {"PriorT2w": "Prior T2w", "PriorADC": "Prior ADC"}
_VIEWS = (*ROLES, *_PRIOR_LABELS)
_LAYOUT_KEY = "ProstAttention.Layout"
_THREE_D = (
    '<item><view class="vtkMRMLViewNode" singletontag="1">'
    '<property name="viewlabel" action="default">1</property></view></item>'
)


def view_name(role: str) -> str:
    """Return the layout name of the view for a role."""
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
    for number, roles in _LAYOUTS.items():
        items = [*map(_slice_view, roles), _THREE_D][:4]
        rows = "".join(_row("".join(row)) for row in (items[:2], items[2:]) if row)
        description = f'<layout type="vertical" split="true">{rows}</layout>'
        layouts.AddLayoutDescription(number, description)
    layouts.AddObserver(vtk.vtkCommand.ModifiedEvent, _keep_out_of_saved_scenes)


def _keep_out_of_saved_scenes(layouts: slicer.vtkMRMLLayoutNode, _event: object = None) -> None:
    """Note our layout on our view. A Slicer without it would open the scene with no views."""
    number = layouts.GetViewArrangement()
    is_ours = number in _LAYOUTS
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
    for layers in filter(None, map(_layers, _VIEWS)):
        layers.SetDoPropagateVolumeSelection(t2w is None or not t2w.GetBackgroundVolumeID())


def _layers(role: str) -> slicer.vtkMRMLSliceCompositeNode | None:
    return slicer.mrmlScene.GetSingletonNode(view_name(role), "vtkMRMLSliceCompositeNode")


def is_active() -> bool:
    """Tell whether the reading layout is on screen."""
    manager = slicer.app.layoutManager()
    return manager is not None and manager.layout in _LAYOUTS


def is_showing(t2w: VolumeNode | None) -> bool:
    """Tell whether the layout's first view holds a T2w."""
    layers = _layers("T2w")
    return bool(t2w and layers and layers.GetBackgroundVolumeID() == t2w.GetID())


def show(volumes: Mapping[str, VolumeNode], centre_lps_mm: Sequence[float]) -> None:
    """Switch to the layout, with its views linked, aligned to the T2w and windowed."""
    manager = slicer.app.layoutManager()
    if manager is None:
        return
    t2w = volumes["T2w"]
    manager.setLayout(next(key for key, roles in _LAYOUTS.items() if set(roles) == set(volumes)))
    if layers := _layers("T2w"):
        layers.SetBackgroundVolumeID(t2w.GetID())
    # The new views get their size from the event loop, and the zoom depends on it.
    slicer.app.processEvents()
    ours = {view_name(role): volumes.get(role) for role in _VIEWS}
    for logic in views.slice_logics():
        view = logic.GetSliceNode()
        if view.GetLayoutName() in ours:
            view.SetOrientation("Axial")
            view.SetViewGroup(_VIEW_GROUP)
            logic.GetSliceCompositeNode().SetLinkedControl(True)
            logic.GetSliceCompositeNode().SetHotLinkedControl(True)
        # The other layouts' views would otherwise keep the last patient under these outlines.
        volume, plane = ours.get(view.GetLayoutName(), t2w), t2w
        if volume is not None and view.GetLayoutName() == view_name("Series"):
            view.SetOrientation(views.acquired_orientation(plane := volume))
        views.show_in_view(logic, volume, plane)
    _hold_views()
    _keep_out_of_saved_scenes(manager.layoutLogic().GetLayoutNode())
    views.centre_on(centre_lps_mm)
    for role, volume in volumes.items():
        views.window(volume, centre_lps_mm, role.removeprefix("Prior"))


def replace_in_view(role: str, old: VolumeNode, new: VolumeNode | None) -> bool:
    """Swap the volume in the view for `ADC` or `DWI` if it is `old`, and tell whether it was."""
    layers = _layers(role)
    if layers is None or layers.GetBackgroundVolumeID() != old.GetID():
        return False
    layers.SetBackgroundVolumeID(new.GetID() if new else None)
    return True


def _slice_view(role: str) -> str:
    label, colour = _PRIOR_LABELS.get(role, role), "#C98A2B" if role in _PRIOR_LABELS else "#8C8C8C"
    return (
        f'<item><view class="vtkMRMLSliceNode" singletontag="{view_name(role)}">'
        '<property name="orientation" action="default">Axial</property>'
        f'<property name="viewlabel" action="default">{label}</property>'
        f'<property name="viewcolor" action="default">{colour}</property></view></item>'
    )


def _row(items: str) -> str:
    return f'<item splitSize="500"><layout type="horizontal">{items}</layout></item>'
