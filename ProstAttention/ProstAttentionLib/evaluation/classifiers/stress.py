"""Cutouts as they would be after a small shift, or with a smaller field of view."""

from dataclasses import replace

import numpy as np

from ProstAttentionLib.characterisation.second_opinion.cutout import PIXEL_MM, Cutout, ranks
from ProstAttentionLib.cohort.labelled_lesion import LabelledLesion
from ProstAttentionLib.model.classifier import Scale

SHIFTS_MM = ((2.0, 0.0), (-2.0, 0.0), (0.0, 2.0), (0.0, -2.0))
"""Towards the patient's left, and backwards."""
SIDES = range(4)

_CUT_AT_MM = 12.0


def stressed(finding: LabelledLesion, scale: Scale) -> list[Cutout]:
    """Return a finding's cutout as it is, then shifted four ways, then cut on four sides."""
    cutout = finding.cutout
    features = finding.shifted_radiomics or (None,) * len(SHIFTS_MM)
    moved = (
        replace(shifted(cutout, dict.fromkeys(PIXEL_MM, step)), radiomics=one or cutout.radiomics)
        for step, one in zip(SHIFTS_MM, features, strict=True)
    )
    return [cutout, *moved, *(cropped(cutout, side, scale) for side in SIDES)]


def shifted(cutout: Cutout, steps_mm: dict[str, tuple[float, ...]]) -> Cutout:
    """Move each image by whole pixels. Every crop leaves room for 2 mm."""
    images = {
        name: np.roll(image, [round(mm / PIXEL_MM[name]) for mm in steps_mm[name]], axis=(1, 0))
        for name, image in cutout.images.items()
    }
    return replace(cutout, images=images)


def cropped(cutout: Cutout, side: int, scale: Scale, at_mm: float = _CUT_AT_MM) -> Cutout:
    """Let the field of view end near the finding on one side, and at the cutout on the others."""
    images = {}
    for name, image in cutout.images.items():
        turned = np.rot90(image, side).copy()
        lost = max(len(image) // 2 - round(at_mm / PIXEL_MM[name]), 0)
        if scale is Scale.VOLUME_RANKS:
            turned = ranks(turned, turned[lost:])
        turned[:lost] = turned.min() if scale is Scale.LOCAL_RANKS else 0
        images[name] = np.rot90(turned, -side)
    return replace(cutout, images=images)
