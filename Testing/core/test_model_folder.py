"""A model folder holds everything that decides a result, and its version covers it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ProstAttentionLib import InputError
from ProstAttentionLib.model.folder import BUNDLED_MODEL, FIRST_LIFT, Lift, load_model, save_model
from ProstAttentionLib.model.network import Backend
from ProstAttentionLib.model.network.backends import open_network
from ProstAttentionLib.model.network.torch_backend import load_ensemble
from ProstAttentionLib.training.model_writer import write_model

RELEASED = Path(__file__).parents[1] / "released"
SLICES = 8 * np.random.default_rng(0).random((2, 12, 16, 16), np.float32)


def edited(folder, change):
    data = json.loads((folder / "model.json").read_text())
    change(data)
    (folder / "model.json").write_text(json.dumps(data, sort_keys=True))
    return load_model(folder)


def outputs(model):
    return [open_network(model, "network", backend, "cpu")(SLICES) for backend in Backend]


@pytest.mark.parametrize(
    ("name", "version"), [("model-1", "8a8289c0"), ("model-0.2.0", "16b513a0")]
)
def test_a_released_folder_keeps_its_version_and_its_lift(tmp_path, name, version):
    model = load_model(RELEASED / name)
    assert (model.config.version, model.config.lift) == (version, Lift(0.7, 0.2, 0.4))
    assert model.config.has_version("6d368096")
    onnx, torch = outputs(model)
    assert onnx == pytest.approx(torch, abs=1e-5)
    save_model(tmp_path, model.config, model.read_all())
    assert load_model(tmp_path).config.version == version


@pytest.mark.parametrize(
    ("change", "decides"),
    [
        (lambda data: data["candidates"].update(threshold=0.21), True),
        (lambda data: data["network"].update(pixel_mm=1.25), True),
        (lambda data: data["locator"].update(pixel_mm=2.5), True),
        (lambda data: data["calibration"]["points"][1].update(score=0.99999), True),
        (lambda data: data["lift"].update(share=0.123), True),
        (lambda data: data.update(grades=[]), True),
        (lambda data: data.update(grade_kappa={"value": 0.5, "low": 0.1, "high": 0.7}), True),
        (lambda data: data["sha256"].update({"network.onnx": "0"}), True),
        (lambda data: data.update(name="renamed"), False),
        (lambda data: data["provenance"].update(licence="another"), False),
    ],
)
def test_the_version_changes_with_all_that_decides_a_result(tmp_path, change, decides):
    shutil.copy(BUNDLED_MODEL / "model.json", tmp_path)
    assert (edited(tmp_path, change).config.version != load_model().config.version) == decides


def test_both_back_ends_take_the_lift_from_the_folder(tmp_path):
    old = load_model(RELEASED / "model-0.2.0")
    config = replace(old.config, locator=None, classifiers=(), lift=FIRST_LIFT)
    ensemble = load_ensemble(old.read("network.safetensors"), config.network.architecture, 2)
    before = outputs(old)[0]
    for output in outputs(write_model(tmp_path, config, {"network": ensemble.networks})):
        assert output == pytest.approx(before, abs=1e-5)
    onnx, torch = outputs(edited(tmp_path, lambda data: data["lift"].update(share=0)))
    assert onnx == pytest.approx(torch, abs=1e-5)
    assert np.abs(onnx - before).max() > 1e-3


def test_a_lift_that_the_onnx_file_cannot_follow_is_refused(tmp_path):
    folder = shutil.copytree(RELEASED / "model-0.2.0", tmp_path / "model")
    model = edited(folder, lambda data: data.update(lift={"share": 0, "onset": 0.2, "full": 0.4}))
    with pytest.raises(InputError, match="another lift"):
        outputs(model)
    with pytest.raises(InputError, match="damaged"):
        edited(folder, lambda data: data["lift"].update(full=0.2))
