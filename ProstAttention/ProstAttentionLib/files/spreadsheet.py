"""Writes CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

Cells = Mapping[str, object]


@contextmanager
def spreadsheet(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Cells], object]]:
    """Yield a function that adds a row. A column that the row lacks stays empty."""
    # The byte-order mark makes Excel read the reader's notes as UTF-8.
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as stream:
        table = csv.DictWriter(stream, columns)
        table.writeheader()
        yield lambda row: table.writerow({name: _as_text(cell) for name, cell in row.items()})


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
