"""The way into the Segment Editor."""

import qt
import slicer
from slicer.i18n import tr as _

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.results.segments import GLAND_SEGMENT
from ProstAttentionSlicer.panel.section import Panel
from ProstAttentionSlicer.scene.record import Role, Switch
from ProstAttentionSlicer.scene.result import SceneResult
from ProstAttentionSlicer.scene.result_nodes import lesion_segments


class EditingSection:
    """Opens the editor on the right segment."""

    def __init__(self, panel: Panel) -> None:
        self._panel, ui = panel, panel.ui
        self._holds_editor = False
        panel.on(ui.editLesionButton, "clicked()", self._edit_lesion)
        panel.on(ui.editGlandButton, "clicked()", self._edit_gland)
        panel.on(ui.addLesionButton, "clicked()", self._add_lesion)

    def refresh(self) -> None:
        """Offer to edit a lesion only when one is picked."""
        self._panel.ui.editLesionButton.enabled = self._panel.picked is not None

    def hold_editor(self) -> None:
        """Stop the Segment Editor from putting the T2w into the ADC's and the DWI's views."""
        if self._panel.result and _segment_editor().autoShowSourceVolumeNode:
            _segment_editor().autoShowSourceVolumeNode, self._holds_editor = False, True

    def release_editor(self) -> None:
        """Give the Segment Editor its own behaviour back."""
        if self._holds_editor:
            _segment_editor().autoShowSourceVolumeNode, self._holds_editor = True, False

    def _edit_lesion(self) -> None:
        if (result := self._panel.result) and (lesion := self._panel.picked):
            _open_editor(result, Role.LESIONS, result.segment_id(lesion.id))

    def _edit_gland(self) -> None:
        if result := self._panel.result:
            _open_editor(result, Role.GLAND, GLAND_SEGMENT.id)

    def _add_lesion(self) -> None:
        if result := self._panel.result:
            segment_id = result.add_lesion()
            ids = lesion_segments(result.record)
            self._panel.picked_id = next(key for key in ids if ids[key] == segment_id)
            _open_editor(result, Role.LESIONS, segment_id)


def _open_editor(result: SceneResult, role: Role, segment_id: str | None) -> None:
    if result.record[role] is None or segment_id is None:
        raise InputError(_("That outline was deleted; add a lesion, or run the analysis again."))
    if result.record.is_on(Switch.HIDE_OVERLAYS):
        result.turn(Switch.HIDE_OVERLAYS, on=False)
    slicer.util.selectModule("SegmentEditor")
    editor = _segment_editor()
    editor.setSegmentationNode(result.record[role])
    editor.setSourceVolumeNode(result.record[Role.T2W])
    editor.setCurrentSegmentID(segment_id)


def _segment_editor() -> qt.QWidget:
    return slicer.util.getModuleWidget("SegmentEditor").editor
