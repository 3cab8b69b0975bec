"""Makes up an ADC for a gland that has only a T2w, so that its real lesions can be trained on."""

import numpy as np

from ProstAttentionLib.model.network.stage import TYPICAL_ADC_LEVEL, adc_level, t2w_level
from ProstAttentionLib.simulation.fields import blur, ramp, random_field
from ProstAttentionLib.simulation.scan import Scan

_LESION_ADC = (0.38, 0.62)
"""The range of a significant lesion's ADC before it is blurred, as a share of the gland's level."""


def synthesise_adc(scan: Scan, rng: np.random.Generator) -> None:
    """Fill in the gland's ADC, in place. Around it, the scan keeps whatever ADC it has.

    Benign tissue follows the T2w, so real nodules and stroma come out fairly dark, and only the
    outlined lesions are darker than their T2w explains.
    """
    gland, shape, per_mm = scan.gland > 0.5, scan.t2w.shape, 1 / scan.pixel_mm
    if not gland.any():
        return
    t2w = np.clip(scan.t2w / np.float32(t2w_level(scan.t2w, gland)), 0.15, 2.6)
    adc = t2w ** rng.uniform(0.3, 0.6) * (1 + rng.uniform(0, 0.08) * scan.peripheral)
    adc *= 1 + rng.uniform(0.02, 0.07) * random_field(rng, shape, 3 * per_mm, 0.7)
    adc /= adc_level(adc, gland & (scan.lesion < 0.5))
    if (lesion := scan.lesion > 0.5).any():
        # A reader's outline is only roughly where the diffusion is restricted.
        depth = blur(scan.lesion, 1.3 * per_mm) - rng.uniform(0.3, 0.5)
        share = ramp(depth * (1 + 0.3 * random_field(rng, shape, 2.5 * per_mm)), 0.18)
        adc *= min(rng.uniform(*_LESION_ADC) / float(np.median(adc[lesion])), 0.9) ** share
    adc = blur(adc, rng.uniform(0.9, 1.4) * per_mm)
    adc += rng.uniform(0.02, 0.06) * random_field(rng, shape, 1.1 * per_mm)
    adc = np.roll(adc, tuple(np.round(rng.normal(0, 0.7, 2) * per_mm).astype(int)), axis=(1, 2))
    # A ragged border, or the ADC would give the gland's outline away.
    border = blur(np.maximum(scan.gland, scan.lesion), 2.5 * per_mm)
    inside = ramp(border * (1 + 0.25 * random_field(rng, shape, 4 * per_mm, 1)) - 0.42, 0.1)
    made_up = np.maximum(adc, 0.1) * np.float32(TYPICAL_ADC_LEVEL)
    scan.adc = np.where(
        scan.adc > 0, scan.adc + inside * (made_up - scan.adc), made_up * (inside > 0.5)
    )
