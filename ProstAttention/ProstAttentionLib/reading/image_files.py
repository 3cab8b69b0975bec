"""Reads NIfTI, NRRD and MetaImage files, and refuses damaged ones."""

import gzip
import math
import os
import zlib
from pathlib import Path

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
    with gzip.open(path) if compressed else path.open("rb") as stream:
        if stream.seek(0, os.SEEK_END) < needed:
            raise EOFError
