"""Sets a cropped scan into another patient's pelvis.

Published crops hold more cancers than whole exams do, so their blank margin would be a clue. And a
locator would learn from them only to look at the middle.
"""

from dataclasses import replace

import numpy as np

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.network.stage import adc_level, t2w_level
from ProstAttentionLib.simulation.fields import blur
from ProstAttentionLib.simulation.scan import NO_GRADE, SOFT_LABELS, Scan

_NARROWEST_WHOLE_MM = 90.0
_LARGEST_HIDDEN_LESION = 0.04
"""As a share of the gland. A larger one could show from under the guest's gland."""


def is_cropped(scan: Scan) -> bool:
    """Tell whether the T2w shows little more than the gland."""
    imaged = scan.t2w[len(scan.t2w) // 2] > 0
    return bool(
        min(imaged.any(axis).sum() for axis in (0, 1)) * scan.pixel_mm < _NARROWEST_WHOLE_MM
    )


def can_host(scan: Scan) -> bool:
    """Tell whether a scan's surroundings can be lent to another."""
    healthy = scan.lesion.sum() < _LARGEST_HIDDEN_LESION * scan.gland.sum()
    return bool(healthy and not is_cropped(scan) and (scan.gland > 0.5).any() and scan.adc.any())


def surrounded(guest: Scan, host: Scan, *, with_t2w: bool = True) -> Scan:
    """Fill what the guest lacks from the host, stretched until the two glands coincide."""
    guest = _padded(guest, host.t2w.shape)
    (centre, spread), (host_centre, host_spread) = guest.gland_moments(), host.gland_moments()
    stretch = np.clip(host_spread / spread, 0.65, 1.5)
    sources = [
        np.round((np.arange(size) - centre[axis]) * stretch[axis] + host_centre[axis]).astype(int)
        for axis, size in enumerate(guest.t2w.shape)
    ]

    def lent(image: Volume, gain: float) -> Volume:
        for axis, source in enumerate(sources):
            image = image.take(source, axis, mode="clip")
        return image * np.float32(gain)

    gland, host_gland, imaged = guest.gland > 0.5, host.gland > 0.5, guest.t2w > 0
    if not gland.any():
        return guest
    shadow = np.asarray(imaged.any(axis=0), np.float32)
    own = np.maximum(np.clip(2.2 * blur(shadow, 2.5 / guest.pixel_mm) - 1.2, 0, 1), guest.gland)
    own *= shadow
    adc = lent(host.adc, adc_level(guest.adc, gland) / adc_level(host.adc, host_gland))
    t2w = guest.t2w
    if with_t2w:
        around = lent(host.t2w, t2w_level(t2w, gland) / t2w_level(host.t2w, host_gland))
        t2w = around + own * (t2w - around)
    if guest.adc.any():
        adc = np.where(own > 0.3, guest.adc, adc)
    return replace(guest, t2w=t2w, adc=adc * (t2w > 0))


def _padded(scan: Scan, shape: tuple[int, ...]) -> Scan:
    """Widen a scan's slices to at least those of a shape."""
    missing = np.maximum(np.subtract(shape[1:], scan.t2w.shape[1:]), 0) // 2
    if not missing.any():
        return scan
    widths = [(0, 0), *((count, count) for count in missing)]
    arrays = {name: np.pad(getattr(scan, name), widths) for name in ("t2w", "adc", *SOFT_LABELS)}
    arrays["lesion_weight"] = np.pad(scan.lesion_weight, widths, constant_values=1)
    return replace(scan, grade=np.pad(scan.grade, widths, constant_values=NO_GRADE), **arrays)  # type: ignore[arg-type]
