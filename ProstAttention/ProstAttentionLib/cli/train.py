"""`prostattention train`."""

from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from ProstAttentionLib.cli.evaluate import say_metrics
from ProstAttentionLib.cli.terminal import say
from ProstAttentionLib.cohort.discovery import read_cohort
from ProstAttentionLib.errors import missing_extra
from ProstAttentionLib.model import BUNDLED_MODEL
from ProstAttentionLib.training.plan import Plan


def main(options: Namespace) -> None:
    """Train, or resume, and write a calibrated model folder."""
    if not all(map(find_spec, ("torch", "safetensors", "onnx"))):
        raise missing_extra("Training", "torch")
    from ProstAttentionLib.training.cross_validation import CrossValidation, Labelling
    from ProstAttentionLib.training.workers import training_device

    start = options.fine_tune
    plan = Plan(
        options.preset,
        options.folds,
        options.seed,
        options.epochs,
        options.minutes,
        options.simulate,
        None if start is None else Path(start or BUNDLED_MODEL).expanduser().resolve(),
    )
    labelling = Labelling(
        options.name or options.output.absolute().name,
        options.cohort_name or options.cohort.absolute().stem,
        options.licence,
        options.guided_development,
    )
    device = training_device(options.device)
    run = CrossValidation(read_cohort(options.cohort), options.output, plan, say)
    metrics = run.run(labelling, device, options.jobs)
    say("Out of fold:")
    say_metrics(metrics)
    say(f"Use it with --model {options.output}, or choose that folder in Slicer.")
