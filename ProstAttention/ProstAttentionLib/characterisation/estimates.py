"""A lesion's probability and Gleason group, from the logistic models that real findings trained."""

from dataclasses import dataclass

from ProstAttentionLib.characterisation.second_opinion.cutout import outline_crop
from ProstAttentionLib.characterisation.second_opinion.opinions import answer
from ProstAttentionLib.characterisation.second_opinion.simple_features import simple_features
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.imaging.regions import Voxels
from ProstAttentionLib.model.classifier import Question, Regression
from ProstAttentionLib.model.folder import Model


@dataclass(frozen=True)
class Grade:
    """A Gleason group, and the probability of each if the lesion is cancer."""

    gleason: GleasonGroup | None = None
    gleason_probabilities: dict[str, float] | None = None


def estimate_grade(voxels: Voxels, exam: Exam, anatomy: Anatomy, model: Model) -> Grade:
    """Return a lesion's grade, which is empty without a model for it or without ADC values."""
    call, chances = _ask(Question.GLEASON, voxels, exam, anatomy, model) or (None, None)
    return Grade(None if call is None else GleasonGroup(call), chances)


def estimate_significance(
    voxels: Voxels, exam: Exam, anatomy: Anatomy, model: Model
) -> float | None:
    """Return the probability that an outline is significant cancer, without the network."""
    answered = _ask(Question.SIGNIFICANCE, voxels, exam, anatomy, model)
    return None if answered is None else answered[1]["significant"]


def lesion_odds(voxels: Voxels, exam: Exam, anatomy: Anatomy, regression: Regression) -> float:
    """Return an outline's log odds of significant cancer, relative to an average finding's."""
    features = simple_features(outline_crop(voxels, exam, anatomy))
    return round(float(regression.logits(features[None], 2)[0, 1]), 4)


def _ask(
    question: Question, voxels: Voxels, exam: Exam, anatomy: Anatomy, model: Model
) -> tuple[str, dict[str, float]] | None:
    classifier = model.config.lesion_model(question)
    if classifier is None or not anatomy.adc[tuple(voxels.T)].any():
        return None
    return answer(classifier, outline_crop(voxels, exam, anatomy), model, digits=7)
