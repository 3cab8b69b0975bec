"""What simulated cancers, and the benign findings that mimic them, look like."""

import numpy as np

from ProstAttentionLib.model.network.stage import TYPICAL_ADC_LEVEL
from ProstAttentionLib.simulation.brush import Brush, Look, Site
from ProstAttentionLib.simulation.fields import blur
from ProstAttentionLib.simulation.normal_anatomy import deepen_normal_anatomy
from ProstAttentionLib.simulation.scan import Scan

# Pooled means are 1100 for Gleason 6 and 860 for significant cancer, and the groups overlap
# widely (doi:10.1186/s12885-020-06942-x). The split of the 860 into three is our assumption.
_MEAN_ADC_BY_GRADE = (1100.0, 920.0, 830.0, 770.0)
_ADC_SPREAD = 150.0
_GRADE_SHARES = (0.2, 0.42, 0.21, 0.17)
_SIZE_BY_GRADE = (0.6, 0.9, 1.2, 1.7)

# From 442 outlines of PI-CAI patients who are not among the bundled model's exams, with
# 57% peripheral and medians of 0.66 and 1.87 mL. Small peripheral ones are drawn more often.
_PERIPHERAL_SHARE = 0.65
_MEDIAN_VOLUME_ML = {Site.PERIPHERAL: 0.6, Site.ANTERIOR: 1.9}
_FILLING_SHARE = 0.035


def add_findings(scan: Scan, rng: np.random.Generator) -> None:
    """Paint a random number of mimics and cancers into a scan that shows a gland."""
    gland_ml = scan.volume_ml(scan.gland > 0.5)
    if gland_ml < 1:
        return
    brush, has_cancer = Brush(scan, rng), scan.lesion.any()
    if not has_cancer and rng.random() < _FILLING_SHARE:
        add_filling_cancer(brush)
        return
    vary_benign_texture(brush)
    deepen_normal_anatomy(brush)
    for _ in range(rng.poisson(min(gland_ml / 50, 3))):
        add_nodule(brush)
    for _ in range(rng.poisson(0.8)):
        add_other_mimic(brush)
    counts = (0.45, 0.35, 0.2) if has_cancer else (0.17, 0.28, 0.3, 0.25)
    for _ in range(rng.choice(len(counts), p=counts)):
        add_cancer(brush)


def vary_benign_texture(brush: Brush) -> None:
    """Deepen or flatten the gland's own patches. Unseen glands have darker ones than a few do."""
    scan = brush.scan
    strength, sigma_px = brush.rng.uniform(-0.25, 0.45), 7 / scan.pixel_mm
    for image in (scan.t2w, scan.adc):
        inside = scan.gland * (image > 0) * brush.free
        level = blur(image * inside, sigma_px) / (blur(inside, sigma_px) + 1e-6)
        image[:] *= np.clip(image / (level + 1e-6), 0.4, 1.5) ** (strength * inside)


def add_filling_cancer(brush: Brush) -> None:
    """Paint a cancer that leaves no healthy gland to compare it with, and label it."""
    rng, scan = brush.rng, brush.scan
    look = Look(rng.uniform(0.5, 0.9), rng.uniform(0.38, 0.58))
    inside = (brush.paint(brush.whole_gland(), look) > 0.45) & (scan.adc > 0)
    scan.lesion[inside], scan.grade[inside] = 1, len(_GRADE_SHARES) - 1
    scan.lesion_weight[inside] = 1


def add_cancer(brush: Brush) -> None:
    """Paint a lesion that is dark on both images, and label it."""
    rng, scan = brush.rng, brush.scan
    grade = int(rng.choice(4, p=_GRADE_SHARES))
    peripheral = rng.random() < _PERIPHERAL_SHARE
    site = Site.PERIPHERAL if peripheral else Site.ANTERIOR
    volume_ml = _MEDIAN_VOLUME_ML[site] * _SIZE_BY_GRADE[grade] * rng.lognormal(0, 1.05)
    patch = brush.patch(np.clip(volume_ml, 0.1 if peripheral else 0.3, 25), site)
    # The core is darker than the mean, which includes a rim blurred with healthy tissue.
    core = 0.92 * rng.normal(_MEAN_ADC_BY_GRADE[grade], _ADC_SPREAD) / TYPICAL_ADC_LEVEL
    t2w = rng.uniform(0.55, 1.2) if peripheral else rng.uniform(0.55, 0.9)
    inside = brush.paint(patch, Look(t2w, max(core, 0.3))) > 0.45
    adc = scan.adc[patch.slices]
    inside &= adc > 0
    if not inside.any():
        return
    # A faint patch is as often benign as not. Teaching that as a soft label makes the network's
    # probability fall with conspicuity, which is what ranks the candidates.
    darkness = np.percentile(adc[inside], 25) / brush.adc_level + (-0.03 if peripheral else 0.03)
    certainty = np.interp(darkness, (0.55, 0.72, 0.9), (1.0, 0.65, 0.1))
    lesion = scan.lesion[patch.slices]
    lesion[inside] = np.maximum(lesion[inside], certainty)
    scan.grade[patch.slices][inside] = grade
    scan.lesion_weight[patch.slices][inside] = 1


def add_nodule(brush: Brush) -> None:
    """Paint a nodule of benign hyperplasia. A stromal one is as dark as cancer, but round."""
    rng = brush.rng
    patch = brush.patch(0.6 * rng.lognormal(0, 0.8), Site.INTERIOR, round_=True)
    if rng.random() < 0.65:
        look = Look(rng.uniform(0.5, 0.95), rng.uniform(0.52, 0.82), mottle=1.3)
    else:
        adc = rng.uniform(0.8, 1.2)
        look = Look(adc * rng.uniform(0.9, 1.4), adc, darken_only=False, mottle=2.0)
    brush.paint(patch, look)
    capsule = np.exp(-np.minimum((patch.depth_mm / 0.8) ** 2, 20)) * patch.allowed
    brush.scan.t2w[patch.slices] *= 1 - max(rng.uniform(-0.15, 0.45), 0) * capsule


def add_other_mimic(brush: Brush) -> None:
    """Paint a scar, inflammation, a cyst or a calcification."""
    rng = brush.rng
    kind = rng.choice(["scar", "inflammation", "cyst", "calcification"], p=(0.4, 0.25, 0.15, 0.2))
    if kind == "scar":
        site = Site.PERIPHERAL if rng.random() < 0.65 else Site.ANTERIOR
        patch = brush.patch(0.6 * rng.lognormal(0, 0.9), site)
        look = Look(rng.uniform(0.35, 0.95), rng.uniform(0.85, 1.3))
    elif kind == "inflammation":
        patch = brush.patch(rng.uniform(8, 60), Site.PERIPHERAL, confined=True)
        look = Look(rng.uniform(0.8, 1.3), rng.uniform(0.8, 1.0), mottle=2.0)
    elif kind == "cyst":
        patch = brush.patch(0.25 * rng.lognormal(0, 0.7), Site.INTERIOR, round_=True)
        look = Look(rng.uniform(1.6, 2.8), rng.uniform(1.1, 1.6), darken_only=False)
    else:
        patch = brush.patch(0.3 * rng.lognormal(0, 0.8), Site.CENTRE, confined=True)
        look = Look(rng.uniform(0.1, 0.4), rng.uniform(0.15, 0.65), mottle=4.0)
    brush.paint(patch, look)
