"""Compares one exam's result with its reference, on the T2w's voxels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ProstAttentionLib.cohort.case import Case
from ProstAttentionLib.cohort.points import MarkedPoint
from ProstAttentionLib.detection.candidates import (
    gleason_map,
    is_mostly_assessed,
    outline_anatomy,
    sizeable_regions,
)
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.evaluation.detector.outcomes import (
    HIT_SHARE,
    Detection,
    ExamOutcome,
    GlandOutcome,
    TrueLesion,
)
from ProstAttentionLib.imaging.anatomy import zone_of
from ProstAttentionLib.imaging.arrays import Mask
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.gleason import GleasonGroup
from ProstAttentionLib.imaging.reference import (
    PERIPHERAL_ZONE,
    TRANSITION_ZONE,
    UNCERTAIN,
    UNGRADED,
    Reference,
)
from ProstAttentionLib.imaging.regions import Voxels, components, regions
from ProstAttentionLib.results.result import Result

_GROUPS = list(GleasonGroup)


class Truth:
    """A reference on a T2w's grid."""

    def __init__(self, reference: Reference, grid: Grid) -> None:
        self.grid = grid
        self.gland, self.zones, labels = (
            _on_grid(getattr(reference, role), grid, role) for role in ("gland", "zones", "lesions")
        )
        shape = grid.size[::-1]
        self._uncertain = np.zeros(shape, bool) if labels is None else labels == UNCERTAIN
        self.index = np.zeros(shape, np.uint16)
        """Each voxel holds its lesion's place in `lesions`, counted from 1."""
        self.lesions: list[TrueLesion] = []
        if labels is not None:
            for grade in np.unique(labels[(labels > 0) & ~self._uncertain]):
                for _, voxels in regions(components(labels == grade)):
                    self._add_lesion(voxels, int(grade))
        # An exam that is mostly unknown could show no false positive, and would dilute the rate.
        self.is_complete = labels is not None and self._uncertain.mean() < 0.5
        self.has_uncertain = bool(self._uncertain.any())

    def _add_lesion(self, voxels: Voxels, grade: int) -> None:
        self.index[tuple(voxels.T)] = len(self.lesions) + 1
        group = None if grade == UNGRADED else GleasonGroup.from_isup(grade)
        centre_mm = tuple(self.grid.to_patient(voxels.mean(axis=0)[::-1]).tolist())
        volume_ml = len(voxels) * self.grid.voxel_ml
        zone = zone_of(voxels, self.zones, self.grid)
        self.lesions.append(TrueLesion(len(voxels), volume_ml, group, zone, centre_mm))

    def detection(self, voxels: Voxels, score: float, gleason: GleasonGroup | None) -> Detection:
        """Measure how a region overlaps the true lesions."""
        where = tuple(voxels.T)
        indices, counts = np.unique(self.index[where], return_counts=True)
        overlaps = {int(i) - 1: int(n) for i, n in zip(indices, counts, strict=True) if i}
        unscored = bool(self._uncertain[where].mean() >= HIT_SHARE)
        return Detection(
            score, len(voxels), gleason, zone_of(voxels, self.zones, self.grid), overlaps, unscored
        )


def compare(
    case: Case, truth: Truth, result: Result | None, points: Sequence[MarkedPoint] = ()
) -> ExamOutcome:
    """Score a result, or the lack of one."""
    significant = None if case.case_isup is None else case.case_isup > 1
    if any(lesion.significant for lesion in truth.lesions):
        significant = True
    elif significant is None and truth.is_complete and not truth.has_uncertain:
        significant = False
    # A cancer that is known from biopsy but not outlined would make every hit on it false.
    outlined = truth.is_complete and (
        not significant or any(lesion.significant for lesion in truth.lesions)
    )
    outcome = ExamOutcome(
        case.id,
        case.patient,
        gland=_gland_outcome(truth, result, case.gland_by),
        lesions=tuple(truth.lesions) if outlined else None,
        significant=significant,
        has_zones=truth.zones is not None,
        point_grades=tuple(
            (point.gleason, GleasonGroup.GS_3_3) for point in points if point.gleason
        ),
    )
    if result is None:
        return outcome
    voxels_by_id = dict(regions(sitk.GetArrayViewFromImage(result.candidates)))
    candidates = tuple(
        replace(
            truth.detection(voxels_by_id[lesion.id], lesion.score or 0.0, lesion.gleason),
            network_score=lesion.network_score or 0.0,
        )
        for lesion in result.findings.lesions
    )
    gland = result.findings.gland
    outcome = replace(
        outcome,
        candidates=candidates,
        patient_score=result.findings.patient_score,
        mostly_assessed=is_mostly_assessed(gland.not_assessed_ml, gland.volume_ml),
    )
    return _with_paper_maps(outcome, truth, result, points)


def _with_paper_maps(
    outcome: ExamOutcome, truth: Truth, result: Result, points: Sequence[MarkedPoint]
) -> ExamOutcome:
    """Add the clusters of the CS and GS lesion maps, and the PROSTATEx-2 grade at each point."""
    prediction, grid = result.prediction, truth.grid
    if result.gleason_map is None or prediction is None or result.exam is None:
        return replace(outcome, point_grades=())
    # The paper's protocol takes the network's argmax, whichever map the result holds.
    anatomy = outline_anatomy(result.exam, prediction)
    ranks = grid.labels(anatomy.grid.image(gleason_map(prediction, anatomy))).astype(np.int8) - 1

    def detection(voxels: Voxels, classes: slice) -> Detection:
        chances = prediction.grades_at(grid.to_patient(voxels[:, ::-1]))[classes]
        commonest = _GROUPS[np.bincount(ranks[tuple(voxels.T)]).argmax()]
        return truth.detection(voxels, float(chances.sum(axis=0).mean()), commonest)

    significant = [
        (voxels, detection(voxels, slice(1, None))) for voxels in sizeable_regions(ranks > 0, grid)
    ]

    def group_at(point: MarkedPoint) -> GleasonGroup:
        index = np.round(grid.to_index(point.position_lps_mm))[::-1]
        groups = (found.gleason for voxels, found in significant if (voxels == index).all(1).any())
        return next(groups, None) or GleasonGroup.GS_3_3

    return replace(
        outcome,
        cs_clusters=tuple(found for _, found in significant),
        gs_clusters=tuple(
            detection(voxels, slice(rank, rank + 1))
            for rank in range(len(_GROUPS))
            for voxels in sizeable_regions(ranks == rank, grid)
        ),
        point_grades=tuple((point.gleason, group_at(point)) for point in points if point.gleason),
    )


def _gland_outcome(truth: Truth, result: Result | None, by: str | None) -> GlandOutcome | None:
    if truth.gland is None:
        return None
    true = truth.gland > 0
    found = np.zeros_like(true) if result is None else sitk.GetArrayFromImage(result.gland) > 0
    zone_dice: list[float | None] = [None, None]
    if truth.zones is not None and (result is None or result.zones is not None):
        zones = sitk.GetArrayFromImage(result.zones) if result and result.zones else found
        zone_dice = [
            _dice(truth.zones == z, zones == z) for z in (PERIPHERAL_ZONE, TRANSITION_ZONE)
        ]
    volume_error = float(found.sum() / true.sum() - 1)
    return GlandOutcome(_dice(true, found), volume_error, zone_dice[0], zone_dice[1], by)


def _dice(first: Mask, second: Mask) -> float:
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0


def _on_grid(image: sitk.Image | None, grid: Grid, role: str) -> NDArray[np.uint8] | None:
    if image is None:
        return None
    labels = grid.labels(image)
    if not labels.any() and sitk.GetArrayViewFromImage(image).any():
        raise InputError(f"The {role} labels lie outside the T2w; correct their position.")
    return labels
