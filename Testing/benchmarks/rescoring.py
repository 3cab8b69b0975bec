"""Asks whether classifiers improve the detector's out-of-fold ranking or its grades.

They are fitted to a findings folder, without any patient of the cohort.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from held_out import counts_text, split_cohort

from ProstAttentionLib import analyze
from ProstAttentionLib.characterisation.second_opinion.cutout import lesion_cutout
from ProstAttentionLib.cohort.patches import read_patches
from ProstAttentionLib.cohort.tables import read_table
from ProstAttentionLib.evaluation import grading
from ProstAttentionLib.evaluation.detector import froc
from ProstAttentionLib.evaluation.detector.matching import Truth, compare
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.imaging.regions import regions
from ProstAttentionLib.model.classifier import Family, Question
from ProstAttentionLib.training.classifiers.nested import fit_decision, whole_sample
from ProstAttentionLib.training.classifiers.plan import ClassifierPlan
from ProstAttentionLib.training.classifiers.run import new_learner

PLANS = (
    ClassifierPlan(Family.RADIOMICS),
    ClassifierPlan(Family.XMASNET),
    ClassifierPlan(Family.XMASNET, Question.GLEASON),
)


def candidates_of(case, fold, scale):
    result = analyze(case.read_images(), model=fold)
    outcome = compare(case, Truth(case.read_reference(), Grid.of(result.gland)), result)
    grid = Grid.of(result.exam.t2w)
    anatomy = Anatomy(grid, grid.labels(result.gland) > 0, None, None)
    outlines = regions(grid.labels(result.candidates))
    return outcome, [lesion_cutout(one, result.exam, anatomy, scale, None) for _, one in outlines]


def other_patients(data):
    """Leave out the cohort's patients, by either of their IDs."""
    exams = read_table(data / "exams.csv", ["id"], {})
    taken = {
        row.cells.get(key, row.cells["id"]).split("_")[0]
        for row in exams
        for key in ("id", "picai_id")
    }
    rows = read_table(data / "findings/findings.csv", ["patient"], {})
    return [
        finding
        for finding, row in zip(read_patches(data / "findings"), rows, strict=True)
        if not {finding.patient, row.cells.get("picai_id", "").split("_")[0]} & taken
    ]


def report(name, outcomes):
    curve = froc.curve([froc.product_tally(outcome) for outcome in outcomes], "")
    pairs = [
        p for one in outcomes for p in grading.grade_pairs(one, one.candidates, with_missed=False)
    ]
    kappa = grading.quadratic_kappa(pairs)
    print(f"{name:<28}{counts_text(curve, (0, 0.25, 0.5, 1))}; kappa {kappa:.2f} of {len(pairs)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with exams/, exams.csv and findings/")
    parser.add_argument("run", type=Path, help="the output folder of prostattention train")
    options = parser.parse_args()
    view = PLANS[0].view(of_patches=True, has_outlines=False)
    held_out = split_cohort(options.data / "exams", options.run)[0]
    exams = [candidates_of(case, fold, view.scale) for case, fold in held_out]
    report("The detector alone", [outcome for outcome, _ in exams])
    for plan in PLANS:
        findings = [one for one in other_patients(options.data) if plan.question in one.labels]
        learner = new_learner(plan, findings, plan.view(of_patches=True, has_outlines=False))
        sample = whole_sample(findings, plan.question)
        fitted = learner.fit(sample, plan.seed)
        decision, outcomes = fit_decision(fitted.held_out, sample.truth), []
        for outcome, cutouts in exams:
            revised = []
            for found, cutout in zip(outcome.candidates, cutouts, strict=True):
                logits = fitted.logits(learner.inputs([cutout]))
                if plan.question is Question.GLEASON:
                    revised.append(
                        replace(found, gleason=list(GleasonGroup)[decision.calls(logits)[0]])
                    )
                else:
                    revised.append(
                        replace(
                            found, score=float(np.sqrt(found.score * decision.scores(logits)[0]))
                        )
                    )
            outcomes.append(replace(outcome, candidates=tuple(revised)))
        report(f"{plan.family} {plan.question}", outcomes)


if __name__ == "__main__":
    main()
