"""Paints lesions into held-out glands, and counts how many each run's folds find.

It has the numbers to tell two runs apart, which a few real lesions have not. It is no accuracy.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from held_out import counts_text, split_cohort

from ProstAttentionLib.cohort.case import Case
from ProstAttentionLib.detection.preprocessing import gland_grid
from ProstAttentionLib.evaluation.detector import froc
from ProstAttentionLib.evaluation.detector.assessment import AssessmentOptions, assess
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.reference import UNGRADED, Reference
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.reading.standardise import to_exam
from ProstAttentionLib.simulation.brush import Brush
from ProstAttentionLib.simulation.lesions import add_cancer
from ProstAttentionLib.training.detector.preparation import MARGIN_MM, to_scan
from ProstAttentionLib.training.detector.presets import PRESETS

DRAWS = 6


@dataclass(frozen=True)
class Painted(Case):
    pair: ImagePair = None
    reference: Reference = None

    def read_images(self):
        return self.pair

    def read_reference(self):
        return self.reference


def painted(case, seed):
    """Yield copies with two cancers each, and the ADC as far out of register as it was."""
    exam, reference = to_exam(case.read_images()), case.read_reference()
    stage, rng = PRESETS["default"].network.stage, np.random.default_rng([7, seed])
    points = Grid.of(reference.gland).points_of(sitk.GetArrayFromImage(reference.gland))
    grid = gland_grid(exam, stage, points, MARGIN_MM)
    for draw in range(DRAWS):
        scan = to_scan(exam, reference, stage)
        brush = Brush(scan, rng)
        for _ in range(2):
            add_cancer(brush)
        # 1.3 mm is about the spread of the shifts found in the real exams.
        displaced = grid.moved(grid.axes[:, :2] @ rng.normal(0, 1.3, 2))
        pair = ImagePair(grid.image(scan.t2w), displaced.image(scan.adc))
        lesions = grid.image((scan.lesion > 0) * np.uint8(UNGRADED))
        name = f"{case.id} {draw}"
        yield Painted(name, name, case.t2w, pair=pair, reference=Reference(lesions=lesions))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("runs", type=Path, nargs="+", help="output folders of prostattention train")
    options = parser.parse_args()
    for run in options.runs:
        tallies = []
        for seed, (case, fold) in enumerate(split_cohort(options.cohort, run)[0]):
            if not sitk.GetArrayFromImage(case.read_reference().lesions).any():
                pairings = [(copy, fold) for copy in painted(case, seed)]
                tallies += map(froc.product_tally, assess(pairings, AssessmentOptions()).outcomes)
        print(
            f"{run}: {counts_text(froc.curve(tallies, ''))}, in {len(tallies)} copies", flush=True
        )


if __name__ == "__main__":
    main()
