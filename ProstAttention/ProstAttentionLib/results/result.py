"""What an analysis found. `Findings` is the plain data; `Result` adds the images."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ProstAttentionLib.characterisation.measurements import GlandMeasurements, LesionMeasurements
from ProstAttentionLib.characterisation.second_opinion.opinions import SecondOpinion
from ProstAttentionLib.detection.prediction import Prediction
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.anatomy import Anatomy
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.gleason import Colour, GleasonGroup, colour_of
from ProstAttentionLib.model.network import Backend, Device
from ProstAttentionLib.model.operating_point import FrocCurve, OperatingPoint
from ProstAttentionLib.results.review import UNREVIEWED, Review, Verdict

NO_SHIFT = (0.0, 0.0, 0.0)

_LARGEST_PSA = 100_000.0


@dataclass(frozen=True)
class Lesion(LesionMeasurements):
    """A candidate with its measurements."""

    id: int
    score: float | None
    """From a calibrated model, the probability of significant cancer. Else the network's score."""
    gleason: GleasonGroup | None
    gleason_probabilities: dict[str, float] | None
    review: Review = UNREVIEWED
    second_opinions: tuple[SecondOpinion, ...] = ()
    network_score: float | None = None
    """The network's own value, from 0 to 1. None for a lesion that the reader drew."""

    @property
    def is_drawn(self) -> bool:
        """Whether the reader added it."""
        return self.network_score is None

    @property
    def is_readers_work(self) -> bool:
        """Whether the reader added, corrected or judged it."""
        return self.is_drawn or self.review != UNREVIEWED

    @property
    def colour(self) -> Colour:
        """The colour of its Gleason group."""
        return colour_of(self.gleason)


@dataclass(frozen=True)
class ModelIdentity:
    """Which model gave a result, and where it ran."""

    name: str
    version: str
    grade_validated: bool
    backend: Backend
    device: Device
    calibrated: bool = False
    """Whether its scores are probabilities of significant cancer."""

    @property
    def device_name(self) -> str:
        """The device as a reader knows it."""
        return "CPU" if self.device == Device.CPU else "GPU (CUDA)"


@dataclass(frozen=True)
class Findings:
    """The content of `result.json`. It holds no patient identifiers."""

    gland: GlandMeasurements
    operating_point: OperatingPoint
    lesions: tuple[Lesion, ...]
    """Every candidate, shown or not, the highest score first."""
    model: ModelIdentity
    calibration: FrocCurve
    input_notes: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    """Which DICOM series were used, and why."""
    simulated: bool = False
    psa: float | None = None
    """In ng/mL, as the user gave it."""
    gland_edited: bool = False
    adc_shift_lps_mm: tuple[float, ...] = NO_SHIFT
    """How far the ADC was moved onto the T2w to find and measure the candidates."""
    patient_score: float | None = None
    """From a calibrated model, the probability of significant cancer anywhere in the gland."""
    gland_only: bool = False
    """Whether only the T2w was analysed, so that lesions were not looked for."""

    def __post_init__(self) -> None:
        check_psa(self.psa)

    @property
    def shown(self) -> tuple[Lesion, ...]:
        """The lesions that the operating point shows, and all that the reader has worked on."""
        return tuple(filter(self.is_shown, self.lesions))

    @property
    def reported(self) -> tuple[Lesion, ...]:
        """The shown lesions that the reader has not rejected: what exports hold."""
        return tuple(one for one in self.shown if one.review.verdict is not Verdict.REJECTED)

    @property
    def targets(self) -> tuple[Lesion, ...]:
        """The reported lesions that the reader has not found benign: where to biopsy."""
        return tuple(one for one in self.reported if not one.review.is_benign)

    @property
    def has_readers_work(self) -> bool:
        """Whether anything here would be lost by analysing the exam afresh."""
        return self.gland_edited or any(lesion.is_readers_work for lesion in self.lesions)

    @property
    def psa_density(self) -> float | None:
        """PSA over gland volume, in ng/mL/mL."""
        return None if self.psa is None else self.psa / self.gland.volume_ml

    def is_shown(self, lesion: Lesion) -> bool:
        """Tell whether a lesion is shown. Its Gleason group has no say."""
        return lesion.is_readers_work or self.operating_point.shows(lesion.score or 0.0)

    def lesion(self, lesion_id: int) -> Lesion:
        """Return the lesion with an `id`."""
        for lesion in self.lesions:
            if lesion.id == lesion_id:
                return lesion
        raise InputError(f"There is no lesion {lesion_id}; choose one from the table.")

    def with_review(self, lesion_id: int, review: Review) -> Self:
        """Record what the reader says of a lesion."""
        target = self.lesion(lesion_id)
        lesions = (replace(one, review=review) if one is target else one for one in self.lesions)
        return replace(self, lesions=tuple(lesions))

    def with_exam_entries_of(self, earlier: "Findings") -> Self:
        """Take over what the reader entered for the exam as a whole, after a second run."""
        return replace(self, psa=earlier.psa, gland_edited=earlier.gland_edited)

    def at(self, fp_per_patient: float | None = None, *, threshold: float | None = None) -> Self:
        """Move to another operating point. This only filters; no network runs."""
        return replace(self, operating_point=self.calibration.choose(fp_per_patient, threshold))


@dataclass(frozen=True)
class Result:
    """Findings with their label images, which lie on the exact grid of the T2w."""

    findings: Findings
    gland: sitk.Image
    zones: sitk.Image | None
    candidates: sitk.Image
    """Each voxel holds its lesion's `id`."""
    not_assessed: sitk.Image
    probability: sitk.Image
    """The summed lesion probability, in percent."""
    gleason_map: sitk.Image | None
    """The paper's voxel-wise map: 1 to 4 for the four groups."""
    exam: Exam | None = field(default=None, repr=False)
    prediction: Prediction | None = field(default=None, repr=False)
    """Like `exam`, present after an analysis and absent from a result that was loaded."""

    @classmethod
    def on_t2w(
        cls,
        findings: Findings,
        exam: Exam,
        anatomy: Anatomy,
        candidates: NDArray[Any],
        probability: NDArray[Any],
        gleason_map: NDArray[Any] | None,
    ) -> Self:
        """Build a result from arrays on the anatomy's box."""

        def whole(voxels: NDArray[Any]) -> sitk.Image:
            return exam.output_grid.embed(anatomy.grid.image(voxels))

        return cls(
            findings,
            gland=whole(anatomy.gland.view(np.uint8)),
            zones=None if anatomy.zones is None else whole(anatomy.zones),
            candidates=whole(candidates),
            not_assessed=whole((anatomy.gland & (anatomy.adc == 0)).view(np.uint8)),
            probability=whole(probability),
            gleason_map=None if gleason_map is None else whole(gleason_map),
            exam=exam,
        )

    def at(self, fp_per_patient: float | None = None, *, threshold: float | None = None) -> Self:
        """Move to another operating point. This only filters; no network runs."""
        return replace(self, findings=self.findings.at(fp_per_patient, threshold=threshold))


def check_psa(psa: float | None) -> None:
    """Refuse a PSA that no patient can have."""
    if psa is not None and not (math.isfinite(psa) and 0 <= psa <= _LARGEST_PSA):
        raise InputError("The PSA must be a number of 0 or more, in ng/mL.")
