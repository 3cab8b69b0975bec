"""`prostattention benchmark`."""

import json
import tempfile
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from ProstAttentionLib.cli.benchmarks.suite import Suite
from ProstAttentionLib.cli.benchmarks.timing import Timing
from ProstAttentionLib.cli.terminal import native_errors_hidden, say
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.files.atomic import check_replaceable, staged_files
from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.processes import usable_cores
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.reading.sources import read_pair
from ProstAttentionLib.simulation.simulated_exam import simulate_exam

_NAME = "benchmark.json"
_OUTPUT = (_NAME, (), {_NAME: '"seconds"'})


def main(options: Namespace) -> None:
    """Print each time as it is measured, and save them all if there is an output folder."""
    if options.exams < 1:
        raise InputError("The number of exams must be 1 or more.")
    if options.output is not None:
        check_replaceable(options.output, *_OUTPUT)
    model, timings = load_model(options.model), []
    with native_errors_hidden(), tempfile.TemporaryDirectory(prefix="prostattention-") as scratch:
        if options.t2w is None:
            phantom = simulate_exam(pixels=384, slices=19)
            pair = ImagePair(phantom.t2w, phantom.adc)
        else:
            pair = read_pair(options.t2w, options.adc)
        say(f"{usable_cores()} cores; {'your' if options.t2w else 'a simulated'} exam")
        suite = Suite(pair, Path(scratch), model, options.backend, options.device)
        for line in suite.lines(options.taps, options.exams):
            say(str(line))
            timings += [asdict(line)] if isinstance(line, Timing) else []
    if options.output is not None:
        with staged_files(options.output, *_OUTPUT) as draft:
            (draft / _NAME).write_text(json.dumps(timings, indent=1), "utf-8")
