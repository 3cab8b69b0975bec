"""Makes a scan look as if another scanner, protocol or field of view had produced it."""

from dataclasses import replace

import numpy as np

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.network.stage import TYPICAL_ADC_LEVEL
from ProstAttentionLib.simulation.fields import blur, ramp, random_field
from ProstAttentionLib.simulation.scan import Scan


def reacquire(scan: Scan, rng: np.random.Generator) -> None:
    """Vary contrast, shading, resolution, noise and coverage, in place."""
    imaged = scan.t2w > 0
    _vary_t2w(scan, rng)
    has_adc = scan.adc.any()
    if has_adc:
        _vary_adc(scan, rng)
    if rng.random() < 0.15:
        imaged &= _box(scan, rng, half_width_mm=rng.uniform(25, 70))
    for volume in (scan.t2w, scan.adc, scan.gland, scan.peripheral, scan.lesion):
        volume[:] *= imaged
    if has_adc:
        _cut_adc(scan, rng)
        scan.lesion *= scan.adc > 0


def add_contrast_and_noise(scan: Scan, rng: np.random.Generator) -> None:
    """Apply the thesis's random contrast, Poisson noise and Gaussian noise, in place."""
    for image in (scan.t2w, scan.adc):
        top = float(image.max()) + 1e-6
        varied = (np.maximum(image, 0) / top) ** rng.uniform(0.8, 1.25)
        if rng.random() < 0.5:
            photons = rng.uniform(200, 2000)
            varied = rng.poisson(varied * photons) / photons
        varied = varied + rng.uniform(0, 0.02) * rng.standard_normal(image.shape, np.float32)
        image[:] = np.maximum(varied, 0) * top * (image > 0)


def without_prostate(scan: Scan, rng: np.random.Generator) -> Scan:
    """Return images in which a locator must find nothing: swapped, or shapes and noise."""
    if rng.random() < 0.5 and scan.adc.any():
        t2w = scan.adc
        adc = scan.t2w * np.float32(rng.uniform(1200, 3500) / (np.percentile(scan.t2w, 99) + 1e-6))
    else:
        shapes = random_field(rng, scan.t2w.shape, rng.uniform(1, 10), rng.uniform(1, 8))
        t2w, adc = (_texture(shapes, rng) * level for level in (300, TYPICAL_ADC_LEVEL))
    nothing = np.zeros_like(scan.gland)
    return replace(scan, t2w=t2w, adc=adc, gland=nothing, peripheral=nothing, lesion=nothing)


def _texture(shapes: Volume, rng: np.random.Generator) -> Volume:
    regions = ramp(shapes - rng.uniform(-0.5, 1.5), rng.uniform(0.05, 1))
    outside, inside = rng.uniform(0, 1.4, 2).tolist()
    noise = rng.uniform(0, 0.4) * random_field(rng, shapes.shape, rng.uniform(0.3, 2))
    return np.abs(outside + (inside - outside) * regions + noise)


def _vary_t2w(scan: Scan, rng: np.random.Generator) -> None:
    shape, per_mm = scan.t2w.shape, 1 / scan.pixel_mm
    t2w = np.maximum(scan.t2w / (scan.t2w.mean() + 1e-6), 0) ** float(rng.lognormal(0, 0.2))
    if rng.random() < 0.3:
        # The echo time and the field strength decide how bright fat and the peripheral zone are.
        zone, around = rng.normal(0, 0.15), rng.normal(-0.05, 0.2)
        bright = np.minimum(t2w, 1) * (1 - blur(scan.gland, 2 * per_mm))
        t2w *= np.exp(zone * blur(scan.peripheral, 2 * per_mm) + around * bright)
    if rng.random() < 0.15:
        t2w *= rng.lognormal(0, 0.08, (len(t2w), 1, 1)).astype(np.float32)
    t2w *= np.exp(rng.uniform(0, 0.2) * random_field(rng, shape, 35 * per_mm, 10))
    if rng.random() < 0.3:
        t2w = blur(t2w, rng.uniform(0.4, 1.5) * per_mm)
    elif rng.random() < 0.4:
        t2w += rng.uniform(0.2, 1.0) * (t2w - blur(t2w, 0.8 * per_mm))
    noise = rng.uniform(0, 0.07) * per_mm * rng.standard_normal(shape, np.float32)
    scan.t2w = np.abs(t2w + noise)


def _vary_adc(scan: Scan, rng: np.random.Generator) -> None:
    shape, per_mm = scan.adc.shape, 1 / scan.pixel_mm
    adc, measured = scan.adc / np.float32(TYPICAL_ADC_LEVEL), scan.adc > 0
    if rng.random() < 0.3:
        # Some scanners blank the fat around the gland, and others leave noise there.
        filler = rng.uniform(0.25, 0.8) + 0.22 * random_field(rng, shape, 1.3 * per_mm)
        adc = np.where(measured, adc, np.maximum(filler, 0))
        measured = adc > 0
    elif rng.random() < 0.25:
        faint = random_field(rng, shape, 8 * per_mm, 2) > rng.uniform(-1.5, 0.5)
        measured &= ~faint | (blur(scan.gland, 2.5 * per_mm) > 0.1)
        adc *= measured
    if rng.random() < 0.35:
        adc = blur(adc, rng.uniform(0.5, 1.3) * per_mm)
    adc = np.maximum(adc, 0) ** float(rng.lognormal(0, 0.1))
    adc += rng.uniform(0, 0.05) * random_field(rng, shape, rng.uniform(0.7, 1.3) * per_mm)
    scan.adc = np.maximum(adc, 0) * measured * (TYPICAL_ADC_LEVEL * rng.uniform(0.7, 1.3))


def _cut_adc(scan: Scan, rng: np.random.Generator) -> None:
    """Let the ADC miss part of the gland."""
    chance = rng.random()
    if chance < 0.06:
        scan.adc[:: rng.choice((-1, 1))][: rng.integers(1, len(scan.adc) // 2 + 2)] = 0
    elif chance < 0.1:
        scan.adc *= _box(scan, rng, half_width_mm=rng.uniform(15, 40))


def _box(scan: Scan, rng: np.random.Generator, half_width_mm: float) -> np.typing.NDArray[np.bool_]:
    rows, columns = (
        np.abs((np.arange(size) - size / 2) * scan.pixel_mm + rng.normal(0, 9)) < half_width_mm
        for size in scan.t2w.shape[1:]
    )
    return np.outer(rows, columns)
