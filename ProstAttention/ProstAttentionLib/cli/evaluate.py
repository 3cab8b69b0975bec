"""`prostattention evaluate`."""

from argparse import Namespace
from dataclasses import replace

from ProstAttentionLib.cli.terminal import native_errors_hidden, say
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.cohort.patches import is_findings_folder
from ProstAttentionLib.cohort.points import read_points
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.classifiers.evaluate import evaluate_classifiers
from ProstAttentionLib.evaluation.classifiers.finding_sources import LesionSource
from ProstAttentionLib.evaluation.classifiers.page import summary_rows
from ProstAttentionLib.evaluation.detector.assessment import Assessment, AssessmentOptions, assess
from ProstAttentionLib.evaluation.detector.metrics import Metrics
from ProstAttentionLib.evaluation.folder import (
    PAGE_NAME,
    check_evaluation_folder,
    write_evaluation,
)
from ProstAttentionLib.evaluation.page import HEADLINES, figure_text, probability_texts, shown_text
from ProstAttentionLib.model.folder import Model, load_model
from ProstAttentionLib.model.operating_point import counted


def main(options: Namespace) -> None:
    """Measure a model on a cohort."""
    check_evaluation_folder(options.output)
    if options.second_opinions or is_findings_folder(options.cohort):
        with native_errors_hidden():
            source = replace(finding_source(options), include_training=options.include_training)
            metrics = evaluate_classifiers(source, options.output, say)
        say_classifier_metrics(metrics)
    else:
        _evaluate_detector(options)
    say(f"Open {options.output / PAGE_NAME} in a browser.")


def _evaluate_detector(options: Namespace) -> None:
    if options.outlined:
        raise InputError("--outlined chooses findings for classifiers; add --second-opinions.")
    model = load_model(options.model)
    point = model.config.calibration.choose(options.fp_per_patient, options.threshold)
    points = read_points(options.points, grades_only=True) if options.points else {}
    assessment = assess_with(options, model, AssessmentOptions(points=points, with_pictures=True))
    say_metrics(write_evaluation(assessment, model.config, point, options.output))


def finding_source(options: Namespace) -> LesionSource:
    """Choose findings with the options that `evaluate` and `train` share."""
    points = read_points(options.points) if options.points else {}
    model = load_model(options.model)
    return LesionSource(options.cohort, model, points, bool(options.outlined), options.device)


def assess_with(options: Namespace, model: Model, settings: AssessmentOptions) -> Assessment:
    """Assess with the options that `evaluate` and `calibrate` share."""
    settings = replace(
        settings,
        include_training=options.include_training,
        backend=options.backend,
        device=options.device,
        report=say,
    )
    cases = read_cohort(options.cohort)
    with native_errors_hidden():
        return assess([(case, model) for case in cases], settings)


def say_metrics(metrics: Metrics) -> None:
    """Print the headline figures."""
    for note in metrics["notes"]:
        say(note)
    for name, label in HEADLINES.items():
        patients = counted(metrics[name]["patients"], "patient")
        say(f"{label}: {figure_text(metrics[name])}, {patients}")
    for text in (shown_text(metrics["shown"]), *probability_texts(metrics)):
        say(text)


def say_classifier_metrics(metrics: Metrics) -> None:
    """Print each classifier's figures."""
    for note in metrics["notes"]:
        say(note)
    for name, measured in metrics["classifiers"].items():
        say(f"{name}:")
        for label, value in summary_rows(measured):
            say(f"  {label}: {value}")
