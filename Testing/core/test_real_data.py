"""Real scanners' files. These check handling; accuracy is measured out of fold, by `train`."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from ProstAttentionLib import InputError, NoProstateError, analyze, save_result
from ProstAttentionLib.characterisation.second_opinion.crops import ADC_FIELD_MM, crops
from ProstAttentionLib.characterisation.second_opinion.cutout import disc_at, lesion_cutout
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.cohort.patches import T2W_FIELD_MM, read_patches
from ProstAttentionLib.cohort.points import read_points
from ProstAttentionLib.cohort.tables import read_table
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.model.classifier import Scale, View
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.output.exports import EXPORT_FILES
from ProstAttentionLib.reading.dicom.choice import choose_adc
from ProstAttentionLib.reading.dicom.roles import is_dwi
from ProstAttentionLib.reading.dicom.study import list_study, read_study
from ProstAttentionLib.reading.dicom.volumes import read_b_value
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.reading.standardise import to_exam
from support.dicom_reader import assert_exports_match
from support.images import array, assert_same_findings, dice


def images(real_data, name):
    return [
        sitk.ReadImage(real_data / "exams" / name / f"{role}.nii.gz") for role in ("t2w", "adc")
    ]


def test_every_exam_is_accepted_and_all_that_the_model_trained_on_are_recognised(real_data):
    unrecognised = set(load_model().config.provenance.trained_on)
    for case in read_cohort(real_data / "exams"):
        result = analyze(case.t2w, case.adc)
        assert 15 < result.findings.gland.volume_ml < 200, case.id
        unrecognised.discard(result.exam.fingerprint)
    for case in read_cohort(real_data / "t2w-only"):
        unrecognised.discard(to_exam(case.read_available_images()).fingerprint)
    assert not unrecognised


@pytest.mark.parametrize(("name", "t2w", "adc"), [("0000", 4, 7), ("0001", 10, 8), ("0218", 5, 9)])
def test_the_right_series_are_chosen_and_the_exports_read_back(real_data, tmp_path, name, t2w, adc):
    result = analyze(real_data / "dicom" / f"ProstateX-{name}", threshold=0.0)
    assert [choice.split()[2] for choice in result.findings.series] == [str(t2w), str(adc)]
    save_result(result, tmp_path, EXPORT_FILES)
    assert_exports_match(tmp_path, result)
    assert "ProstateX" not in json.dumps(json.loads((tmp_path / "result.json").read_text()))


def test_dicom_nifti_and_4d_copies_of_an_exam_agree(real_data):
    for other, name in (
        ("dicom/ProstateX-0000", "ProstateX-0000"),
        ("as-published/msd_prostate_37.nii.gz", "MSD-37"),
    ):
        first, second = analyze(real_data / other), analyze(*images(real_data, name))
        assert_same_findings(first.findings, second.findings, 5e-3)
        assert first.exam.fingerprint == second.exam.fingerprint


def test_the_ge_adc_is_recognised_and_the_missing_t2w_is_named(real_data):
    assert choose_adc(list_study(real_data / "dicom" / "GE-adc-only").series)
    with pytest.raises(InputError, match="no axial T2w"):
        analyze(real_data / "dicom" / "GE-adc-only")


def test_the_computed_adc_matches_the_scanners_within_the_gland(real_data):
    study = real_data / "dicom" / "ProstateX-0000"
    scanner, computed = analyze(study), analyze(read_study(study, adc_series=6))
    # Outside the gland the DWI is stored as integers near 10, too coarse to fit a line through.
    inside = Grid.of(scanner.exam.adc).labels(scanner.gland) > 0
    ratio = array(computed.exam.adc)[inside].mean() / array(scanner.exam.adc)[inside].mean()
    assert ratio == pytest.approx(1, abs=0.05)
    assert dice(scanner.gland, computed.gland) > 0.9


@pytest.mark.parametrize("name", ["0000", "0001", "0218"])
def test_real_high_b_dwi_is_refused_on_any_scale(real_data, name):
    study = real_data / "dicom" / f"ProstateX-{name}"
    t2w = read_study(study).t2w
    for series in filter(is_dwi, list_study(study).series):
        for scale in (1, 12, 25, 40) if series.b_values[-1] >= 800 else ():
            with pytest.raises(InputError, match="DWI"):
                analyze(t2w, read_b_value(series, series.b_values[-1]) * scale)


@pytest.mark.parametrize("name", ["ProstateX-0006", "ProstateX-0218", "MSD-08", "MSD-22", "MSD-45"])
def test_unseen_exams_that_are_swapped_or_show_no_prostate_are_refused(real_data, name):
    t2w, adc = images(real_data, name)
    with pytest.raises(InputError, match="swapped"):
        analyze(adc, t2w)
    third = t2w.GetSize()[0] // 3
    for beside in (
        t2w[:third, :, :],
        t2w[-third:, :, :],
        t2w[:, : third - 20, :],
        t2w[:, -third:, :],
    ):
        with pytest.raises(NoProstateError):
            analyze(beside, adc)


@pytest.mark.parametrize("scale", [Scale.LOCAL_RANKS, Scale.VOLUME_RANKS])
def test_a_volume_gives_classifiers_the_same_input_as_the_published_patches(real_data, scale):
    patches, view = (
        read_patches(real_data / "findings"),
        View(scale, {"t2w": T2W_FIELD_MM, "adc": ADC_FIELD_MM}),
    )
    native = {
        row.cells["id"]
        for row in read_table(real_data / "exams.csv", ["id"], {})
        if row.cells["quality"] == "native"
    }
    errors = []
    for name, points in read_points(
        real_data / "as-published/ProstateX-Findings-Train.csv"
    ).items():
        published = [crops(one.cutout, view) for one in patches if one.patient == name]
        if name not in native or not published:
            continue
        exam = to_exam(ImagePair(*images(real_data, name)))
        anatomy = Anatomy(Grid.of(exam.t2w), None, None, None)
        ours = [
            crops(
                lesion_cutout(
                    disc_at(one.position_lps_mm, anatomy.grid), exam, anatomy, scale, None
                ),
                view,
            )
            for one in points
        ]
        # The table does not tell a patient's findings apart, so each patch takes its nearest.
        errors += [
            min((np.abs(one - patch).mean(axis=(1, 2)) / 3 for one in ours), key=sum)
            for patch in published
        ]
    assert len(errors) == 15
    assert np.max(errors) < (0.001 if scale is Scale.LOCAL_RANKS else 0.005)


def test_the_picai_page_works_on_real_exams_and_the_published_labels(
    real_data, command, tmp_path, monkeypatch
):
    monkeypatch.setattr("ProstAttentionLib.training.detector.samples.SCANS_PER_ROUND", 4)
    download, rows = tmp_path / "picai", read_table(real_data / "exams.csv", ["id"], {})
    names = {row.cells["id"]: row.cells.get("picai_id") for row in rows}
    for name in ("ProstateX-0000", "ProstateX-0001", "ProstateX-0055", "PICAI-10000"):
        folder = download / "images" / names[name].split("_")[0]
        folder.mkdir(parents=True)
        for role, image in zip(("t2w", "adc"), images(real_data, name), strict=True):
            sitk.WriteImage(image, folder / f"{names[name]}_{role}.mha")
    (download / "picai_labels").symlink_to(real_data / "picai_labels")
    assert command("evaluate", download, "-o", tmp_path / "seen", "--include-training")[0] == 0
    metrics = json.loads((tmp_path / "seen/metrics.json").read_text())
    assert metrics["gland_dice"]["value"] > 0.85
    assert (len(metrics["trained_on"]), len(metrics["shown"]["lesions"])) == (4, 2)
    assert command("train", download, "-o", tmp_path / "model", "--folds", 2, "--epochs", 1)[0] == 0
    curve = load_model(tmp_path / "model").config.calibration
    assert (curve.patients + curve.refused, curve.lesions) == (4, 2)
