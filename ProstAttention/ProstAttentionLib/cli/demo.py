"""`prostattention demo`."""

from argparse import Namespace

from ProstAttentionLib.cli.run import analyze_with, save_and_say
from ProstAttentionLib.cli.terminal import native_errors_hidden, say
from ProstAttentionLib.files.atomic import check_replaceable, staged_files
from ProstAttentionLib.files.image_writer import write_image
from ProstAttentionLib.imaging.exam import SIMULATED_KEY
from ProstAttentionLib.output.exports import EXPORT_FILES
from ProstAttentionLib.output.result_folder import check_output_folder
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.simulation.simulated_exam import simulate_exam

_EXPORTS = ("report", "targets")
# NRRD keeps the mark that says the image is simulated.
_T2W_NAME, _ADC_NAME = "simulated_t2w.nrrd", "simulated_adc.nrrd"
_IMAGES = (_T2W_NAME, (_ADC_NAME,), {_T2W_NAME: SIMULATED_KEY})


def main(options: Namespace) -> None:
    """Analyse a simulated exam, and save it beside its result and report."""
    check_output_folder(options.output, _EXPORTS)
    check_replaceable(options.output, *_IMAGES)
    exam = simulate_exam()
    with native_errors_hidden():
        result = analyze_with(options, ImagePair(exam.t2w, exam.adc))
        with staged_files(options.output, *_IMAGES) as draft:
            write_image(exam.t2w, draft / _T2W_NAME)
            write_image(exam.adc, draft / _ADC_NAME)
        save_and_say(result, options.output, _EXPORTS)
    say(f"Open {options.output / EXPORT_FILES['report']} in a browser.")
