"""What version 0.2.0 wrote from the phantom opens whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ProstAttentionLib import load_result
from ProstAttentionLib.batch.reviewing import find_exam
from ProstAttentionLib.model import load_model
from ProstAttentionLib.network.backends import open_network
from ProstAttentionLib.review import Review
from support.images import array

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def batch(tmp_path):
    folder = shutil.copytree(RELEASED / "batch-0.2.0", tmp_path / "batch")
    return folder / "cohort", folder / "results"


def test_its_result_opens():
    result = load_result(RELEASED / "result-0.2.0")
    findings = result.findings
    assert (findings.psa, round(findings.gland.volume_ml, 1)) == (6.5, 43.2)
    assert [round(lesion.volume_ml, 2) for lesion in findings.targets] == [1.31, 0.37]
    assert set(np.unique(array(result.candidates))) == {0, *(one.id for one in findings.lesions)}
    assert len(findings.lesion(1).radiomics) == 156


def test_its_batch_opens_with_the_review(batch):
    findings = load_result(find_exam(*batch, "study")[1].folder).findings
    assert findings.lesion(1).review == Review("reviewed", 2, 0, "Größe; ok")
    assert [lesion.id for lesion in findings.targets] == [2]
    assert not load_result(find_exam(*batch, "files")[1].folder).findings.has_readers_work


def test_its_model_opens_and_runs():
    model = load_model(RELEASED / "model-0.2.0")
    assert (model.manifest.name, len(model.read_all())) == ("model-0.2.0", 4)
    slices = np.random.default_rng(0).random((2, 12, 16, 16), np.float32)
    same_weights = load_model(RELEASED / "model-1")
    ours, theirs = (
        open_network(one, "network", "onnx", "cpu")(slices) for one in (model, same_weights)
    )
    assert np.array_equal(ours, theirs)
