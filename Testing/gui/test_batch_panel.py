import csv
import shutil

import numpy as np
import pytest
import slicer
from PyQt5.QtTest import QTest

from ProstAttentionLib import load_result
from support.cohorts import write_cohort


@pytest.fixture
def site(study, tmp_path):
    folder = write_cohort(tmp_path / "site", 1)
    shutil.copytree(study, folder / "dicom")
    (folder / "empty").mkdir()
    return folder


def choose_folders(window, site, out):
    window.ui.batchSection.collapsed = False
    window.click("cohortFolderButton", site)
    window.click("outputButton", out)


def listed(window):
    table = window.ui.batchTable
    return {table.item(row, 0).text(): table.item(row, 1).text() for row in range(table.rowCount)}


def test_a_batch_runs_from_the_panel_and_a_review_goes_back_into_it(window, editor, site, tmp_path):
    out = tmp_path / "out"
    choose_folders(window, site, out)
    window.click("batchButton")
    window.wait_until_idle("batchCancelButton")
    assert listed(window) == {"001": "done", "dicom": "done", "empty": "failed"}
    assert "2 of 3" in window.ui.batchLabel.text
    window.ui.batchTable.selectRow(2)
    assert "DICOM" in window.ui.batchLabel.text
    assert not window.ui.openExamButton.enabled

    window.ui.batchTable.selectRow(1)
    window.click("openExamButton")
    assert window.result.findings == load_result(out / "dicom").findings
    assert window.ui.dicomButton.enabled
    window.click("editLesionButton")
    editor._paint(np.s_[10, 120:130, 115:125])
    window.widget.enter()
    for note in ("first", "second"):
        window.type_into("noteEdit", note)
        window.click("saveReviewButton")
    reviewed = window.result.findings
    assert reviewed.lesion(1).review.outline_edited
    assert listed(window)["dicom"] == "reviewed"
    with (out / "lesions.csv").open(encoding="utf-8-sig") as stream:
        assert "second" in [row["note"] for row in csv.DictReader(stream)]

    volumes = len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))
    window.click("openExamButton")
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == volumes
    slicer.mrmlScene.Clear()
    statuses = window.logic.batch(site, out, fp_per_patient=0.3)
    assert [(one.state, one.analysed) for one in statuses] == [
        ("done", True),
        ("reviewed", False),
        ("failed", False),
    ]
    reopened = window.logic.open_batch_exam(site, out, "dicom").findings
    assert reopened.lesion(1).review == reviewed.lesion(1).review
    assert reopened.lesion(1).volume_ml == pytest.approx(reviewed.lesion(1).volume_ml, rel=1e-3)


def test_cancel_stops_a_batch_and_a_bad_manifest_is_named(window, site, tmp_path):
    choose_folders(window, site, tmp_path / "out")
    window.click("batchButton")
    QTest.qWait(300)
    window.click("batchCancelButton")
    assert window.ui.batchButton.enabled
    (tmp_path / "list.csv").write_text("name,age")
    window.click("cohortTableButton", tmp_path / "list.csv")
    window.click("batchButton")
    window.wait_until_idle("batchCancelButton")
    assert "no heading row" in window.ui.batchLabel.text
