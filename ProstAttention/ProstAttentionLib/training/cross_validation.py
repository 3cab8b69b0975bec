"""From a cohort to a calibrated model: train a network for each fold, and ship their ensemble."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.assessment import Settings, assess
from ProstAttentionLib.evaluation.calibrate import calibrated
from ProstAttentionLib.evaluation.evaluate import write_evaluation
from ProstAttentionLib.evaluation.metrics import Metrics
from ProstAttentionLib.gleason import GleasonGroup
from ProstAttentionLib.model import (
    CandidateRule,
    Manifest,
    check_new_model_folder,
)
from ProstAttentionLib.operating_point import DEFAULT_FP_PER_PATIENT, UNCALIBRATED
from ProstAttentionLib.provenance import Provenance
from ProstAttentionLib.reference import UNGRADED
from ProstAttentionLib.training.folds import assign_folds
from ProstAttentionLib.training.labelling import Labelling
from ProstAttentionLib.training.loop import Job
from ProstAttentionLib.training.model_writer import write_model
from ProstAttentionLib.training.plan import Plan
from ProstAttentionLib.training.presets import Method
from ProstAttentionLib.training.starting_point import starting_point
from ProstAttentionLib.training.workers import fit_all
from ProstAttentionLib.training.workspace import WORKSPACE_NAME, Entry, Workspace

_RULES = {
    Method.PAPER: CandidateRule(threshold=None, scored_by_peak=False),
    Method.THESIS: CandidateRule(threshold=0.5, scored_by_peak=False),
    # A mean falls when a faint rim or neighbour joins a candidate; the peak does not.
    # Out of fold, outlines at 0.4 have about the true volume; lower ones sprawl.
    Method.OURS: CandidateRule(threshold=0.4, scored_by_peak=True),
}
_VALIDATION_PARTS = 5


class CrossValidation:
    """One training run, which continues where it stopped if it is started again."""

    def __init__(
        self, members: Sequence[Member], folder: Path, plan: Plan, report: Callable[[str], None]
    ) -> None:
        self._folder, self._plan, self._report = folder, plan, report
        self._start = starting_point(plan)
        self._recipes = plan.recipes(self._start.model.manifest if self._start else None)
        self._workspace = Workspace(folder / WORKSPACE_NAME, self._recipes)
        if not self._workspace.folder.exists():
            check_new_model_folder(folder)
        self._workspace.claim(plan, members)
        self._entries = self._workspace.add_all(members, report)
        self._members = _one_patient_for_each_image(members, self._entries)
        self._fold_of = assign_folds(self._grades(self._members), plan.folds, plan.seed)
        self._check_cohort()

    def run(self, labelling: Labelling, device: str, at_once: int = 1) -> Metrics:
        """Train on `cpu` or `cuda`, measure out of fold, write the model and return its metrics."""
        folds = range(self._plan.folds)
        self._report(f"Training {len(folds)} folds on the {'CPU' if device == 'cpu' else 'GPU'}")
        order = [(name, fold) for name in sorted(self._recipes) for fold in folds]
        jobs = {f"Fold {fold + 1} {name}": self._job(name, fold, device) for name, fold in order}
        fitted = dict(zip(order, fit_all(jobs, at_once, self._report).values(), strict=True))

        models = [
            write_model(
                self._workspace.fold_model(fold),
                self._manifest(labelling, self._training(fold), [fold]),
                {name: [fitted[name, fold]] for name in self._recipes},
            )
            for fold in folds
        ]
        cases = [(member, models[self._fold_of[member.patient]]) for member in self._members]
        settings = Settings(device="cpu", report=self._report)
        manifest = calibrated(
            self._manifest(labelling, self._trainable(self._members), folds),
            assess(cases, settings).outcomes,
            labelling.cohort,
            guided_development=labelling.guided_development,
        )
        manifest = replace(manifest, calibration=replace(manifest.calibration, of_folds=True))
        ensembles = {name: [fitted[name, fold] for fold in folds] for name in self._recipes}
        model = write_model(self._folder, manifest, ensembles)
        # Which candidates are mistakes depends on the threshold, which the first pass gave.
        point = manifest.calibration.at_false_positives(DEFAULT_FP_PER_PATIENT)
        assessment = assess(cases, replace(settings, gallery_at=point))
        return write_evaluation(assessment, model.manifest, point, self._folder / "out-of-fold")

    def _check_cohort(self) -> None:
        if len(self._grades(self._trainable(self._members))) <= self._plan.folds:
            raise InputError(
                f"Training {self._plan.folds} folds needs more than {self._plan.folds} patients "
                "with a gland outline; add exams, or use fewer folds."
            )
        unseen = [
            self._entries[one.id]
            for one in self._members
            if self._entries[one.id].fingerprint not in self._seen_by([self._fold_of[one.patient]])
        ]
        if not any(entry.grade > 1 and not entry.simulated for entry in unseen):
            raise InputError(
                "Calibration needs a real exam with a significant lesion outlined, which the "
                "model to start from, if any, has not seen; add one."
            )

    def _seen_by(self, folds: Sequence[int]) -> set[str]:
        return {mark for fold in folds if self._start for mark in self._start.seen_by(fold)}

    def _grades(self, members: Sequence[Member]) -> dict[str, int]:
        # In rising order, so that each patient is left with their highest grade.
        rising = sorted(members, key=self._rank)
        return {member.patient: self._rank(member) for member in rising}

    def _rank(self, member: Member) -> int:
        entry = self._entries[member.id]
        return entry.grade if entry.has_scans else entry.grade - 2 * UNGRADED

    def _trainable(self, members: Sequence[Member]) -> list[Member]:
        return [member for member in members if self._entries[member.id].has_scans]

    def _training(self, fold: int) -> list[Member]:
        return self._trainable([one for one in self._members if self._fold_of[one.patient] != fold])

    def _job(self, name: str, fold: int, device: str) -> Job:
        recipe, members = self._recipes[name], self._training(fold)
        validating: list[Member] = []
        if recipe.method is Method.PAPER:
            # The paper picks its weights on the held-out fold, which would flatter the curve.
            parts = assign_folds(self._grades(members), _VALIDATION_PARTS, self._plan.seed)
            validating = [member for member in members if parts[member.patient] == 1]
        start = self._start
        simulating = recipe.simulate_lesions and recipe.method is Method.OURS
        return Job(
            recipe,
            scans=[self._workspace.scan(one, name) for one in members if one not in validating],
            checkpoint=self._workspace.fold(fold) / f"{name}.checkpoint",
            # A run that is continued must not be shown the same simulated scans again.
            seed=self._plan.seed * 1000
            + fold
            + (int(start.model.manifest.version, 16) if start else 0),
            validation=[self._workspace.scan(member, name) for member in validating],
            phantoms=self._workspace.phantoms(name) if simulating else (),
            minutes=self._plan.minutes_for(name),
            start_from=start.weights(name, fold) if start else None,
            device=device,
        )

    def _manifest(
        self, labelling: Labelling, members: Sequence[Member], folds: Sequence[int]
    ) -> Manifest:
        recipe, locator = self._recipes["network"], self._recipes.get("locator")
        entries = [self._entries[member.id] for member in members]
        has_grades = recipe.simulate_lesions or any(0 < one.grade < UNGRADED for one in entries)
        has_grades &= not recipe.stage.architecture.is_volumetric
        data = f"{len(members)} exams of {labelling.cohort}"
        data += ", with simulated lesions" * recipe.simulate_lesions
        licence, plan = labelling.licence, self._plan
        budget = f"{plan.minutes:g} minutes" if plan.minutes else f"{recipe.epochs} epochs"
        method = f"preset {plan.preset}, {plan.folds} folds of {budget}, seed {plan.seed}"
        if self._start is not None:
            earlier = self._start.model.manifest.provenance
            method += f"; after {earlier.recipe}"
            if (earlier.data, earlier.licence) != (data, licence):
                data += f"; fine-tuned from {earlier.data}"
                licence += f"; starting weights: {earlier.licence}"
        return Manifest(
            name=labelling.name,
            network=recipe.stage,
            locator=locator.stage if locator else None,
            members=1,
            grades=tuple(GleasonGroup) if has_grades else (),
            candidates=_RULES[recipe.method],
            calibration=UNCALIBRATED,
            provenance=Provenance(
                data,
                licence,
                method,
                tuple(sorted({*self._seen_by(folds), *(entry.fingerprint for entry in entries)})),
            ),
            sha256={},
        )


def _one_patient_for_each_image(
    members: Sequence[Member], entries: Mapping[str, Entry]
) -> list[Member]:
    """Keep the usable exams. Copies of one exam go to one patient, and so into one fold."""
    first: dict[str, str] = {}
    return [
        replace(member, patient=first.setdefault(entries[member.id].fingerprint, member.patient))
        for member in members
        if member.id in entries
    ]
