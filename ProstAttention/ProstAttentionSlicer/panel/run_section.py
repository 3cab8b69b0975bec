"""Choosing the model and device, and running with progress and Cancel."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from ProstAttentionLib.model.folder import load_model
from ProstAttentionLib.model.network import Device
from ProstAttentionSlicer.logic import Run
from ProstAttentionSlicer.panel.section import Panel
from ProstAttentionSlicer.panel.watch import Watch
from ProstAttentionSlicer.scene.result_nodes import build_surfaces

_POLL_MS = 15
_BUNDLED_ROW, _BROWSE_ROW, _CHOSEN_ROW = range(3)


class RunSection:
    """Starts one analysis at a time, and watches it from a timer."""

    def __init__(self, panel: Panel) -> None:
        self._panel, ui = panel, panel.ui
        self.watch = Watch(ui.progressBar, _POLL_MS)
        panel.on(ui.runButton, "clicked()", self._start)
        panel.on(ui.cancelButton, "clicked()", self.watch.cancel)
        panel.on(ui.modelBox, "activated(int)", self._pick_model)
        panel.on(ui.deviceBox, "activated(int)", self._pick_device)

    def refresh(self) -> None:
        """Show the choices, and whether an analysis is under way."""
        ui, logic, running = self._panel.ui, self._panel.logic, self.watch.process is not None
        ui.modelBox.removeItem(_CHOSEN_ROW)
        if model := self._panel.model:
            ui.modelBox.addItem(Path(model).name)
        ui.modelBox.currentIndex = _CHOSEN_ROW if model else _BUNDLED_ROW
        ui.deviceBox.currentIndex = list(Device).index(self._panel.device)
        ui.runButton.enabled = bool(logic.selected("T2w") and logic.selected("ADC")) and not running
        ui.cancelButton.visible = ui.progressBar.visible = running

    def _pick_model(self) -> None:
        ui, settings = self._panel.ui, self._panel.logic.getParameterNode()
        if ui.modelBox.currentIndex == _BUNDLED_ROW:
            settings.SetParameter("Model", "")
        elif ui.modelBox.currentIndex == _BROWSE_ROW and (
            folder := qt.QFileDialog.getExistingDirectory(ui.modelBox, _("Model folder"))
        ):
            settings.SetParameter("Model", str(load_model(folder).folder))

    def _pick_device(self) -> None:
        device = list(Device)[self._panel.ui.deviceBox.currentIndex]
        self._panel.logic.getParameterNode().SetParameter("Device", device)

    def _start(self) -> None:
        logic = self._panel.logic
        t2w, adc = logic.selected("T2w"), logic.selected("ADC")
        run = logic.start(t2w, adc, model=self._panel.model, device=self._panel.device)
        self.watch.start(run.job, lambda: self._panel.attempt(lambda: self._finish(run)))

    def _finish(self, run: Run) -> None:
        record = self._panel.logic.finish(run, with_surfaces=False).record
        # The slices are drawn first, and the window is not held for both.
        qt.QTimer.singleShot(_POLL_MS, lambda: self._panel.attempt(lambda: build_surfaces(record)))
        self._panel.ui.examSection.collapsed = True
