"""What a reader says of a lesion."""

from dataclasses import dataclass
from enum import StrEnum

from ProstAttentionLib.errors import InputError

BIOPSY_RESULTS = (
    "benign",
    "ISUP 1 (3+3)",
    "ISUP 2 (3+4)",
    "ISUP 3 (4+3)",
    "ISUP 4 (8)",
    "ISUP 5 (9-10)",
)
"""The name of each `Review.biopsy_isup`."""


class Verdict(StrEnum):
    """The reader's judgement of a lesion."""

    NOT_REVIEWED = "not reviewed"
    REVIEWED = "reviewed"
    """Neither accepted nor rejected, but with an entry. It follows from the entries."""
    ACCEPTED = "accepted"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Review:
    """The reader's own entries. The model never fills any of them."""

    verdict: Verdict = Verdict.NOT_REVIEWED
    pirads: int | None = None
    biopsy_isup: int | None = None
    """0 for a benign biopsy, 1 to 5 for the grade group, and None without a biopsy."""
    note: str = ""
    outline_edited: bool = False

    def __post_init__(self) -> None:
        if self.verdict not in set(Verdict):
            raise InputError(f"The verdict must be one of: {', '.join(Verdict)}.")
        if self.pirads not in (None, 1, 2, 3, 4, 5):
            raise InputError("PI-RADS must be a whole number from 1 to 5.")
        if self.biopsy_isup not in (None, *range(len(BIOPSY_RESULTS))):
            raise InputError("The biopsy result must be 0 for benign, or ISUP grade group 1 to 5.")
        verdict = Verdict(self.verdict)
        if verdict in (Verdict.NOT_REVIEWED, Verdict.REVIEWED):
            entries = (self.pirads, self.biopsy_isup is not None, self.note, self.outline_edited)
            verdict = Verdict.REVIEWED if any(entries) else Verdict.NOT_REVIEWED
        object.__setattr__(self, "verdict", verdict)

    @property
    def is_benign(self) -> bool:
        """Whether its biopsy was benign or, without a biopsy, its PI-RADS is 1 or 2."""
        return self.pirads in (1, 2) if self.biopsy_isup is None else self.biopsy_isup == 0


UNREVIEWED = Review()
