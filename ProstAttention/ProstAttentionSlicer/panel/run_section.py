"""Choosing the model and device, and running with progress and Cancel."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from ProstAttentionLib.model import load_model
from ProstAttentionLib.network.backends import DEVICES
from ProstAttentionSlicer.logic import Run
from ProstAttentionSlicer.panel.section import Panel

_POLL_MS = 30
_BUNDLED_ROW, _BROWSE_ROW, _CHOSEN_ROW = range(3)


class RunSection:
    """Starts one analysis at a time, and watches it from a timer."""

    def __init__(self, panel: Panel) -> None:
        self._panel, ui = panel, panel.ui
        self._run: Run | None = None
        self._timer = qt.QTimer()
        self._timer.interval = _POLL_MS
        self._timer.connect("timeout()", self._poll)
        panel.on(ui.runButton, "clicked()", self._start)
        panel.on(ui.cancelButton, "clicked()", self.cancel)
        panel.on(ui.modelBox, "activated(int)", self._pick_model)
        panel.on(ui.deviceBox, "activated(int)", self._pick_device)

    def refresh(self) -> None:
        """Show the choices, and whether an analysis is under way."""
        ui, logic, running = self._panel.ui, self._panel.logic, self._run is not None
        ui.modelBox.removeItem(_CHOSEN_ROW)
        if model := self._setting("Model"):
            ui.modelBox.addItem(Path(model).name)
        ui.modelBox.currentIndex = _CHOSEN_ROW if model else _BUNDLED_ROW
        ui.deviceBox.currentIndex = DEVICES.index(self._setting("Device") or "auto")
        ui.runButton.enabled = bool(logic.selected("T2w") and logic.selected("ADC")) and not running
        ui.cancelButton.visible = ui.progressBar.visible = running

    def cancel(self) -> None:
        """Stop the analysis, if there is one. The scene stays as it was."""
        self._timer.stop()
        run, self._run = self._run, None
        if run is not None:
            run.job.cancel()

    def _setting(self, name: str) -> str:
        return self._panel.logic.getParameterNode().GetParameter(name)

    def _pick_model(self) -> None:
        ui, settings = self._panel.ui, self._panel.logic.getParameterNode()
        if ui.modelBox.currentIndex == _BUNDLED_ROW:
            settings.SetParameter("Model", "")
        elif ui.modelBox.currentIndex == _BROWSE_ROW and (
            folder := qt.QFileDialog.getExistingDirectory(ui.modelBox, _("Model folder"))
        ):
            settings.SetParameter("Model", str(load_model(folder).folder))

    def _pick_device(self) -> None:
        device = DEVICES[self._panel.ui.deviceBox.currentIndex]
        self._panel.logic.getParameterNode().SetParameter("Device", device)

    def _start(self) -> None:
        logic = self._panel.logic
        self._run = logic.start(
            logic.selected("T2w"),
            logic.selected("ADC"),
            model=self._setting("Model") or None,
            device=self._setting("Device") or "auto",
        )
        self._show_progress(self._run)
        self._timer.start()

    def _poll(self) -> None:
        run = self._run
        if run is not None and not run.job.is_done:
            self._show_progress(run)
        elif run is not None:
            self._timer.stop()
            self._run = None
            self._panel.attempt(lambda: self._finish(run))

    def _finish(self, run: Run) -> None:
        self._panel.logic.finish(run)
        self._panel.ui.examSection.collapsed = True

    def _show_progress(self, run: Run) -> None:
        bar = self._panel.ui.progressBar
        bar.value, bar.format = run.job.progress
