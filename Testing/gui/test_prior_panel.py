"""A prior exam in the module."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from ProstAttentionLib import InputError, load_result
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionSlicer.scene.dicom_links import forget_files
from ProstAttentionSlicer.scene.record import Role
from ProstAttentionSlicer.scene.segmentations import read_segment
from slicer_host.main_window import PANEL_SIZE
from slicer_host.pythonqt import unwrap
from support.follow_up import write_visit
from support.scene import centre_of, put_under, save_and_reopen, saved_xml, translation

VIEWS = [f"ProstAttention{role}" for role in ("T2w", "PriorT2w", "ADC", "PriorADC")]


@pytest.fixture(scope="module")
def patient(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort") / "Doe Jane"
    write_visit(phantom, folder / "before", "20230117")
    write_visit(phantom, folder / "now", "20240131")
    return folder


def assert_registered(result):
    outlines = (result.gland_node, result.record[Role.PRIOR_OUTLINES])
    glands = [read_segment(node, "gland") for node in outlines]
    now, before = (Grid.of(one).points_of(sitk.GetArrayFromImage(one)).mean(0) for one in glands)
    assert now == pytest.approx(before, abs=1.5)


def test_a_patients_folder_is_read_beside_its_prior_and_saved(window, patient, tmp_path):
    window.click("openStudyButton", patient)
    assert "study of 2023-01-17" in window.ui.priorLabel.text
    window.run()
    window.wait_until_idle()
    window.settle()
    result, views = window.result, window.views
    assert (list(views), result.findings.comparison.interval_days) == (VIEWS, 379)
    assert_registered(result)
    for node, own in (
        (result.lesions_node, VIEWS[::2]),
        (result.record[Role.PRIOR_OUTLINES], VIEWS[1::2]),
    ):
        drawn = node.GetDisplayNode().IsDisplayableInView
        assert [name for name, view in views.items() if drawn(view.node.GetID())] == own
    logic = views[VIEWS[0]].logic
    logic.StartSliceOffsetInteraction()
    logic.SetSliceOffset(logic.GetSliceOffset() + 6)
    logic.EndSliceOffsetInteraction()
    assert centre_of(views[VIEWS[1]]) == pytest.approx(centre_of(views[VIEWS[0]]), abs=0.01)

    assert "Lesion 1: no measurable change" in window.ui.changesLabel.text
    window.choose("matchBox", "None")
    assert "Lesion 1: new" in window.ui.changesLabel.text
    window.choose("lostBox", "lesion 1")
    target = np.multiply(result.findings.lesion(1).target_lps_mm, (-1, -1, 1))
    assert centre_of(views[VIEWS[1]]) == pytest.approx(target, abs=4)
    window.click("goneBox")
    assert result.findings.exam_review.gone_lesions == (1,)
    window.choose("preciseBox", "4")
    window.type_into("priorPsaEdit", "4,5")
    result.set_operating_point(threshold=0.0)
    for page in range(4):
        unwrap(window.ui.pages).setCurrentIndex(page)
        window.settle()
        assert (window.panel.width(), window.panel.height()) == PANEL_SIZE

    forget_files()
    save_and_reopen(tmp_path / "scene.mrb")
    window.settle()
    assert not any(
        one in saved_xml(tmp_path / "scene.mrb") for one in ("Doe", "2023-01", "PRIVATE")
    )
    result = window.result
    assert all(one in result.report_text() for one in ("PRECISE 4", ": new", "Prior PSA 4.5"))
    assert window.background(VIEWS[1]) is result.record[Role.PRIOR_T2W]
    moved = put_under(result.record[Role.T2W], translation((30, 0, 0)))
    for role in (Role.ADC, Role.GLAND, Role.LESIONS, Role.MAPS):
        result.record[role].SetAndObserveTransformNodeID(moved.GetID())
    result.follow_edits()
    assert_registered(result)
    window.main.view.setFocus()
    window.press("P")
    assert VIEWS[1] not in window.views
    window.click("removePriorButton")
    assert "COMPARISON" not in result.report_text()
    assert slicer.mrmlScene.GetFirstNodeByName("Prior outlines") is None


def test_a_result_keeps_its_readers_work_when_its_study_brings_the_images(
    window, phantom, patient, tmp_path
):
    logic = window.logic
    earlier, later = (logic.open_study(patient / name) for name in ("before", "now"))
    first = logic.run(earlier.t2w, earlier.adc)
    first.review(1, pirads=4)
    first.export(tmp_path / "first")
    result = logic.run(later.t2w, later.adc, prior=tmp_path / "first")
    assert result.findings.comparison.patient_checked
    assert not window.reach("besidePriorBox").isEnabled()
    window.reach("priorBox")
    window.choose("priorBox", "A result or study", patient / "before")
    window.wait_until_idle()
    assert list(window.views) == VIEWS
    assert result.findings.comparison.prior.lesions[0].pirads == 4
    first.review(1, pirads=5)
    window.reach("priorBox")
    window.choose("priorBox", "Müller Jörg, 2023")
    assert result.findings.comparison.prior.lesions[0].pirads == 5
    logic.run(later.t2w, gland_only=True)
    assert list(window.views) == VIEWS
    assert_registered(result)
    with pytest.raises(InputError, match="prior is later"):
        logic.compare(first, result)
    other = logic.open_study(write_visit(phantom, tmp_path / "x", "20240131", PatientID="other"))
    with pytest.raises(InputError, match="another patient's"):
        logic.run(other.t2w, other.adc, prior=tmp_path / "first")


def test_a_batch_exam_brings_its_prior_as_the_reader_left_it(window, patient, tmp_path):
    logic, batch = window.logic, (patient.parent, tmp_path)
    later, earlier = sorted(logic.batch(*batch), key=lambda one: not one.prior)
    logic.open_batch_exam(*batch, earlier.id).review(1, pirads=4)
    result = logic.open_batch_exam(*batch, later.id)
    logic.close_saved_exams()
    assert list(window.views) == VIEWS
    assert_registered(result)
    result.review_exam(precise="3")
    assert logic.save_reviews() == []
    saved = load_result(tmp_path / later.folder).findings
    assert (saved.exam_review.precise, saved.comparison.prior.lesions[0].pirads) == ("3", 4)
