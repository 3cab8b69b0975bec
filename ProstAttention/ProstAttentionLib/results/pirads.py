"""The rules of PI-RADS version 2.1. Every score that they combine is the reader's."""

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.anatomy import Zone

SCORES = (1, 2, 3, 4, 5)
LOWEST_SUSPICIOUS = 3
LARGE_MM = 15.0
"""From this diameter, what would score 4 on the T2w or the DWI scores 5."""


def pirads_category(
    zone: Zone | str,
    t2w: int | None = None,
    dwi: int | None = None,
    dce: bool | None = None,
    *,
    diameter_mm: float = 0.0,
    invasive: bool = False,
) -> int | None:
    """Return a lesion's category, or None while the score that decides it is missing.

    `zone` is "PZ" or "TZ". A `dwi` of None means that there is no adequate DWI, and a `dce` of
    None that there is no adequate DCE. `invasive` means definite extension beyond the gland.
    """
    zone = checked_zone(zone)
    check_dce(dce)
    t2w = sized_score(checked_score(t2w, "The T2w score"), diameter_mm, invasive=invasive)
    dwi = sized_score(checked_score(dwi, "The DWI score"), diameter_mm, invasive=invasive)
    if dwi is None or zone is Zone.PERIPHERAL:
        dominant = dwi or t2w
        return 4 if dominant == 3 and dce else dominant
    if (t2w == 2 and dwi >= 4) or (t2w == 3 and dwi == 5):
        return t2w + 1
    return t2w


def sized_score(score: int | None, diameter_mm: float, *, invasive: bool) -> int | None:
    """Return a T2w or DWI score, raised from 4 to 5 for a large or invasive lesion."""
    return 5 if score == 4 and (invasive or diameter_mm >= LARGE_MM) else score


def checked_score(score: int | None, name: str) -> int | None:
    """Return a score from 1 to 5 as a plain number, or refuse it."""
    if isinstance(score, bool) or score not in (None, *SCORES):
        raise InputError(f"{name} must be a whole number from 1 to 5.")
    return None if score is None else int(score)


def checked_zone(zone: Zone | str) -> Zone:
    """Return the zone whose rule applies, or refuse it."""
    if (name := str(zone).strip().upper()) not in set(Zone):
        raise InputError(
            "The zone must be PZ or TZ; score a lesion of the central zone or the stroma by the "
            "zone that it most likely arises from."
        )
    return Zone(name)


def check_dce(dce: object) -> None:
    """Refuse what is not a DCE result. The text "negative" would otherwise count as true."""
    if dce not in (None, True, False):
        raise InputError("DCE must be True for positive, False for negative, or None.")
