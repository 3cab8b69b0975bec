"""Paints cancers, and the benign findings that mimic them, into a gland."""

from dataclasses import dataclass

import numpy as np

from ProstAttentionLib.network.inputs import TYPICAL_ADC_LEVEL, Volume, adc_level, t2w_level
from ProstAttentionLib.simulation.fields import blur, ramp, random_field
from ProstAttentionLib.simulation.scan import Scan

# Pooled means are 1100 for Gleason 6 and 860 for significant cancer, and the groups overlap
# widely (doi:10.1186/s12885-020-06942-x). The split of the 860 into three is our assumption.
_MEAN_ADC_BY_GRADE = (1100.0, 920.0, 830.0, 770.0)
_ADC_SPREAD = 150.0
_GRADE_SHARES = (0.2, 0.42, 0.21, 0.17)
_MEDIAN_VOLUME_ML_BY_GRADE = (0.4, 0.65, 0.9, 1.4)
_PERIPHERAL_SHARE = 0.58


@dataclass(frozen=True)
class _Patch:
    """Where a finding lies: a run of slices, and the depth in mm inside its outline there."""

    slices: slice
    depth_mm: Volume
    allowed: Volume


@dataclass(frozen=True)
class _Look:
    """A finding's signal as fractions of the gland's levels; None leaves that image alone."""

    t2w: float | None
    adc: float | None
    darken_only: bool = True


class Painter:
    """Changes one scan in place. Mimics and cancers share one brush, which so gives no clue."""

    def __init__(self, scan: Scan, rng: np.random.Generator) -> None:
        self._scan, self._rng = scan, rng
        self._gland = scan.gland > 0.5
        self._t2w_level = t2w_level(scan.t2w, self._gland)
        self._adc_level = adc_level(scan.adc, self._gland)
        self._voxels = np.argwhere(self._gland)
        self._peripheral = scan.peripheral[self._gland] > 0.5
        self._centre, self._spread = self._voxels.mean(axis=0), self._voxels.std(axis=0) + 0.5

    def add_cancer(self) -> None:
        """Paint a lesion that is dark on both images, and label it."""
        rng, scan = self._rng, self._scan
        grade = int(rng.choice(4, p=_GRADE_SHARES))
        volume_ml = np.clip(_MEDIAN_VOLUME_ML_BY_GRADE[grade] * rng.lognormal(0, 1.15), 0.1, 25)
        peripheral = rng.random() < _PERIPHERAL_SHARE
        patch = self._patch(volume_ml, peripheral=peripheral, anterior=rng.random() < 0.7)
        # The core is darker than the mean, which includes a rim blurred with healthy tissue.
        core = 0.92 * rng.normal(_MEAN_ADC_BY_GRADE[grade], _ADC_SPREAD) / TYPICAL_ADC_LEVEL
        t2w = rng.uniform(0.55, 1.1) if peripheral else rng.uniform(0.5, 0.9)
        inside = self._paint(patch, _Look(t2w, max(core, 0.28))) > 0.45
        adc = scan.adc[patch.slices]
        inside &= adc > 0
        if not inside.any():
            return
        # A faint patch is as often benign as not. Teaching that as a soft label makes the
        # network's probability fall with conspicuity, which is what ranks the candidates.
        darkness = np.percentile(adc[inside], 25) / self._adc_level + (0 if peripheral else 0.05)
        certainty = np.interp(darkness, (0.55, 0.72, 0.9), (1.0, 0.65, 0.1))
        lesion = scan.lesion[patch.slices]
        lesion[inside] = np.maximum(lesion[inside], certainty)
        scan.grade[patch.slices][inside] = grade
        # A small lesion is as much a lesion as a large one, so its few voxels count for more.
        volume_ml = inside.sum() * scan.pixel_mm**2 * scan.slice_mm / 1000
        scan.lesion_weight[patch.slices][inside] = np.clip((1.2 / volume_ml) ** 0.5, 0.6, 3)

    def add_mimic(self) -> None:
        """Paint a benign finding."""
        rng = self._rng
        kind = rng.choice(["scar", "nodule", "inflammation", "cyst"], p=(0.35, 0.35, 0.18, 0.12))
        if kind == "scar":
            patch = self._patch(0.6 * rng.lognormal(0, 0.9), peripheral=rng.random() < 0.65)
            self._paint(patch, _Look(rng.uniform(0.35, 0.95), rng.uniform(0.85, 1.3)))
        elif kind == "inflammation":
            patch = self._patch(rng.uniform(8, 60), peripheral=True, confined=True)
            self._paint(patch, _Look(rng.uniform(0.8, 1.3), rng.uniform(0.8, 1.0)), mottle=2.0)
        elif kind == "cyst":
            patch = self._patch(0.25 * rng.lognormal(0, 0.7), peripheral=False, round_=True)
            self._paint(patch, _Look(rng.uniform(1.6, 2.8), rng.uniform(1.1, 1.6), False))
        else:
            patch = self._patch(1.0 * rng.lognormal(0, 0.7), peripheral=False, round_=True)
            adc = rng.uniform(0.68, 1.15)
            self._paint(patch, _Look(adc * rng.uniform(0.9, 1.4), adc, False), mottle=2.0)
            capsule = np.exp(-np.minimum((patch.depth_mm / 0.8) ** 2, 20)) * patch.allowed
            self._scan.t2w[patch.slices] *= 1 - rng.uniform(0.2, 0.5) * capsule

    def _patch(
        self,
        volume_ml: float,
        *,
        peripheral: bool,
        anterior: bool = False,
        confined: bool = False,
        round_: bool = False,
    ) -> _Patch:
        rng, scan = self._rng, self._scan
        seed = self._seed(peripheral=peripheral, anterior=anterior and not peripheral)
        radius_mm = (volume_ml * 1000 * 3 / (4 * np.pi)) ** (1 / 3)
        stretch = rng.uniform(0.9, 1.15) if round_ else rng.uniform(0.9, 1.6)
        height_mm = radius_mm * rng.uniform(0.8, 1.3)
        reach = int(1.3 * height_mm / scan.slice_mm) + 1
        slices = slice(max(seed[0] - reach, 0), min(seed[0] + reach + 1, len(scan.t2w)))
        along, across = self._offsets_mm(seed, curved=not round_)
        above = (np.arange(slices.start, slices.stop) - seed[0] + rng.uniform(-0.4, 0.4))[
            :, None, None
        ] * scan.slice_mm
        distance = np.sqrt(
            ((along / stretch) ** 2 + (across * stretch) ** 2).astype(np.float32)
            + ((above * radius_mm / height_mm) ** 2).astype(np.float32)
        )
        roughness = radius_mm * (0.05 if round_ else rng.uniform(0.08, 0.25))
        bumps = random_field(rng, distance.shape, max(0.45 * radius_mm / scan.pixel_mm, 1), 0.8)
        depth_mm = np.asarray(radius_mm - distance + roughness * bumps, np.float32)

        allowed = scan.gland[slices]
        if peripheral and scan.zones_known and (confined or rng.random() < 0.55):
            allowed = scan.peripheral[slices]
        elif not peripheral and (round_ or rng.random() < 0.5):
            allowed = allowed - scan.peripheral[slices]
        escapes = not (confined or round_) and rng.random() < 0.25
        allowed = blur(allowed, (2.5 if escapes else 1.0) / scan.pixel_mm)
        return _Patch(slices, depth_mm, np.clip(allowed * (4 if escapes else 1.5), 0, 1))

    def _seed(self, *, peripheral: bool, anterior: bool) -> list[int]:
        """Pick a voxel of the zone. Cancers of the transition zone favour its front."""
        forward = (self._centre[1] - self._voxels[:, 1]) / self._spread[1]
        zone = self._peripheral if self._scan.zones_known else forward < -0.7
        weights = (zone == peripheral) * np.exp(2 * forward * anterior) + 1e-9
        return [int(index) for index in self._rng.choice(self._voxels, p=weights / weights.sum())]

    def _offsets_mm(self, seed: list[int], *, curved: bool) -> tuple[Volume, Volume]:
        """Measure from the seed along and across the capsule, so lesions grow as crescents."""
        rows, columns = np.ogrid[: self._gland.shape[1], : self._gland.shape[2]]
        aspect = np.sqrt(self._spread[2] / self._spread[1])
        plane = (columns - self._centre[2]) / aspect + 1j * (rows - self._centre[1]) * aspect
        plane *= self._scan.pixel_mm
        origin = plane[seed[1], seed[2]]
        if curved and abs(origin) > 10 and self._rng.random() < 0.7:
            return np.angle(plane / origin) * abs(origin), np.abs(plane) - abs(origin)
        turned = (plane - origin) * np.exp(1j * self._rng.uniform(0, np.pi))
        return turned.real, turned.imag

    def _paint(self, patch: _Patch, look: _Look, mottle: float = 1.0) -> Volume:
        """Blend the finding into both images, and return its share of each voxel."""
        rng, scan = self._rng, self._scan
        share = ramp(patch.depth_mm, rng.uniform(0.6, 1.8)) * patch.allowed
        if look.t2w is not None:
            self._blend(
                scan.t2w[patch.slices], share, look.t2w * self._t2w_level, look, mottle, 0.6
            )
        if look.adc is not None:
            # The ADC has coarser pixels than the T2w, and is often a little out of register.
            shift = np.round(rng.normal(0, 0.7, 2) / scan.pixel_mm).astype(int)
            coarse = blur(share, rng.uniform(0.6, 1.3) / scan.pixel_mm)
            coarse = np.minimum(1.15 * np.roll(coarse, tuple(shift), axis=(1, 2)), 1)
            adc = scan.adc[patch.slices]
            self._blend(adc, coarse * (adc > 0), look.adc * self._adc_level, look, mottle, 1.2)
        return share

    def _blend(
        self,
        image: Volume,
        share: Volume,
        level: float,
        look: _Look,
        mottle: float,
        grain_mm: float,
    ) -> None:
        """Move the image towards `level`, keeping part of its own texture and adding grain."""
        rng, pixel_mm = self._rng, self._scan.pixel_mm
        smooth = np.maximum(blur(image, 2.0 / pixel_mm), 0.05 * level)
        base = np.minimum(level, 0.95 * smooth) if look.darken_only else level
        texture = (
            rng.uniform(0.2, 0.7) * np.clip(image / smooth - 1, -0.6, 0.6)
            + rng.uniform(0.02, 0.08) * random_field(rng, image.shape, grain_mm / pixel_mm)
            + rng.uniform(0.02, 0.09) * mottle * random_field(rng, image.shape, 2.5 / pixel_mm, 0.7)
        )
        image += share * (base * np.maximum(1 + texture, 0.2) - image)


def add_findings(scan: Scan, rng: np.random.Generator) -> None:
    """Paint a random number of mimics and cancers into a scan that shows a gland."""
    if (scan.gland > 0.5).sum() < 20:
        return
    painter = Painter(scan, rng)
    # A real lesion must keep its look, or its label would be wrong.
    for _ in range(0 if scan.lesion.any() else rng.poisson(1.3)):
        painter.add_mimic()
    for _ in range(rng.choice(5, p=(0.12, 0.18, 0.25, 0.25, 0.2))):
        painter.add_cancer()
