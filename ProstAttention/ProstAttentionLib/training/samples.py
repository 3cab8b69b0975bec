"""Turns cached scans into shuffled batches of slices, a fixed number of scans at a time."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ProstAttentionLib.network.architecture import Design
from ProstAttentionLib.network.inputs import GlandSummary, Scaling, Volume, network_input
from ProstAttentionLib.simulation.lesions import add_findings
from ProstAttentionLib.simulation.scan import Scan
from ProstAttentionLib.training.acquisition import (
    add_contrast_and_noise,
    reacquire,
    without_prostate,
)
from ProstAttentionLib.training.deformation import deform
from ProstAttentionLib.training.presets import VOLUME_SLICES, Method, Recipe
from ProstAttentionLib.training.scan_files import load_scan

SCANS_PER_ROUND = 32
"""Only one round's slices are in memory at a time, however large the cohort is."""

_PHANTOMS_PER_ROUND = 1
_load_recent = lru_cache(maxsize=20)(load_scan)


class Batch(NamedTuple):
    """Network inputs, and the labels of `Scan` shaped (slice, row, column).

    For a volumetric network, an axis of volumes comes first.
    """

    inputs: Tensor
    gland: Tensor
    peripheral: Tensor
    zones_known: Tensor
    lesion: Tensor
    lesion_weight: Tensor
    grade: Tensor

    def to(self, device: torch.device) -> "Batch":
        """Move the batch to a device."""
        return Batch(*(part.to(device) for part in self))


def epochs_after(rounds: float, scans: Sequence[Path]) -> float:
    """Return how often each scan has been seen."""
    return rounds * SCANS_PER_ROUND / len(scans)


def training_round(
    scans: Sequence[Path], phantoms: Sequence[Path], recipe: Recipe, seed: int, index: int
) -> list[Batch]:
    """Return one round's batches. They depend on the seed and index alone, so a run can resume."""
    rng = np.random.default_rng([seed, index])
    paths = []
    for position in range(index * SCANS_PER_ROUND, (index + 1) * SCANS_PER_ROUND):
        epoch, place = divmod(position, len(scans))
        paths.append(scans[np.random.default_rng([seed, epoch, 1]).permutation(len(scans))[place]])
    if phantoms:
        paths += [phantoms[pick] for pick in rng.integers(len(phantoms), size=_PHANTOMS_PER_ROUND)]
    drawn = [_draw(_load_recent(path), recipe, rng) for path in paths]
    join, size = torch.cat, recipe.batch_slices
    if recipe.stage.architecture.is_volumetric:
        join, size = torch.stack, size // VOLUME_SLICES
    samples = [join(parts) for parts in zip(*drawn, strict=True)]
    order = torch.from_numpy(rng.permutation(len(samples[0])))
    count = max(1, len(order) // size)
    return [Batch(*(part[pick] for part in samples)) for pick in order[: count * size].chunk(count)]


def validation_batches(scans: Sequence[Path], recipe: Recipe) -> Iterator[Batch]:
    """Yield each scan unchanged, as one batch."""
    for scan in map(load_scan, scans):
        inputs = network_input(recipe.stage, scan.t2w, scan.adc, None)
        yield _batch(scan, inputs, np.arange(len(inputs)))


def _draw(original: Scan, recipe: Recipe, rng: np.random.Generator) -> Batch:
    if recipe.method is not Method.OURS:
        return _draw_as_published(original, recipe, rng)

    locating = recipe.stage.architecture.design is Design.GLAND_ONLY
    wander_mm = rng.choice((40.0, 110.0), p=(0.7, 0.3)) if locating else 7.0
    scan = deform(original, rng, recipe.patch_px, wander_mm)
    if recipe.simulate_lesions and (not locating or rng.random() < 0.3):
        add_findings(scan, rng)
    reacquire(scan, rng)
    if locating and rng.random() < 0.1:
        scan = without_prostate(scan, rng)
    summary = None
    if recipe.stage.scaling is Scaling.GLAND:
        if not (scan.gland > 0.5).any():
            return _batch(scan, _no_inputs(scan, recipe), np.arange(0))
        summary = _as_located(scan, rng)
    inputs = network_input(recipe.stage, scan.t2w, scan.adc, summary)
    return _batch(scan, inputs, _informative_slices(scan, rng))


def _draw_as_published(original: Scan, recipe: Recipe, rng: np.random.Generator) -> Batch:
    """Take every slice as it is, as the paper does, or an augmented volume, as the thesis does."""
    augmenting = recipe.method is Method.THESIS
    scan = deform(original, rng, recipe.patch_px, 12.0) if augmenting else deepcopy(original)
    if recipe.simulate_lesions:
        add_findings(scan, rng)
    slices = np.arange(len(scan.t2w))
    if augmenting:
        add_contrast_and_noise(scan, rng)
        first = rng.integers(max(len(slices) - VOLUME_SLICES, 0) + 1)
        slices = np.minimum(first + np.arange(VOLUME_SLICES), slices[-1])
    return _batch(scan, network_input(recipe.stage, scan.t2w, scan.adc, None), slices)


def _no_inputs(scan: Scan, recipe: Recipe) -> Volume:
    slices, rows, columns = scan.t2w.shape
    return np.zeros((slices, recipe.stage.architecture.input_channels, rows, columns), np.float32)


def _as_located(scan: Scan, rng: np.random.Generator) -> GlandSummary:
    """Summarise the gland with errors like the locator's, and now and then much larger ones."""
    spacing_mm = (scan.slice_mm, scan.pixel_mm, scan.pixel_mm)
    true = GlandSummary.of(scan.t2w, scan.adc, scan.gland > 0.5, spacing_mm)
    error = rng.choice((1.0, 2.0), p=(0.8, 0.2))
    return replace(
        true,
        t2w_level=true.t2w_level * rng.lognormal(0, 0.07),
        adc_level=true.adc_level * rng.lognormal(0, 0.035),
        centre_mm=tuple(true.centre_mm + rng.normal(0, (2.0, 2.0, 1.2)) * error),
        radius_mm=true.radius_mm * rng.lognormal(0, 0.08 * error),
    )


def _informative_slices(scan: Scan, rng: np.random.Generator) -> np.typing.NDArray[np.intp]:
    """Favour slices with a lesion, then those in or next to the gland."""
    near_gland = np.convolve(np.pad((scan.gland > 0.5).any(axis=(1, 2)), 2), np.ones(5), "valid")
    chance = np.where(near_gland > 0, 0.6, 0.45)
    chance[(scan.lesion > 0.3).any(axis=(1, 2))] = 0.8
    return np.flatnonzero(rng.random(len(chance)) < chance)


def _batch(scan: Scan, inputs: Volume, slices: np.typing.NDArray[np.intp]) -> Batch:
    zones_known = np.full((len(inputs), 1, 1), scan.zones_known, np.float32)
    parts = (
        inputs,
        scan.gland,
        scan.peripheral,
        zones_known,
        scan.lesion,
        scan.lesion_weight,
        scan.grade,
    )
    return Batch(*(torch.from_numpy(part[slices]) for part in parts))
