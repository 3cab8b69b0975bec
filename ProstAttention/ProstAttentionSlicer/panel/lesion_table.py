"""The table of lesions, and the legend of their colours."""

from collections.abc import Sequence

import qt
from slicer.i18n import tr as _

from ProstAttentionLib import wording
from ProstAttentionLib.gleason import GLAND_COLOUR, UNGRADED_COLOUR, Colour, GleasonGroup, colour_of
from ProstAttentionLib.result import Findings, Lesion
from ProstAttentionLib.review import Verdict

_MISSING = "\N{EN DASH}"
_VERDICT_MARKS = {Verdict.NOT_REVIEWED: "", Verdict.ACCEPTED: " ✓", Verdict.REJECTED: " ✗"}


def fill_table(table: qt.QTableWidget, lesions: Sequence[Lesion], findings: Findings) -> None:
    """Show one row for each lesion."""
    status = wording.grade_status(findings).replace(" ", "\n")
    headings = ["#", _("Score"), f"Gleason\n({status})", "mL", "mm", _("Mean\nADC"), _("Side")]
    table.columnCount = len(headings)
    table.setHorizontalHeaderLabels(headings)
    table.rowCount = len(lesions)
    for row, lesion in enumerate(lesions):
        cells = (
            f"{lesion.id}{_VERDICT_MARKS[lesion.review.verdict]}",
            _MISSING if lesion.score is None else f"{lesion.score:.2f}",
            _MISSING if lesion.gleason is None else lesion.gleason.label,
            f"{lesion.volume_ml:.2f}",
            f"{lesion.diameter_mm:.0f}",
            _MISSING if lesion.adc_mean is None else f"{lesion.adc_mean:.0f}",
            lesion.side,
        )
        for column, text in enumerate(cells):
            item = qt.QTableWidgetItem(text)
            if column == 0:
                item.setIcon(_swatch(lesion.colour))
            table.setItem(row, column, item)
    # The last column stretches.
    for column in range(len(headings) - 1):
        table.resizeColumnToContents(column)


def legend(findings: Findings) -> str:
    """Return the legend as rich text. It holds nothing that a user typed."""

    def entry(colour: Colour, name: str) -> str:
        return f'<span style="background-color: rgb{colour}">&nbsp;&nbsp;&nbsp;</span>&nbsp;{name}'

    groups = " ".join(entry(colour_of(group), group.label) for group in GleasonGroup)
    others = f"{entry(UNGRADED_COLOUR, _('ungraded'))} {entry(GLAND_COLOUR, _('gland'))}"
    return f"Gleason group ({wording.grade_status(findings)}):<br>{groups} {others}"


def _swatch(colour: Colour) -> qt.QIcon:
    pixmap = qt.QPixmap(12, 12)
    pixmap.fill(qt.QColor(*colour))
    return qt.QIcon(pixmap)
