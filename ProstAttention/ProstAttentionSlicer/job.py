"""The two commands that the module runs: one exam, and a batch."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

from ProstAttentionLib.batch.status import Status
from ProstAttentionLib.batch.tables import read_index
from ProstAttentionLib.cli.main import SOME_FAILED
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.result import Result
from ProstAttentionLib.storage.result_folder import load_result
from ProstAttentionSlicer.process import Arguments, Process


class Job(Process):
    """One `prostattention run`. Its folder holds the patient's images until it ends."""

    def __init__(self, pair: ImagePair, options: Arguments) -> None:
        def prepare(folder: Path) -> Arguments:
            t2w, adc = folder / "t2w.nrrd", folder / "adc.nrrd"
            try:
                sitk.WriteImage(pair.t2w, t2w)
                sitk.WriteImage(pair.adc, adc)
            except RuntimeError as error:
                raise OSError("an image could not be written to the temporary folder") from error
            return ["run", t2w, adc, "-o", folder / "result", "--progress", *options]

        self._result: Result | None = None
        super().__init__(prepare)

    def collect(self) -> None:
        """Read the result ahead. If that fails, `result` says why."""
        with suppress(InputError, OSError):
            self._result = load_result(self.folder / "result")

    def result(self) -> Result:
        """Wait for the result, or raise the error that the analysis gave."""
        try:
            self.wait()
            return self._result or load_result(self.folder / "result")
        finally:
            self.cancel()


class BatchJob(Process):
    """One `prostattention batch`. Cancelling it loses no finished exam."""

    def __init__(
        self, cohort: Path, output: Path, exports: Collection[str], options: Arguments
    ) -> None:
        self._output = output
        export = ["--export", ",".join(exports)] if exports else []
        super().__init__(lambda _: ["batch", cohort, "-o", output, *export, *options])

    def result(self) -> tuple[Status, ...]:
        """Wait, and return what became of each exam."""
        try:
            self.wait(also_fine=[SOME_FAILED])
            return read_index(self._output).exams
        finally:
            self.cancel()
