"""Runs a model over a cohort through the ordinary analysis, one exam at a time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ProstAttentionLib.analysis import analyze
from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.cohort.points import MarkedPoint
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.comparison import Truth, compare
from ProstAttentionLib.evaluation.gallery import Mistake, mistakes
from ProstAttentionLib.evaluation.outcomes import Outcome
from ProstAttentionLib.geometry import Grid
from ProstAttentionLib.model import Model
from ProstAttentionLib.network.backends import check_runnable
from ProstAttentionLib.operating_point import OperatingPoint
from ProstAttentionLib.reading.standardise import to_exam


@dataclass(frozen=True)
class Settings:
    """How to assess."""

    include_training: bool = False
    backend: str = "onnx"
    device: str = "auto"
    points: Mapping[str, Sequence[MarkedPoint]] = field(default_factory=dict)
    gallery_at: OperatingPoint | None = None
    """The setting whose mistakes are drawn, if any."""
    report: Callable[[str], None] = lambda _line: None


@dataclass
class Assessment:
    """Everything that came of a pass over a cohort."""

    outcomes: list[Outcome] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    trained_on: list[str] = field(default_factory=list)
    """Exams of patients whom the model has seen."""
    skipped: dict[str, str] = field(default_factory=dict)

    def notes(self) -> list[str]:
        """Say which exams were left out or counted with a caveat."""
        counted = {outcome.id for outcome in self.outcomes}
        notes = []
        if self.trained_on:
            fate = (
                "They are included, so these figures overstate its accuracy"
                if counted.intersection(self.trained_on)
                else "They are left out"
            )
            notes.append(f"The model trained on {len(self.trained_on)} of these exams. {fate}.")
        for cause in dict.fromkeys(self.skipped.values()):
            names = ", ".join(name for name, why in self.skipped.items() if why == cause)
            notes.append(f"Left out: {names}. {cause}")
        return notes + [
            f"{one.id} gave no result, and counts as a failure. {one.refusal}"
            for one in self.outcomes
            if one.refusal
        ]


def assess(cases: Sequence[tuple[Member, Model]], settings: Settings) -> Assessment:
    """Compare each exam's result from its model with its labels."""
    assessment, seen_patients, pictures = Assessment(), set(), {}
    for place, (member, model) in enumerate(cases, start=1):
        settings.report(f"Analysing exam {place} of {len(cases)}")
        check_runnable(model, settings.backend, settings.device)
        try:
            outcome, pictures[member.id] = _assess_one(member, model, settings)
        except InputError as error:
            assessment.skipped[member.id] = str(error)
            continue
        if outcome.fingerprint in model.manifest.provenance.trained_on:
            seen_patients.add(member.patient)
        if outcome.is_informative:
            assessment.outcomes.append(outcome)
        else:
            assessment.skipped[member.id] = "There are no labels."
    assessment.trained_on = [one.id for one, _ in cases if one.patient in seen_patients]
    if not settings.include_training:
        assessment.outcomes = [o for o in assessment.outcomes if o.patient not in seen_patients]
    assessment.mistakes = [one for outcome in assessment.outcomes for one in pictures[outcome.id]]
    if not assessment.outcomes:
        raise _nothing_left(assessment)
    return assessment


def _assess_one(member: Member, model: Model, settings: Settings) -> tuple[Outcome, list[Mistake]]:
    pair, reference = member.read_images(), member.read_reference()
    if pair.t2w.GetDimension() != 3:
        raise InputError("The T2w is a single slice; give the whole axial series.")
    truth = Truth(reference, Grid.of(pair.t2w))
    points = settings.points.get(member.id, ())
    try:
        result = analyze(pair, model=model, backend=settings.backend, device=settings.device)
    except InputError as error:
        outcome = replace(compare(member, truth, None, points), refusal=str(error))
        with suppress(InputError):
            outcome = replace(outcome, fingerprint=to_exam(pair).fingerprint)
        return outcome, []
    if result.findings.simulated:
        raise InputError("It is simulated, and simulated exams never count as accuracy.")
    outcome = compare(member, truth, result, points)
    outcome = replace(outcome, fingerprint=result.exam.fingerprint if result.exam else "")
    if settings.gallery_at is None or reference.lesions is None:
        return outcome, []
    return outcome, mistakes(outcome, result, reference.lesions, settings.gallery_at)


def _nothing_left(assessment: Assessment) -> InputError:
    if assessment.trained_on:
        return InputError(
            "The model trained on every labelled exam of this cohort, so none is left to measure; "
            "give other exams, or add --include-training for figures that flatter."
        )
    name, cause = next(iter(assessment.skipped.items()))
    return InputError(f"No exam could be measured; for the first, {name}: {cause}")
