"""The reader's work: measured, kept through a second run, and saved to a cohort."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from ProstAttentionLib import InputError, analyze
from ProstAttentionLib.cohort.adding import add_to_cohort
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.reference import UNCERTAIN
from ProstAttentionLib.results.review import Review
from ProstAttentionLib.revision import Outlines, carry_over, remeasure
from support.images import array


def masks(result):
    return {lesion.id: result.candidates == lesion.id for lesion in result.findings.lesions}


def reviewed(result, *reviews):
    findings = result.findings
    for lesion_id, review in enumerate(reviews, start=1):
        findings = findings.with_review(lesion_id, review)
    return replace(result, findings=findings)


def test_untouched_outlines_measure_as_they_did(result):
    outlines = Outlines(result.gland, masks(result), result.zones)
    assert remeasure(result.findings, result.exam, outlines).findings == result.findings


def test_a_grown_gland_takes_the_nearest_zones(result):
    outlines = Outlines(sitk.BinaryDilate(result.gland, (3, 3, 0)), masks(result), result.zones)
    gland = remeasure(result.findings, result.exam, outlines).findings.gland
    assert gland.volume_ml > 1.15 * result.findings.gland.volume_ml
    assert gland.peripheral_zone_ml + gland.transition_zone_ml == pytest.approx(
        gland.volume_ml, 1e-3
    )


def test_an_erased_lesion_is_rejected_and_keeps_its_note(result):
    findings = reviewed(result, Review("accepted", note="artefact?")).findings
    after = remeasure(findings, result.exam, Outlines(result.gland, {})).findings
    assert after.lesion(1).review == Review("rejected", note="artefact?")
    assert after.reported == ()


def test_the_slider_never_hides_the_readers_work(result):
    findings = reviewed(result, Review(), Review(note="look again")).findings.at(threshold=1.0)
    assert [lesion.id for lesion in findings.shown] == [2]


def test_a_second_run_keeps_reviewed_lesions_without_doubling_them(phantom, result):
    earlier = reviewed(result, Review("accepted")).findings
    fresh = analyze(phantom.t2w[1:, :, :], phantom.adc)
    merged, new_ids = carry_over(earlier, {1: masks(result)[1]}, fresh)
    assert merged.lesion(1) == earlier.lesion(1)
    assert 1 not in new_ids
    assert len({lesion.id for lesion in merged.lesions}) == len(fresh.findings.lesions)


def with_equal_scores(result):
    lesions = tuple(replace(lesion, score=1.0) for lesion in result.findings.lesions)
    return replace(result, findings=replace(result.findings, lesions=lesions))


@pytest.mark.parametrize("outline", ["whole", "shrunk", "erased"])
def test_equal_scores_do_not_make_two_lesions_one(result, outline):
    fresh = with_equal_scores(result)
    whole = masks(result)[1]
    outlines = {
        "whole": {1: whole},
        "shrunk": {1: sitk.BinaryErode(whole, (4, 4, 0))},
        "erased": {},
    }
    merged, new_ids = carry_over(
        reviewed(fresh, Review(pirads=4)).findings, outlines[outline], fresh
    )
    assert set(new_ids) == set(masks(result)) - {1}
    assert len(merged.lesions) == len(result.findings.lesions) > 1


def test_a_lesion_under_another_survives_being_measured_twice(result):
    outlines = Outlines(result.gland, masks(result) | {50: masks(result)[1]})
    once = remeasure(reviewed(result, Review(pirads=5)).findings, result.exam, outlines)
    twice = remeasure(once.findings, result.exam, Outlines(once.gland, masks(once)))
    assert {1, 50} <= {lesion.id for lesion in twice.findings.reported}


@pytest.fixture(scope="module")
def from_dicom(study):
    return analyze(study, threshold=0.0)


@pytest.mark.parametrize(
    ("review", "rest_negative", "inside", "outside"),
    [
        (Review("accepted", biopsy_isup=3), True, 3, 0),
        (Review("accepted", biopsy_isup=3), False, 3, UNCERTAIN),
        (Review("accepted", biopsy_isup=0), False, 0, UNCERTAIN),
        (Review("accepted", pirads=5), True, UNCERTAIN, 0),
        (Review(), True, UNCERTAIN, 0),
        (Review("rejected"), True, 0, 0),
    ],
)
def test_only_what_the_reader_vouches_for_becomes_a_label(
    from_dicom, tmp_path, review, rest_negative, inside, outside
):
    add_to_cohort(reviewed(from_dicom, review), tmp_path, rest_negative=rest_negative)
    (case,) = read_cohort(tmp_path)
    labels = Grid.of(from_dicom.candidates).labels(case.read_reference().lesions)
    assert set(np.unique(labels[array(from_dicom.candidates) == 1])) == {inside}
    assert set(np.unique(labels[array(from_dicom.candidates) == 0])) == {outside}


def test_an_unreviewed_exam_is_saved_as_unknown_and_without_identifiers(from_dicom, tmp_path):
    folder = add_to_cohort(reviewed(from_dicom, Review("rejected", note="Mr Müller")), tmp_path)
    assert sorted(path.name for path in folder.glob("[!.]*")) == ["adc.nii.gz", "t2w.nii.gz"]
    assert add_to_cohort(from_dicom, tmp_path, gland_checked=True) == folder
    (case,) = read_cohort(tmp_path)
    assert case.gland is not None
    image = case.read_images().t2w
    assert not any("Müller" in image.GetMetaData(key) for key in image.GetMetaDataKeys())
    assert analyze(case.t2w, case.adc).exam.fingerprint == from_dicom.exam.fingerprint


def test_a_simulated_exam_cannot_join_a_cohort(result, tmp_path):
    with pytest.raises(InputError, match="simulated"):
        add_to_cohort(result, tmp_path)


def labels_of(folder, result, ids=(0, 1, 2)):
    labels = Grid.of(result.candidates).labels(sitk.ReadImage(folder / "lesions.nii.gz"))
    return [np.unique(labels[array(result.candidates) == one]).item() for one in ids]


@pytest.mark.parametrize("rest_negative", [False, True])
@pytest.mark.parametrize("biopsy", [0, 3])
def test_adding_again_keeps_the_earlier_biopsies(from_dicom, tmp_path, biopsy, rest_negative):
    first = reviewed(from_dicom, Review(biopsy_isup=biopsy), Review("rejected"))
    folder = add_to_cohort(first, tmp_path, rest_negative=rest_negative)
    rest = 0 if rest_negative else UNCERTAIN
    add_to_cohort(from_dicom, tmp_path)
    assert labels_of(folder, from_dicom) == [rest, biopsy, rest]
    add_to_cohort(reviewed(from_dicom, Review("accepted"), Review("accepted")), tmp_path)
    assert labels_of(folder, from_dicom) == [rest, biopsy, UNCERTAIN]
    second = reviewed(from_dicom, Review("rejected"), Review(biopsy_isup=2))
    add_to_cohort(second, tmp_path, rest_negative=True)
    assert labels_of(folder, from_dicom) == [0, biopsy, 2]
    assert len(read_cohort(tmp_path)) == 1


def test_a_new_biopsy_result_replaces_the_old_which_is_set_aside(from_dicom, tmp_path):
    folder = add_to_cohort(reviewed(from_dicom, Review(biopsy_isup=3)), tmp_path)
    add_to_cohort(reviewed(from_dicom, Review(biopsy_isup=4)), tmp_path)
    assert labels_of(folder, from_dicom, [1]) == [4]
    assert labels_of(folder / "earlier-1", from_dicom, [1]) == [3]


@pytest.mark.parametrize("name", ["gland.nii.gz", "lesions.nii.gz"])
def test_labels_edited_in_the_cohort_are_kept(from_dicom, tmp_path, name):
    first = reviewed(from_dicom, Review(biopsy_isup=3))
    folder = add_to_cohort(first, tmp_path, gland_checked=True)
    sitk.WriteImage(masks(from_dicom)[2], folder / name)
    edited = (folder / name).read_bytes()
    add_to_cohort(from_dicom, tmp_path)
    with pytest.raises(InputError, match="changed in another program"):
        add_to_cohort(first, tmp_path, gland_checked=True)
    assert (folder / name).read_bytes() == edited
