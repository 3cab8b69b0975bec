import subprocess
import sys
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest

from ProstAttentionLib import InputError, analyze
from ProstAttentionLib.detection.prediction import Prediction
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.model.network import Device, backends, onnx_backend, torch_backend
from ProstAttentionLib.results import wording
from ProstAttentionLib.simulation.simulated_exam import simulate_exam
from support.images import array, assert_same_findings, dice, mirrored, with_voxels


def test_the_bundled_model_finds_the_phantoms_gland_and_lesion(phantom, result):
    assert dice(phantom.reference.gland, result.gland) > 0.9
    lesion = result.at().findings.shown[0]
    assert (lesion.id, lesion.side, lesion.level, lesion.zone) == (1, "left", "mid", "PZ")
    assert lesion.centroid_lps_mm[0] > 5
    assert (array(phantom.reference.lesions)[array(result.candidates) == 1] > 0).mean() > 0.4


def test_a_mirrored_exam_has_its_lesion_on_the_right(phantom):
    lesion = analyze(mirrored(phantom.t2w), mirrored(phantom.adc)).findings.lesions[0]
    assert lesion.side == "right"
    assert lesion.centroid_lps_mm[0] < -5


def test_a_healthy_phantom_shows_no_lesion():
    healthy = simulate_exam(5, with_lesions=False)
    assert analyze(healthy.t2w, healthy.adc).findings.shown == ()


def test_each_lesions_numbers_describe_its_voxels(result):
    grid, labels = Grid.of(result.candidates), array(result.candidates)
    scores = [lesion.score for lesion in result.findings.lesions]
    assert scores == sorted(scores, reverse=True)
    assert set(np.unique(labels)) == {0, *range(1, len(scores) + 1)}
    for lesion in result.findings.lesions:
        mask = labels == lesion.id
        assert lesion.volume_ml == pytest.approx(mask.sum() * grid.voxel_ml, abs=1e-3)
        assert lesion.centroid_lps_mm == pytest.approx(grid.points_of(mask).mean(axis=0), abs=0.01)
        assert lesion.network_score == pytest.approx(
            array(result.probability)[mask].max() / 100, abs=0.01
        )
        assert sum(lesion.gleason_probabilities.values()) == pytest.approx(1)
        expected_rank = np.dot(list(lesion.gleason_probabilities.values()), range(4))
        cutoffs = load_model().config.lesion_model("gleason").decision.cutoffs
        assert lesion.gleason.rank == np.searchsorted(cutoffs, expected_rank)


@pytest.mark.parametrize("how", ["cropped", "zeroed", "constant", "nan"])
def test_gland_without_adc_is_not_assessed_and_yields_no_candidate(phantom, how):
    voxels = array(phantom.adc).astype(np.float32)
    voxels[:12] = {"nan": np.nan, "constant": 600}.get(how, 0)
    adc = phantom.adc[:, :, 12:] if how == "cropped" else with_voxels(phantom.adc, voxels)
    result = analyze(phantom.t2w, adc, threshold=0.0)
    assert not array(result.candidates)[:12].any()
    assert np.array_equal(array(result.not_assessed)[:12], array(result.gland)[:12])
    assert result.findings.gland.not_assessed_ml > 15
    assert any("not assessed" in warning for warning in wording.warnings(result.findings))


def test_the_edge_of_the_adc_draws_no_candidate():
    healthy = simulate_exam(5, with_lesions=False)
    assert analyze(healthy.t2w, healthy.adc[:52, :, :]).findings.shown == ()


@pytest.mark.parametrize("kept", [np.s_[:, :, 7:], np.s_[:150, :, :]])
def test_a_gland_cut_off_is_flagged_beside_its_volume(phantom, result, kept):
    assert "cut off" in wording.gland_volume_text(analyze(phantom.t2w[kept], phantom.adc).findings)
    assert "cut off" not in wording.gland_volume_text(result.findings)


def test_the_back_ends_agree_to_one_in_ten_thousand(phantom, result):
    other = analyze(phantom.t2w, phantom.adc, backend="torch", device="cpu")
    assert np.abs(other.prediction.classes - result.prediction.classes).max() < 1e-4
    assert_same_findings(other.findings, result.findings)


@pytest.mark.parametrize(("name", "backend"), [("onnx", onnx_backend), ("torch", torch_backend)])
def test_a_gpu_that_is_listed_but_broken_counts_as_absent(phantom, monkeypatch, name, backend):
    working = backend.load

    def load(*arguments):
        if arguments[-1] == "cuda":
            raise RuntimeError("the driver is too old")
        return working(*arguments)

    monkeypatch.setattr(backends, "_recent", OrderedDict())
    monkeypatch.setattr(backend, "offers_cuda", lambda: True)
    monkeypatch.setattr(backend, "load", load)
    assert analyze(phantom.t2w, phantom.adc, backend=name).findings.model.device == "cpu"
    with pytest.raises(InputError, match="No working CUDA GPU"):
        analyze(phantom.t2w, phantom.adc, backend=name, device="cuda")


def test_a_run_imports_nothing_heavy_and_turns_telemetry_off(tmp_path):
    script = (
        "import os, sys; from ProstAttentionLib.cli.main import main;"
        f"main(['demo', '-o', {str(tmp_path)!r}]);"
        "print({'torch', 'sklearn', 'matplotlib', 'scipy', 'pydicom'} & set(sys.modules),"
        " os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    output = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert output.stdout.splitlines()[-1] == "set() 1"


def test_another_models_maps_stand_in_for_the_network(phantom):
    class Truth:
        def predict(self, exam):
            grid = Grid.of(exam.t2w)
            gland, lesions = (
                (grid.labels(one) > 0).astype(np.float32)
                for one in (phantom.reference.gland, phantom.reference.lesions)
            )
            classes = np.zeros((6, *gland.shape), np.float32)
            classes[0], classes[4] = 1 - 0.9 * lesions, 0.9 * lesions
            return exam, Prediction(grid, gland, None, classes, Device.CPU)

    model = load_model()
    model = replace(model, config=replace(model.config, classifiers=(), score_calibration=None))
    result = analyze(phantom.t2w, phantom.adc, threshold=0, model=model, predictor=Truth())
    assert {lesion.score for lesion in result.findings.lesions} == {0.9}
    assert result.findings.patient_score is None
    assert dice(phantom.reference.lesions, result.candidates) > 0.99
    assert {lesion.gleason for lesion in result.findings.lesions} == {"4+3"}
