"""What the other process runs for one exam. It imports nothing of Slicer.

The request and the answer are pickled into a private temporary folder, so that no result file is
compressed only to be read once.
"""

import gc
import pickle
import sys
from dataclasses import replace
from pathlib import Path

from ProstAttentionLib.errors import InputError, describe

REQUEST, ANSWER = "request", "answer"


def main(folder: Path) -> None:
    """Call `analyze` with the requested arguments, and leave its result or its error."""
    from ProstAttentionLib.analysis import analyze

    answer: object
    try:
        pair, options = pickle.loads((folder / REQUEST).read_bytes())
        result = analyze(pair, **options, progress=_say)
        answer = replace(result, exam=None, prediction=None)
    except Exception as error:  # noqa: BLE001
        answer = error if isinstance(error, InputError) else InputError(describe(error))
    (folder / ANSWER).write_bytes(pickle.dumps(answer))


def _say(percent: int, step: str) -> None:
    print(f"{percent}% {step}", flush=True)  # noqa: T201


if __name__ == "__main__":
    # The process lasts seconds, and its imports make many objects and next to no garbage.
    gc.disable()
    main(Path(sys.argv[1]))
