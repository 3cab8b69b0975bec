"""Asks whether the lesion model improves a training run's out-of-fold probabilities.

Each candidate comes from the fold that never saw its patient, as does its lesion model. Both
regressions are fitted without the patient whom they score.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from held_out import split_cohort
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from ProstAttentionLib import analyze
from ProstAttentionLib.characterisation.estimates import estimate_significance
from ProstAttentionLib.detection.preprocessing import adc_on
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.bootstrap import bootstrap
from ProstAttentionLib.evaluation.detector.matching import Truth, compare
from ProstAttentionLib.evaluation.figures import auc
from ProstAttentionLib.evaluation.page import figure_text
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.regions import regions
from ProstAttentionLib.model.score_calibration import logit


def candidates_of(case, fold):
    """Yield each judged candidate's patient, truth, group, and both models' log odds."""
    try:
        result = analyze(case.read_images(), model=fold)
    except InputError as error:
        print(f"An exam gave no result. {error}")
        return
    outcome = compare(case, Truth(case.read_reference(), Grid.of(result.gland)), result)
    exam, grid = result.exam, Grid.of(result.exam.t2w)
    gland, zones = grid.labels(result.gland) > 0, grid.labels(result.zones)
    anatomy = Anatomy(grid, gland, zones, adc_on(exam, grid))
    outlines = regions(grid.labels(result.candidates))
    for found, (_, voxels) in zip(outcome.candidates, outlines, strict=True):
        if (is_cancer := outcome.is_cancer(found)) is not None:
            odds = (
                logit(found.network_score),
                logit(estimate_significance(voxels, exam, anatomy, fold)),
            )
            yield case.patient, int(is_cancer), str(found.gleason), odds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path, help="the exams with an ADC that the run trained on")
    parser.add_argument("run", type=Path, help="the output folder of train with --findings")
    options = parser.parse_args()
    held_out = split_cohort(options.cohort, options.run)[0]
    rows = [row for case, fold in held_out for row in candidates_of(case, fold)]
    patients, truth, groups, odds = map(np.array, zip(*rows, strict=True))
    print(f"{len(truth)} candidates, of which {truth.sum()} are significant cancer")
    for name, kind in (("cancers", 1), ("false positives", 0)):
        print(
            f"Groups of the {name}: {dict(sorted(Counter(groups[truth == kind].tolist()).items()))}"
        )
    errors = {}
    for name, columns in (("Network", [0]), ("Lesion model", [1]), ("Both", [0, 1])):
        scores = cross_val_predict(
            LogisticRegression(),
            odds[:, columns],
            truth,
            groups=patients,
            cv=LeaveOneGroupOut(),
            method="predict_proba",
        )[:, 1]
        errors[name] = (scores - truth) ** 2
        print(f"{name}: Brier score {errors[name].mean():.3f}, AUC {auc(truth, scores):.3f}")
    change = bootstrap(zip(patients, errors["Both"] - errors["Network"], strict=True), np.mean)
    print(f"Change in the Brier score from adding the lesion model: {figure_text(change)}")


if __name__ == "__main__":
    main()
