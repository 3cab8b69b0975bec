"""`prostattention calibrate`."""

from argparse import Namespace
from dataclasses import replace

from ProstAttentionLib.cli.evaluate import assess_with
from ProstAttentionLib.cli.terminal import say
from ProstAttentionLib.cohort.names import as_text
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.detector.assessment import AssessmentOptions
from ProstAttentionLib.evaluation.detector.calibrate import calibrated, with_default_setting
from ProstAttentionLib.model.folder import check_new_model_folder, load_model, save_model


def main(options: Namespace) -> None:
    """Copy a model, with the probabilities and the curve that it gives on a cohort."""
    check_new_model_folder(options.output)
    model = load_model(options.model)
    weights = model.read_all()
    config = with_default_setting(model.config, options.default_fp_per_patient)
    assessment = assess_with(options, model, AssessmentOptions())
    cohort = as_text(options.cohort_name or options.cohort.absolute().stem)
    is_biased = bool(options.include_training and assessment.trained_on)
    if is_biased:
        cohort += ", including exams that the model trained on"
    config, _ = calibrated(config, assessment.outcomes, cohort, guided_development=is_biased)
    if not config.calibration.exams:
        cause = next(one.refusal for one in assessment.outcomes if one.lesions is not None)
        raise InputError(f"No exam with lesion labels gave a result; for the first: {cause}")
    if config.score_calibration is None:
        raise InputError("The model found no candidate to calibrate on; add labelled exams.")
    name = as_text(options.output.absolute().name)
    save_model(options.output, replace(config, name=name), weights)
    for note in replace(assessment, calibration_note=None).notes():
        say(note)
    curve = config.calibration
    say(curve.describe(curve.choose().threshold))
    say(f"Use it with --model {options.output}, or choose that folder in Slicer.")
