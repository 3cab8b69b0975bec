"""Checks that the image given as the ADC behaves like one where the gland is."""

import numpy as np

from ProstAttentionLib.errors import InputError, NotAnAdcError
from ProstAttentionLib.network.inputs import Mask
from ProstAttentionLib.preprocessing import Crop

_GLAND_MEDIAN_ADC = (600.0, 2500.0)
_LEAST_COVERED_SHARE = 0.1


def check_adc_of_gland(images: Crop, gland: Mask) -> None:
    """Raise an error if the ADC misses the gland or cannot be a diffusion coefficient."""
    measured = gland & (images.adc > 0)
    if measured.sum() < _LEAST_COVERED_SHARE * gland.sum():
        raise InputError(
            "The ADC does not overlap the prostate on the T2w; give two series of the same exam."
        )
    median = float(np.median(images.adc[measured]))
    if not _GLAND_MEDIAN_ADC[0] <= median <= _GLAND_MEDIAN_ADC[1]:
        raise NotAnAdcError(
            f"The gland's median ADC would be {median:.0f} x 10^-6 mm^2/s, which is implausible, "
            "so the image given as the ADC may be high-b DWI or rescaled; give the ADC map itself."
        )
