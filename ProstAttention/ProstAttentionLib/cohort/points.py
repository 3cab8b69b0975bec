"""Findings that are marked by a point and a grade, as in PROSTATEx-2."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ProstAttentionLib.cohort.tables import read_table
from ProstAttentionLib.gleason import GleasonGroup

_ALIASES = {"proxid": "id", "exam": "id", "position": "pos", "ggg": "isup"}


@dataclass(frozen=True)
class GradedPoint:
    """A biopsied cancer's centre."""

    position_lps_mm: tuple[float, ...]
    gleason: GleasonGroup


def read_points(path: Path) -> dict[str, list[GradedPoint]]:
    """Return each exam's points by exam id, leaving out those that are benign or ungraded."""
    points = defaultdict(list)
    for row in read_table(path, ["id", "pos", "isup"], _ALIASES):
        numbers = row.cells.get("pos", "").split()
        valid = all(re.fullmatch(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", n.lower()) for n in numbers)
        if "id" not in row.cells or len(numbers) != 3 or not valid:
            raise row.error("needs an id and a pos of three numbers with spaces between them")
        if grade := row.grade_group("isup"):
            position = tuple(float(number.replace(",", ".")) for number in numbers)
            points[row.cells["id"]].append(GradedPoint(position, GleasonGroup.from_isup(grade)))
    return dict(points)
