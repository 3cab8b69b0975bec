"""The four Gleason groups that the network tells apart, and how they are shown."""

from enum import StrEnum

Colour = tuple[int, int, int]

GLAND_COLOUR: Colour = (0, 200, 170)
UNGRADED_COLOUR: Colour = (245, 245, 245)


class GleasonGroup(StrEnum):
    """An estimate from images, never a histology result."""

    GS_3_3 = "3+3"
    GS_3_4 = "3+4"
    GS_4_3 = "4+3"
    GS_8_OR_MORE = ">=8"

    @classmethod
    def from_isup(cls, grade_group: int) -> "GleasonGroup":
        """Map ISUP grade groups 1 to 5; the last two are pooled."""
        return list(cls)[min(grade_group, 4) - 1]

    @property
    def rank(self) -> int:
        """0 for 3+3, up to 3 for 8 or more."""
        return list(GleasonGroup).index(self)

    @property
    def label(self) -> str:
        """The group as it is printed for a reader."""
        return self.value.replace(">=", "≥")


# Hues of the Okabe-Ito palette, which stay apart under the common colour-vision deficiencies.
_COLOURS: dict[GleasonGroup, Colour] = {
    GleasonGroup.GS_3_3: (86, 180, 233),
    GleasonGroup.GS_3_4: (240, 228, 66),
    GleasonGroup.GS_4_3: (213, 94, 0),
    GleasonGroup.GS_8_OR_MORE: (150, 40, 200),
}


def colour_of(group: GleasonGroup | None) -> Colour:
    """Return the 8-bit RGB colour of a group, or of an ungraded lesion."""
    return UNGRADED_COLOUR if group is None else _COLOURS[group]
