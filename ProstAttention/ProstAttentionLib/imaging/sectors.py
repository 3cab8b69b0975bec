"""The PI-RADS sector map, from geometry. The model outlines neither the stroma nor the CZ."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.anatomy import Anatomy, Level, Side, Zone
from ProstAttentionLib.imaging.reference import PERIPHERAL_ZONE
from ProstAttentionLib.imaging.regions import Voxels

# Sector borders, as shares of the gland's half-width and half-depth in the slice.
MEDIAL_SHARE = 0.42
STROMA_BACKWARD = -0.65
TRANSITION_SPLIT = -0.15
CENTRAL_ZONE_BACKWARD = (0.25, 0.7)

REGIONS = ("AS", "TZa", "TZp", "CZ", "PZa", "PZpl", "PZpm")

# A sector counts if it holds this share of a lesion or, of a large lesion, this volume.
_SMALLEST_SHARE = 0.1
_SMALLEST_ML = 0.15


class Sector(NamedTuple):
    """One field of the map."""

    side: Side
    level: Level
    region: str

    def __str__(self) -> str:
        return " ".join(self)


SECTORS = {
    str(sector): sector
    for sector in (
        Sector(side, level, region)
        for side in (Side.RIGHT, Side.LEFT)
        for level in reversed(Level)
        for region in REGIONS
        if region != "CZ" or level is Level.BASE
    )
}
"""The gland's 38 sectors, by names such as "left mid PZpl"."""


def checked_sectors(names: Iterable[str] | str) -> tuple[str, ...]:
    """Return the names of sectors as they are stored. One text may list several, with commas."""
    known = {name.lower(): name for name in SECTORS}
    listed = names.split(",") if isinstance(names, str) else names
    typed = [" ".join(str(name).lower().split()) for name in listed]
    if set(typed) - {"", *known}:
        raise InputError(
            'Name each sector by side, level and region, as in "left mid PZpl"; the regions are '
            f"{', '.join(REGIONS)}, with CZ at the base only."
        )
    return tuple(dict.fromkeys(known[name] for name in typed if name))


def zone_of_region(region: str) -> Zone | None:
    """Return the zone of a region such as PZpl. AS and CZ belong to neither."""
    return next((zone for zone in Zone if region.startswith(zone)), None)


def region_in(zone: Zone, region: str, leftward: float) -> str:
    """Return the region of a zone that adjoins a region of the other zone."""
    if zone_of_region(region) in (zone, None):
        return region
    if region.endswith("a"):
        return f"{zone}a"
    if zone is Zone.TRANSITION:
        return "TZp"
    return "PZpm" if abs(leftward) < MEDIAL_SHARE else "PZpl"


def occupied_sectors(voxels: Voxels, anatomy: Anatomy, zone: Zone) -> tuple[str, tuple[str, ...]]:
    """Return a lesion's main region, and its sectors without slivers, the fullest first."""
    counts: Counter[Sector] = Counter()
    for height in np.unique(voxels[:, 0]):
        counts.update(_count_in_slice(voxels[voxels[:, 0] == height], anatomy, zone))
    ranked = [sector for sector, _ in counts.most_common()]
    least = min(_SMALLEST_SHARE * len(voxels), _SMALLEST_ML / anatomy.grid.voxel_ml)
    # The zone's own fullest sector is listed however the lesion is split, so that the two agree.
    own = [sector for sector in ranked if zone_of_region(sector.region) in (zone, None)] or ranked
    kept = [one for one in ranked if counts[one] >= least or one in (ranked[0], own[0])]
    main = max(
        (one.region for one in own if one in kept),
        key=lambda region: sum(counts[one] for one in ranked if one.region == region),
    )
    return main, tuple(map(str, kept))


def _count_in_slice(voxels: Voxels, anatomy: Anatomy, zone: Zone) -> dict[Sector, int]:
    assert anatomy.zones is not None
    level, labels = anatomy.level(voxels), anatomy.zones[tuple(voxels.T)]
    leftward, backward = anatomy.positions(voxels)
    peripheral = np.where(labels > 0, labels == PERIPHERAL_ZONE, zone is Zone.PERIPHERAL)
    medial, (front, back) = np.abs(leftward) < MEDIAL_SHARE, CENTRAL_ZONE_BACKWARD
    rules: Sequence[tuple[str, NDArray[Any]]] = (
        ("CZ", medial & (front < backward) & (backward < back) & (level is Level.BASE)),
        ("AS", medial & (backward < STROMA_BACKWARD)),
        ("TZa", ~peripheral & (backward < TRANSITION_SPLIT)),
        ("TZp", ~peripheral),
        ("PZa", backward < 0),
        ("PZpm", medial),
        ("PZpl", ~medial),
    )
    first_rule = np.argmax([holds for _, holds in rules], axis=0)
    return {
        Sector(side, level, region): int(count)
        for side, on_side in ((Side.RIGHT, leftward <= 0), (Side.LEFT, leftward > 0))
        for (region, _), count in zip(rules, np.bincount(first_rule[on_side]), strict=False)
        if count
    }
