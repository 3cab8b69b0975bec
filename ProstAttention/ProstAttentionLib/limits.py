"""The largest input that is accepted. Each limit is well above what scanners produce."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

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


def files_under(path: Path) -> list[Path]:
    """List a folder's files at any depth, or the path itself if it is a file."""
    files = list(islice(_walk(path), MAX_FILES + 1)) if path.is_dir() else [path]
    if len(files) > MAX_FILES:
        raise InputError(f"The folder holds over {MAX_FILES:,} files; give one study's folder.")
    return sorted(files)


def _walk(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from filter(Path.is_file, (Path(parent, name) for name in names))
