"""What a reader says of a lesion, and of the exam as a whole."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from numbers import Real

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.anatomy import Zone
from ProstAttentionLib.imaging.sectors import checked_sectors
from ProstAttentionLib.results.pirads import check_dce, checked_score, checked_zone
from ProstAttentionLib.results.sign_off import Snapshot

BIOPSY_RESULTS = (
    "benign",
    "ISUP 1 (3+3)",
    "ISUP 2 (3+4)",
    "ISUP 3 (4+3)",
    "ISUP 4 (8)",
    "ISUP 5 (9-10)",
)
"""The name of each `Review.biopsy_isup`."""
IMAGE_QUALITIES = {1: "inadequate", 2: "acceptable", 3: "optimal"}
"""The name of each score of PI-QUAL version 2."""
PRECISE_SCORES = {
    "1": "resolved",
    "2": "reduced",
    "3": "stable",
    "3-V": "stable, visible disease",
    "3-NonV": "stable, no visible disease",
    "4": "significant increase",
    "5": "stage progression, to T3a or beyond",
    "X": "image quality too low to compare",
}
"""The name of each score of PRECISE version 2. A plain 3 is version 1's."""
NO_PRIOR_LESION = 0
"""The `Review.prior_lesion` of a lesion that the reader has found to be new."""

_DIAMETER_RANGE_MM = (1, 200)


class Verdict(StrEnum):
    """The reader's judgement of a lesion."""

    NOT_REVIEWED = "not reviewed"
    REVIEWED = "reviewed"
    """Neither accepted nor rejected, but with an entry. It follows from the entries."""
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class Extension(StrEnum):
    """Whether a lesion has spread, beyond the gland or into the seminal vesicles."""

    ABSENT = "absent"
    POSSIBLE = "possible"
    DEFINITE = "definite"


class ReadState(StrEnum):
    """How far the reader has come with an exam."""

    UNREAD = "unread"
    IN_PROGRESS = "in progress"
    SIGNED = "signed"


@dataclass(frozen=True)
class Review:
    """The reader's own entries for a lesion. The model never fills any of them."""

    verdict: Verdict = Verdict.NOT_REVIEWED
    pirads: int | None = None
    """A category that the reader states outright. `Lesion.pirads` is the one that applies."""
    biopsy_isup: int | None = None
    """0 for a benign biopsy, 1 to 5 for the grade group, and None without a biopsy."""
    note: str = ""
    outline_edited: bool = False
    _: KW_ONLY
    t2w: int | None = None
    dwi: int | None = None
    dce: bool | None = None
    extraprostatic_extension: Extension | None = None
    seminal_vesicle_invasion: Extension | None = None
    zone: Zone | None = None
    sectors: tuple[str, ...] = ()
    diameter_mm: float | None = None
    """Like `zone` and `sectors`, it takes the place of what was measured."""
    prior_lesion: int | None = None
    """The `id` on the prior that the reader matched it with. `Findings.with_match` records it."""

    def __post_init__(self) -> None:
        if self.verdict not in set(Verdict):
            raise InputError(f"The verdict must be one of: {', '.join(Verdict)}.")
        if self.biopsy_isup not in (None, *range(len(BIOPSY_RESULTS))):
            raise InputError("The biopsy result must be 0 for benign, or ISUP grade group 1 to 5.")
        check_dce(self.dce)
        # One form for each value, so that what was signed is the same after saving.
        _set(
            self,
            pirads=checked_score(self.pirads, "PI-RADS"),
            biopsy_isup=None if self.biopsy_isup is None else int(self.biopsy_isup),
            t2w=checked_score(self.t2w, "The T2w score"),
            dwi=checked_score(self.dwi, "The DWI score"),
            dce=None if self.dce is None else bool(self.dce),
            extraprostatic_extension=_checked_extension(self.extraprostatic_extension),
            seminal_vesicle_invasion=_checked_extension(self.seminal_vesicle_invasion),
            zone=checked_zone(self.zone) if self.zone else None,
            sectors=checked_sectors(self.sectors or ()),
            diameter_mm=_checked_diameter(self.diameter_mm),
        )
        verdict = Verdict(self.verdict)
        if verdict in (Verdict.NOT_REVIEWED, Verdict.REVIEWED):
            verdict = (
                Verdict.REVIEWED if self.entries or self.outline_edited else Verdict.NOT_REVIEWED
            )
        _set(self, verdict=verdict)

    @property
    def entries(self) -> dict[str, object]:
        """What the reader has filled in, other than the verdict."""
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("verdict", "outline_edited") and value not in (None, "", ())
        }

    @property
    def extensions(self) -> tuple[Extension | None, ...]:
        """Both entries on spread."""
        return self.extraprostatic_extension, self.seminal_vesicle_invasion

    @property
    def is_invasive(self) -> bool:
        """Whether it has definitely spread."""
        return Extension.DEFINITE in self.extensions


@dataclass(frozen=True)
class ExamReview:
    """The reader's own entries for the exam. `Findings.with_exam_review` records them."""

    pi_qual: int | None = None
    index_lesion: int | None = None
    """The `id` of the lesion that the reader chose in place of the rule's."""
    pirads: int | None = None
    """1 or 2, for a gland without a suspicious lesion. A lesion's higher category prevails."""
    impression: str = ""
    """The reader's own words, in place of the drafted impression."""
    impression_basis: Snapshot | None = None
    """The findings as they were when the reader last wrote or confirmed those words."""
    precise: str | None = None
    """The reader's score of the change since the prior, one of `PRECISE_SCORES`."""
    gone_lesions: tuple[int, ...] = ()
    """The `id` of each of the prior's lesions that the reader has found to be gone."""

    def __post_init__(self) -> None:
        _set(self, precise=None if self.precise in (None, "") else str(self.precise))
        if self.precise not in (None, *PRECISE_SCORES):
            raise InputError(f"The PRECISE score must be one of: {', '.join(PRECISE_SCORES)}.")
        if self.pi_qual not in (None, *IMAGE_QUALITIES):
            raise InputError("PI-QUAL (version 2) must be 1, 2 or 3.")
        if self.pirads not in (None, 1, 2):
            raise InputError(
                "The exam's own PI-RADS can be 1 or 2; for a higher one, score the lesion."
            )
        for name in ("pi_qual", "index_lesion", "pirads"):
            _set(self, **{name: getattr(self, name) and int(getattr(self, name))})


def _set(record: object, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(record, name, value)


def _checked_extension(extension: Extension | None) -> Extension | None:
    if extension not in (None, *Extension):
        raise InputError(f"Extension and invasion must be one of: {', '.join(Extension)}.")
    return extension and Extension(extension)


def _checked_diameter(diameter_mm: float | None) -> float | None:
    low, high = _DIAMETER_RANGE_MM
    if diameter_mm is not None and not (
        isinstance(diameter_mm, Real) and low <= diameter_mm <= high
    ):
        raise InputError(f"The diameter must be a number from {low} to {high}, in mm.")
    return diameter_mm and round(float(diameter_mm), 1)


UNREVIEWED = Review()
NO_EXAM_REVIEW = ExamReview()
