"""`prostattention demo`."""

from argparse import Namespace

from ProstAttentionLib.atomic import staged_file
from ProstAttentionLib.cli.run import analyze_with
from ProstAttentionLib.cli.terminal import say, say_findings
from ProstAttentionLib.exports import EXPORT_FILES
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.simulation.simulated_exam import simulate_exam
from ProstAttentionLib.storage.image_writer import write_image
from ProstAttentionLib.storage.result_folder import check_output_folder, save_result


def main(options: Namespace) -> None:
    """Analyse a simulated exam, and save it beside its result and report."""
    check_output_folder(options.output)
    exam = simulate_exam()
    result = analyze_with(options, ImagePair(exam.t2w, exam.adc))
    save_result(result, options.output, ["report", "targets"])
    for name, image in (("t2w", exam.t2w), ("adc", exam.adc)):
        # NRRD keeps the mark that says the image is simulated.
        with staged_file(options.output / f"simulated_{name}.nrrd") as draft:
            write_image(image, draft)
    say_findings(result.findings)
    say(f"Open {options.output / EXPORT_FILES['report']} in a browser.")
