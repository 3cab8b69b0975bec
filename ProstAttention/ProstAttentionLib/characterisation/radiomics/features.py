"""Local maps and lesion features, from arrays of (slice, row, column)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ProstAttentionLib.characterisation.radiomics.first_order import (
    FIRST_ORDER,
    Values,
    first_order,
)
from ProstAttentionLib.imaging.arrays import Mask, Volume

FEATURES = tuple(f"{source}__{key}" for source in ("adc", *FIRST_ORDER) for key in FIRST_ORDER)
"""What is described (the ADC itself or a local map), then how it is described over the lesion."""

SIGNATURE = (
    "mean__skewness",
    "median__sd",
    "top_mean__mean",
    "top_median__entropy",
    "skewness__sd",
)
"""The five features that the radiomics paper's two classifiers selected."""

_WINDOW_PX = 9
_WINDOWS_AT_ONCE = 1024


def feature_name(feature: str) -> str:
    """Name a feature for a reader."""
    source, key = feature.split("__")
    return (
        f"{FIRST_ORDER[key]} of the {'ADC' if source == 'adc' else f'local {FIRST_ORDER[source]}'}"
    )


def local_features(image: Volume, region: Mask, wanted: Mask) -> Values:
    """Describe the 9 x 9 window around each wanted pixel of a region, as (feature, pixel).

    Pixels outside the region take no part in any window.
    """
    reach = ((0, 0), *[(_WINDOW_PX // 2,) * 2] * 2)
    padded = np.pad(np.where(region, image, np.nan).astype(float), reach, constant_values=np.nan)
    windows = sliding_window_view(padded, (_WINDOW_PX, _WINDOW_PX), axis=(1, 2))
    pixels = np.argwhere(wanted)
    parts = np.split(pixels, range(_WINDOWS_AT_ONCE, len(pixels), _WINDOWS_AT_ONCE))
    return np.hstack(
        [first_order(windows[tuple(part.T)].reshape(-1, _WINDOW_PX**2)) for part in parts]
    )


def lesion_features(image: Volume, gland: Mask, lesion: Mask) -> Values:
    """Return a lesion's `FEATURES`. Where it grows out of the gland, the maps follow it."""
    described = np.vstack([image[lesion], local_features(image, gland | lesion, lesion)])
    return first_order(described).T.ravel()
