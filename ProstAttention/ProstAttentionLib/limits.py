"""The largest input that is accepted. Each limit is well above what scanners produce."""

import math
from collections.abc import Sequence

from ProstAttentionLib.errors import InputError

MAX_VOXELS = 2048 * 2048 * 64
MAX_EXTENT_MM = 1000.0
MAX_FILES = 50_000


def check_voxel_count(size: Sequence[int], name: str) -> None:
    """Refuse an image from its header alone, before its voxels are allocated."""
    if math.prod(size) > MAX_VOXELS:
        raise InputError(
            f"{name} has {' x '.join(map(str, size))} voxels, above the limit of {MAX_VOXELS:,}; "
            "crop it to the pelvis."
        )
