"""One lesion: what was measured, with the reader's entries and corrections laid over it."""

from dataclasses import dataclass, fields

from ProstAttentionLib.characterisation.measurements import Correctable, LesionMeasurements
from ProstAttentionLib.characterisation.second_opinion.opinions import SecondOpinion
from ProstAttentionLib.imaging.anatomy import Level, Side
from ProstAttentionLib.imaging.gleason import Colour, GleasonGroup, colour_of
from ProstAttentionLib.imaging.sectors import SECTORS, checked_sectors, region_in, zone_of_region
from ProstAttentionLib.results.pirads import LOWEST_SUSPICIOUS, pirads_category
from ProstAttentionLib.results.review import UNREVIEWED, Review


@dataclass(frozen=True)
class Lesion(LesionMeasurements):
    """A candidate. Its place and diameter are the reader's wherever the review corrects them."""

    id: int
    score: float | None
    """From a calibrated model, the probability of significant cancer. Else the network's score."""
    gleason: GleasonGroup | None
    gleason_probabilities: dict[str, float] | None
    review: Review = UNREVIEWED
    second_opinions: tuple[SecondOpinion, ...] = ()
    network_score: float | None = None
    """The network's own value, from 0 to 1. None for a lesion that the reader drew."""

    def __post_init__(self) -> None:
        measured = self.measured
        corrected = _corrected(measured, self.review, self.position_in_slice[0])
        values = vars(corrected) | {"uncorrected": None if corrected == measured else measured}
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def measured(self) -> Correctable:
        """Its place and diameter by its outline alone."""
        own = {one.name: getattr(self, one.name) for one in fields(Correctable)}
        if self.sector and not self.sectors:
            # Version 0.2.0 stored only the sector of the centroid.
            sides = (Side.RIGHT, Side.LEFT) if self.side == Side.MIDLINE else (self.side,)
            own["sectors"] = tuple(f"{side} {self.level} {self.sector}" for side in sides)
        return self.uncorrected or Correctable(**own)

    @property
    def pirads_by_rule(self) -> int | None:
        """The category that follows from the reader's scores, its zone and its size."""
        if self.zone is None:
            return None
        review = self.review
        return pirads_category(
            self.zone,
            review.t2w,
            review.dwi,
            review.dce,
            diameter_mm=self.diameter_mm,
            invasive=review.is_invasive,
        )

    @property
    def pirads(self) -> int | None:
        """Its category: the one that the reader stated, or else the one that follows by rule."""
        return self.review.pirads or self.pirads_by_rule

    @property
    def is_suspicious(self) -> bool:
        """Whether the reader's category is 3 or more."""
        return (self.pirads or 0) >= LOWEST_SUSPICIOUS

    @property
    def is_benign(self) -> bool:
        """Whether its biopsy was benign or, without a biopsy, its PI-RADS is 1 or 2."""
        biopsy_isup = self.review.biopsy_isup
        return self.pirads in (1, 2) if biopsy_isup is None else biopsy_isup == 0

    @property
    def is_drawn(self) -> bool:
        """Whether the reader added it."""
        return self.network_score is None

    @property
    def is_readers_work(self) -> bool:
        """Whether the reader added, corrected or judged it."""
        return self.is_drawn or self.review != UNREVIEWED

    @property
    def colour(self) -> Colour:
        """The colour of its Gleason group."""
        return colour_of(self.gleason)


def _corrected(measured: Correctable, review: Review, leftward: float) -> Correctable:
    """Apply the corrections so that zone, sectors, side and level still agree with each other."""
    side, level, zone, region = measured.side, measured.level, measured.zone, measured.sector
    names = review.sectors or measured.sectors
    if review.sectors:
        sectors = [SECTORS[name] for name in names]
        sides = {one.side for one in sectors}
        if side not in sides:
            side = sides.pop() if len(sides) == 1 else Side.MIDLINE
        levels: list[Level] = [one.level for one in sectors]
        level = level if level in levels else levels[0]
        zones = [found for one in sectors if (found := zone_of_region(one.region))]
        zone = review.zone or (zone if zone in zones or not zones else zones[0])
        regions = [one.region for one in sectors]
        regions = [one for one in regions if zone_of_region(one) in (zone, None)] or regions
        region = region if region in regions else regions[0]
    elif review.zone and review.zone != zone:
        zone = review.zone
        region = region and region_in(zone, region, leftward)
        names = checked_sectors(
            str(one._replace(region=region_in(zone, one.region, leftward)))
            for one in map(SECTORS.__getitem__, names)
        )
    return Correctable(review.diameter_mm or measured.diameter_mm, side, level, zone, region, names)
