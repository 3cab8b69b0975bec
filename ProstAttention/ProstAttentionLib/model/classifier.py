"""A classifier of one lesion, as data that a model folder carries."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.model.provenance import Estimate, Provenance

Numbers = NDArray[np.float64]

_LARGEST_LOSS = 0.05
"""Of AUC or kappa, under a shift or a crop, for a classifier to count as holding."""
_FARTHEST_SPREADS = 5.0


class Family(StrEnum):
    """The method."""

    RADIOMICS = "radiomics"
    XMASNET = "xmasnet"
    LOGISTIC = "logistic"
    """No second opinion: it gives a drawn lesion its score, and every lesion its group."""

    @property
    def label(self) -> str:
        """The method as a reader knows it."""
        labels = {Family.XMASNET: "XmasNet", Family.RADIOMICS: "ADC radiomics"}
        return labels.get(self, "Logistic model")


class Question(StrEnum):
    """What a classifier is asked."""

    SIGNIFICANCE = "significance"
    GLEASON = "gleason"
    PIRADS = "pirads"

    @property
    def classes(self) -> tuple[str, ...]:
        """The answers, in rising order."""
        if self is Question.SIGNIFICANCE:
            return "not significant", "significant"
        return tuple(map(str, GleasonGroup if self is Question.GLEASON else range(1, 6)))

    @property
    def metric(self) -> str:
        """The name of its figure."""
        return "AUC" if self is Question.SIGNIFICANCE else "kappa"

    @property
    def chance(self) -> float:
        """The figure that guessing gives."""
        return 0.5 if self is Question.SIGNIFICANCE else 0.0


class Scale(StrEnum):
    """What a pixel's value means."""

    PHYSICAL = "physical"
    """The ADC in its unit, and the T2w over the gland's median."""
    LOCAL_RANKS = "local-ranks"
    """Its rank among the crop's tissue, which neither gain nor field of view changes."""
    VOLUME_RANKS = "volume-ranks"
    """Its rank within the whole image, which the field of view does change."""
    CROP = "crop"
    """The ADC in its unit, and the T2w over its median, in a lesion crop; beyond that, 0."""


@dataclass(frozen=True)
class View:
    """What a classifier sees of a lesion."""

    scale: Scale
    fields_mm: dict[str, float]
    """The side of the crop of the `t2w`, the `adc`, or both."""
    fitted: bool = False
    """Whether the crops follow the lesion's size instead."""


@dataclass(frozen=True)
class Svm:
    """A linear or quadratic support vector machine, multiplied out so that NumPy can run it."""

    features: tuple[str, ...]
    means: tuple[float, ...]
    spreads: tuple[float, ...]
    bias: float
    linear: tuple[float, ...]
    quadratic: tuple[tuple[float, ...], ...]

    def scores(self, values: Numbers) -> Numbers:
        """Return the radiomic score for each row of the chosen features."""
        scaled = standardised(values, np.array(self.means), np.array(self.spreads))
        return self.bias + ((scaled @ self.quadratic + self.linear) * scaled).sum(axis=1)


@dataclass(frozen=True)
class Regression:
    """A weighted sum of standardised features."""

    features: tuple[str, ...]
    means: tuple[float, ...]
    spreads: tuple[float, ...]
    weights: tuple[float, ...]

    def logits(self, values: Numbers, classes: int) -> Numbers:
        """Score each row for classes in rising order. An unknown feature counts as average."""
        scaled = standardised(values, np.array(self.means), np.array(self.spreads))
        return np.outer(np.nan_to_num(scaled) @ self.weights, np.arange(classes))


def standardised(values: Numbers, means: Numbers, spreads: Numbers) -> Numbers:
    """Scale features. A coefficient of variation has no bounds, so outliers are pulled in."""
    return np.clip((values - means) / spreads, -_FARTHEST_SPREADS, _FARTHEST_SPREADS)


@dataclass(frozen=True)
class Decision:
    """From a classifier's raw outputs to posterior probabilities, and from those to a class."""

    slope: float
    biases: tuple[float, ...]
    cutoffs: tuple[float, ...]
    """On the expected class. For significance that is its probability, cut at Youden's index."""

    def probabilities(self, logits: Numbers) -> Numbers:
        """Return each row's posterior."""
        scaled = self.slope * logits + self.biases
        odds = np.exp(scaled - scaled.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def scores(self, logits: Numbers) -> Numbers:
        """Return each row's expected class."""
        return self.probabilities(logits) @ np.arange(len(self.biases))

    def calls(self, logits: Numbers) -> NDArray[np.intp]:
        """Return the index of the class that each row is called."""
        return np.searchsorted(self.cutoffs, self.scores(logits), side="right")


@dataclass(frozen=True)
class Evidence:
    """What nested cross-validation gave, as AUC or kappa."""

    figure: Estimate
    baseline: float
    """From the mean of the central 6 mm of the ADC alone, on the same scale."""
    shifted: float
    """The worst of four shifts by 2 mm."""
    cropped: float
    """The worst of four cuts of the field of view."""
    findings: int
    patients: int
    cohort: str


@dataclass(frozen=True)
class Classifier:
    """One entry of a config's `classifiers`."""

    family: Family
    question: Question
    view: View
    decision: Decision
    evidence: Evidence
    provenance: Provenance
    svm: Svm | None = None
    """For radiomics. An XmasNet is the model folder's `file_name`."""
    research_only: bool = False
    """Whether it is for `evaluate` alone, and never shown to a reader."""
    regression: Regression | None = None
    """For the logistic model."""

    @property
    def name(self) -> str:
        """Its name in a model folder, which holds one classifier of each name."""
        return f"{self.family}-{self.question}"

    @property
    def file_name(self) -> str:
        """The file of its network, if it has one."""
        return f"{self.name}.onnx"

    @property
    def shortfalls(self) -> list[str]:
        """Each reason not to call it validated."""
        evidence, figure = self.evidence, self.evidence.figure
        checks = {
            "its interval includes chance": figure.low <= self.question.chance,
            "one ADC number does better": figure.value < evidence.baseline,
            "a 2 mm shift degrades it": evidence.shifted < figure.value - _LARGEST_LOSS,
            "cropping degrades it": evidence.cropped < figure.value - _LARGEST_LOSS,
            "it depends on the field of view": self.view.scale is Scale.VOLUME_RANKS,
        }
        return [reason for reason, applies in checks.items() if applies]

    def describe(self) -> str:
        """Say, for a reader, how well it did and on whom."""
        evidence, figure = self.evidence, self.evidence.figure
        doubts = f" Unvalidated: {'; '.join(self.shortfalls)}." if self.shortfalls else ""
        return (
            f"{self.question.metric} {figure.value:.2f} (95% interval {figure.low:.2f} to "
            f"{figure.high:.2f}) on {evidence.findings} findings in {evidence.patients} patients "
            f"of {evidence.cohort}, cross-validated.{doubts}"
        )
