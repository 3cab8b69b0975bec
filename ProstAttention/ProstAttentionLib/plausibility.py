"""Checks that the image given as the ADC behaves like one where the gland is."""

import numpy as np

from ProstAttentionLib.errors import InputError, NotAnAdcError
from ProstAttentionLib.network.inputs import Mask
from ProstAttentionLib.preprocessing import Crop

_GLAND_MEDIAN_ADC = (600.0, 2500.0)
_LEAST_COVERED_SHARE = 0.1
_FEWEST_SURROUNDING_VOXELS = 2000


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
    if _has_dwi_contrast(images, gland, median):
        raise NotAnAdcError(
            "The image given as the ADC has the contrast of high-b DWI; give the ADC map itself."
        )


def _has_dwi_contrast(images: Crop, gland: Mask, median: float) -> bool:
    """Recognise DWI whose scale happens to match an ADC's.

    On an ADC, fluid is bright as it is on the T2w: the two agree within the gland, and the urine
    beside it is about twice as bright. On high-b DWI the gland outshines its surroundings.
    """
    measured = images.adc > 0
    t2w, adc = images.t2w[gland & measured], images.adc[gland & measured]
    agreement = np.corrcoef(t2w, adc)[0, 1] if t2w.std() and adc.std() else 0.0
    around = images.adc[measured & ~gland] / median
    if around.size < _FEWEST_SURROUNDING_VOXELS:
        return bool(agreement < -0.25)
    typical, bright, brightest = np.percentile(around, (50, 90, 99))
    outshines = typical < 0.76 and bright < 1.12 and brightest < 1.65 and agreement < 0.5
    return bool(outshines or agreement < -0.25 or typical > 2 or brightest > 4.8)
