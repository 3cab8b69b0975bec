"""What is known to be true of an exam: outlines drawn or confirmed outside the model."""

from dataclasses import dataclass

import SimpleITK as sitk

PERIPHERAL_ZONE, TRANSITION_ZONE = 1, 2

UNGRADED = 6
"""In a lesion image: significant cancer whose grade group is unknown."""

UNCERTAIN = 7
"""In a lesion image: a region that may or may not be cancer. It is neither learned nor scored."""


@dataclass(frozen=True)
class Reference:
    """Label images, each on its own grid. None means unknown, never negative."""

    gland: sitk.Image | None = None
    zones: sitk.Image | None = None
    lesions: sitk.Image | None = None
    """0 without cancer, 1 to 5 the ISUP grade group, or `UNGRADED` or `UNCERTAIN`."""
