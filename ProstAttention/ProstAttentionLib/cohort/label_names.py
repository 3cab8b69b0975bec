"""Label files that hold several structures at once, whose values a `dataset.json` names."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.reference import (
    PERIPHERAL_ZONE,
    TRANSITION_ZONE,
    UNGRADED,
    Reference,
)


class Tissue(Enum):
    """What a label marks."""

    OUTSIDE = auto()
    GLAND = auto()
    PERIPHERAL = auto()
    TRANSITION = auto()
    OTHER_ZONE = auto()
    LESION = auto()


_GRADE_GROUP = r"(?:isup|ggg?|(?:isup)?gradegroup)([1-5])"
_NAMES = {
    Tissue.OUTSIDE: r"background|bg|(urinary)?bladder|rectum|sv|seminalvesicles?",
    Tissue.GLAND: r"(whole)?(prostate|gland|prostategland)|wg",
    Tissue.PERIPHERAL: r"(prostate)?(pz|peripheral(zone)?)",
    Tissue.TRANSITION: r"(prostate)?(tz|transition(al)?(zone)?|cg|centralgland|tzcz|cztz)",
    Tissue.OTHER_ZONE: r"cz|centralzone|afm?s|anteriorfibromuscularstroma|urethra",
    Tissue.LESION: rf"(prostate)?(lesions?|tumou?r|cancer)|(cs)?pca(lesions?)?|{_GRADE_GROUP}",
}


@dataclass(frozen=True)
class LabelNames:
    """Each value of a label file with its name. Without any, their meaning is unknown."""

    names: tuple[tuple[int, str], ...] = ()

    def reference(self, image: sitk.Image, case_isup: int | None) -> Reference:
        """Split a label file into the gland, zones and lesions that it is known to hold."""
        words = {value: re.sub(r"[\W_]", "", name.lower()) for value, name in self.names}
        tissues = {value: _tissue(value, word) for value, word in words.items()}
        if not tissues:
            raise InputError(
                "The labels' meaning is unknown; name them under labels in a dataset.json."
            )
        values, grid = sitk.GetArrayViewFromImage(image), Grid.of(image)
        if not np.isin(values, [0, *tissues]).all():
            raise InputError("The label file has a value that dataset.json does not name; add it.")

        def mask(*kinds: Tissue) -> np.typing.NDArray[np.bool_]:
            return np.isin(values, [value for value, kind in tissues.items() if kind in kinds])

        named, gland, zones, lesions = set(tissues.values()), None, None, None
        if Tissue.GLAND in named or {Tissue.PERIPHERAL, Tissue.TRANSITION} <= named:
            gland = grid.image(mask(*set(Tissue) - {Tissue.OUTSIDE}).astype(np.uint8))
        outer, inner = mask(Tissue.PERIPHERAL), mask(Tissue.TRANSITION, Tissue.OTHER_ZONE)
        # A gland with one zone was not divided, and under a lesion the zone is unknown.
        if gland and outer.any() and inner.any() and not mask(Tissue.GLAND, Tissue.LESION).any():
            zones = grid.image((PERIPHERAL_ZONE * outer + TRANSITION_ZONE * inner).astype(np.uint8))
        if Tissue.LESION in named:
            grades = np.zeros(values.shape, np.uint8)
            for value in (value for value, kind in tissues.items() if kind is Tissue.LESION):
                grades[values == value] = _grade(words[value], case_isup)
            lesions = grid.image(grades)
        if gland is None and lesions is None:
            raise InputError("The labels mark neither the whole gland nor lesions; add either.")
        return Reference(gland, zones, lesions)


def _tissue(value: int, word: str) -> Tissue:
    for tissue, pattern in _NAMES.items():
        if re.fullmatch(pattern, word):
            return tissue
    if value == 0:
        return Tissue.OUTSIDE
    raise InputError(
        f"The meaning of label {value} in dataset.json is unknown; "
        "name it prostate, PZ, TZ, lesion, or ISUP 1 to ISUP 5."
    )


def _grade(word: str, case_isup: int | None) -> int:
    """Take a lesion for significant cancer, as PI-CAI does, unless its name or biopsy differs."""
    if graded := re.fullmatch(_GRADE_GROUP, word):
        return int(graded[1])
    return UNGRADED if case_isup is None or case_isup > 1 else case_isup
