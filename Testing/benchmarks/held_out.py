"""Pairs each exam with the fold of a training run that never saw it."""

from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.reading.standardise import to_exam


def fold_models(run):
    return [load_model(path) for path in sorted(run.glob("training/fold-*/model"))]


def split_cohort(cohort, run):
    """Return (exam, fold) for each exam with lesion labels, and the exams that no fold saw."""
    folds, held_out, unseen = fold_models(run), [], []
    for case in read_cohort(cohort):
        mark = to_exam(case.read_images()).fingerprint
        blind = [fold for fold in folds if mark not in fold.config.provenance.trained_on]
        if len(blind) == len(folds):
            unseen.append(case)
        elif case.lesions:
            held_out.append((case, blind[0]))
    return held_out, unseen


def counts_text(curve, rates=(0.5, 1, 2)):
    found = (curve.measured(curve.at_false_positives(rate).threshold).found for rate in rates)
    return f"{', '.join(map(str, found))} of {curve.lesions} at {', '.join(map(str, rates))} FP"
