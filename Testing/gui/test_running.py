import json
import os
import shutil
import signal

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from ProstAttentionLib import InputError
from ProstAttentionLib.imaging.gleason import GLAND_COLOUR
from ProstAttentionLib.model.folder import BUNDLED_MODEL
from ProstAttentionLib.results.wording import MISSING, lesion_cells
from support.images import mirrored
from support.scene import centre_of, drawn_in, load, load_file, visible_segments


def test_the_empty_panel_says_research_use_and_cannot_run(window):
    assert window.ui.noticeLabel.text == "Research use only"
    assert not window.ui.runButton.enabled
    assert not window.ui.pages.isTabEnabled(2)


def test_run_shows_the_same_findings_as_the_core(analysed, result):
    findings, (row, *_) = analysed.result.findings, analysed.rows()
    first = result.findings.lesions[0]
    assert findings.gland.volume_ml == pytest.approx(result.findings.gland.volume_ml, rel=1e-3)
    cells = lesion_cells(first, result.findings)
    assert row.pop("Sector").startswith(f"left {first.level} {first.sector}")
    assert list(row.values()) == [
        "1",
        *(cells[name] for name in ("diameter", "score", "gleason")),
        *[MISSING] * 2,
    ]
    assert "simulated" in analysed.ui.warningLabel.text
    assert "* Unvalidated estimate" in analysed.ui.legendLabel.text
    assert "on the CPU" in analysed.ui.modelLabel.text


def test_the_gland_is_an_outline_and_lesions_show_in_slices_and_in_3d(analysed):
    slices, three_d = analysed.views["ProstAttentionT2w"], analysed.views["1"]
    outline = drawn_in(slices, GLAND_COLOUR)
    assert len(outline) > 300
    assert np.ptp(slices.pixels()[tuple(outline.mean(axis=0).astype(int))].astype(int)) < 5
    assert len(drawn_in(slices, analysed.result.findings.lesion(1).colour)) > 100
    with_lesions = three_d.pixels()
    analysed.result.set_operating_point(threshold=1.0)
    assert (three_d.pixels() != with_lesions).any(axis=2).sum() > 500


@pytest.mark.parametrize("side", ["left", "right"])
def test_left_and_right_survive_from_file_to_table_to_view(window, phantom, tmp_path, side):
    for name, image in (("t2w", phantom.t2w), ("adc", phantom.adc)):
        load(image if side == "left" else mirrored(image), tmp_path, name)
    window.run()
    window.click_row(0)
    axial, lesion = window.views["Red"], window.result.findings.lesion(1)
    assert window.rows()[0]["Sector"].startswith(side)
    assert (centre_of(axial)[0] < 0) == (side == "left")
    drawn = drawn_in(axial, lesion.colour)
    drawn = drawn[np.abs(drawn - 240).max(axis=1) < 60]
    assert drawn.mean(axis=0) == pytest.approx((240, 240), abs=15)
    # Seen from the feet, the patient's left is on the right of the screen.
    to_the_right = drawn[:, 1].mean() > drawn_in(axial, GLAND_COLOUR)[:, 1].mean()
    assert to_the_right == (side == "left")
    assert axial.pixels()[235:245, 235:245].mean() < 130


def test_the_slider_filters_table_and_segments_without_the_network(shown, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", None)
    shown.ui.slider.value = shown.ui.slider.maximum
    everything = shown.result.findings.lesions
    assert len(shown.rows()) == len(visible_segments(shown.result.lesions_node)) == len(everything)
    lenient = shown.ui.accuracyLabel.text
    shown.result.set_operating_point(threshold=everything[0].score)
    shown.settle()
    findings = shown.result.findings
    assert [row["#"] for row in shown.rows()] == [str(lesion.id) for lesion in findings.shown]
    assert len(visible_segments(shown.result.lesions_node)) == len(findings.shown) < len(everything)
    assert lenient != shown.ui.accuracyLabel.text
    assert not shown.ui.accuracyLabel.visible
    shown.click("accuracyButton")
    assert shown.ui.accuracyLabel.visible
    assert f"of {findings.calibration.lesions} lesions" in shown.ui.accuracyLabel.text
    shown.click("accuracyButton")


def test_an_empty_table_does_not_read_as_healthy(shown):
    shown.result.set_operating_point(threshold=1.0)
    shown.settle()
    shown.reach("emptyLabel")
    assert shown.rows() == []
    assert shown.ui.emptyLabel.visible
    assert shown.ui.emptyLabel.text == "No candidate at this setting; this does not exclude cancer"


def test_clicking_a_row_centres_every_view(shown):
    shown.ui.slider.value = shown.ui.slider.maximum
    shown.click_row(1)
    x, y, z = shown.result.findings.lesions[1].target_lps_mm
    for name in ("ProstAttentionT2w", "ProstAttentionADC"):
        assert centre_of(shown.views[name]) == pytest.approx((-x, -y, z), abs=0.01)


def test_volumes_are_preselected_only_when_their_names_are_clear(window, phantom, tmp_path):
    for name in ("3 t2_tse_sag", "4 t2_tse_tra", "ep2d_diff_ADC", "dADC repeat"):
        load(phantom.adc, tmp_path, name)
    window.settle()
    assert window.ui.t2wSelector.currentText == "4 t2_tse_tra"
    assert window.ui.adcSelector.currentText == "None"


def test_the_selection_counts_and_an_error_names_its_cause(window, phantom, tmp_path):
    first, second = load(phantom.t2w, tmp_path, "one"), load(phantom.adc, tmp_path, "two")
    load(mirrored(phantom.t2w), tmp_path, "loaded last")
    window.pick("t2wSelector", second)
    window.pick("adcSelector", first)
    window.run()
    assert "swapped" in window.ui.errorLabel.text
    assert not window.ui.pages.isTabEnabled(2)
    window.pick("t2wSelector", first)
    window.pick("adcSelector", second)
    window.run()
    assert not window.ui.errorLabel.visible
    assert window.rows()[0]["Sector"].startswith("left")


def test_cancel_stops_the_process_and_leaves_the_earlier_result(analysed, processes, scratch):
    before = analysed.result.findings
    analysed.click("runButton")
    process = processes[0]
    assert analysed.ui.progressBar.visible
    assert list(scratch.glob("prostattention-*"))
    analysed.click("cancelButton")
    assert process.returncode == -signal.SIGKILL
    assert analysed.ui.runButton.enabled
    assert analysed.result.findings == before


def test_a_killed_process_is_reported(window, processes):
    window.click("simulateButton")
    window.click("runButton")
    os.killpg(processes[0].pid, signal.SIGKILL)
    window.wait_until_idle()
    assert "stopped" in window.ui.errorLabel.text


def test_an_absent_gpu_is_a_clear_error(window):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a GPU")
    window.click("simulateButton")
    window.choose("deviceBox", "GPU")
    window.run()
    assert "No working CUDA GPU" in window.ui.errorLabel.text


def test_another_model_can_be_chosen_and_shows_whose_curve_it_has(window, tmp_path):
    model = shutil.copytree(BUNDLED_MODEL, tmp_path / "ours")
    manifest = json.loads((model / "model.json").read_text())
    manifest["calibration"]["cohort"] = "<b>St Mary's</b>"
    (model / "model.json").write_text(json.dumps(manifest))
    window.click("simulateButton")
    window.choose("modelBox", "Choose", tmp_path)
    assert "model.json" in window.ui.errorLabel.text
    window.choose("modelBox", "Choose", model)
    window.run()
    assert window.ui.modelBox.currentText == "ours"
    assert "<b>St Mary's</b>" in window.ui.accuracyLabel.text
    assert window.ui.accuracyLabel.textFormat == 0


def test_the_self_test_passes(window):
    test = window.entry.ProstAttentionTest()
    test.runTest()
    assert test.last_message == "Test passed"


def test_a_nifti_without_orientation_that_slicer_loaded_is_refused(window, phantom, tmp_path):
    sitk.WriteImage(phantom.t2w, tmp_path / "t2w.nii")
    content = bytearray((tmp_path / "t2w.nii").read_bytes())
    content[252:256] = bytes(4)
    (tmp_path / "t2w.nii").write_bytes(content)
    load_file(tmp_path / "t2w.nii")
    load(phantom.adc, tmp_path, "adc")
    window.run()
    assert "orientation" in window.ui.errorLabel.text
    assert window.rows() == []


def test_a_nifti_that_slicer_mirrors_by_its_qform_is_refused(window, phantom, tmp_path):
    sitk.WriteImage(phantom.t2w, tmp_path / "source.nii")
    image = nibabel.load(tmp_path / "source.nii")
    stated = image.affine.copy()
    image.set_qform(np.diag([-1, 1, 1, 1]) @ stated, "scanner")
    image.set_sform(stated, "aligned")
    nibabel.save(image, tmp_path / "t2w.nii")
    adc = load(phantom.adc, tmp_path, "adc")
    window.logic.start(load_file(tmp_path / "source.nii"), adc).job.cancel()
    with pytest.raises(InputError, match="left and right"):
        window.logic.start(load_file(tmp_path / "t2w.nii"), adc)
