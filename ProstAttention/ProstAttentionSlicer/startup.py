"""What the module adds to Slicer when it is loaded, whether or not its panel is ever opened."""

from pathlib import Path

import slicer

from ProstAttentionSlicer.display import appearance as display
from ProstAttentionSlicer.display import reading_layout
from ProstAttentionSlicer.logic import ProstAttentionLogic
from ProstAttentionSlicer.scene.earlier_scenes import upgrade_scene
from ProstAttentionSlicer.scene.record import Record

_RESOURCES = Path(__file__).parents[1] / "Resources"


def load_terminology() -> None:
    """Teach Slicer the codes for the prostate's zones and for a lesion, which it lacks."""
    file = _RESOURCES / "Terminology/ProstAttention.term.json"
    slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(file))


def watch_scene() -> None:
    """Attend to the scene as it is, and after every import."""
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _attend)
    _attend()


def _attend(*_event: object) -> None:
    upgrade_scene()
    reading_layout.restore()
    if Record.all():
        display.show_only(Record.of(ProstAttentionLogic().selected("T2w")))
