"""The export buttons, and Add to cohort."""

import itertools
from collections.abc import Collection
from datetime import datetime
from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ProstAttentionLib.errors import ExportError
from ProstAttentionLib.output.exports import DICOM_EXPORTS, EXPORT_FILES
from ProstAttentionSlicer.panel.section import Panel, show_text
from ProstAttentionSlicer.scene.dicom_links import series_of


class ExportSection:
    """Each export goes into a new folder, so that it can never replace another patient's."""

    def __init__(self, panel: Panel) -> None:
        self._panel, ui = panel, panel.ui
        self._folders: dict[str, str] = {}
        self._record_node: object = None
        for button, exports in (
            (ui.reportButton, {"report"}),
            (ui.dicomButton, DICOM_EXPORTS),
            (ui.targetsButton, {"targets"}),
            (ui.exportAllButton, None),
        ):
            panel.on(button, "clicked()", partial(self._export, exports), ui.exportLabel)
        panel.on(ui.cohortButton, "clicked()", self._add_to_cohort, ui.exportLabel)

    def refresh(self) -> None:
        """Offer what this exam allows."""
        ui, result = self._panel.ui, self._panel.result
        ui.exportSection.visible = result is not None
        ui.dicomButton.enabled = self._has_dicom()
        ui.noDicomLabel.visible = not self._has_dicom()
        record_node = result and result.record.node
        if record_node is not self._record_node:
            # A confirmation holds for one exam only.
            self._record_node = record_node
            ui.glandCheckedBox.checked = ui.restNegativeBox.checked = False
            show_text(ui.exportLabel, "")

    def _has_dicom(self) -> bool:
        return series_of(self._panel.logic.selected("T2w")) is not None

    def _ask_folder(self, title: str) -> Path | None:
        start = self._folders.get(title, "")
        folder = qt.QFileDialog.getExistingDirectory(self._panel.ui.exportLabel, title, start)
        self._folders[title] = folder or start
        return Path(folder) if folder else None

    def _export(self, exports: Collection[str] | None) -> None:
        ui, result = self._panel.ui, self._panel.result
        if result is None or (parent := self._ask_folder(_("Export into"))) is None:
            return
        if exports is None:
            exports = set(EXPORT_FILES) - (set() if self._has_dicom() else DICOM_EXPORTS)
        stem = f"ProstAttention-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
        options = (parent / (f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
        folder = next(option for option in options if not option.exists())
        text = _("Saved in {folder}").format(folder=folder)
        try:
            with slicer.util.WaitCursor():
                result.export(folder, exports, name_patient=ui.namePatientBox.checked)
        except ExportError as error:
            text = f"{error}\n{text}"
        show_text(ui.exportLabel, text)

    def _add_to_cohort(self) -> None:
        ui, result = self._panel.ui, self._panel.result
        if result is None or (cohort := self._ask_folder(_("Cohort folder"))) is None:
            return
        with slicer.util.WaitCursor():
            folder = result.add_to_cohort(
                cohort,
                gland_checked=ui.glandCheckedBox.checked,
                rest_negative=ui.restNegativeBox.checked,
            )
        show_text(ui.exportLabel, _("Saved in {folder}").format(folder=folder))
