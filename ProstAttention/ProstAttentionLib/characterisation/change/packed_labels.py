"""A small label image as text, so that a result can carry its prior's outlines."""

import base64
import zlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.geometry import Grid


@dataclass(frozen=True)
class PackedLabels:
    """Labels from 0 to 255 on their own grid."""

    size: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    origin_mm: tuple[float, ...]
    direction: tuple[float, ...]
    voxels: str = field(repr=False)
    """One byte each, compressed with zlib, in Base64."""

    @classmethod
    def of(cls, image: sitk.Image) -> Self:
        """Pack an image."""
        data = sitk.GetArrayViewFromImage(image).astype(np.uint8).tobytes()
        return cls(**vars(Grid.of(image)), voxels=base64.b64encode(zlib.compress(data)).decode())

    def image(self) -> sitk.Image:
        """Unpack it."""
        grid = Grid(self.size, self.spacing_mm, self.origin_mm, self.direction)
        try:
            data = zlib.decompress(base64.b64decode(self.voxels))
            return grid.image(np.frombuffer(data, np.uint8).reshape(self.size[::-1]))
        except (RuntimeError, ValueError, zlib.error) as error:
            raise InputError(
                "The stored outlines of the prior are damaged; choose the prior again."
            ) from error
