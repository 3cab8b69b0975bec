"""Preprocesses labelled exams and phantoms into the scans that the training loop reads."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ProstAttentionLib.detection.alignment import aligned
from ProstAttentionLib.detection.plausibility import check_adc_of_gland
from ProstAttentionLib.detection.preprocessing import crop, gland_grid, whole_grid
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.geometry import Grid, to_axial_order
from ProstAttentionLib.imaging.reference import PERIPHERAL_ZONE, UNCERTAIN, UNGRADED, Reference
from ProstAttentionLib.model.network.architecture import Design
from ProstAttentionLib.model.network.stage import Scaling, Stage
from ProstAttentionLib.simulation.scan import NO_GRADE, Scan

# In plane, room for the augmentation to zoom out and wander; through plane, three more slices
# than the analysis looks at.
MARGIN_MM = np.array([32.0, 32.0, 20.0])


def to_scan(exam: Exam, reference: Reference, stage: Stage) -> Scan:
    """Bring an exam that has a gland outline onto a stage's grid."""
    if reference.gland is None:
        raise ValueError("A scan needs a gland outline.")
    if stage.scaling is Scaling.GLAND:
        points = Grid.of(reference.gland).points_of(sitk.GetArrayViewFromImage(reference.gland))
        grid = gland_grid(exam, stage, points, MARGIN_MM)
    else:
        grid = whole_grid(exam, stage)
    images = crop(exam, grid)
    gland = _share(reference.gland != 0, grid)
    if not (gland > 0.5).any():
        raise InputError("Its gland outline lies outside the image; correct its position.")
    if sitk.GetArrayViewFromImage(exam.adc).any():
        if stage.aligns_adc:
            _, images = aligned(exam, images, gland > 0.5)
        if stage.architecture.design is not Design.GLAND_ONLY:
            check_adc_of_gland(images, gland > 0.5)

    peripheral = np.zeros_like(gland)
    zones = None if reference.zones is None else grid.labels(reference.zones)
    if zones is not None and zones.any():
        # Zones and gland often come from different readers; the gland's outline prevails.
        nearest = ndimage.distance_transform_edt(
            zones == 0, grid.spacing_mm[::-1], return_distances=False, return_indices=True
        )
        peripheral = gland * (zones[tuple(nearest)] == PERIPHERAL_ZONE)

    grade = np.full(gland.shape, NO_GRADE, np.int8)
    if reference.lesions is None:
        lesion, known = np.zeros_like(gland), ~_could_be_cancer(images.adc, gland)
    else:
        labels = grid.labels(reference.lesions)
        lesion = _share((reference.lesions > 0) & (reference.lesions < UNCERTAIN), grid)
        known = labels != UNCERTAIN
        graded = (labels > 0) & (labels < UNGRADED)
        grade[graded] = np.minimum(labels[graded], 4) - 1
    return Scan(
        pixel_mm=stage.pixel_mm,
        slice_mm=grid.spacing_mm[2],
        t2w=images.t2w,
        adc=images.adc,
        gland=gland,
        peripheral=peripheral,
        zones_known=zones is not None and bool(zones.any()),
        lesion=lesion,
        lesion_weight=known.astype(np.float32),
        grade=grade,
    )


def _share(mask: sitk.Image, grid: Grid) -> Volume:
    return grid.averages(to_axial_order(sitk.Cast(mask, sitk.sitkFloat32)))


def _could_be_cancer(adc: Volume, gland: Volume) -> np.typing.NDArray[np.bool_]:
    """Mark the darker half of an unread gland and its rim. Only the rest is taken as benign."""
    inside = (gland > 0.5) & (adc > 0)
    near = ndimage.binary_dilation(gland > 0.5, np.ones((1, 3, 3)), iterations=2)
    if not inside.any():
        return np.asarray(near)
    return np.asarray(near & (adc > 0) & (adc <= np.median(adc[inside])))
