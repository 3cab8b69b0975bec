"""The phantom as a scanner would deliver it: two images on different, tilted grids."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.imaging.exam import SIMULATED_KEY
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.imaging.reference import (
    PERIPHERAL_ZONE,
    TRANSITION_ZONE,
    UNGRADED,
    Reference,
)
from ProstAttentionLib.simulation.phantom import pelvis

_FIELD_MM = 192.0
_ADC_PIXEL_MM = 2.0
_TILT = np.radians(8)


@dataclass(frozen=True)
class SimulatedExam:
    """Images of no real person, with their true outlines."""

    t2w: sitk.Image
    adc: sitk.Image
    reference: Reference


def simulate_exam(
    seed: int = 0, *, pixels: int = 256, slices: int = 21, with_lesions: bool = True
) -> SimulatedExam:
    """Simulate an exam with a clear lesion on the patient's left and a faint one on the right."""
    spacing_mm = (_FIELD_MM / pixels, _FIELD_MM / pixels, 3.0)
    scan = pelvis(seed, (slices, pixels, pixels), spacing_mm, with_lesions=with_lesions)
    cos, sin = float(np.cos(_TILT)), float(np.sin(_TILT))
    axes = Grid((1, 1, 1), (1, 1, 1), (0, 0, 0), (1, 0, 0, 0, cos, -sin, 0, sin, cos))
    grid = axes.recentred((0, 0, 0), (pixels, pixels, slices), spacing_mm)
    adc_pixels = round(_FIELD_MM / _ADC_PIXEL_MM)
    adc_grid = axes.recentred(
        (0, 0, 0), (adc_pixels, adc_pixels, slices), (_ADC_PIXEL_MM, _ADC_PIXEL_MM, 3.0)
    )
    t2w = grid.image(scan.t2w.astype(np.int16))
    adc = adc_grid.image(adc_grid.labels(grid.image(scan.adc.astype(np.int16))))
    for image in (t2w, adc):
        image.SetMetaData(SIMULATED_KEY, "true")
    gland = scan.gland > 0.5
    zones = gland * np.where(scan.peripheral > 0.5, PERIPHERAL_ZONE, TRANSITION_ZONE)
    lesions = (scan.lesion > 0.5) * UNGRADED
    labels = (grid.image(mask.astype(np.uint8)) for mask in (gland, zones, lesions))
    return SimulatedExam(t2w, adc, Reference(*labels))
