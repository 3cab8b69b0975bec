"""Reads CSV tables as people save them. No message quotes a cell or a file's name."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.files.typed_numbers import parse_number

ID_ALIASES = dict.fromkeys(("exam", "exam_id"), "id")

_SEPARATORS = ",;\t|"
_LARGEST_BYTES = 50_000_000
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
_UNSEEN = re.compile(r"[\0\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
"""Characters that come along unseen when text is pasted."""


@dataclass(frozen=True)
class Row:
    """One line of a table, by column name. Empty cells are absent."""

    table: str
    line: int
    cells: dict[str, str]

    def error(self, problem: str) -> InputError:
        """Describe a problem on this line."""
        return InputError(f"Line {self.line} of {self.table} {problem}.")

    def grade_group(self, column: str) -> int | None:
        """Return an ISUP grade group, or 0 for no cancer, or None if the cell is empty."""
        return self.whole_number(column, 0, 5)

    def whole_number(self, column: str, lowest: int, highest: int) -> int | None:
        """Return a digit within a range, or None if the cell is empty."""
        if column not in self.cells:
            return None
        with suppress(InputError):
            if (number := parse_number(self.cells[column])) in range(lowest, highest + 1):
                return int(number)
        raise self.error(f"has an invalid {column}; write {lowest} to {highest}, or nothing")

    def yes_or_no(self, column: str) -> bool | None:
        """Return a cell that says 1 or 0, true or false, or yes or no; None if it is empty."""
        word = self.cells.get(column, "").lower()
        if word in ("true", "yes", "false", "no"):
            return word in ("true", "yes")
        number = self.whole_number(column, 0, 1)
        return None if number is None else bool(number)


def read_table(
    path: Path, required: Collection[str], aliases: Mapping[str, str], *, name: str = "the table"
) -> list[Row]:
    """Return the rows under the first line that names the required columns.

    Column names are compared in lower case, with underscores for spaces and punctuation.
    """
    subject = f"{name[0].upper()}{name[1:]}"
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"{subject} is larger than 50 MB; give a table of exams.")
    try:
        text = _UNSEEN.sub("", path.read_text("utf-8-sig"))
        for separator in _SEPARATORS:
            if (rows := _rows(name, text, separator, required, aliases)) is not None:
                return rows
    except (UnicodeError, csv.Error) as error:
        raise InputError(f'{subject} is not UTF-8 CSV; save it as "CSV UTF-8".') from error
    raise InputError(f"{subject} has no heading row with {' and '.join(required)}; add one.")


def _rows(
    name: str, text: str, separator: str, required: Collection[str], aliases: Mapping[str, str]
) -> list[Row] | None:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        plain = (unicodedata.normalize("NFKC", cell).lower() for cell in cells)
        words = (re.sub(r"[\W_]+", "_", cell).strip("_") for cell in plain)
        columns = [aliases.get(word, word) for word in words]
        if set(required) <= set(columns):
            heading = cells
            break
    else:
        return None
    first: dict[str, int] = {}
    for place, column in enumerate(columns, start=1):
        if column and first.setdefault(column, place) != place:
            raise InputError(
                f"Columns {first[column]} and {place} of {name} mean the same; remove one."
            )
    rows, line = [], reader.line_num
    for cells in reader:
        pairs = zip(columns, map(str.strip, cells), strict=False)
        row = Row(name, line + 1, {k: v for k, v in pairs if v.lower() not in _EMPTY})
        line = reader.line_num
        # A quote that is never closed takes the rows below it into its cell.
        if any(
            cell.partition("\n")[2].count(separator) >= max(len(columns) - 1, 1) for cell in cells
        ):
            raise row.error("has a quote that encloses the rows below it; remove it")
        if any(map(str.strip, cells[len(columns) :])):
            raise row.error("has more cells than the heading; quote any cell with a separator")
        if row.cells and cells != heading:
            rows.append(row)
    return rows
