"""The two commands that the module runs: one exam, and a batch."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

from ProstAttentionLib.batch.status import ExamStatus, State
from ProstAttentionLib.batch.tables import read_index
from ProstAttentionLib.cli.main import SOME_FAILED
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.files.native_paths import native_path
from ProstAttentionLib.output.result_folder import load_result
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.results.result import Result
from ProstAttentionSlicer.running.process import Arguments, Process


class AnalysisJob(Process):
    """One `prostattention run`. Its folder holds the patient's images until it ends."""

    def __init__(self, pair: ImagePair, options: Arguments) -> None:
        def prepare(folder: Path) -> Arguments:
            t2w, adc = folder / "t2w.nrrd", folder / "adc.nrrd"
            try:
                for image, path in ((pair.t2w, t2w), (pair.adc, adc)):
                    with native_path(path) as name:
                        sitk.WriteImage(image, name)
            except RuntimeError as error:
                raise OSError("an image could not be written to the temporary folder") from error
            return ["run", t2w, adc, "-o", folder / "result", "--progress", *options]

        self._result: Result | None = None
        super().__init__(prepare)

    def collect(self) -> None:
        """Read the result ahead. If that fails, `result` says why."""
        with suppress(Exception):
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
        self._output, self.warning = output, ""
        export = ["--export", ",".join(exports)] if exports else []
        super().__init__(lambda _: ["batch", cohort, "-o", output, *export, *options])

    def result(self) -> tuple[ExamStatus, ...]:
        """Wait, and return what became of each exam."""
        try:
            self.warning = self.wait(also_fine=[SOME_FAILED])
            exams = read_index(self._output).exams
            # The launcher gives a killed batch the status of one in which some exams failed, and
            # the index may still be that of an earlier batch.
            if self.progress[0] < 100 or any(one.state is State.WAITING for one in exams):
                raise InputError(
                    "The batch stopped before its end, perhaps for lack of memory; "
                    "run it again, which keeps the finished exams."
                )
            return exams
        finally:
            self.cancel()
