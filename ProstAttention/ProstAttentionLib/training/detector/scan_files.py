"""The training cache's file format: one compressed NumPy archive for each scan."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ProstAttentionLib.files.atomic import staged_file
from ProstAttentionLib.simulation.scan import SOFT_LABELS, Scan

_IMAGES = ("t2w", "adc")
_LABEL_STEPS = 255


def save_scan(scan: Scan, path: Path) -> None:
    """Write a scan, with half-precision images and one byte for each label."""
    arrays = asdict(scan)
    arrays["t2w"] = scan.t2w * (1000 / max(float(scan.t2w.max()), 1e-12))
    arrays |= {name: arrays[name].astype(np.float16) for name in _IMAGES}
    arrays |= {name: np.round(arrays[name] * _LABEL_STEPS).astype(np.uint8) for name in SOFT_LABELS}
    with staged_file(path) as draft:
        np.savez_compressed(draft, **arrays)


def load_scan(path: Path) -> Scan:
    """Read a scan back."""
    with np.load(path) as archive:
        return Scan(
            pixel_mm=float(archive["pixel_mm"]),
            slice_mm=float(archive["slice_mm"]),
            zones_known=bool(archive["zones_known"]),
            grade=archive["grade"],
            **{name: archive[name].astype(np.float32) for name in _IMAGES},
            **{name: archive[name] / np.float32(_LABEL_STEPS) for name in SOFT_LABELS},
        )
