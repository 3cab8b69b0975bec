"""Writes an evaluation: `metrics.json` and its page."""

import json
from dataclasses import asdict
from pathlib import Path

from ProstAttentionLib.evaluation.detector.assessment import Assessment
from ProstAttentionLib.evaluation.detector.gallery import mistakes
from ProstAttentionLib.evaluation.detector.metrics import Metrics, cohort_metrics
from ProstAttentionLib.evaluation.detector.reliability import probability_metrics
from ProstAttentionLib.evaluation.page import render_page
from ProstAttentionLib.files.atomic import check_replaceable, staged_files
from ProstAttentionLib.model.folder import ModelConfig
from ProstAttentionLib.model.operating_point import OperatingPoint

METRICS_NAME = "metrics.json"
PAGE_NAME = "evaluation.html"
FORMAT_VERSION = 1


def check_evaluation_folder(folder: Path) -> None:
    """Refuse an unusable output folder before the work starts."""
    check_replaceable(folder, METRICS_NAME, (PAGE_NAME,))


def write_evaluation(
    assessment: Assessment, config: ModelConfig, point: OperatingPoint, folder: Path
) -> Metrics:
    """Compute the metrics, write both files, and return the metrics."""
    metrics = {
        **heading(config, assessment.notes()),
        "trained_on": assessment.trained_on,
        "left_out": assessment.skipped,
        **cohort_metrics(assessment.outcomes, point, graded=config.gives_grades),
        "calibrated": config.score_calibration is not None,
        **probability_metrics(assessment.outcomes, config),
        "exams": {
            outcome.id: {
                "gland": outcome.gland and asdict(outcome.gland),
                "significant": outcome.significant,
                "scores": [candidate.score for candidate in outcome.candidates],
                "network_scores": [one.network_score for one in outcome.candidates],
                "patient_score": outcome.patient_score,
            }
            for outcome in assessment.outcomes
        },
    }
    made = [
        mistake
        for outcome in assessment.outcomes
        for mistake in mistakes(outcome, assessment.pictures.get(outcome.id, ()), point)
    ]
    save_evaluation(metrics, render_page(metrics, made), folder)
    return metrics


def heading(config: ModelConfig, notes: list[str]) -> Metrics:
    """Return the keys that every `metrics.json` starts with."""
    model = f"{config.name} {config.version}"
    return {"format_version": FORMAT_VERSION, "model": model, "notes": notes}


def save_evaluation(metrics: Metrics, page: str, folder: Path) -> None:
    """Write both files, or neither."""
    with staged_files(folder, METRICS_NAME, (PAGE_NAME,)) as draft:
        (draft / METRICS_NAME).write_text(json.dumps(metrics, indent=1, allow_nan=False), "utf-8")
        (draft / PAGE_NAME).write_text(page, "utf-8")
