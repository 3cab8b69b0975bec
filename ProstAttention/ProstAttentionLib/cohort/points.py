"""Findings that are marked by a point, as in PROSTATEx."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ProstAttentionLib.cohort.labelled_lesion import LABEL_ALIASES, Labels, labels_of
from ProstAttentionLib.cohort.names import AMBIGUOUS_ID, ExamIds, numbered
from ProstAttentionLib.cohort.tables import ID_ALIASES, Row, read_table
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.model.classifier import Question

_ALIASES = {"proxid": "id", "position": "pos", **ID_ALIASES, **LABEL_ALIASES}
_TABLE = "the table of points"
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?")
_FARTHEST_MM = 10_000


@dataclass(frozen=True)
class MarkedPoint:
    """A finding's centre, with what is known of it."""

    position_lps_mm: tuple[float, ...]
    labels: Labels
    line: int = 0
    """Where the table has it."""

    @property
    def gleason(self) -> GleasonGroup | None:
        """Its group, if it is a graded cancer."""
        rank = self.labels.get(Question.GLEASON)
        return None if rank is None else list(GleasonGroup)[rank]


Points = Mapping[str, Sequence[MarkedPoint]]
"""Each exam's points, by its id."""


def read_points(path: Path, *, grades_only: bool = False) -> dict[str, list[MarkedPoint]]:
    """Return the points by the id that the table gives. `grades_only` reads `isup` alone."""
    points = defaultdict(list)
    required = ["id", "pos", "isup"] if grades_only else ["id", "pos"]
    for row in read_table(path, required, _ALIASES, name=_TABLE):
        if "id" not in row.cells:
            raise row.error("has no id; give each point its exam's")
        read = replace(
            row, cells={k: v for k, v in row.cells.items() if k == "isup" or not grades_only}
        )
        points[row.cells["id"]].append(MarkedPoint(_position_mm(row), labels_of(read), row.line))
    if not points:
        raise InputError("The table of points has no rows; add some.")
    return dict(points)


def match_points(points: Points, exam_ids: Iterable[str]) -> tuple[Points, list[str]]:
    """Give the points to a cohort's exams, with a note of any lines that are of other exams."""
    ids, matched = ExamIds(exam_ids), defaultdict[str, list[MarkedPoint]](list)
    strays: list[int] = []
    for name, marked in points.items():
        matches = ids.matching(name)
        if len(matches) > 1:
            raise Row(_TABLE, marked[0].line, {}).error(AMBIGUOUS_ID)
        if matches:
            matched[matches[0]] += marked
        else:
            strays += (point.line for point in marked)
    if not strays:
        return dict(matched), []
    lines = f"{numbered('line', sorted(strays))} of {_TABLE}"
    if not matched:
        raise InputError(f"No exam has the id on {lines}; make them match.")
    return dict(matched), [f"Left out, since no exam has the id: {lines}."]


def _position_mm(row: Row) -> tuple[float, ...]:
    text = row.cells.get("pos", "").lower().replace("\N{MINUS SIGN}", "-").strip("()[]")
    numbers = [number.rstrip(",;") for number in text.split()]
    if len(numbers) == 3 and all(map(_NUMBER.fullmatch, numbers)):
        position = tuple(float(number.replace(",", ".")) for number in numbers)
        if max(map(abs, position)) < _FARTHEST_MM:
            return position
    raise row.error("has an invalid pos; write three numbers in mm, with spaces between them")
