"""`prostattention calibrate`."""

from argparse import Namespace
from dataclasses import replace

from ProstAttentionLib.cli.evaluate import assess_with
from ProstAttentionLib.cli.terminal import say
from ProstAttentionLib.cohort.names import as_text
from ProstAttentionLib.evaluation.detector.assessment import AssessmentOptions
from ProstAttentionLib.evaluation.detector.calibrate import calibrated
from ProstAttentionLib.model.folder import check_new_model_folder, load_model, save_model
from ProstAttentionLib.model.operating_point import DEFAULT_FP_PER_PATIENT


def main(options: Namespace) -> None:
    """Copy a model, with the curve that it gives on a cohort."""
    check_new_model_folder(options.output)
    model = load_model(options.model)
    weights = model.read_all()
    assessment = assess_with(options, model, AssessmentOptions())
    cohort = as_text(options.cohort_name or options.cohort.absolute().stem)
    flattered = bool(options.include_training and assessment.trained_on)
    if flattered:
        cohort += ", including exams that the model trained on"
    config = calibrated(model.config, assessment.outcomes, cohort, guided_development=flattered)
    name = as_text(options.output.absolute().name)
    save_model(options.output, replace(config, name=name), weights)
    for note in replace(assessment, calibration_note=None).notes():
        say(note)
    curve = config.calibration
    say(curve.describe(curve.at_false_positives(DEFAULT_FP_PER_PATIENT).threshold))
    say(f"Use it with --model {options.output}, or choose that folder in Slicer.")
