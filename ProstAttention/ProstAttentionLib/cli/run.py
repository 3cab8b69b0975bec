"""`prostattention run`."""

from argparse import Namespace

from ProstAttentionLib.analysis import analyze
from ProstAttentionLib.cli.terminal import native_errors_hidden, say, say_findings
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.exports import check_export_names
from ProstAttentionLib.reading.inputs import read_pair
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.result import Result
from ProstAttentionLib.storage.result_folder import check_output_folder, save_result


def main(options: Namespace) -> None:
    """Analyse an exam and save the result."""
    check_export_names(options.export)
    check_output_folder(options.output)
    with native_errors_hidden():
        result = analyze_with(options, _read(options), show_progress=options.progress)
        if options.progress:
            say("90% Saving")
        name_patient = not options.anonymous_report
        save_result(result, options.output, options.export, name_patient=name_patient)
    say_findings(result.findings)


def analyze_with(options: Namespace, pair: ImagePair, *, show_progress: bool = False) -> Result:
    """Analyse with the options that `run` and `demo` share."""
    return analyze(
        pair,
        fp_per_patient=options.fp_per_patient,
        threshold=options.threshold,
        psa=options.psa,
        model=options.model,
        backend=options.backend,
        device=options.device,
        progress=lambda percent, step: say(f"{percent}% {step}") if show_progress else None,
    )


def _read(options: Namespace) -> ImagePair:
    if options.t2w_series is None and options.adc_series is None:
        return read_pair(options.t2w, options.adc)
    if options.adc is not None or not options.t2w.is_dir():
        raise InputError("Series numbers choose within a study; give one DICOM study folder.")
    from ProstAttentionLib.reading.dicom_inputs import read_study

    return read_study(options.t2w, options.t2w_series, options.adc_series)
