"""Deepens the normal structures that pass for cancer, so that their place must tell them apart.

Each keeps its real shape: within the structure's region, whatever is dark on the T2w grows darker.
"""

import numpy as np

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.simulation.brush import Brush
from ProstAttentionLib.simulation.fields import blur, ramp

_CHANCE_OF_EACH = 0.3


def deepen_normal_anatomy(brush: Brush) -> None:
    """Darken some of the anterior stroma, central zone, sphincter and bladder wall."""
    rng, scan = brush.rng, brush.scan
    chosen = [
        structure
        for structure in (_stroma, _central_zone, _sphincter, _bladder_wall)
        if rng.random() < _CHANCE_OF_EACH
    ]
    if not chosen:
        return
    relative = blur(scan.t2w, 1.0 / scan.pixel_mm) / np.float32(brush.t2w_level)
    for structure in chosen:
        region, darker_than = structure(brush)
        share = region * ramp(darker_than - relative, 0.15) * brush.free
        scan.t2w *= 1 - rng.uniform(0.0, 0.35) * share
        excess = np.maximum(scan.adc - rng.uniform(0.42, 0.7) * brush.adc_level, 0)
        scan.adc -= excess * np.minimum(1.3 * blur(share, 1.0 / scan.pixel_mm), 1) * brush.free


def _stroma(brush: Brush) -> tuple[Volume, float]:
    """Mark a thin band on the gland's front, even about the midline, and nearly black."""
    (_, backward, leftward), (_, depth, width) = brush.scan.gland_frame()
    buried = blur(brush.scan.gland, 4 / brush.scan.pixel_mm)
    midline = ramp(width * brush.rng.uniform(0.2, 0.55) - np.abs(leftward), 2.5)
    band = ramp(brush.rng.uniform(0.75, 0.95) - buried, 0.05) * np.minimum(4 * buried, 1)
    return midline * ramp(-backward - 0.4 * depth, 2) * band, 0.6


def _central_zone(brush: Brush) -> tuple[Volume, float]:
    """Mark a pair of lobes at the back of the base, which meet as they descend."""
    (upward, backward, leftward), (height, depth, width) = brush.scan.gland_frame()
    rise, size = upward / height, brush.rng.uniform(0.8, 1.25)
    apart = width * np.clip(0.4 * rise, 0, 0.35)
    distance = np.hypot(
        (np.abs(leftward) - apart) / (0.25 * width), (backward - 0.55 * depth) / (0.28 * depth)
    )
    return ramp(size - distance, 0.25) * ramp(0.35 - np.abs(rise - 0.65), 0.1), 1.0


def _sphincter(brush: Brush) -> tuple[Volume, float]:
    """Mark the muscle around the urethra, at and below the apex."""
    (upward, backward, leftward), (height, _, _) = brush.scan.gland_frame()
    around = ramp(brush.rng.uniform(8, 14) - np.hypot(backward, leftward), 2)
    return around * ramp(-upward - 0.9 * height, 2), 0.85


def _bladder_wall(brush: Brush) -> tuple[Volume, float]:
    """Mark what lies on and before the base, outside the gland's core."""
    (upward, backward, _), (height, depth, _) = brush.scan.gland_frame()
    outside = 1 - blur(brush.scan.gland, 3 / brush.scan.pixel_mm) ** 2
    return ramp(upward - 0.45 * height, 3) * ramp(0.3 * depth - backward, 3) * outside, 0.75
