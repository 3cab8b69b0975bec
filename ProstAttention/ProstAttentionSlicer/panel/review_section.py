"""The reader's own entries for the picked lesion, and the way into the Segment Editor."""

from functools import partial

import qt
import slicer
from slicer.i18n import tr as _

from ProstAttentionLib.characterisation.second_opinion.opinions import readers_classifiers
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.results import wording
from ProstAttentionLib.results.result import Findings, Lesion
from ProstAttentionLib.results.review import BIOPSY_RESULTS, Verdict
from ProstAttentionLib.results.segments import GLAND_SEGMENT
from ProstAttentionSlicer.panel.findings_section import FindingsSection
from ProstAttentionSlicer.panel.section import Panel
from ProstAttentionSlicer.scene.points import start_placing


class ReviewSection:
    """Every entry is stored as it is made."""

    def __init__(self, panel: Panel, findings: FindingsSection) -> None:
        self._panel, self._findings, ui = panel, findings, panel.ui
        self._verdicts = {Verdict.ACCEPTED: ui.acceptButton, Verdict.REJECTED: ui.rejectButton}
        self._holds_editor = False
        for name in BIOPSY_RESULTS:
            ui.biopsyBox.addItem(name)
        for verdict, button in self._verdicts.items():
            panel.on(button, "clicked()", partial(self._judge, verdict))
        panel.on(ui.piradsBox, "activated(int)", self._enter_pirads)
        panel.on(ui.biopsyBox, "activated(int)", self._enter_biopsy)
        panel.on(ui.noteEdit, "textEdited(QString)", lambda: self._enter(note=ui.noteEdit.text))
        panel.on(ui.editLesionButton, "clicked()", self._edit_lesion)
        panel.on(ui.editGlandButton, "clicked()", self._edit_gland)
        panel.on(ui.addLesionButton, "clicked()", self._add_lesion)
        panel.on(ui.addPointButton, "clicked()", self._add_point)

    def refresh(self) -> None:
        """Show the picked lesion's details and entries."""
        ui, result, lesion = self._panel.ui, self._panel.result, self._findings.picked
        ui.reviewSection.visible = result is not None
        ui.lesionEntries.visible = ui.editLesionButton.enabled = lesion is not None
        model = result and result.record.model
        ui.addPointButton.visible = bool(model and readers_classifiers(model))
        if result is None or lesion is None:
            ui.detailsLabel.text = _("Pick a lesion in the table to review it.")
            return
        review = lesion.review
        ui.detailsLabel.text = _details(lesion, result.findings)
        for verdict, button in self._verdicts.items():
            button.checked = review.verdict is verdict
        ui.piradsBox.currentIndex = review.pirads or 0
        ui.biopsyBox.currentIndex = 0 if review.biopsy_isup is None else review.biopsy_isup + 1
        # Setting the same text would move the cursor while the reader types.
        if ui.noteEdit.text != review.note:
            ui.noteEdit.text = review.note

    def hold_editor(self) -> None:
        """Stop the Segment Editor from putting the T2w into the ADC's and the DWI's views."""
        if self._panel.result and _segment_editor().autoShowSourceVolumeNode:
            _segment_editor().autoShowSourceVolumeNode, self._holds_editor = False, True

    def release_editor(self) -> None:
        """Give the Segment Editor its own behaviour back."""
        if self._holds_editor:
            _segment_editor().autoShowSourceVolumeNode, self._holds_editor = True, False

    def _enter(self, **entries: object) -> None:
        if (result := self._panel.result) and (lesion := self._findings.picked):
            result.review(lesion.id, **entries)

    def _judge(self, verdict: Verdict) -> None:
        self._enter(verdict=verdict if self._verdicts[verdict].checked else Verdict.NOT_REVIEWED)

    def _enter_pirads(self) -> None:
        self._enter(pirads=self._panel.ui.piradsBox.currentIndex or None)

    def _enter_biopsy(self) -> None:
        row = self._panel.ui.biopsyBox.currentIndex
        self._enter(biopsy_isup=row - 1 if row else None)

    def _edit_lesion(self) -> None:
        if (result := self._panel.result) and (lesion := self._findings.picked):
            self._open_editor(result.lesions_node, result.segment_id(lesion.id))

    def _edit_gland(self) -> None:
        if result := self._panel.result:
            self._open_editor(result.gland_node, GLAND_SEGMENT.id)

    def _add_lesion(self) -> None:
        if result := self._panel.result:
            self._open_editor(result.lesions_node, result.add_lesion())

    def _add_point(self) -> None:
        if result := self._panel.result:
            start_placing(result.record)

    def _open_editor(self, node: slicer.vtkMRMLSegmentationNode, segment_id: str | None) -> None:
        if node is None or segment_id is None:
            raise InputError(
                _("That outline was deleted; add a lesion, or run the analysis again.")
            )
        slicer.util.selectModule("SegmentEditor")
        editor = _segment_editor()
        editor.setSegmentationNode(node)
        editor.setSourceVolumeNode(self._panel.logic.selected("T2w"))
        editor.setCurrentSegmentID(segment_id)


def _segment_editor() -> qt.QWidget:
    return slicer.util.getModuleWidget("SegmentEditor").editor


def _details(lesion: Lesion, findings: Findings) -> str:
    adc = _("no ADC")
    if lesion.adc_mean is not None:
        adc = _("ADC mean {mean:.0f}, 10th percentile {low:.0f} (10⁻⁶ mm²/s)").format(
            mean=lesion.adc_mean, low=lesion.adc_10th_percentile
        )
    place = wording.location(lesion) + (f" (zone {lesion.zone})" if lesion.zone else "")
    lines = [
        f"Lesion {lesion.id}: {place}, T2w image {lesion.image_number}; {adc}.",
        f"Model: {wording.model_opinion(lesion, findings)}",
        *map(wording.opinion_text, lesion.second_opinions),
    ]
    if signature := wording.signature_text(lesion):
        lines.append(_("Radiomic signature: {features}").format(features=signature))
    return "\n".join(lines)
