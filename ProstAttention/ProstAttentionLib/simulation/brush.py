"""Shapes a finding within a gland and blends it into both images.

Cancers and their mimics share this one brush, so its traces cannot tell them apart.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.network.stage import adc_level, t2w_level
from ProstAttentionLib.simulation.fields import blur, ramp, random_field
from ProstAttentionLib.simulation.scan import Scan


class Site(Enum):
    """Where a finding starts."""

    PERIPHERAL = auto()
    ANTERIOR = auto()
    """In the transition zone, towards its front, and touching the capsule."""
    INTERIOR = auto()
    """Anywhere in the transition zone, but mostly away from the capsule."""
    CENTRE = auto()
    """Around the urethra."""


@dataclass(frozen=True)
class Patch:
    """Where a finding lies: a run of slices, and the depth in mm inside its outline there."""

    slices: slice
    depth_mm: Volume
    allowed: Volume


@dataclass(frozen=True)
class Look:
    """A finding's signal, as fractions of the gland's levels."""

    t2w: float
    adc: float
    darken_only: bool = True
    mottle: float = 1.0


class Brush:
    """Changes one scan's images in place."""

    def __init__(self, scan: Scan, rng: np.random.Generator) -> None:
        self.scan, self.rng = scan, rng
        self._gland = scan.gland > 0.5
        self.free = (~scan.near_lesions()).astype(np.float32)
        """0 on and around the scan's real lesions, which must keep their look and their labels."""
        if not self.free.all():
            self.free = np.minimum(self.free, np.maximum(2 * blur(self.free, 1.5) - 1, 0))
        self.t2w_level = t2w_level(scan.t2w, self._gland)
        self.adc_level = adc_level(scan.adc, self._gland)
        self._voxels = np.argwhere(self._gland)
        self._centre, self._spread = self._voxels.mean(axis=0), self._voxels.std(axis=0) + 0.5
        self._upward, self._backward, self._leftward = (
            (self._voxels - self._centre) / self._spread
        ).T
        self._peripheral = (
            scan.peripheral[self._gland] > 0.5 if scan.zones_known else self._backward > 0.7
        )
        self._buried = blur(scan.gland, 6 / scan.pixel_mm)[self._gland]

    def patch(
        self, volume_ml: float, site: Site, *, confined: bool = False, round_: bool = False
    ) -> Patch:
        """Shape a finding. A confined or round one stays within its zone."""
        rng, scan = self.rng, self.scan
        radius_mm = (volume_ml * 1000 * 3 / (4 * np.pi)) ** (1 / 3)
        seed = self._seed(site, radius_mm)
        stretch = rng.uniform(0.9, 1.2) if round_ else rng.uniform(0.9, 1.6)
        height_mm = radius_mm * rng.uniform(0.8, 1.3)
        reach = int(1.3 * height_mm / scan.slice_mm) + 1
        slices = slice(max(seed[0] - reach, 0), min(seed[0] + reach + 1, len(scan.t2w)))
        along, across = self._offsets_mm(seed, curved=not round_)
        heights = np.arange(slices.start, slices.stop) - seed[0] + rng.uniform(-0.4, 0.4)
        above = heights[:, None, None] * scan.slice_mm * radius_mm / height_mm
        in_plane = (along / stretch) ** 2 + (across * stretch) ** 2
        distance = np.sqrt(in_plane.astype(np.float32) + (above**2).astype(np.float32))
        roughness = radius_mm * (rng.uniform(0.03, 0.14) if round_ else rng.uniform(0.08, 0.25))
        bumps = random_field(rng, distance.shape, max(0.45 * radius_mm / scan.pixel_mm, 1), 0.8)
        depth_mm = np.asarray(radius_mm - distance + roughness * bumps, np.float32)

        confined |= round_
        allowed = scan.gland[slices]
        if scan.zones_known and (confined or rng.random() < 0.5):
            peripheral = scan.peripheral[slices]
            allowed = peripheral if site is Site.PERIPHERAL else allowed - peripheral
        escapes = not confined and rng.random() < 0.25
        allowed = blur(allowed, (2.5 if escapes else 1.0) / scan.pixel_mm)
        allowed = np.clip(allowed * (4 if escapes else 1.5), 0, 1)
        return Patch(slices, depth_mm, allowed * self.free[slices])

    def whole_gland(self) -> Patch:
        """Shape a finding that leaves little or nothing of the gland."""
        scan, slices = self.scan, slice(0, len(self.scan.gland))
        spared = random_field(self.rng, scan.gland.shape, 10 / scan.pixel_mm, 3)
        depth_mm = 6 * (self.rng.uniform(0.6, 3.5) - spared)
        allowed = np.minimum(1.5 * blur(scan.gland, 1 / scan.pixel_mm), 1)
        return Patch(slices, depth_mm, allowed * self.free)

    def paint(self, patch: Patch, look: Look) -> Volume:
        """Blend a finding into both images, and return its share of each voxel."""
        rng, scan = self.rng, self.scan
        share = ramp(patch.depth_mm, rng.uniform(0.6, 1.8)) * patch.allowed
        self._blend(scan.t2w[patch.slices], share, look.t2w * self.t2w_level, look, 0.6)
        # The ADC has coarser pixels than the T2w, and is often a little out of register.
        shift = np.round(rng.normal(0, 0.7, 2) / scan.pixel_mm).astype(int)
        coarse = blur(share, rng.uniform(0.6, 1.3) / scan.pixel_mm)
        coarse = np.minimum(1.15 * np.roll(coarse, tuple(shift), axis=(1, 2)), 1)
        adc = scan.adc[patch.slices]
        coarse *= (adc > 0) * self.free[patch.slices]
        self._blend(adc, coarse, look.adc * self.adc_level, look, 1.2)
        return share

    def _seed(self, site: Site, radius_mm: float) -> list[int]:
        """Pick a voxel. Of PI-CAI's cancers, nine in ten reach the capsule, and few the base."""
        low = np.exp(-0.25 * self._upward - np.maximum(self._upward - 0.8, 0))
        reaches_capsule = self._buried < np.interp(radius_mm, (3, 8, 14), (0.76, 0.9, 1.0))
        if site is Site.PERIPHERAL:
            weights = self._peripheral * low * ramp(self._backward + 0.1, 0.7)
        elif site is Site.ANTERIOR:
            weights = (
                ~self._peripheral * low * np.exp(-1.2 * self._backward) * (reaches_capsule + 0.04)
            )
        elif site is Site.INTERIOR:
            weights = ~self._peripheral * (~reaches_capsule + 0.15)
        else:
            weights = np.exp(-3 * self._leftward**2 - (self._backward - 0.2) ** 2)
        weights = weights + 1e-9
        return [int(index) for index in self.rng.choice(self._voxels, p=weights / weights.sum())]

    def _offsets_mm(self, seed: list[int], *, curved: bool) -> tuple[Volume, Volume]:
        """Measure from the seed along and across the capsule, so lesions grow as crescents."""
        rows, columns = np.ogrid[: self._gland.shape[1], : self._gland.shape[2]]
        aspect = np.sqrt(self._spread[2] / self._spread[1])
        plane = (columns - self._centre[2]) / aspect + 1j * (rows - self._centre[1]) * aspect
        plane *= self.scan.pixel_mm
        origin = plane[seed[1], seed[2]]
        if curved and abs(origin) > 10 and self.rng.random() < 0.7:
            return np.angle(plane / origin) * abs(origin), np.abs(plane) - abs(origin)
        turned = (plane - origin) * np.exp(1j * self.rng.uniform(0, np.pi))
        return turned.real, turned.imag

    def _blend(
        self, image: Volume, share: Volume, level: float, look: Look, grain_mm: float
    ) -> None:
        """Move the image towards `level`, keeping part of its own texture and adding grain."""
        rng, pixel_mm, touched = self.rng, self.scan.pixel_mm, share > 0.004
        if not touched.any():
            return
        # Most findings are small, so working in their box saves most of the time.
        shadow, margin = np.asarray(touched.any(axis=0)), round(3 / pixel_mm)
        box = tuple(
            slice(max(span[0] - reach, 0), span[-1] + reach + 1)
            for span, reach in zip(
                map(np.flatnonzero, (touched.any(axis=(1, 2)), shadow.any(1), shadow.any(0))),
                (0, margin, margin),
                strict=True,
            )
        )
        image, share = image[box], share[box]
        smooth = np.maximum(blur(image, 2.0 / pixel_mm), 0.05 * level)
        base = np.minimum(level, 0.95 * smooth) if look.darken_only else level
        mottle = look.mottle * random_field(rng, image.shape, 2.5 / pixel_mm, 0.7)
        texture = (
            rng.uniform(0.2, 0.7) * np.clip(image / smooth - 1, -0.6, 0.6)
            + rng.uniform(0.02, 0.08) * random_field(rng, image.shape, grain_mm / pixel_mm)
            + rng.uniform(0.02, 0.09) * mottle
        )
        image += share * (base * np.maximum(1 + texture, 0.2) - image)
