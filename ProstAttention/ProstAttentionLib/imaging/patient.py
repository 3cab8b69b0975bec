"""Whether two exams are of the same patient."""

import re
import unicodedata
from dataclasses import dataclass

_PLACEHOLDERS = re.compile(r"anon(ym\w*)?|unknown|none|n a|removed|0+")
"""What anonymisers write for everybody."""


@dataclass(frozen=True, repr=False)
class Patient:
    """As DICOM names one, where any part may be empty. It is never printed or stored."""

    id: str
    name: str
    birth_date: str

    def key(self, *, by_name: bool) -> str:
        """Return the ID or the name in one spelling, or nothing if it stands for nobody."""
        words = " ".join(_words(self.name if by_name else self.id))
        if _PLACEHOLDERS.fullmatch(words):
            return ""
        return words if by_name else self.id.strip().casefold()

    def is_same(self, other: "Patient") -> bool | None:
        """Tell whether two are one person, or None if there is nothing to tell it by."""
        ids = _agree(self.key(by_name=False), other.key(by_name=False))
        ours, theirs = self.key(by_name=True), other.key(by_name=True)
        born = _agree(self.birth_date, other.birth_date)
        if ids is False or born is False:
            return False
        if ids is None:
            return _agree(ours, theirs)
        # Some anonymisers give everybody one ID. With the birth date, a name may be spelt anew.
        shorter, longer = sorted((set(ours.split()), set(theirs.split())), key=len)
        return bool(born) or shorter <= longer


def _agree(ours: str, theirs: str) -> bool | None:
    return ours == theirs if ours and theirs else None


def _words(name: str) -> list[str]:
    """Leave out case, accents and punctuation, which differ between scanners."""
    letters = (one for one in unicodedata.normalize("NFKD", name) if not unicodedata.combining(one))
    return "".join(one if one.isalnum() else " " for one in letters).casefold().split()
