"""Runs a model's classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ProstAttentionLib.characterisation.radiomics.features import FEATURES
from ProstAttentionLib.characterisation.second_opinion.crops import crops, radiomic_features
from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout, lesion_cutout
from ProstAttentionLib.characterisation.second_opinion.simple_features import simple_features
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.regions import Voxels
from ProstAttentionLib.model.classifier import Classifier, Family, Numbers, Question, Svm
from ProstAttentionLib.model.folder import Model
from ProstAttentionLib.model.network.backends import open_classifier


@dataclass(frozen=True)
class SecondOpinion:
    """What one classifier says of one lesion. It decides neither rank nor visibility."""

    family: Family
    question: Question
    call: str
    probabilities: dict[str, float]
    validated: bool
    accuracy: str


def readers_classifiers(model: Model) -> list[Classifier]:
    """List the classifiers whose answers are shown as second opinions."""
    shown = (one for one in model.config.classifiers if not one.research_only)
    return [one for one in shown if one.family is not Family.LOGISTIC]


def second_opinions(
    voxels: Voxels, exam: Exam, anatomy: Anatomy, model: Model, radiomics: dict[str, float] | None
) -> tuple[SecondOpinion, ...]:
    """Ask every classifier that is meant for readers. Without ADC values, none can answer."""
    opinions = []
    for classifier in readers_classifiers(model) if radiomics else ():
        cutout = lesion_cutout(voxels, exam, anatomy, classifier.view.scale, radiomics)
        opinions.append(
            SecondOpinion(
                classifier.family,
                classifier.question,
                *answer(classifier, cutout, model),
                validated=not classifier.shortfalls,
                accuracy=classifier.describe(),
            )
        )
    return tuple(opinions)


def answer(
    classifier: Classifier, cutout: Cutout, model: Model, digits: int = 4
) -> tuple[str, dict[str, float]]:
    """Return the class that a lesion is called, and the probability of each."""
    logits, classes = logits_of(classifier, [cutout], model), classifier.question.classes
    chances = classifier.decision.probabilities(logits)[0].round(digits).tolist()
    return classes[classifier.decision.calls(logits)[0]], dict(zip(classes, chances, strict=True))


def logits_of(classifier: Classifier, cutouts: Sequence[Cutout], model: Model) -> Numbers:
    """Return a classifier's raw outputs, as (cutout, class)."""
    if classifier.regression is not None:
        values = np.array([simple_features(one) for one in cutouts])
        return classifier.regression.logits(values, len(classifier.question.classes))
    if classifier.svm is not None:
        values = np.array([radiomic_features(one, classifier.view) for one in cutouts])
        return svm_logits(classifier.svm, values)
    forward = open_classifier(model, classifier.file_name)
    return np.vstack([forward(crops(one, classifier.view)[None]) for one in cutouts]).astype(float)


def svm_logits(svm: Svm, values: Numbers) -> Numbers:
    """Score rows of all the features, as logits for the two classes."""
    scores = svm.scores(values[:, [FEATURES.index(name) for name in svm.features]])
    return np.column_stack([np.zeros_like(scores), scores])
