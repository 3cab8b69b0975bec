"""Makes a scan look as if an endorectal coil had been used."""

import numpy as np

from ProstAttentionLib.model.network.stage import adc_level, t2w_level
from ProstAttentionLib.simulation.fields import ramp, random_field
from ProstAttentionLib.simulation.scan import Scan
from ProstAttentionLib.training.detector.deformation import warp


def with_endorectal_coil(scan: Scan, rng: np.random.Generator) -> Scan:
    """Inflate a balloon behind the gland, which flattens it, and let the signal fall from there."""
    gland = scan.gland > 0.5
    if scan.volume_ml(gland) < 5:
        return scan
    t2w, adc = t2w_level(scan.t2w, gland), adc_level(scan.adc, gland)
    (upward, backward, leftward), (height, depth, _) = scan.gland_frame()
    radius_mm, squeeze_mm = rng.uniform(14, 25), rng.uniform(1, 9)
    # The balloon narrows to its shaft below the apex.
    radii_mm = radius_mm * (0.45 + 0.55 * ramp(upward + height * rng.uniform(0.9, 1.6), 7))
    wall_mm = _back_of_gland_mm(scan, backward, depth) + rng.uniform(1.5, 4)
    down = backward - (wall_mm - squeeze_mm + radius_mm)
    across = np.broadcast_to(leftward - rng.normal(0, 2), gland.shape)
    distance_mm = np.hypot(down, across / rng.uniform(1, 1.15)) + 1e-3
    beyond_mm = distance_mm - radii_mm

    # Tissue at the balloon's skin came from `squeeze_mm` further in; farther out, less and less.
    pushed = squeeze_mm * np.exp(-np.maximum(beyond_mm, 0) / rng.uniform(14, 35))
    pushed = pushed / np.maximum(distance_mm, radii_mm) / scan.pixel_mm
    _, rows, columns = np.ix_(*map(np.arange, gland.shape))
    positions = np.stack([columns - pushed * across, rows - pushed * down], axis=-1)
    scan = warp(scan, positions.astype(np.float32))

    imaged, has_adc = scan.t2w > 0, scan.adc.any()
    balloon, wall = ramp(-beyond_mm, 0.6), ramp(rng.uniform(1, 3) - beyond_mm, 0.8)
    for label in (scan.gland, scan.peripheral, scan.lesion):
        label[:] *= 1 - wall
    scan.t2w += wall * (t2w * rng.uniform(0.3, 0.9) - scan.t2w)
    if has_adc:
        scan.adc = (scan.adc + wall * (0.8 * adc - scan.adc)) * (balloon < 0.5) * imaged

    # The loop's two conductors run along the front of the balloon.
    conductor_mm = np.hypot(down + 0.6 * radius_mm, np.abs(across) - 0.6 * radius_mm)
    near = (1 + (conductor_mm / rng.uniform(9, 22)) ** 2) ** -rng.uniform(0.6, 1.1)
    near = near / (1 + ((upward - rng.normal(0, 10)) / rng.uniform(30, 70)) ** 2)
    # The rest is what a surface coil, or the scanner's correction, adds.
    gain = near + rng.choice((0.02, 0.08, 0.2, 0.6))
    gain = (gain / np.median(gain[gland])).astype(np.float32)
    filling = rng.uniform(0.01, 0.12) if rng.random() < 0.85 else rng.uniform(1, 3)
    scan.t2w = scan.t2w * gain * (1 - balloon) + balloon * (t2w * filling)
    noise = t2w * rng.uniform(0, 0.06) * random_field(rng, gland.shape, 0.4 / scan.pixel_mm)
    scan.t2w = np.minimum(np.abs(scan.t2w + noise), t2w * rng.uniform(2.5, 10)) * imaged
    return scan


def _back_of_gland_mm(scan: Scan, backward: np.typing.NDArray[np.float32], depth: float) -> float:
    """Return how far behind its centre the gland ends, near the midline."""
    column, reach = round(scan.gland_moments()[0][2]), round(5 / scan.pixel_mm)
    rows = scan.gland[:, :, max(column - reach, 0) : column + reach + 1].max(axis=2) > 0.5
    ends = [backward.ravel()[one].max() for one in rows if one.any()]
    return float(np.percentile(ends, 60)) if ends else depth
