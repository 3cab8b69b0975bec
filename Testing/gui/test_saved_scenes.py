"""What a saved scene holds, and the scenes of earlier releases."""

import shutil
from pathlib import Path

import pytest
import slicer

from ProstAttentionLib.review import Review
from ProstAttentionSlicer.points import placed_points
from support.scene import drawn_in

RELEASED = Path(__file__).parents[1] / "released"


def open_released(window, folder):
    """A batch's DICOM exam in the folder `Doe Jane`, with every kind of reader's work."""
    assert slicer.mrmlScene.ReadFromMRB(shutil.copy(RELEASED / "scene-0.2.0.mrb", folder), True)
    window.settle()


def test_a_scene_of_version_0_2_0_opens_whole(window, tmp_path):
    open_released(window, tmp_path)
    findings = window.result.findings
    assert [(one.id, one.score, one.side, one.review) for one in findings.lesions] == [
        (1, 0.99969, "left", Review("reviewed", 2, 0, "Größe <5; ok", outline_edited=True)),
        (2, 0.98704, "right", Review()),
        (3, None, "right", Review("accepted")),
    ]
    volumes_ml = [findings.gland.volume_ml, *(one.volume_ml for one in findings.lesions)]
    assert volumes_ml == pytest.approx([35.0865, 0.8471, 0.2936, 0.135], abs=1e-3)
    assert findings.lesion(1).adc_mean == pytest.approx(932.5, abs=1)
    assert findings.gland_edited
    ui = window.ui
    assert (ui.psaEdit.text, ui.slider.value, ui.zonesBox.checked) == ("6.5", 0.5, True)
    assert window.rows()[0]["#"] == "1 •"
    assert len(placed_points(window.result.record)) == 1
    assert len(drawn_in(window.views["ProstAttentionT2w"], findings.lesion(1).colour)) > 100
