"""The table of lesions, and the legend of their colours."""

from collections.abc import Sequence

import qt
from slicer.i18n import tr as _

from ProstAttentionLib.characterisation.second_opinion.opinions import SecondOpinion
from ProstAttentionLib.imaging.gleason import (
    GLAND_COLOUR,
    UNGRADED_COLOUR,
    Colour,
    GleasonGroup,
    colour_of,
)
from ProstAttentionLib.results import wording
from ProstAttentionLib.results.result import Findings, Lesion
from ProstAttentionLib.results.review import Verdict

_Row = tuple[Colour | None, tuple[str, ...]]

_VERDICT_MARKS = {
    Verdict.NOT_REVIEWED: "",
    Verdict.REVIEWED: " •",
    Verdict.ACCEPTED: " ✓",
    Verdict.REJECTED: " ✗",
}


class LesionTable:
    """Lesions, then points. Only changed rows are rewritten, which keeps the slider quick."""

    def __init__(self, table: qt.QTableWidget) -> None:
        self._table = table
        self._headings: list[str] = []
        self._rows: list[_Row] = []

    def show(
        self,
        lesions: Sequence[Lesion],
        points: Sequence[tuple[str, Sequence[SecondOpinion]]],
        findings: Findings | None,
    ) -> None:
        """Show a row for each lesion, and for each point's label and opinions."""
        table, rows = (
            self._table,
            [*map(_lesion_row, lesions), *(_point_row(*one) for one in points)],
        )
        headings = (
            self._headings if findings is None else _headings(findings, has_points=bool(points))
        )
        if headings != self._headings:
            self._headings, self._rows = headings, []
            table.columnCount = len(headings)
            table.setHorizontalHeaderLabels(headings)
        table.rowCount = len(rows)
        changed = [(at, row) for at, row in enumerate(rows) if self._rows[at : at + 1] != [row]]
        for at, (colour, cells) in changed:
            items = [qt.QTableWidgetItem(text) for text in cells[: len(headings)]]
            # Several second opinions can be wider than their column.
            items[-1].setToolTip(cells[len(items) - 1])
            if colour is not None:
                items[0].setIcon(_swatch(colour))
            for column, item in enumerate(items):
                table.setItem(at, column, item)
        self._rows = rows
        # The last column stretches.
        for column in range(len(headings) - 1 if changed else 0):
            table.resizeColumnToContents(column)


def _headings(findings: Findings, *, has_points: bool) -> list[str]:
    status = wording.grade_status(findings).replace(" ", "\n")
    headings = ["#", _("Score"), f"Gleason\n({status})", "mL", "mm", _("Mean\nADC"), _("Side")]
    has_opinions = has_points or any(lesion.second_opinions for lesion in findings.lesions)
    return [*headings, _("Second\nopinion")] if has_opinions else headings


def _lesion_row(lesion: Lesion) -> _Row:
    cells = wording.lesion_cells(lesion)
    figures = (cells[name] for name in ("score", "gleason", "volume", "diameter", "adc_mean"))
    number = f"{lesion.id}{_VERDICT_MARKS[lesion.review.verdict]}"
    return lesion.colour, (number, *figures, lesion.side, cells["opinion"])


def _point_row(label: str, opinions: Sequence[SecondOpinion]) -> _Row:
    return None, (label, *[wording.MISSING] * 6, wording.opinion_cell(opinions))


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
