"""One suspicious spot with its known outcome, from which classifiers learn."""

from dataclasses import dataclass

from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout
from ProstAttentionLib.cohort.tables import Row
from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.model.classifier import Question

LABEL_ALIASES = {"clinsig": "significant", "ggg": "isup", "pi_rads": "pirads"}

Labels = dict[Question, int]
"""The index of the true class, for each question whose answer is known."""


@dataclass(frozen=True)
class LabelledLesion:
    """A cutout with its labels."""

    patient: str
    cutout: Cutout
    labels: Labels
    fingerprint: str
    """Of the patch, or of the exam that it was cut from."""
    shifted_radiomics: tuple[dict[str, float] | None, ...] = ()
    """Its outline's features with the ADC shifted each way, which a cutout alone cannot give."""
    picai_patient: str | None = None
    """The same patient's number in PI-CAI."""


def labels_of(row: Row) -> Labels:
    """Read a row's `significant`, `isup` and `pirads`. A grade group also settles significance."""
    labels, grade, significant = {}, row.grade_group("isup"), row.yes_or_no("significant")
    if significant is not None or grade is not None:
        labels[Question.SIGNIFICANCE] = int(
            (grade or 0) > 1 if significant is None else significant
        )
    if grade:
        labels[Question.GLEASON] = GleasonGroup.from_isup(grade).rank
    if (pirads := row.whole_number("pirads", 1, 5)) is not None:
        labels[Question.PIRADS] = pirads - 1
    return labels
