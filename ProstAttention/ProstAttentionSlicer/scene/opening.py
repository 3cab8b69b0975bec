"""Puts a scene in order once it has been opened or imported, whether or not the panel exists."""

import slicer

from ProstAttentionSlicer.display import appearance as display
from ProstAttentionSlicer.display import reading_layout
from ProstAttentionSlicer.logic import ProstAttentionLogic
from ProstAttentionSlicer.scene.earlier_scenes import upgrade_scene
from ProstAttentionSlicer.scene.record import Record


def watch_scene() -> None:
    """Attend to the scene as it is, and after every import."""
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _attend)
    _attend()


def _attend(*_event: object) -> None:
    upgrade_scene()
    reading_layout.restore()
    if Record.all():
        display.show_only(Record.of(ProstAttentionLogic().selected("T2w")))
