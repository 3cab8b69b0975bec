"""Exams' names, as file systems hold them and as spreadsheets rewrite them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

AMBIGUOUS_ID = "has an id that fits several exams; write it as its folder is named"

_MOST_LISTED = 10


def as_text(name: str) -> str:
    """Spell out the bytes of a file's name that are no UTF-8, so that any table can hold it."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def visible_entries(folder: Path) -> list[Path]:
    """List a folder without what file managers and archivers leave in it."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """Point to exams or lines by number, as in "exams 2, 5", since an id may identify a patient."""
    listed, more = ", ".join(map(str, numbers[:_MOST_LISTED])), len(numbers) - _MOST_LISTED
    if len(numbers) == 1:
        return f"{noun} {listed}"
    return f"{noun}s {listed} and {more} more" if more > 0 else f"{noun}s {listed}"


def loose_form(name: str) -> str:
    """Drop what a spreadsheet or another system changes: case, Unicode form and a number's form."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    number = re.fullmatch(r"""(?:'|=")?0*(\d+)(?:[.,]0+)?"?""", folded)
    return number[1] if number else folded


class ExamIds:
    """Finds the exams that a table's `id` may mean."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._alike: dict[str, list[str]] = defaultdict(list)
        for one in ids:
            self._alike[loose_form(one)].append(one)

    def matching(self, typed: str) -> list[str]:
        """Return the exam with this very id or, failing that, all that differ only in form."""
        alike = self._alike.get(loose_form(typed), [])
        return [typed] if typed in alike else alike
