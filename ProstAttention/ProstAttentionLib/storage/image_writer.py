"""Writes a compressed NIfTI or NRRD file, and makes sure that all of it arrived."""

import io
import zlib
from pathlib import Path

import SimpleITK as sitk

from ProstAttentionLib.reading.image_files import unzipped_size

_GZIP_START = b"\x1f\x8b"


def write_image(image: sitk.Image, path: Path) -> None:
    """Write a `.nii.gz` or `.nrrd`. ITK alone would leave a cut file on a full disk, silently."""
    try:
        sitk.WriteImage(image, path, useCompression=True, compressionLevel=1)
        content = path.read_bytes()
        unzipped_size(io.BytesIO(content[content.index(_GZIP_START) :]))
    except (EOFError, RuntimeError, ValueError, zlib.error) as error:
        raise OSError("an image could not be written") from error
