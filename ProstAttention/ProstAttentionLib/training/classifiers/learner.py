"""What nested cross-validation needs of a method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout
from ProstAttentionLib.evaluation.classifiers.classification import Classes
from ProstAttentionLib.model.classifier import Numbers, Regression, Svm
from ProstAttentionLib.training.detector.folds import assign_folds

Rows = NDArray[np.intp]
INNER_FOLDS = 3


@dataclass(frozen=True)
class Sample:
    """Some of the findings that a learner was given."""

    rows: Rows
    truth: Classes
    patients: NDArray[np.str_]

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "Sample":
        return Sample(self.rows[chosen], self.truth[chosen], self.patients[chosen])

    def splits(self, folds: int, seed: int) -> list[NDArray[np.bool_]]:
        """Mark each fold's findings. A patient's stay together, and classes are shared out."""
        rising = self.truth.argsort(kind="stable")
        highest = dict(
            zip(self.patients[rising].tolist(), self.truth[rising].tolist(), strict=True)
        )
        fold_of = assign_folds(highest, folds, seed)
        places = np.array([fold_of[patient] for patient in self.patients])
        return [places == fold for fold in range(folds) if (places == fold).any()]

    @property
    def weights(self) -> Numbers:
        """A weight for each finding, such that every class counts the same."""
        inverse = 1 / np.bincount(self.truth)[self.truth]
        return np.asarray(inverse / inverse.mean())


@dataclass(frozen=True)
class Fitted:
    """A classifier before calibration."""

    logits: Callable[[NDArray[Any]], Numbers]
    held_out: Numbers
    """The logits of its own sample, each from an inner fold that did not train on it."""
    svm: Svm | None = None
    onnx: Callable[[], bytes] | None = None
    regression: Regression | None = None


class Learner(Protocol):
    """A method, with the findings that it may be asked to learn from."""

    def inputs(self, cutouts: Sequence[Cutout]) -> NDArray[Any]:
        """Return what `Fitted.logits` takes."""

    def fit(self, sample: Sample, seed: int) -> Fitted:
        """Make every choice, and fit, from a sample alone."""
