"""Reads NIfTI, NRRD and MetaImage files, and refuses damaged ones."""

import gzip
import math
import zlib
from functools import partial
from pathlib import Path
from typing import BinaryIO

import SimpleITK as sitk

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.limits import check_voxel_count

_READERS = {
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}


def image_suffix(path: Path) -> str | None:
    """Return the path's image suffix in lower case, or None if it has none."""
    return next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), None)


def read_image_file(path: Path, role: str) -> sitk.Image:
    """Read one image. Messages name its role, since a file's name may identify the patient."""
    suffix = image_suffix(path)
    if suffix is None:
        raise InputError(
            f"The {role} file is not NIfTI, NRRD or MHA; give one of those, or a DICOM folder."
        )
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_READERS[suffix])
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        check_voxel_count((*reader.GetSize(), reader.GetNumberOfComponents()), f"The {role} file")
        if suffix.startswith(".nii"):
            _check_nifti_is_whole(path, reader, compressed=suffix.endswith(".gz"))
        return reader.Execute()
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"The {role} file is truncated or damaged and cannot be read; export or copy it again."
        ) from error


def _check_nifti_is_whole(path: Path, header: sitk.ImageFileReader, *, compressed: bool) -> None:
    """ITK fills in whatever a NIfTI file lacks, without an error."""
    voxels = math.prod(header.GetSize()) * header.GetNumberOfComponents()
    needed = (
        float(header.GetMetaData("vox_offset")) + voxels * int(header.GetMetaData("bitpix")) / 8
    )
    with path.open("rb") as stream:
        if (unzipped_size(stream) if compressed else path.stat().st_size) < needed:
            raise EOFError


def unzipped_size(stream: BinaryIO) -> int:
    """Read a gzip stream to its end, which raises an error if it is cut or corrupt."""
    with gzip.open(stream) as content:
        return sum(map(len, iter(partial(content.read, 1 << 20), b"")))
