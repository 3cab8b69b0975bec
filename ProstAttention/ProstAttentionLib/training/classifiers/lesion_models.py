"""The two logistic models that a detector's training adds, for each fold and for the product."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ProstAttentionLib.cohort.case import Case
from ProstAttentionLib.cohort.labelled_lesion import LabelledLesion
from ProstAttentionLib.cohort.lesion_crops import read_crops
from ProstAttentionLib.cohort.names import loose_form
from ProstAttentionLib.evaluation.classifiers.finding_sources import with_merged_patients
from ProstAttentionLib.evaluation.detector.metrics import Metrics
from ProstAttentionLib.model.classifier import Family, Question
from ProstAttentionLib.model.folder import ModelConfig
from ProstAttentionLib.training.classifiers.plan import ClassifierPlan
from ProstAttentionLib.training.classifiers.run import check_enough, fit_classifier
from ProstAttentionLib.training.metadata import ModelMetadata


@dataclass(frozen=True)
class LesionFindings:
    """Lesion crops, with what the models will say of their source."""

    findings: Sequence[LabelledLesion]
    metadata: ModelMetadata

    @classmethod
    def read(cls, folder: Path, metadata: ModelMetadata) -> Self:
        """Read a folder of lesion crops."""
        return cls(with_merged_patients(read_crops(folder)), metadata)

    def without(self, cases: Sequence[Case]) -> Self:
        """Leave out each patient whom an exam names, by its id, its patient or PI-CAI's number."""
        names = {loose_form(name) for case in cases for name in (case.id, case.patient)}
        shared = {
            one.patient
            for one in self.findings
            if names & {loose_form(name) for name in (one.patient, one.picai_patient) if name}
        }
        return replace(self, findings=[one for one in self.findings if one.patient not in shared])

    def added_to(self, config: ModelConfig, seed: int) -> tuple[ModelConfig, dict[str, Metrics]]:
        """Return a config with models of significance and the grade, and their nested metrics."""
        classifiers, metrics = [], {}
        for question in (Question.SIGNIFICANCE, Question.GLEASON):
            plan = ClassifierPlan(Family.LOGISTIC, question, seed=seed)
            check_enough(self.findings, plan)
            view = plan.view(of_patches=False, has_outlines=True)
            classifier, measured, _ = fit_classifier(self.findings, plan, view, self.metadata)
            classifiers.append(classifier)
            metrics[classifier.name] = measured
        return replace(config, classifiers=tuple(classifiers)), metrics
