"""Grey-level windows that suit a prostate read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ADC_WINDOW = (300.0, 2200.0)
"""In 10⁻⁶ mm²/s. It is fixed, so that a grey means the same in every exam."""


def window_around_gland(values: NDArray[Any]) -> tuple[float, float]:
    """Return a window for T2w or DWI from the values in and around the gland."""
    return 0.0, max(1.1 * float(np.percentile(values, 99.5)), 1e-9)
