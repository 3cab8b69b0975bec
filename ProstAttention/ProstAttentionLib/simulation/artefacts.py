"""Faults of the diffusion scan. They lower the ADC as a cancer does, but spare the T2w."""

import numpy as np

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.network.stage import adc_level
from ProstAttentionLib.simulation.fields import blur, ramp, random_field
from ProstAttentionLib.simulation.scan import Scan


def add_artefacts(scan: Scan, rng: np.random.Generator) -> None:
    """Now and then spoil part of the ADC, in place. A cancer there need no longer be found."""
    for artefact, chance in ((add_rectal_gas, 0.13), (add_implant_noise, 0.07), (add_dropout, 0.1)):
        if rng.random() < chance:
            spoiled = artefact(scan, rng)
            scan.lesion_weight *= (spoiled < 0.4) | (scan.lesion == 0)


def add_rectal_gas(scan: Scan, rng: np.random.Generator) -> Volume:
    """Lower, streak or void the signal before the rectum. Return how badly, from 0 to 1."""
    (upward, backward, leftward), (height, depth, _) = scan.gland_frame()
    shape, per_mm = scan.adc.shape, 1 / scan.pixel_mm
    behind_mm = rng.uniform(0, 12)
    distance_mm = np.sqrt(
        (backward - depth - behind_mm) ** 2
        + ((leftward - rng.normal(0, 5)) / rng.uniform(0.9, 1.8)) ** 2
        + ((upward - rng.normal(0, 0.4 * height)) / rng.uniform(0.7, 2.5)) ** 2
    )
    depth_mm = behind_mm + rng.uniform(4, 15) - distance_mm
    depth_mm += rng.uniform(0, 2) * random_field(rng, shape, 4 * per_mm, 0.8)
    share, level = ramp(depth_mm, rng.uniform(1, 5)), adc_level(scan.adc, scan.gland > 0.5)
    measured = scan.adc > 0
    scan.adc *= 1 - rng.uniform(0.3, 0.95) * share
    scan.adc += share * (level * rng.uniform(0, 0.3)) * random_field(rng, shape, 1.2 * per_mm)
    if rng.random() < 0.4:
        # Signal that the field has displaced piles up in an arc.
        arc = np.exp(-np.minimum(((depth_mm - rng.uniform(-3, 3)) / 2) ** 2, 20))
        scan.adc += arc * (level * rng.uniform(0.2, 0.8))
    scan.adc = np.maximum(scan.adc, 0) * measured * (depth_mm < rng.uniform(2, 25))
    return share


def add_implant_noise(scan: Scan, rng: np.random.Generator) -> Volume:
    """Let noise replace the signal on the side of a metal hip. Return how badly, from 0 to 1."""
    (_, backward, leftward), (_, _, width) = scan.gland_frame()
    shape, per_mm = scan.adc.shape, 1 / scan.pixel_mm
    sideways = np.abs(leftward) if rng.random() < 0.15 else leftward * (-1) ** int(rng.integers(2))
    depth_mm = sideways - width * rng.uniform(-0.8, 0.8) - rng.uniform(0, 0.015) * backward**2
    depth_mm = depth_mm + 3 * random_field(rng, shape, 8 * per_mm, 2)
    share, level = ramp(depth_mm, rng.uniform(2, 14)), adc_level(scan.adc, scan.gland > 0.5)
    noise = rng.uniform(0.1, 0.6) * random_field(rng, shape, rng.uniform(0.7, 2.2) * per_mm)
    noisy = scan.adc * rng.uniform(0.1, 1) + level * (rng.uniform(0, 0.3) + noise)
    scan.adc = np.maximum(scan.adc + share * (noisy - scan.adc), 0) * (scan.adc > 0)
    if rng.random() < 0.3:
        scan.t2w *= 1 - rng.uniform(0.2, 0.7) * ramp(sideways - width - rng.uniform(0, 25), 12)
    return share


def add_dropout(scan: Scan, rng: np.random.Generator) -> Volume:
    """Void patches at the gland's edge, with the dark rim that interpolation leaves around them."""
    per_mm = 1 / scan.pixel_mm
    patches = random_field(rng, scan.adc.shape, rng.uniform(2, 7) * per_mm, 0.8)
    buried = blur(scan.gland, 4 * per_mm)
    void = (patches > rng.uniform(1.5, 3) * buried - 0.3) | (scan.adc == 0)
    share = np.minimum(1.5 * blur(void.astype(np.float32), rng.uniform(0.8, 2.2) * per_mm), 1)
    scan.adc *= (1 - share) * ~void
    return np.asarray(share)
