"""The two images between reading and checking."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import SimpleITK as sitk

from ProstAttentionLib.imaging.exam import DicomSource, DwiReader


@dataclass(frozen=True)
class ImagePair:
    """A T2w and an ADC as they were stored, not yet checked."""

    t2w: sitk.Image
    adc: sitk.Image
    notes: tuple[str, ...] = ()
    source: DicomSource | None = field(default=None, repr=False)
    choices: tuple[str, ...] = ()
    """Which DICOM series were used, and why."""
    has_adc: bool = True
    """If not, `adc` is a blank that stands in for it."""
    read_dwi: DwiReader | None = field(default=None, repr=False, compare=False)
    earlier: tuple[Callable[[], "ImagePair"], ...] = field(default=(), repr=False, compare=False)
    """Each reads an earlier study that lay in the same patient's folder, the latest first."""

    @classmethod
    def of_t2w(cls, t2w: sitk.Image) -> Self:
        """Wrap a T2w alone."""
        return cls(t2w, t2w * 0, has_adc=False)
