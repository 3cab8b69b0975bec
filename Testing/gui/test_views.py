"""The overlays, further series, and whose images are on screen."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from ProstAttentionLib import InputError
from ProstAttentionSlicer.scene.record import Role
from ProstAttentionSlicer.scene.volumes import world_image
from support.dicom_writer import ADC, T2W, save, series
from support.scene import colourful, save_and_reopen


def test_lesions_are_outlines_and_one_key_hides_every_overlay(shown):
    view = shown.views["ProstAttentionADC"]
    shown.reach("lesionTable")
    assert np.ptp(view.pixels()[238:242, 238:242].astype(int), axis=2).max() == 0
    shown.click("fillBox")
    assert np.ptp(view.pixels()[238:242, 238:242].astype(int), axis=2).min() > 0
    shown.press("M")
    before = colourful(view)
    shown.press("H")
    assert colourful(view) == 0
    shown.press("H")
    assert colourful(view) == before


def red_in_the_margin(window):
    margin = window.views["ProstAttentionT2w"].pixels()[:, -90:].astype(int)
    return (margin[..., 0] - margin[..., 1] > 150).sum()


def test_the_heat_map_is_reddest_where_it_is_highest_and_has_a_bar(shown, tmp_path):
    shown.click("heatMapBox")
    assert red_in_the_margin(shown) > 100
    save_and_reopen(tmp_path / "scene.mrb")
    shown.settle()
    table = shown.result.record[Role.PROBABILITY].GetDisplayNode().GetColorNode().GetLookupTable()
    colours = np.array([table.GetTableValue(index) for index in (26, 128, 255)])
    assert colours[-1] == pytest.approx((1, 0, 0, 1), abs=0.01)
    assert (np.diff(colours[:, 1]) < 0).all()
    shown.click("heatMapBox")
    assert red_in_the_margin(shown) == 0


def test_any_series_can_have_a_view_in_its_own_plane(window, phantom, tmp_path):
    sagittal = sitk.Image(phantom.t2w)
    sagittal.SetDirection((0, 0, -1, 1, 0, 0, 0, -1, 0))
    phases = [series(phantom.adc * gain, 12, T2W) for gain in (1, 2)]
    for number, image in enumerate(phases[0] + phases[1], 1):
        image.update({"InstanceNumber": number, "SOPInstanceUID": f"2.25.{number}"})
        image.update({"SeriesInstanceUID": "2.25.999", "SeriesDescription": "dynamic"})
    axial = series(phantom.t2w, 4, T2W) + series(phantom.adc, 7, ADC)
    folder = save(axial + series(sagittal, 3, T2W) + phases[0] + phases[1], tmp_path)
    study = window.logic.open_study(folder, t2w_series=4)
    window.logic.run(study.t2w, study.adc)
    window.settle()

    window.choose("seriesBox", "series 3")
    plane = slicer.util.arrayFromVTKMatrix(
        window.views["ProstAttentionSeries"].node.GetSliceToRAS()
    )
    assert abs(plane[0, 2]) == pytest.approx(1)
    window.choose("seriesBox", "series 12")
    volume = window.background("ProstAttentionSeries")
    first, level = slicer.util.arrayFromVolume(volume).mean(), volume.GetDisplayNode().GetLevel()
    window.ui.phaseBox.value = 2
    assert slicer.util.arrayFromVolume(volume).mean() == pytest.approx(2 * first, rel=0.01)
    assert volume.GetDisplayNode().GetLevel() == level
    window.choose("seriesBox", "None")
    assert "ProstAttentionSeries" not in window.views
    assert len(window.offered("adcSelector")) == 2
    with pytest.raises(InputError, match="no series 99"):
        window.logic.show_series(99)


def test_returning_to_an_exam_brings_back_its_dwi_also_for_the_report(window, study):
    window.click("openStudyButton", study)
    t2w, dwi = map(window.logic.selected, ("T2w", "DWI"))
    window.click("simulateButton")
    assert window.logic.selected("DWI") is None
    window.pick("t2wSelector", t2w)
    assert window.background("ProstAttentionDWI") is dwi
    window.run()
    for_report = window.result.to_result().exam.read_dwi()
    assert for_report.image.GetSize() == world_image(dwi).GetSize()
    assert for_report.name.startswith("DWI b=")


def test_nodes_are_filed_under_the_patient_who_is_named_on_screen_only(window, study, tmp_path):
    window.click("openStudyButton", study)
    window.run()
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    (item,) = {
        tree.GetItemParent(tree.GetItemByDataNode(one)) for one in window.result.record.nodes
    }
    assert [tree.GetItemLevel(one) for one in (tree.GetItemParent(item), item)] == [
        "Patient",
        "Study",
    ]
    assert window.ui.t2wSelector.currentText.startswith("Müller Jörg, 2024-01-31: T2w")
    slicer.mrmlScene.Commit(str(tmp_path / "scene.mrml"))
    for trace in ("Müller", "0042-PRIVATE", "2024-01-31"):
        assert trace not in (tmp_path / "scene.mrml").read_text()


def test_the_device_outlasts_the_scene(window):
    window.choose("deviceBox", "CPU")
    slicer.mrmlScene.Clear()
    window.settle()
    assert window.ui.deviceBox.currentText == "CPU"
