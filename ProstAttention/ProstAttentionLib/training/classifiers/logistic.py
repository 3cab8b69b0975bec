"""Ridge logistic regression on a few features, for significance and, cut into four, for grades."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout
from ProstAttentionLib.characterisation.second_opinion.simple_features import (
    SIMPLE_FEATURES,
    simple_features,
)
from ProstAttentionLib.cohort.labelled_lesion import LabelledLesion
from ProstAttentionLib.model.classifier import Numbers, Question, Regression, standardised
from ProstAttentionLib.training.classifiers.learner import INNER_FOLDS, Fitted, Sample
from ProstAttentionLib.training.classifiers.nested import whole_sample

_PRIOR_VARIANCE = 0.3
"""Of each weight, in log odds for one standard deviation of its feature."""


class LogisticLearner:
    """Always learns significance, since the graded findings alone are too few to order grades."""

    def __init__(self, findings: Sequence[LabelledLesion], question: Question) -> None:
        findings = [one for one in findings if Question.SIGNIFICANCE in one.labels]
        self._all = whole_sample(findings, Question.SIGNIFICANCE)
        self._values = self.inputs([one.cutout for one in findings])
        self._asked = np.array([question in one.labels for one in findings])
        self._classes = len(question.classes)

    def inputs(self, cutouts: Sequence[Cutout]) -> Numbers:
        """Return the features of each cutout."""
        return np.array([simple_features(cutout) for cutout in cutouts])

    def fit(self, sample: Sample, seed: int) -> Fitted:
        """Fit, and score each finding of the sample by a fit without its patient."""
        held_out = np.zeros((len(sample.rows), self._classes))
        for held in sample.splits(INNER_FOLDS, seed):
            values = self._values[self._asked][sample.rows[held]]
            held_out[held] = self._regression(sample[~held]).logits(values, self._classes)
        regression = self._regression(sample)
        logits = partial(regression.logits, classes=self._classes)
        return Fitted(logits, held_out, regression=regression)

    def _regression(self, sample: Sample) -> Regression:
        """Learn from the sample's patients, and from those without a grade, who are in no fold."""
        patients = self._all.patients
        in_folds = patients[self._asked]
        chosen = np.isin(patients, in_folds[sample.rows]) | ~np.isin(patients, in_folds)
        values = np.ma.masked_invalid(self._values[chosen])
        means, spreads = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        spreads[spreads < 1e-6] = 1
        scaled = np.nan_to_num(standardised(values.filled(np.nan), means, spreads))
        truth, weights = self._all.truth[chosen], np.zeros(len(means))
        if np.ptp(truth):
            weights = LogisticRegression(C=_PRIOR_VARIANCE).fit(scaled, truth).coef_[0]
        return Regression(SIMPLE_FEATURES, *(tuple(m.tolist()) for m in (means, spreads, weights)))
