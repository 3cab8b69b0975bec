"""Transforms, deletion, closing, saving, and use without a window."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation

from ProstAttentionLib import save_result
from ProstAttentionLib.imaging.gleason import GLAND_COLOUR
from ProstAttentionLib.results.review import Review
from ProstAttentionLib.results.segments import pirads_colour
from support.images import array, moved
from support.scene import (
    centre_of,
    drawn_in,
    load,
    put_under,
    save_and_reopen,
    translation,
    visible_segments,
)

ROOT = Path(__file__).parents[2]


def ras(point):
    return np.array(point) * (-1, -1, 1)


def test_each_volumes_own_transform_is_honoured(window, phantom, result, tmp_path):
    matrix = translation((30, -40, 100))
    matrix[:3, :3] = Rotation.from_euler("z", 15, degrees=True).as_matrix()
    t2w, adc = (
        load(phantom.t2w, tmp_path, "t2w"),
        load(moved(phantom.adc, offset_mm=(0, 0, 300)), tmp_path, "adc"),
    )
    outer = put_under(t2w, matrix)
    put_under(adc, translation((0, 0, -300))).SetAndObserveTransformNodeID(outer.GetID())
    window.run()
    lesion, plain = window.result.findings.lesion(1), result.findings.lesion(1)
    expected = (matrix @ (*ras(plain.centroid_lps_mm), 1))[:3]
    assert lesion.score == pytest.approx(plain.score, abs=2e-3)
    assert ras(lesion.centroid_lps_mm) == pytest.approx(expected, abs=0.1)
    assert window.result.lesions_node.GetSegmentCenterRAS("lesion-1") == pytest.approx(
        expected, abs=2
    )

    slicer.util.updateTransformMatrixFromArray(outer, translation((5, 5, 5)))
    window.click_row(0)
    assert centre_of(window.views["Red"]) == pytest.approx(ras(plain.target_lps_mm) + 5, abs=0.8)
    assert not window.result.findings.has_readers_work


def test_a_non_linear_transform_is_honoured(window, phantom, result, tmp_path):
    corners = np.array(np.meshgrid(*[(-100, 100)] * 3)).reshape(3, -1).T
    warp, ends = vtk.vtkThinPlateSplineTransform(), (vtk.vtkPoints(), vtk.vtkPoints())
    for corner in corners:
        ends[0].InsertNextPoint(corner)
        ends[1].InsertNextPoint(corner + np.array((12, 0, 0)))
    warp.SetSourceLandmarks(ends[0])
    warp.SetTargetLandmarks(ends[1])
    warp.SetBasisToR()
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformFromParent(warp)
    for name in ("t2w", "adc"):
        load(getattr(phantom, name), tmp_path, name).SetAndObserveTransformNodeID(transform.GetID())
    window.run()
    expected = ras(result.findings.lesion(1).centroid_lps_mm) - (12, 0, 0)
    assert window.result.lesions_node.GetSegmentCenterRAS("lesion-1") == pytest.approx(
        expected, abs=2
    )


def test_a_saved_scene_reopens_with_its_result_slider_and_review(analysed, tmp_path):
    analysed.ui.slider.value = 0.25
    analysed.result.review(1, verdict="accepted", pirads=4, note='a; b: "c" <d> 100% ü\\n')
    analysed.type_into("psaEdit", "6.5")
    before = analysed.result.findings
    save_and_reopen(tmp_path / "scene.mrb")
    analysed.settle()
    after = analysed.result.findings
    assert (after.operating_point, after.psa, after.gland) == (
        before.operating_point,
        6.5,
        before.gland,
    )
    assert [(one.id, one.review, one.volume_ml) for one in after.lesions] == [
        (one.id, one.review, one.volume_ml) for one in before.lesions
    ]
    assert (analysed.ui.slider.value, analysed.ui.noteEdit.text) == (
        0.25,
        before.lesion(1).review.note,
    )
    analysed.ui.slider.value = analysed.ui.slider.maximum
    assert len(visible_segments(analysed.result.lesions_node)) == len(before.lesions)
    analysed.click("layoutButton")
    assert len(drawn_in(analysed.views["ProstAttentionT2w"], GLAND_COLOUR)) > 300


def test_a_scene_of_format_1_opens(window, tmp_path):
    assert slicer.mrmlScene.ReadFromMRB(
        shutil.copy(ROOT / "Testing/released/scene-1.mrb", tmp_path), True
    )
    window.settle()
    assert window.result.findings.lesion(1).review == Review("accepted", 4, 2, "Größe <5; ok")
    assert (window.rows()[0]["Sector"][:4], window.ui.slider.value) == ("left", 0.5)


def test_closing_the_scene_during_a_run_stops_it_and_the_module_works_on(analysed):
    analysed.click("runButton")
    slicer.mrmlScene.Clear()
    analysed.settle()
    assert (analysed.rows(), analysed.ui.runButton.enabled, analysed.ui.cancelButton.visible) == (
        [],
        False,
        False,
    )
    analysed.click("simulateButton")
    analysed.run()
    assert analysed.rows()


@pytest.mark.parametrize("role", ["T2w", "ADC", "Gland", "Lesions", "Maps", "Probability"])
def test_deleting_any_node_does_no_harm(shown, role):
    slicer.mrmlScene.RemoveNode(shown.result.record.node.GetNodeReference(role))
    shown.settle()
    assert bool(shown.rows()) == (role not in ("T2w", "Lesions"))
    if shown.rows():
        shown.ui.slider.value = 0.5
        shown.click("heatMapBox")
        shown.click_row(0)
    if role not in ("T2w", "ADC"):
        shown.run()
        assert shown.rows()
        assert len(drawn_in(shown.views["ProstAttentionT2w"], GLAND_COLOUR)) > 300


def test_deleting_a_volume_during_the_run_is_an_error(window):
    window.click("simulateButton")
    window.click("runButton")
    slicer.mrmlScene.RemoveNode(window.logic.selected("ADC"))
    window.wait_until_idle()
    assert "removed" in window.ui.errorLabel.text


def test_only_the_selected_exams_outlines_are_drawn(shown):
    first, t2w = shown.result, shown.logic.selected("T2w")
    shown.click("simulateButton")
    assert len(drawn_in(shown.views["ProstAttentionT2w"], GLAND_COLOUR)) == 0
    assert shown.rows() == []
    shown.pick("t2wSelector", t2w)
    assert shown.logic.selected("ADC") is first.record.node.GetNodeReference("ADC")
    assert shown.rows()
    assert len(drawn_in(shown.views["ProstAttentionT2w"], GLAND_COLOUR)) > 300


@pytest.mark.usefixtures("window")
def test_slicer_reads_the_segmentation_and_targets_that_run_writes(phantom, result, tmp_path):
    save_result(result, tmp_path, ["targets"])
    t2w = load(phantom.t2w, tmp_path, "t2w")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(
        str(tmp_path / "segmentation.seg.nrrd")
    )
    for segment_id, expected in (
        ("gland", array(result.gland)),
        ("lesion-1", array(result.candidates) == 1),
    ):
        assert np.array_equal(
            slicer.util.arrayFromSegmentBinaryLabelmap(node, segment_id, t2w), expected
        )
    segment, lesion = node.GetSegmentation().GetSegment("lesion-1"), result.findings.lesion(1)
    assert np.array(segment.GetColor()) * 255 == pytest.approx(pirads_colour(lesion), abs=0.1)
    entry = slicer.vtkSlicerTerminologyEntry()
    assert slicer.modules.terminologies.logic().DeserializeTerminologyEntry(
        segment.GetTerminology(), entry
    )
    assert entry.GetTypeObject().GetCodeMeaning() == "Lesion"
    targets = slicer.mrmlScene.GetNodeByID(
        slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "targets.mrk.json"))
    )
    assert list(targets.GetNthControlPointPosition(0)) == pytest.approx(ras(lesion.target_lps_mm))


def test_the_manuals_console_example_runs_without_a_main_window(
    window, study, tmp_path, monkeypatch
):
    monkeypatch.setattr(window.application, "_layout_manager", None)
    manual = (ROOT / "docs/scripting.md").read_text()
    example = "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[:2])
    exec(example.replace("/data/study", str(study)).replace("/data/out", str(tmp_path)), {})
    assert {"report.html", "seg.dcm", "result.json"} <= {path.name for path in tmp_path.iterdir()}


def test_the_adcs_shift_turns_with_both_volumes_and_ends_if_the_user_moves_the_adc(
    window, phantom, tmp_path
):
    t2w, adc = (
        load(phantom.t2w, tmp_path, "t2w"),
        load(moved(phantom.adc, offset_mm=(3, 0, 0)), tmp_path, "adc"),
    )
    both = put_under(t2w, np.eye(4))
    own = put_under(adc, np.eye(4))
    own.SetAndObserveTransformNodeID(both.GetID())
    window.run()
    assert "The ADC was moved" in window.ui.modelLabel.text
    before = window.result.findings
    assert before.adc_shift_lps_mm == pytest.approx((-3, 0, 0), abs=0.6)
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    slicer.util.updateTransformMatrixFromArray(both, turn)
    assert window.result.findings.lesion(1).adc_mean == pytest.approx(
        before.lesion(1).adc_mean, abs=2
    )
    slicer.util.updateTransformMatrixFromArray(own, translation((3, 0, 0)))
    assert window.result.findings.adc_shift_lps_mm == (0, 0, 0)
    assert window.result.findings.lesion(1).adc_mean == pytest.approx(
        before.lesion(1).adc_mean, rel=0.03
    )
