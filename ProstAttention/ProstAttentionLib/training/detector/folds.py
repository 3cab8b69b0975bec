"""Splits patients into cross-validation folds."""

from collections.abc import Mapping

import numpy as np


def assign_folds(grade_by_patient: Mapping[str, int], folds: int, seed: int) -> dict[str, int]:
    """Deal patients out grade by grade, so that each fold gets its share of every grade."""
    patients = sorted(grade_by_patient)
    shuffled = [patients[index] for index in np.random.default_rng(seed).permutation(len(patients))]
    by_grade = sorted(shuffled, key=lambda patient: -grade_by_patient[patient])
    return {patient: place % folds for place, patient in enumerate(by_grade)}
