"""`prostattention evaluate`."""

from argparse import Namespace
from dataclasses import replace

from ProstAttentionLib.cli.terminal import native_errors_hidden, say
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.cohort.points import read_points
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.assessment import Assessment, Settings, assess
from ProstAttentionLib.evaluation.evaluate import (
    PAGE_NAME,
    check_evaluation_folder,
    write_evaluation,
)
from ProstAttentionLib.evaluation.metrics import Metrics
from ProstAttentionLib.evaluation.page import HEADLINES, figure_text, shown_text
from ProstAttentionLib.model import Model, load_model


def main(options: Namespace) -> None:
    """Measure a model on a cohort."""
    check_evaluation_folder(options.output)
    model = load_model(options.model)
    point = model.manifest.calibration.choose(options.fp_per_patient, options.threshold)
    points = read_points(options.points) if options.points else {}
    assessment = assess_with(options, model, Settings(points=points, gallery_at=point))
    say_metrics(write_evaluation(assessment, model.manifest, point, options.output))
    say(f"Open {options.output / PAGE_NAME} in a browser.")


def assess_with(options: Namespace, model: Model, settings: Settings) -> Assessment:
    """Assess with the options that `evaluate` and `calibrate` share."""
    settings = replace(
        settings,
        include_training=options.include_training,
        backend=options.backend,
        device=options.device,
        report=say,
    )
    members = read_cohort(options.cohort)
    if settings.points and not any(member.id in settings.points for member in members):
        raise InputError("No id in the table of points is an exam's id; make them match.")
    with native_errors_hidden():
        return assess([(member, model) for member in members], settings)


def say_metrics(metrics: Metrics) -> None:
    """Print the headline figures."""
    for note in metrics["notes"]:
        say(note)
    for name, label in HEADLINES.items():
        say(f"{label}: {figure_text(metrics[name])}, {metrics[name]['patients']} patients")
    say(shown_text(metrics["shown"]))
