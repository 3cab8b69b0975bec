"""Checks that the image given as the ADC behaves like one, and shows the T2w's gland."""

import numpy as np

from ProstAttentionLib.detection.alignment import AdcMatch
from ProstAttentionLib.detection.preprocessing import Crop
from ProstAttentionLib.errors import InputError, NotAnAdcError
from ProstAttentionLib.imaging.arrays import Mask
from ProstAttentionLib.imaging.regions import box_mean, eroded

_GLAND_MEDIAN_ADC = (600.0, 2500.0)
_LEAST_COVERED_SHARE = 0.1
_FEWEST_SURROUNDING_VOXELS = 2000
_DIM = (0.15, 0.6)
"""Of the gland's level: where muscle and suppressed fat lie on a DWI."""
_MOST_SMOOTH_DIM_SHARE = 0.6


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
            "so the image given as the ADC may be DWI or rescaled; give the ADC map itself."
        )
    if _has_dwi_contrast(images, gland, median):
        raise NotAnAdcError(
            "The image given as the ADC has the contrast of high-b DWI; give the ADC map itself."
        )
    if _has_smooth_dim_surroundings(images, gland, median):
        raise NotAnAdcError(
            "The image given as the ADC looks like a DWI image, such as b = 50; "
            "give the ADC map itself."
        )


def check_adc_match(match: AdcMatch) -> tuple[str, ...]:
    """Raise an error if the ADC clearly shows another gland. Returns notes for the reader."""
    if match.is_clear:
        return ()
    if match.is_mirrored:
        raise InputError(
            "The ADC matches the T2w only with its left and right swapped, so one of them is "
            "mirrored; convert both from DICOM again."
        )
    if match.is_testable:
        raise NotAnAdcError(
            "The ADC does not match the T2w within the prostate, as happens with another patient's "
            "ADC, high-b DWI, severe distortion or an offset over 20 mm; give this exam's ADC map, "
            "or outline the gland only."
        )
    note = (
        "The T2w has too little detail to check the ADC against it, so the ADC was not aligned; "
        "make sure that it is this patient's."
    )
    return (note,)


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


def _has_smooth_dim_surroundings(images: Crop, gland: Mask, median: float) -> bool:
    """Recognise DWI of any b-value, which at a low one matches the T2w as well as an ADC does.

    On DWI most tissue around the gland is dim, and smoother than the gland. An ADC is fitted to
    that weak signal, so there it is noisy, blanked, or nearly as high as in the gland.
    """
    values = images.adc / np.float32(median)
    reach = max(1, round(2 / images.grid.spacing_mm[0]))
    around, core = eroded(~gland, reach) & (images.t2w > 0), eroded(gland, reach) & (values > 0)
    smooth = box_mean(values, reach)
    dim, measured = (around & (smooth > 0.1) & (smooth < 0.7)), values[around & (values > 0.1)]
    if min(dim.sum(), core.sum()) < _FEWEST_SURROUNDING_VOXELS:
        return False
    roughness = np.abs(values - smooth)
    dim_share = ((measured > _DIM[0]) & (measured < _DIM[1])).mean()
    smoothness = np.median(roughness[core]) / max(np.median(roughness[dim]), 1e-9)
    return bool(dim_share > 0.3 and dim_share * smoothness > _MOST_SMOOTH_DIM_SHARE)
