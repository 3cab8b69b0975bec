"""The few features of the logistic model. The ADC's gain changes none of them."""

import math

import numpy as np

from ProstAttentionLib.characterisation.second_opinion.cutout import (
    ANTERIOR_STROMA,
    Cutout,
    crop_pixels,
)
from ProstAttentionLib.imaging.anatomy import Zone
from ProstAttentionLib.model.classifier import Numbers

SIMPLE_FEATURES = ("adc_contrast", "size", "peripheral_zone", "anterior_stroma", "gland_volume")


def simple_features(cutout: Cutout) -> Numbers:
    """Return the `SIMPLE_FEATURES` of a lesion crop, with NaN for any that is unknown.

    Cancer restricts diffusion more than the tissue around it, and is likelier in a larger finding.
    Most findings in the transition zone, and in a large gland, are benign hyperplasia.
    """
    adc = crop_pixels(cutout)
    rim = len(adc) // 4
    core = adc[rim : len(adc) - rim, rim : len(adc) - rim]
    contrast = math.nan
    if core.any():
        # A pixel of 0 was not measured.
        contrast = float(np.percentile(core[core > 0], 10) / np.percentile(adc[adc > 0], 90))
    zones = (Zone.PERIPHERAL, ANTERIOR_STROMA)
    return np.array(
        [
            math.log(contrast),
            math.log(len(adc)),
            *(math.nan if cutout.zone is None else cutout.zone == zone for zone in zones),
            math.log(cutout.gland_ml or math.nan),
        ]
    )
