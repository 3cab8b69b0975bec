"""Choosing the exam: a DICOM study, volumes in the scene, or the phantom."""

from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ProstAttentionLib.reading.dicom.identity import source_of
from ProstAttentionLib.reading.dicom.series import Listing
from ProstAttentionLib.reading.dicom.study import list_study
from ProstAttentionLib.results.wording import patient_text
from ProstAttentionSlicer.panel.section import Panel, show_text
from ProstAttentionSlicer.scene.dicom_links import series_of
from ProstAttentionSlicer.scene.exam import volume_named_like
from ProstAttentionSlicer.scene.record import Record, Role, derived_volumes
from ProstAttentionSlicer.scene.studies import remarks


class ExamSection:
    """The volume selectors, and the series pickers of the study that was opened last."""

    def __init__(self, panel: Panel) -> None:
        self._panel, ui = panel, panel.ui
        self._selectors = {"T2w": ui.t2wSelector, "ADC": ui.adcSelector, "DWI": ui.dwiSelector}
        self._listing: Listing | None = None
        self._offered: set[str] = set()
        for role, selector in self._selectors.items():
            # Not currentNodeChanged, which also fires whenever the selector's rows change.
            panel.on(selector, "nodeActivated(vtkMRMLNode*)", partial(self._pick, role))
        for picker in (ui.t2wSeriesBox, ui.adcSeriesBox):
            panel.on(picker, "activated(int)", self._load_series)
        panel.on(ui.openStudyButton, "clicked()", self._pick_folder)
        panel.on(ui.openFileButton, "clicked()", self._pick_file)
        panel.on(ui.simulateButton, "clicked()", self._simulate)
        panel.on(ui.layoutButton, "clicked()", panel.logic.show_reading_layout)

    def forget(self) -> None:
        """Drop what belongs to a scene that has closed."""
        self._listing = None
        self._offered.clear()

    def preselect(self) -> None:
        """Fill each empty selector whose volume is clear from its name, once for each volume."""
        logic = self._panel.logic
        # A volume that has a result is that exam's, and must not stand in for another's.
        taken = [record[role] for record in Record.all() for role in (Role.T2W, Role.ADC)]
        self._offered |= {volume.GetID() for volume in taken if volume}
        for role in self._selectors:
            volume = volume_named_like(role) if logic.selected(role) is None else None
            # With several exams in the scene, a lone DWI may be another patient's.
            if role == "DWI" and volume_named_like("T2w") is None:
                continue
            if volume is not None and volume.GetID() not in self._offered:
                self._offered.add(volume.GetID())
                logic.getParameterNode().SetNodeReferenceID(role, volume.GetID())

    def refresh(self) -> None:
        """Show the selection, and whose exam it is."""
        ui, logic = self._panel.ui, self._panel.logic
        hidden = tuple(volume.GetID() for volume in derived_volumes())
        for role, selector in self._selectors.items():
            if tuple(selector.sortFilterProxyModel().hiddenNodeIDs) != hidden:
                selector.sortFilterProxyModel().hiddenNodeIDs = list(hidden)
            selector.setCurrentNode(logic.selected(role))
        t2w, adc = logic.selected("T2w"), logic.selected("ADC")
        series = {"T2w": series_of(t2w), "ADC": series_of(adc)}
        origin = (result := self._panel.result) and result.record.origin
        whose = _("Exam {name} of the batch").format(name=origin.folder.name) if origin else ""
        show_text(
            ui.patientLabel, patient_text(source_of(series["T2w"])) if series["T2w"] else whose
        )
        used = [f"{role}: {one.caption}." for role, one in series.items() if one]
        show_text(ui.seriesLabel, "\n".join(remarks("series", t2w, adc) or used))
        ui.seriesPickers.visible = self._listing is not None
        ui.layoutButton.enabled = bool(t2w and adc)

    def _pick(self, role: str) -> None:
        logic, volume = self._panel.logic, self._selectors[role].currentNode()
        if volume is logic.selected(role):
            return
        if volume is not None:
            self._offered.add(volume.GetID())
        if role != "T2w":
            logic.getParameterNode().SetNodeReferenceID(role, volume.GetID() if volume else None)
            return
        result = logic.result_for(volume)
        # The earlier T2w's ADC stays only while that exam has no result, as when correcting a pick.
        adc = None if self._panel.result else logic.selected("ADC")
        others = (result.record[Role.ADC], result.record[Role.DWI]) if result else (adc,)
        logic.select(volume, *others)
        self._listing = None
        if result:
            logic.show_t2w()

    def _pick_folder(self) -> None:
        self._open(qt.QFileDialog.getExistingDirectory(self._panel.ui.runButton, _("DICOM study")))

    def _pick_file(self) -> None:
        parent, kinds = self._panel.ui.runButton, _("Studies (*.zip DICOMDIR*);;All files (*)")
        self._open(qt.QFileDialog.getOpenFileName(parent, _("DICOM study"), "", kinds))

    def _open(self, study: str) -> None:
        if not study:
            return
        with slicer.util.WaitCursor():
            self._listing = list_study(Path(study))
        self._panel.logic.select(None, None)
        for picker in (self._panel.ui.t2wSeriesBox, self._panel.ui.adcSeriesBox):
            picker.clear()
            picker.addItem(_("Automatic"))
            for label in self._series_numbers():
                picker.addItem(label)
        self._load_series()

    def _series_numbers(self) -> dict[str, int]:
        return {one.caption: one.number for one in self._listing.series} if self._listing else {}

    def _load_series(self) -> None:
        if self._listing is None:
            return
        ui, logic, numbers = self._panel.ui, self._panel.logic, self._series_numbers()
        with slicer.util.WaitCursor():
            opened = logic.open_study(
                self._listing,
                t2w_series=numbers.get(ui.t2wSeriesBox.currentText),
                adc_series=numbers.get(ui.adcSeriesBox.currentText),
            )
            self._offered |= {one.GetID() for one in (opened.t2w, opened.adc, opened.dwi) if one}
            logic.show_reading_layout()

    def _simulate(self) -> None:
        self._listing = None
        with slicer.util.WaitCursor():
            self._panel.logic.load_simulated_exam()
            self._panel.logic.show_reading_layout()
