"""Trains every row of the comparison table on one budget, and prints the table.

It resumes where it stopped. See docs/model-card.md.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from held_out import split_cohort

from ProstAttentionLib import analyze
from ProstAttentionLib.cli.benchmarks.timing import PROSTATTENTION
from ProstAttentionLib.detection.candidates import sizeable_regions
from ProstAttentionLib.detection.preprocessing import adc_on
from ProstAttentionLib.evaluation.detector import froc
from ProstAttentionLib.evaluation.detector.matching import Truth
from ProstAttentionLib.evaluation.detector.outcomes import ExamOutcome
from ProstAttentionLib.evaluation.page import figure_text
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.training.detector.samples import SCANS_PER_ROUND

ROWS = {
    "default": [],
    "no-simulation": ["--no-simulate"],
    **{name: ["--preset", name] for name in ("paper", "unet", "attention-unet")},
    **{name: ["--preset", name] for name in ("unet-3d", "resnet-3d")},
}
ADC_THRESHOLDS = range(600, 1101, 100)


def threshold_tallies(case, fold):
    """For each threshold, tally the dark regions of a fold's gland, scored by their darkness."""
    result = analyze(case.read_images(), model=fold)
    grid = Grid.of(result.gland)
    truth, adc = Truth(case.read_reference(), grid), adc_on(result.exam, grid)
    inside = (sitk.GetArrayViewFromImage(result.gland) > 0) & (adc > 0)
    tallies = {}
    for limit in ADC_THRESHOLDS:
        found = tuple(
            truth.detection(voxels, 1 - float(np.percentile(adc[tuple(voxels.T)], 10)) / 2000, None)
            for voxels in sizeable_regions(inside & (adc < limit), grid)
        )
        outcome = ExamOutcome(case.id, case.patient, lesions=tuple(truth.lesions), candidates=found)
        tallies[limit] = froc.product_tally(outcome)
    return tallies


def threshold_curve(cohort, run):
    """Choose each fold's threshold on the other folds' patients."""
    exams = [(fold, threshold_tallies(one, fold)) for one, fold in split_cohort(cohort, run)[0]]

    def merit(limit, fold):
        others = [tallies[limit] for other, tallies in exams if other is not fold]
        return sum(froc.sensitivity_at(others, rate) for rate in (0.5, 1, 2))

    chosen = [own[max(ADC_THRESHOLDS, key=lambda one: merit(one, fold))] for fold, own in exams]
    return froc.curve(chosen, "")


def detection_cells(curve):
    one, two = (curve.measured(curve.at_false_positives(rate).threshold) for rate in (1, 2))
    interval = f"{one.sensitivity_low:.0%} to {one.sensitivity_high:.0%}"
    return f"{one.found} of {curve.lesions} ({interval}) | {two.found}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", default="20")
    parser.add_argument("--jobs", default="1")
    options = parser.parse_args()
    for name, arguments in ROWS.items():
        run = options.output / name
        if not (run / "out-of-fold/metrics.json").exists():
            budget = ["--minutes", options.minutes, "--jobs", options.jobs, "--guided-development"]
            command = [*PROSTATTENTION, "train", options.cohort, "-o", run, *budget, *arguments]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        metrics = json.loads((run / "out-of-fold/metrics.json").read_text())
        states = (
            torch.load(path)["status"] for path in run.glob("training/fold-*/network.checkpoint")
        )
        drawn = np.mean([state["rounds"] for state in states]) * SCANS_PER_ROUND
        refused = sum("gave no result" in note for note in metrics["notes"])
        cells = detection_cells(load_model(run).config.calibration)
        auroc, dice = (figure_text(metrics[key], 2) for key in ("patient_auroc", "gland_dice"))
        print(f"| {name} | {drawn:.0f} | {cells} | {auroc} | {dice} | {refused} |", flush=True)
    curve = threshold_curve(options.cohort, options.output / "default")
    print(f"| ADC threshold | | {detection_cells(curve)} |")


if __name__ == "__main__":
    main()
