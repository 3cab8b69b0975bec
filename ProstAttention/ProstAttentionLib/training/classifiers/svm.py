"""The radiomics paper's learning: LASSO, a search over sets of four features, and an SVM."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import combinations, product

import numpy as np
import sklearn
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, lasso_path
from sklearn.svm import SVC

from ProstAttentionLib.characterisation.radiomics.features import FEATURES
from ProstAttentionLib.characterisation.second_opinion.crops import radiomic_features
from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout
from ProstAttentionLib.characterisation.second_opinion.opinions import svm_logits
from ProstAttentionLib.evaluation.classifiers.classification import youden
from ProstAttentionLib.evaluation.figures import auc
from ProstAttentionLib.model.classifier import Numbers, Svm, View, standardised
from ProstAttentionLib.training.classifiers.learner import INNER_FOLDS, Fitted, Sample

KERNEL_DEGREES = {"linear": 1, "quadratic": 2}

_SIGNATURE_SIZES = (1, 2, 4)
"""The paper allows four features at most."""
_MOST_SEARCHED = 10
"""Features that LASSO passes on. They make 210 sets of four."""
_LASSO_FOLDS = 10
_LASSO_STRENGTHS = np.geomspace(0.25, 0.01, 20)
_COSTS = (0.3, 3.0)
_SEARCH_COST = 0.3


class SvmLearner:
    """Inner folds repeat the selection of features, then choose their number, kernel and cost."""

    def __init__(self, cutouts: Sequence[Cutout], view: View, kernel: str | None = None) -> None:
        self._view = view
        self._degrees = [KERNEL_DEGREES[kernel]] if kernel else list(KERNEL_DEGREES.values())
        self._values = self.inputs(cutouts)

    def inputs(self, cutouts: Sequence[Cutout]) -> Numbers:
        """Return all the features of each cutout."""
        return np.array([radiomic_features(cutout, self._view) for cutout in cutouts])

    def fit(self, sample: Sample, seed: int) -> Fitted:
        """Select features and fit."""
        settings = list(product(_SIGNATURE_SIZES, self._degrees, _COSTS))
        held_out = np.zeros((len(settings), len(sample.rows), 2))
        splits = sample.splits(INNER_FOLDS, seed)
        for held in splits:
            for index, svm in enumerate(self._machines(sample[~held], settings, seed)):
                held_out[index, held] = svm_logits(svm, self._values[sample.rows[held]])
        areas = auc(sample.truth, held_out[..., 1].T)
        # The simplest setting within one standard error of the best, since the best is partly luck.
        rarer = np.bincount(sample.truth).min()
        best = int(
            (areas >= areas.max() - np.sqrt(areas.max() * (1 - areas.max()) / rarer)).argmax()
        )
        (svm,) = self._machines(sample, [settings[best]], seed)
        return Fitted(partial(svm_logits, svm), held_out[best], svm=svm)

    def _machines(
        self, sample: Sample, settings: list[tuple[int, int, float]], seed: int
    ) -> list[Svm]:
        values = self._values[sample.rows]
        # A feature that only rounding varies must not be blown up to unit spread.
        means, spreads = values.mean(axis=0), np.maximum(values.std(axis=0), 1e-6)
        scaled = standardised(values, means, spreads)

        def machine(columns: Sequence[int], degree: int, cost: float) -> Svm:
            chosen = list(columns)
            return Svm(
                tuple(FEATURES[column] for column in chosen),
                tuple(means[chosen].tolist()),
                tuple(spreads[chosen].tolist()),
                *fit_polynomial(scaled[:, chosen], sample, degree, cost),
            )

        def merit(columns: Sequence[int], degree: int) -> tuple[float, float]:
            scores = machine(columns, degree, _SEARCH_COST).scores(values[:, list(columns)])
            return _evidence(sample, scores), youden(sample.truth, scores)[0]

        kept = _lasso(scaled, sample, seed)
        best = {
            (size, degree): max(combinations(kept, size), key=partial(merit, degree=degree))
            for size, degree in {setting[:2] for setting in settings}
        }
        return [machine(best[size, degree], degree, cost) for size, degree, cost in settings]


def fit_polynomial(
    scaled: Numbers, sample: Sample, degree: int, cost: float
) -> tuple[float, tuple[float, ...], tuple[tuple[float, ...], ...]]:
    """Fit an SVM, and multiply its kernel out into a bias, linear and quadratic terms."""
    gamma = 1 / scaled.shape[1]
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        svc = SVC(C=cost, kernel="poly", degree=degree, gamma=gamma, coef0=1)
        svc.fit(scaled, sample.truth, sample.weights)
    weights, vectors = svc.dual_coef_[0], gamma * svc.support_vectors_
    quadratic = (degree - 1) * (vectors.T * weights) @ vectors
    linear = degree * weights @ vectors
    bias = float(svc.intercept_[0] + weights.sum())
    return bias, tuple(linear.tolist()), tuple(map(tuple, quadratic.tolist()))


def _evidence(sample: Sample, scores: Numbers) -> float:
    """Return the order of magnitude of Wilcoxon's p. Holm's correction would keep this order."""
    positives, count = int(sample.truth.sum()), len(scores)
    spread = np.sqrt((count + 1) / (12 * positives * (count - positives)))
    return float(np.floor(-norm.logsf((auc(sample.truth, scores) - 0.5) / spread) / np.log(10)))


def _lasso(scaled: Numbers, sample: Sample, seed: int) -> list[int]:
    """Return what LASSO keeps at its least error, or else the first four that it takes up."""
    folds = [
        (np.flatnonzero(~held), np.flatnonzero(held)) for held in sample.splits(_LASSO_FOLDS, seed)
    ]
    with warnings.catch_warnings():
        # Many features are near copies of each other, among which the last digits do not matter.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = LassoCV(alphas=_LASSO_STRENGTHS, cv=folds, tol=1e-3, max_iter=300)
        sizes = np.abs(fitted.fit(scaled, sample.truth, sample.weights).coef_)
        count = min(int(np.count_nonzero(sizes)), _MOST_SEARCHED)
        if count < _SIGNATURE_SIZES[-1]:
            path = lasso_path(scaled, sample.truth - sample.truth.mean(), alphas=_LASSO_STRENGTHS)[
                1
            ]
            sizes, count = (path != 0).sum(axis=1), _SIGNATURE_SIZES[-1]
    return sorted(np.argsort(-sizes, kind="stable")[:count].tolist())
