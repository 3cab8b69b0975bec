"""From a cohort to a calibrated model: train a network for each fold, and ship their ensemble."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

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
    Model,
    Provenance,
    check_new_model_folder,
    load_model,
)
from ProstAttentionLib.network.torch_backend import load_ensemble
from ProstAttentionLib.operating_point import DEFAULT_FP_PER_PATIENT, UNCALIBRATED
from ProstAttentionLib.reference import UNGRADED
from ProstAttentionLib.training.folds import assign_folds
from ProstAttentionLib.training.loop import Job
from ProstAttentionLib.training.model_writer import write_model
from ProstAttentionLib.training.plan import Plan
from ProstAttentionLib.training.workers import fit_all
from ProstAttentionLib.training.workspace import Entry, Workspace

_PAPER_RULE = CandidateRule(threshold=None, scored_by_peak=False)
# A mean falls when a faint rim or neighbour joins a candidate; the peak does not.
_DEFAULT_RULE = CandidateRule(threshold=0.2, scored_by_peak=True)
_VALIDATION_PARTS = 5


@dataclass(frozen=True)
class Labelling:
    """What the finished model says about itself. None of it changes the weights."""

    name: str
    cohort: str
    licence: str
    guided_development: bool = False


class CrossValidation:
    """One training run, which continues where it stopped if it is started again."""

    def __init__(
        self, members: Sequence[Member], folder: Path, plan: Plan, report: Callable[[str], None]
    ) -> None:
        self._folder, self._plan, self._report = folder, plan, report
        self._start = None if plan.fine_tune is None else load_model(plan.fine_tune)
        self._recipes = plan.recipes(self._start.manifest if self._start else None)
        self._workspace = Workspace(folder / "training", self._recipes)
        if not self._workspace.folder.exists():
            check_new_model_folder(folder)
        self._workspace.claim(plan, members)
        self._entries = self._workspace.add_all(members, report)
        self._members = _one_patient_for_each_image(members, self._entries)
        self._seen_before = self._start.manifest.provenance.trained_on if self._start else ()
        self._check_cohort()
        self._fold_of = assign_folds(self._grades(self._members), plan.folds, plan.seed)

    def run(self, labelling: Labelling, device: str, at_once: int = 1) -> Metrics:
        """Train on `cpu` or `cuda`, measure out of fold, write the model and return its metrics."""
        folds = range(self._plan.folds)
        self._report(f"Training {len(folds)} folds on the {'CPU' if device == 'cpu' else 'GPU'}")
        order = [(name, fold) for name in sorted(self._recipes) for fold in folds]
        jobs = {f"Fold {fold + 1} {name}": self._job(name, fold, device) for name, fold in order}
        fitted = dict(zip(order, fit_all(jobs, at_once, self._report).values(), strict=True))

        models = [
            write_model(
                self._workspace.fold(fold) / "model",
                self._manifest(labelling, self._training(fold)),
                {name: [fitted[name, fold]] for name in self._recipes},
            )
            for fold in folds
        ]
        cases = [(member, models[self._fold_of[member.patient]]) for member in self._members]
        settings = Settings(device="cpu", report=self._report)
        manifest = calibrated(
            self._manifest(labelling, self._trainable(self._members)),
            assess(cases, settings).outcomes,
            labelling.cohort,
            guided_development=labelling.guided_development,
        )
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
        entries = [self._entries[member.id] for member in self._members]
        unseen = [one for one in entries if one.fingerprint not in self._seen_before]
        if not any(entry.grade > 1 and not entry.simulated for entry in unseen):
            raise InputError(
                "Calibration needs a real exam with a significant lesion outlined, which the "
                "model to fine-tune, if any, has not seen; add one."
            )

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
        if recipe.follows_paper:
            # The paper picks its weights on the held-out fold, which would flatter the curve.
            parts = assign_folds(self._grades(members), _VALIDATION_PARTS, self._plan.seed)
            validating = [member for member in members if parts[member.patient] == 1]
        simulating = recipe.simulate_lesions and not recipe.follows_paper
        return Job(
            recipe,
            scans=[self._workspace.scan(one, name) for one in members if one not in validating],
            checkpoint=self._workspace.fold(fold) / f"{name}.checkpoint",
            seed=self._plan.seed * 1000 + fold,
            validation=[self._workspace.scan(member, name) for member in validating],
            phantoms=self._workspace.phantoms(name) if simulating else (),
            minutes=self._plan.minutes_for(name),
            start_from=_member_weights(self._start, name, fold) if self._start else None,
            device=device,
        )

    def _manifest(self, labelling: Labelling, members: Sequence[Member]) -> Manifest:
        recipe, locator = self._recipes["network"], self._recipes.get("locator")
        entries = [self._entries[member.id] for member in members]
        has_grades = recipe.simulate_lesions or any(0 < one.grade < UNGRADED for one in entries)
        data = f"{len(members)} exams of {labelling.cohort}"
        data += ", with simulated lesions" * recipe.simulate_lesions
        licence, plan = labelling.licence, self._plan
        if self._start is not None:
            data += f"; fine-tuned from {self._start.manifest.provenance.data}"
            licence += f"; starting weights: {self._start.manifest.provenance.licence}"
        budget = f"{plan.minutes:g} minutes" if plan.minutes else f"{recipe.epochs} epochs"
        return Manifest(
            name=labelling.name,
            network=recipe.stage,
            locator=locator.stage if locator else None,
            members=1,
            grades=tuple(GleasonGroup) if has_grades else (),
            candidates=_PAPER_RULE if recipe.follows_paper else _DEFAULT_RULE,
            calibration=UNCALIBRATED,
            provenance=Provenance(
                data,
                licence,
                f"preset {plan.preset}, {plan.folds} folds of {budget}, seed {plan.seed}",
                tuple(sorted({*self._seen_before, *(entry.fingerprint for entry in entries)})),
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


def _member_weights(model: Model, name: str, fold: int) -> dict[str, Tensor]:
    architecture = getattr(model.manifest, name).architecture
    members = model.manifest.members
    ensemble = load_ensemble(model.read(f"{name}.safetensors"), architecture, members)
    return ensemble.networks[fold % members].state_dict()
