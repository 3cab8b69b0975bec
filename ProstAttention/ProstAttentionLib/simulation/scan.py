"""A labelled exam as plain arrays, which needs no imaging library to load or change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ProstAttentionLib.network.inputs import Volume

NO_GRADE = -1
SOFT_LABELS = ("gland", "peripheral", "lesion", "lesion_weight")


@dataclass
class Scan:
    """Arrays of one shape, (slice, row, column), in axial voxel order. Labels run from 0 to 1."""

    pixel_mm: float
    slice_mm: float
    t2w: Volume
    adc: Volume
    gland: Volume
    peripheral: Volume
    zones_known: bool
    lesion: Volume
    lesion_weight: Volume
    """How much `lesion` counts; 0 where it is unknown whether the tissue holds cancer."""
    grade: NDArray[np.int8]
    """The rank of the lesion's Gleason group, or `NO_GRADE`."""
