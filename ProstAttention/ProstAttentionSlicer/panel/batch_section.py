"""Running a cohort, and opening its finished exams for review."""

from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ProstAttentionLib.batch.status import ExamStatus
from ProstAttentionLib.batch.tables import INDEX_NAME, read_index
from ProstAttentionLib.errors import InputError
from ProstAttentionSlicer.panel.section import Panel, explain, show_text
from ProstAttentionSlicer.panel.watch import Watch
from ProstAttentionSlicer.running.job import BatchJob

_POLL_MS = 250


class BatchSection:
    """The table shows whatever the output folder holds, whoever ran the batch."""

    def __init__(self, panel: Panel) -> None:
        self._panel, ui = panel, panel.ui
        self._cohort: Path | None = None
        self._output: Path | None = None
        self._exams: tuple[ExamStatus, ...] = ()
        self._listed_at: object = None
        self.watch = Watch(ui.batchProgressBar, _POLL_MS, self._list_exams)
        on = partial(panel.on, say_in=ui.batchLabel)
        on(ui.cohortFolderButton, "clicked()", self._pick_cohort_folder)
        on(ui.cohortTableButton, "clicked()", self._pick_cohort_table)
        on(ui.outputButton, "clicked()", self._pick_output)
        on(ui.batchButton, "clicked()", self._start)
        on(ui.batchCancelButton, "clicked()", self.watch.cancel)
        on(ui.batchTable, "itemSelectionChanged()", self._explain_row)
        on(ui.batchTable, "cellDoubleClicked(int,int)", self._open)
        on(ui.openExamButton, "clicked()", self._open)
        panel.on(ui.saveReviewButton, "clicked()", self._save_review, ui.exportLabel)

    def refresh(self) -> None:
        """Show the folders, the exams, and whether a batch is under way."""
        ui, running, result = self._panel.ui, self.watch.process is not None, self._panel.result
        ui.batchPathsLabel.text = _("Cohort: {cohort}\nOutput: {output}").format(
            cohort=self._cohort or _("not chosen"), output=self._output or _("not chosen")
        )
        for button in (ui.cohortFolderButton, ui.cohortTableButton, ui.outputButton):
            button.enabled = not running
        ui.batchButton.enabled = bool(self._cohort and self._output) and not running
        ui.batchCancelButton.visible = ui.batchProgressBar.visible = running
        self._list_exams()
        picked = self._picked()
        ui.openExamButton.enabled = bool(self._cohort and picked and picked.has_result)
        ui.saveReviewButton.visible = bool(result and result.record.batch_digest)

    def _list_exams(self) -> None:
        index = self._output and self._output / INDEX_NAME
        state = index and index.is_file() and (index, index.stat().st_mtime_ns)
        if state == self._listed_at:
            return
        self._listed_at, table, earlier = state, self._panel.ui.batchTable, self._exams
        try:
            self._exams = read_index(self._output).exams if state and self._output else ()
        except (InputError, OSError) as error:
            self._exams = ()
            show_text(self._panel.ui.batchLabel, explain(error))
        table.rowCount = len(self._exams)
        for row, status in enumerate(self._exams):
            if earlier[row : row + 1] != (status,):
                for column, text in enumerate((status.id, status.state.value)):
                    table.setItem(row, column, qt.QTableWidgetItem(text))

    def _picked(self) -> ExamStatus | None:
        row = self._panel.ui.batchTable.currentRow()
        return self._exams[row] if 0 <= row < len(self._exams) else None

    def _explain_row(self) -> None:
        if picked := self._picked():
            show_text(self._panel.ui.batchLabel, picked.message)

    def _pick_cohort_folder(self) -> None:
        chosen = qt.QFileDialog.getExistingDirectory(self._panel.ui.batchButton, _("Cohort"))
        self._cohort = Path(chosen) if chosen else self._cohort

    def _pick_cohort_table(self) -> None:
        parent, kinds = self._panel.ui.batchButton, _("Tables (*.csv *.tsv *.txt)")
        chosen = qt.QFileDialog.getOpenFileName(parent, _("ModelConfig"), "", kinds)
        self._cohort = Path(chosen) if chosen else self._cohort

    def _pick_output(self) -> None:
        chosen = qt.QFileDialog.getExistingDirectory(self._panel.ui.batchButton, _("Output folder"))
        self._output = Path(chosen) if chosen else self._output

    def _start(self) -> None:
        panel = self._panel
        if self._cohort is None or self._output is None:
            return
        exports = ["report"] if panel.ui.batchReportBox.checked else []
        job = panel.logic.start_batch(
            self._cohort, self._output, exports=exports, model=panel.model, device=panel.device
        )
        label = panel.ui.batchLabel
        self.watch.start(job, lambda: panel.attempt(lambda: self._summarise(job), label))

    def _summarise(self, job: BatchJob) -> None:
        exams = job.result()
        done = sum(status.has_result for status in exams)
        text = _("{done} of {count} exams have a result.").format(done=done, count=len(exams))
        hint = _(" Pick a failed one to see why.") if done < len(exams) else ""
        show_text(self._panel.ui.batchLabel, f"{text}{hint} {job.warning}".rstrip())

    def _open(self) -> None:
        if self._cohort and self._output and (picked := self._picked()):
            with slicer.util.WaitCursor():
                self._panel.logic.open_batch_exam(
                    self._cohort, self._output, picked.id, model=self._panel.model
                )
            self._panel.ui.examSection.collapsed = True

    def _save_review(self) -> None:
        if result := self._panel.result:
            with slicer.util.WaitCursor():
                warning = result.save_to_batch()
            text = _("Saved in the batch's folder.")
            show_text(self._panel.ui.exportLabel, f"{text} {warning}".rstrip())
