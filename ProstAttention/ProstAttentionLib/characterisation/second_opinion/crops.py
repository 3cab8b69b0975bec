"""From a cutout to what a classifier takes, in training and in use."""

from itertools import product

import numpy as np

from ProstAttentionLib.characterisation.radiomics.features import FEATURES, lesion_features
from ProstAttentionLib.characterisation.second_opinion.cutout import PIXEL_MM, Cutout, ranks
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.classifier import Numbers, Scale, View

CROP_PX = 32
ADC_FIELD_MM = 34.0

_FITTED_MARGIN_MM = 4.0
_FITTED_RANGE_MM = (10.0, 44.0)
_CORE_PX = 3


def crops(cutout: Cutout, view: View) -> Volume:
    """Return XmasNet's input, as (image, row, column)."""
    stacked = []
    for name, fixed_mm in view.fields_mm.items():
        field_mm = fixed_mm
        if view.fitted and cutout.extent_mm is not None:
            field_mm = float(np.clip(cutout.extent_mm + _FITTED_MARGIN_MM, *_FITTED_RANGE_MM))
        stacked.append(_resized(_window(cutout, name, field_mm, view.scale)))
    return 3 * (np.stack(stacked) - np.float32(0.5))


def radiomic_features(cutout: Cutout, view: View) -> Numbers:
    """Return the outline's features or, on ranks, those of the darkest 6 mm at the centre."""
    if view.scale is Scale.PHYSICAL and cutout.radiomics is not None:
        return np.array([cutout.radiomics[name] for name in FEATURES])
    adc = _window(cutout, "adc", ADC_FIELD_MM, view.scale)
    centred = np.pad(np.ones((_CORE_PX, _CORE_PX), bool), (len(adc) - _CORE_PX) // 2)
    # A point is often a pixel off its lesion, as is the ADC.
    cores = [np.roll(centred, step, (0, 1)) & (adc > 0) for step in product((0, -1, 1), repeat=2)]
    filled = [core for core in cores if 2 * core.sum() > centred.sum()]
    core = min(filled, key=lambda one: float(adc[one].mean()), default=centred)
    return lesion_features(adc[None], adc[None] > 0, core[None])


def central_adc(cutout: Cutout, scale: Scale) -> float:
    """Return the one number that a classifier has to match."""
    core = _centre(_window(cutout, "adc", ADC_FIELD_MM, scale), _CORE_PX)
    # The smallest lesion crops do not fill it.
    return float((core[core > 0] if scale is Scale.CROP and core.any() else core).mean())


def _window(cutout: Cutout, name: str, field_mm: float, scale: Scale) -> Volume:
    pixels = _centre(cutout.images[name], int(field_mm / PIXEL_MM[name]) | 1)
    if scale is not Scale.LOCAL_RANKS:
        return pixels
    # The lowest value is blanked fat or padding. How much there is of it says nothing of a lesion.
    tissue = pixels[pixels > pixels.min()]
    return ranks(pixels, tissue) if tissue.size else np.zeros_like(pixels)


def _centre(image: Volume, side: int) -> Volume:
    first = (len(image) - side) // 2
    return image[first : first + side, first : first + side]


def _resized(image: Volume) -> Volume:
    step = len(image) / CROP_PX
    centres = (np.arange(CROP_PX) + 0.5) * step - 0.5
    distances = np.abs(np.subtract.outer(centres, np.arange(len(image))))
    weights = np.maximum(1 - distances / max(step, 1), 0).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ image @ weights.T
