import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ProstAttentionLib.characterisation.second_opinion.cutout import outline_crop
from ProstAttentionLib.characterisation.second_opinion.opinions import logits_of
from ProstAttentionLib.characterisation.second_opinion.simple_features import simple_features
from ProstAttentionLib.cohort.case import Case
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.cohort.lesion_crops import read_crops
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.model.classifier import Question
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.reading.standardise import to_exam
from ProstAttentionLib.training.classifiers.lesion_models import LesionFindings
from ProstAttentionLib.training.classifiers.logistic import LogisticLearner
from ProstAttentionLib.training.classifiers.nested import whole_sample
from ProstAttentionLib.training.metadata import ModelMetadata
from support.findings import write_crops
from support.images import array


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    return write_crops(tmp_path_factory.mktemp("crops") / "drawn")


def features_in(folder):
    return np.array([simple_features(one.cutout) for one in read_crops(folder)])


def test_a_trained_grade_model_is_measured_on_other_crops(crops, command, refusal, tmp_path):
    options = ("--preset", "logistic", "--head", "gleason", "--folds", 2, "--repeats", 1)
    assert command("train", crops, "-o", tmp_path / "m", *options)[0] == 0
    fresh = write_crops(tmp_path / "fresh", seed=1)
    assert command("evaluate", fresh, "-o", tmp_path, "--model", tmp_path / "m")[0] == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["grade_kappa"]["value"] > 0.6
    assert metrics["significance_auc"] == metrics["classifiers"]["logistic-significance"]["figure"]
    assert min(np.sum(metrics["classifiers"]["logistic-gleason"]["confusion"], axis=0)) >= 3
    assert "tissue beyond" in refusal(
        "train", crops, "-o", tmp_path / "n", "--preset", "radiomics", "--scale", "physical"
    )


@pytest.mark.parametrize("gain", [0.8, 1.25])
def test_the_adcs_gain_changes_no_feature(crops, tmp_path, gain):
    scaled = features_in(write_crops(tmp_path / "scaled", gain=gain))
    assert scaled == pytest.approx(features_in(crops), abs=1e-5, nan_ok=True)


def test_an_unknown_gland_volume_or_zone_counts_as_average(crops):
    model, cutout = load_model(), read_crops(crops)[0].cutout
    classifier = model.config.lesion_model(Question.SIGNIFICANCE)

    def scores(field, values):
        return logits_of(classifier, [replace(cutout, **{field: m}) for m in values], model)[:, 1]

    assert (np.diff(scores("gland_ml", (120, None, 25))) > 0).all()
    assert (np.diff(scores("zone", ("TZ", None, "AS"))) > 0).all()


def test_a_grade_model_learns_nothing_from_a_held_out_patients_ungraded_findings(crops):
    findings = read_crops(crops)
    sample = whole_sample(findings[::2], Question.GLEASON)
    sample = sample[sample.patients != "P0"]

    def fitted(changed):
        altered = list(findings)
        altered[changed] = replace(findings[changed], labels={Question.SIGNIFICANCE: 1})
        return LogisticLearner(altered, Question.GLEASON).fit(sample, 0).regression

    plain = LogisticLearner(findings, Question.GLEASON).fit(sample, 0).regression
    assert fitted(1) == plain != fitted(3)


def test_a_folds_patients_are_left_out_under_either_of_their_names(crops):
    findings = LesionFindings.read(crops, ModelMetadata("", "", ""))
    held_out = [Case("p1", "A", Path()), Case("exam", "10002", Path())]
    kept = {one.patient for one in findings.without(held_out).findings}
    assert {one.patient for one in findings.findings} - kept == {"P1", "P2"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text + "\nP99,,PZ,1,0.5,2,", "lacks t2_i and adc_i"),
        (lambda text: text.rpartition("\n")[0], "more crops than the table"),
        (
            lambda text: text.replace(",0.5,", ",0,", 1),
            "invalid t2_mm",
        ),
        (lambda text: text.replace(",PZ,", ",left,", 1), "invalid zone"),
    ],
)
def test_a_faulty_folder_of_crops_is_refused(refusal, tmp_path, change, cause):
    table = write_crops(tmp_path / "drawn") / "findings.csv"
    table.write_text(change(table.read_text()))
    assert cause in refusal("evaluate", table.parent, "-o", tmp_path / "out")


def test_a_real_volume_gives_the_features_of_its_published_crop(real_data):
    findings = read_crops(real_data / "lesion-crops")
    pairs = []
    for case in read_cohort(real_data / "exams"):
        own = [m for m in findings if m.patient == case.id and m.labels[Question.SIGNIFICANCE]]
        if len(own) != 1 or not case.lesions:
            continue
        reference = case.read_reference()
        grid = Grid.of(reference.gland)
        voxels = np.argwhere(grid.labels(reference.lesions))
        anatomy = Anatomy(grid, array(reference.gland) > 0, grid.labels(reference.zones), None)
        cut = outline_crop(voxels, to_exam(case.read_images()), anatomy)
        pairs.append((simple_features(own[0].cutout), simple_features(cut)))
    published, measured = np.swapaxes(pairs, 0, 1)
    contrast, size, peripheral, _, gland = np.abs(published - measured).T
    # Different people drew the boxes and the outlines, which limits the agreement in size.
    assert len(pairs) == 10
    assert np.median(contrast) < 0.15
    assert np.corrcoef(published[:, 0], measured[:, 0])[0, 1] > 0.8
    assert np.median(size) < 0.35
    assert not peripheral.any()
    assert gland.max() < 0.02
