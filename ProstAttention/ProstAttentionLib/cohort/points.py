"""Findings that are marked by a point, as in PROSTATEx."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from ProstAttentionLib.classifier import Question
from ProstAttentionLib.cohort.finding import LABEL_ALIASES, Labels, labels_of
from ProstAttentionLib.cohort.tables import read_table
from ProstAttentionLib.gleason import GleasonGroup

_ALIASES = {"proxid": "id", "exam": "id", "position": "pos", **LABEL_ALIASES}


@dataclass(frozen=True)
class MarkedPoint:
    """A finding's centre, with what is known of it."""

    position_lps_mm: tuple[float, ...]
    labels: Labels

    @property
    def gleason(self) -> GleasonGroup | None:
        """Its group, if it is a graded cancer."""
        rank = self.labels.get(Question.GLEASON)
        return None if rank is None else list(GleasonGroup)[rank]


def read_points(path: Path, *, grades_only: bool = False) -> dict[str, list[MarkedPoint]]:
    """Return each exam's points by exam id. `grades_only` needs `isup` and reads only that."""
    points = defaultdict(list)
    for row in read_table(path, ["id", "pos", *["isup"] * grades_only], _ALIASES):
        numbers = row.cells.get("pos", "").split()
        valid = all(re.fullmatch(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", n.lower()) for n in numbers)
        if "id" not in row.cells or len(numbers) != 3 or not valid:
            raise row.error("needs an id and a pos of three numbers with spaces between them")
        position = tuple(float(number.replace(",", ".")) for number in numbers)
        read = replace(
            row, cells={k: v for k, v in row.cells.items() if k == "isup" or not grades_only}
        )
        points[row.cells["id"]].append(MarkedPoint(position, labels_of(read)))
    return dict(points)
