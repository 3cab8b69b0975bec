"""Which exam is being read. A T2w remembers the volumes that were last selected with it."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ProstAttentionSlicer.scene.record import Record, Role
from ProstAttentionSlicer.scene.volumes import VolumeNode

_MODULE = "ProstAttention"


def node() -> slicer.vtkMRMLScriptedModuleNode:
    """Return the module's parameter node, which holds the selection."""
    logic = ScriptedLoadableModuleLogic()
    logic.moduleName = _MODULE
    return logic.getParameterNode()


def selected(role: Role | str) -> VolumeNode | None:
    """Return the selected `T2w`, `ADC`, `DWI` or other `Series`."""
    holder = slicer.mrmlScene.GetSingletonNode(_MODULE, "vtkMRMLScriptedModuleNode")
    return holder and holder.GetNodeReference(str(role))


def partner(t2w: VolumeNode | None, role: Role) -> VolumeNode | None:
    """Return the volume that goes with a T2w: its result's, or else the one last chosen."""
    record = Record.of(t2w)
    return (record and record[role]) or (t2w and t2w.GetNodeReference(_reference(role)))


def choose(role: Role, volume: VolumeNode | None) -> None:
    """Select one volume, and leave the others as they are."""
    volume_id, t2w = volume.GetID() if volume else None, selected(Role.T2W)
    node().SetNodeReferenceID(role.value, volume_id)
    if t2w is None or role is Role.T2W:
        return
    t2w.SetNodeReferenceID(_reference(role), volume_id)
    # A result's ADC is the one that it was measured on, until the next run.
    if role is not Role.ADC and (record := Record.of(t2w)):
        record[role] = volume


def _reference(role: Role) -> str:
    return f"{_MODULE}{role}"
