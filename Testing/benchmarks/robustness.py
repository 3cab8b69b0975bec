"""Stresses the fold models of a training run, and compares the shipped network with them.

Each exam goes to the fold that never saw it, at the thresholds of the unchanged exams.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from held_out import fold_models, split_cohort

from ProstAttentionLib import analyze
from ProstAttentionLib.cohort.case import Case
from ProstAttentionLib.evaluation.detector import froc
from ProstAttentionLib.evaluation.detector.assessment import AssessmentOptions, assess
from ProstAttentionLib.evaluation.detector.probabilities import rescored
from ProstAttentionLib.imaging.geometry import Grid, to_axial_order
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.reading.pair import ImagePair

RATES = (0.25, 0.5, 1, 1.5, 2)


def scaled(image, factors):
    return Grid.of(image).image((sitk.GetArrayFromImage(image) * factors).astype(np.float32))


def shaded(t2w):
    """Brighten towards the back and the left, by a factor of 1.5 over 80 mm."""
    grid = Grid.of(t2w)
    points = grid.points_of(np.ones(grid.size[::-1], bool)) - grid.centre_mm
    return scaled(t2w, 1.5 ** (points @ (0.6, 0.8, 0) / 80).reshape(grid.size[::-1]))


def shifted(adc, axis, distance_mm):
    copy = sitk.Image(adc)
    copy.SetOrigin(adc.GetOrigin() + distance_mm * Grid.of(to_axial_order(adc)).axes[:, axis])
    return copy


CHANGES = {
    "unchanged": lambda t2w, adc: (t2w, adc),
    "ADC gain 0.8": lambda t2w, adc: (t2w, scaled(adc, 0.8)),
    "ADC gain 1.25": lambda t2w, adc: (t2w, scaled(adc, 1.25)),
    "T2w bias field": lambda t2w, adc: (shaded(t2w), adc),
    "ADC 2 mm to the left": lambda t2w, adc: (t2w, shifted(adc, 0, 2)),
    "ADC 2 mm to the right": lambda t2w, adc: (t2w, shifted(adc, 0, -2)),
    "ADC 2 mm backwards": lambda t2w, adc: (t2w, shifted(adc, 1, 2)),
    "ADC 2 mm forwards": lambda t2w, adc: (t2w, shifted(adc, 1, -2)),
}


@dataclass(frozen=True)
class Changed(Case):
    change: str = "unchanged"

    def read_images(self):
        pair = super().read_images()
        return ImagePair(*CHANGES[self.change](pair.t2w, pair.adc))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("model", type=Path, help="the output folder of prostattention train")
    options = parser.parse_args()
    shipped = load_model(options.model)
    folds = fold_models(options.model)
    calibration = shipped.config.calibration
    # The folds give the network's scores, and the thresholds are probabilities.
    probabilities, point = shipped.config.score_calibration, calibration.choose()

    held_out, unseen = split_cohort(options.cohort, options.model)
    for change in CHANGES:
        pairings = [(Changed(**vars(case), change=change), fold) for case, fold in held_out]
        outcomes = [
            rescored(one, probabilities) for one in assess(pairings, AssessmentOptions()).outcomes
        ]
        curve = froc.curve([froc.product_tally(outcome) for outcome in outcomes], "")
        counts, dice = curve.measured(point.threshold), np.mean([o.gland.dice for o in outcomes])
        print(
            f"{change:<24}{counts.found} of {curve.lesions} lesions, {curve.rate(counts):.2f} "
            f"false positives per patient, gland Dice {dice:.3f}, {curve.patients} patients",
            flush=True,
        )
    for name, model in (
        *((f"fold {n}", m) for n, m in enumerate(folds, 1)),
        ("shipped", shipped),
    ):
        calibrated = replace(model, config=replace(model.config, score_calibration=probabilities))
        results = [analyze(case.read_images(), model=calibrated) for case in unseen]
        scores = [one.score for result in results for one in result.findings.lesions]
        shown = [sum(map(calibration.at_false_positives(rate).shows, scores)) for rate in RATES]
        print(f"{name:<24}{shown} shown at {RATES} FP, on {len(unseen)} exams that none saw")


if __name__ == "__main__":
    main()
