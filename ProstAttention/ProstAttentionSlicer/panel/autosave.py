"""Saves the reviews of a batch's exams by themselves, and says so plainly when it cannot."""

import qt
from slicer.i18n import tr as _

from ProstAttentionSlicer.panel.section import Panel, show_text
from ProstAttentionSlicer.scene.record import Record

_PAUSE_MS = 2000


class Autosave:
    """Saves once the reader pauses. What failed is tried again after the next change."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._seen: list[object] = []
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.interval = _PAUSE_MS
        self._timer.connect("timeout()", self._save_and_refresh)
        panel.on(panel.ui.saveReviewButton, "clicked()", self.save)
        panel.ui.unsavedPart.visible = False

    def refresh(self) -> None:
        """Start the pause anew if there is new work, and say where this exam's review is kept."""
        if (unsaved := _unsaved()) != self._seen:
            self._seen = unsaved
            self._timer.start()
        result, text = self._panel.result, ""
        if result and result.record.findings.has_readers_work:
            if not result.record.batch_digest:
                text = _("This review is in the scene only. Export it, or save the scene.")
            elif not result.record.is_unsaved:
                text = _("The review is saved in the batch's folder.")
        show_text(self._panel.ui.keptLabel, text)

    def save(self, *, with_tables: bool = True) -> None:
        """Save now."""
        self._timer.stop()
        problems, ui = self._panel.logic.save_reviews(with_tables=with_tables), self._panel.ui
        self._seen = _unsaved()
        ui.unsavedLabel.text, ui.unsavedPart.visible = "\n".join(problems), bool(problems)

    def _save_and_refresh(self) -> None:
        self.save(with_tables=False)
        self._panel.request_refresh()


def _unsaved() -> list[object]:
    return [(one.origin, one.findings) for one in Record.all() if one.is_unsaved and one.is_filled]
