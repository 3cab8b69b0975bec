"""Runs a command, and turns a failure into one sentence and an exit status."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from ProstAttentionLib.cli.arguments import build_parser
from ProstAttentionLib.errors import ExportError, describe

SOME_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    try:
        options = build_parser().parse_args(arguments)
        if options.command in ("run", "demo", "batch", "benchmark"):
            # These use no large matrices, and idle BLAS threads would spin on the network's cores.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            # Imports and DICOM headers make many small objects, and next to no garbage.
            gc.set_threshold(200_000)
        with _libraries_silenced():
            some_failed = import_module(f"ProstAttentionLib.cli.{options.command}").main(options)
    except Exception as error:  # noqa: BLE001
        print(describe(error), file=sys.stderr)
        return SOME_FAILED if isinstance(error, ExportError) else BAD_INPUT
    except KeyboardInterrupt:
        print("Stopped; earlier results are unchanged.", file=sys.stderr)
        return INTERRUPTED
    return SOME_FAILED if some_failed else 0


@contextmanager
def _libraries_silenced() -> Iterator[None]:
    """Drop other libraries' warnings and logs, which may quote a patient's header."""
    logging.disable()
    try:
        with warnings.catch_warnings():
            # Unlike a filter, this cannot be overridden by a library's own.
            warnings.showwarning = lambda *_, **__: None
            yield
    finally:
        logging.disable(logging.NOTSET)
