"""The gland and its zones from a T2w alone, which must never read as an exam without lesions."""

import json

import pytest
import SimpleITK as sitk

from ProstAttentionLib import NoProstateError, analyze, load_result
from ProstAttentionLib.reading.dicom.study import list_study, read_t2w_alone
from support.images import dice


def test_a_t2w_file_gives_volume_and_density_and_claims_nothing_of_lesions(
    phantom, command, tmp_path
):
    sitk.WriteImage(phantom.t2w, tmp_path / "t2w.nii")
    options = ("--gland-only", "--psa", 6, "--export", "report,targets", "-o", tmp_path / "out")
    status, output, _ = command("run", tmp_path / "t2w.nii", *options)
    stored, result = (
        json.loads((tmp_path / "out/result.json").read_text()),
        load_result(options[-1]),
    )
    assert (status, stored["gland_only"], stored["lesions"]) == (0, True, [])
    assert stored["patient_score"] is None
    assert stored["psa_density"] == pytest.approx(6 / stored["gland"]["volume_ml"])
    assert dice(phantom.reference.gland, result.gland) > 0.88
    assert set(sitk.GetArrayViewFromImage(result.zones).flat) == {0, 1, 2}
    for text in (output, (tmp_path / "out/report.html").read_text(), *stored["warnings"]):
        assert "lesions were not assessed" in text
        assert "No candidate" not in text


def test_a_study_needs_no_adc_and_a_ruined_adc_is_ignored(phantom, study, command, tmp_path):
    assert command("run", study, "--gland-only", "--export", "seg", "-o", tmp_path)[0] == 0
    alone = analyze(read_t2w_alone(list_study(study)).t2w, phantom.adc * 0, gland_only=True)
    assert dice(load_result(tmp_path).gland, alone.gland) == 1


def test_a_t2w_without_a_prostate_is_refused(phantom):
    with pytest.raises(NoProstateError):
        analyze(phantom.t2w[:80, :, :], gland_only=True)
