"""Gives a scan another anatomy: a new size, shape, position and slice spacing."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.simulation.fields import random_field
from ProstAttentionLib.simulation.scan import SOFT_LABELS, Scan


def deform(scan: Scan, rng: np.random.Generator, patch_px: int, wander_mm: float) -> Scan:
    """Cut a warped square patch whose centre lies within `wander_mm` of the gland's."""
    centre = scan.gland_moments()[0][:0:-1]
    shape = (len(scan.t2w), patch_px, patch_px)
    per_mm = 1 / scan.pixel_mm

    angle = rng.normal(0, 0.12)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    gland_ml = scan.volume_ml(scan.gland)
    # Large glands are shrunk more often than they are enlarged, and small ones the reverse.
    zoom = (max(gland_ml, 20) / 50) ** 0.1 * np.exp(rng.uniform(-0.2, 0.2))
    matrix = rotation * zoom * np.exp(rng.normal(0, 0.07, 2)) * (rng.choice((-1, 1)), 1)
    steps = np.arange(patch_px) - (patch_px - 1) / 2
    plane = np.stack(np.meshgrid(steps, steps), axis=-1) @ matrix.T
    heights_mm = (np.arange(shape[0]) - shape[0] / 2) * scan.slice_mm
    drift = np.outer(heights_mm, rng.normal(0, (0.04, 0.12))) * per_mm
    offsets = centre + rng.uniform(-wander_mm, wander_mm, 2) * per_mm + drift
    positions = plane.astype(np.float32) + offsets[:, None, None].astype(np.float32)
    positions += rng.uniform(0.5, 2.5) * per_mm * _displacement(rng, shape, 13 * per_mm)
    # Diffusion images are distorted and shifted against the T2w.
    adc_positions = positions + (rng.normal(0, 0.8, 2) * per_mm).astype(np.float32)
    return _reslice(warp(scan, positions, adc_positions), rng)


def warp(scan: Scan, positions: Volume, adc_positions: Volume | None = None) -> Scan:
    """Sample each slice at positions shaped (slice, row, column, x and y), in pixels."""
    adc_positions = positions if adc_positions is None else adc_positions
    t2w, *labels = _sample([scan.t2w, *(getattr(scan, name) for name in SOFT_LABELS)], positions)
    adc, measured = _sample([scan.adc, (scan.adc > 0).astype(np.float32)], adc_positions)
    (grade,) = _sample([(scan.grade + 1).astype(np.float32)], positions, "nearest")
    return replace(
        scan,
        t2w=t2w,
        adc=np.where(measured > 0.5, adc / np.maximum(measured, 0.5), np.float32(0)),
        grade=(grade - 1).astype(np.int8),
        **dict(zip(SOFT_LABELS, labels, strict=True)),  # type: ignore[arg-type]
    )


def _displacement(rng: np.random.Generator, shape: tuple[int, ...], sigma_px: float) -> Volume:
    return np.stack([random_field(rng, shape, sigma_px, 4) for _ in "xy"], axis=-1)


def _sample(volumes: list[Volume], positions: Volume, mode: str = "bilinear") -> list[Volume]:
    size = np.array(volumes[0].shape[:0:-1], np.float32)
    sampled = functional.grid_sample(
        torch.from_numpy(np.stack(volumes, axis=1)),
        torch.from_numpy((2 * positions + 1) / size - 1),
        mode=mode,
        align_corners=False,
    )
    return [np.ascontiguousarray(volume) for volume in sampled.unbind(dim=1)]


def _reslice(scan: Scan, rng: np.random.Generator) -> Scan:
    """Sometimes change the slice spacing, and sometimes let the stack end inside the gland."""
    count = len(scan.t2w)
    step = rng.uniform(0.8, 1.45) if rng.random() < 0.4 else 1.0
    first, last = rng.integers(0, count // 4 + 1, 2) if rng.random() < 0.2 else (0, 0)
    if (step, first, last) == (1, 0, 0):
        return scan
    heights = np.arange(first, count - 1 - last + 1e-6, step)
    below = heights.astype(int)
    above = np.minimum(below + 1, count - 1)
    part = (heights - below).astype(np.float32)[:, None, None]
    nearest = np.round(heights).astype(int)
    blended = {
        name: getattr(scan, name)[below] * (1 - part) + getattr(scan, name)[above] * part
        for name in ("t2w", "adc", *SOFT_LABELS)
    }
    measured = (scan.adc[below] > 0) & (scan.adc[above] > 0)
    blended["adc"] = np.where(measured, blended["adc"], scan.adc[nearest])
    return replace(scan, grade=scan.grade[nearest], slice_mm=scan.slice_mm * step, **blended)
