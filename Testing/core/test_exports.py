import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from ProstAttentionLib import analyze, save_result
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.output.exports import EXPORT_FILES
from ProstAttentionLib.reading.sources import read_pair
from ProstAttentionLib.results.review import Review
from ProstAttentionLib.revision import Outlines, remeasure
from support.dicom_reader import assert_exports_match
from support.dicom_writer import ADC, T2W, save, series
from support.images import array, reordered

HOSTILE = '=1+1 <script>alert("ü")</script>'


def with_readers_work(result):
    """Accept the first lesion, reject the others, and add a lopsided ring with an island."""
    grid, labels = Grid.of(result.gland), array(result.candidates)
    ring = np.zeros(labels.shape, np.uint8)
    ring[13, 105:120, 110:130], ring[13, 108:112, 113:118], ring[14, 105, 110] = 1, 0, 1
    masks = {
        one.id: grid.image((labels == one.id).view(np.uint8)) for one in result.findings.lesions
    }
    findings = replace(result.findings, psa=7.0)
    for lesion in findings.lesions:
        review = Review("accepted", 4, 2, HOSTILE) if lesion.id == 1 else Review("rejected")
        findings = findings.with_review(lesion.id, review)
    outlines = Outlines(result.gland, masks | {50: grid.image(ring)}, result.zones)
    return remeasure(findings, result.exam, outlines)


@pytest.fixture(scope="module")
def reviewed(study):
    return with_readers_work(analyze(study, threshold=0.0))


@pytest.fixture(scope="module")
def exported(reviewed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    save_result(reviewed, folder, EXPORT_FILES)
    return folder


def test_dicom_exports_are_valid_and_read_back_to_the_same_masks(exported, reviewed):
    assert [lesion.id for lesion in reviewed.findings.reported] == [1, 50]
    assert_exports_match(exported, reviewed)


@pytest.mark.parametrize("form", ["rows and columns swapped", "no lesion"])
def test_other_sources_and_no_lesion(phantom, tmp_path, form):
    t2w = reordered(phantom.t2w, (1, 0, 2), (False,) * 3) if "swapped" in form else phantom.t2w
    files = series(t2w, 4, T2W)
    source = save(files + series(phantom.adc, 7, ADC), tmp_path / "study")
    result = analyze(source, threshold=1.0 if form == "no lesion" else 0.0)
    save_result(result, tmp_path / "out", EXPORT_FILES)
    assert_exports_match(tmp_path / "out", result)
    empty = "this does not exclude cancer" in (tmp_path / "out" / "report.html").read_text()
    assert empty == (form == "no lesion")


def test_dicom_exports_reference_the_t2w_and_claim_no_approval(exported, study):
    sources = {pydicom.dcmread(path).SOPInstanceUID for path in (study / "t2w").iterdir()}
    objects = {
        name: pydicom.dcmread(exported / f"{name}.dcm") for name in ("seg", "sr", "rtstruct")
    }
    for dataset in objects.values():
        referenced = {
            one.value for one in dataset.iterall() if one.keyword == "ReferencedSOPInstanceUID"
        }
        assert sources <= referenced
        assert (dataset.PatientName, dataset.StudyInstanceUID) == ("Müller^Jörg", "2.25.1")
    assert objects["sr"].VerificationFlag == "UNVERIFIED"
    assert objects["sr"].ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert objects["rtstruct"].ApprovalStatus == "UNAPPROVED"
    kinds = [segment.SegmentAlgorithmType for segment in objects["seg"].SegmentSequence]
    assert kinds == ["AUTOMATIC", "AUTOMATIC", "MANUAL"]


def test_exports_left_in_the_study_folder_do_no_harm(exported, study, tmp_path):
    shutil.copytree(study, tmp_path, dirs_exist_ok=True)
    shutil.copytree(exported, tmp_path / "t2w" / "exports")
    assert read_pair(tmp_path).notes == read_pair(tmp_path / "t2w", tmp_path / "adc").notes == ()


def test_the_structured_report_carries_the_measurements_and_the_note(exported, reviewed):
    elements = list(pydicom.dcmread(exported / "sr.dcm").iterall())
    numbers = {float(one.value) for one in elements if one.keyword == "NumericValue"}
    lesion = reviewed.findings.lesion(1)
    assert {reviewed.findings.gland.volume_ml, lesion.volume_ml, lesion.diameter_mm, 7.0} <= numbers
    assert any(one.keyword == "TextValue" and HOSTILE in one.value for one in elements)


@pytest.mark.parametrize("name", [*EXPORT_FILES.values(), "segmentation.seg.nrrd"])
def test_every_export_says_research_use_and_marks_each_lesion(exported, name):
    content = (exported / name).read_bytes()
    assert b"Research use only" in content
    assert b"accepted" in content
    shows_grade = name in ("report.html", "features.csv")
    assert (b"unvalidated estimate" in content) == (b"Gleason" in content) == shows_grade
    assert b"PI-RADS 4" in content
    assert b"Lesion 3" not in content
    assert b"Lesion 50" not in content


def test_an_unreviewed_lesion_says_so_in_its_name(result, tmp_path):
    save_result(result, tmp_path, ["targets"])
    for name in ("targets.mrk.json", "segmentation.seg.nrrd"):
        assert b"Lesion 1, not reviewed, Research use only" in (tmp_path / name).read_bytes()


def test_targets_lie_inside_their_lesions_and_none_is_rejected(exported, reviewed):
    (markup,) = json.loads((exported / "targets.mrk.json").read_text())["markups"]
    image = reviewed.candidates
    under = [
        image[image.TransformPhysicalPointToIndex(p["position"])] for p in markup["controlPoints"]
    ]
    assert (markup["coordinateSystem"], under) == ("LPS", [1, 50])


def test_the_report_is_self_contained_and_keeps_the_readers_text_as_text(exported):
    report = (exported / "report.html").read_text()
    assert "<script" not in report
    assert "&lt;script&gt;" in report
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', report))
    assert report.index("Conclusion") < report.index("Findings") < report.index("Key images")
    assert not re.search(r"Found \d+ of", report)
    for part in ("Müller Jörg", "2024-01-31", "PI-RADS 4", "by the reader", "reader rejected"):
        assert part in report


def test_the_patient_can_be_left_out_of_the_report(study, command, tmp_path):
    assert command("run", study, "-o", tmp_path, "--export", "Report", "--anonymous-report")[0] == 0
    assert not re.search(
        "Müller|PRIVATE|2024-01|Sequence A", (tmp_path / "report.html").read_text()
    )


def test_a_note_cannot_run_as_a_formula(exported):
    with (exported / "features.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert next(csv.DictReader(stream))["note"] == f"'{HOSTILE}"
