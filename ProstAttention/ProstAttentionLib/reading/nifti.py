"""Reads NIfTI-1 and NIfTI-2 by the format's own rules, with nibabel.

ITK departs from them: it may prefer the qform, open a sibling of the named file, fill in missing
voxels, and assume an orientation where the file states none.
"""

import gzip
import io
import logging
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.reading.file_errors import damaged_file, no_orientation
from ProstAttentionLib.reading.limits import check_voxel_count
from ProstAttentionLib.reading.shear import on_square_axes

_GZIP_START = b"\x1f\x8b"
_RAS_TO_LPS = np.array([[-1.0], [-1.0], [1.0]])
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
"""By the low three bits of `xyzt_units`: metres and micrometres. Unknown means millimetres."""
_FARTHEST = 1e7
"""Bounds a position or a voxel size in any of those units."""
_UNLOGGED = logging.getLogger(__name__)
_UNLOGGED.disabled = True


def read_nifti(header_path: Path, voxels_path: Path, role: str) -> sitk.Image:
    """Read one file, or a `.hdr` with its `.img`. Several volumes become components."""
    try:
        with warnings.catch_warnings(action="ignore"):
            with _open(header_path) as stream:
                header = _header(stream.read(Nifti2Header.sizeof_hdr), role)
            check_voxel_count(header.get_data_shape(), f"The {role} file")
            if header_path == voxels_path:
                header["vox_offset"] = max(header["vox_offset"], header.single_vox_offset)
            with _open(voxels_path) as stream:
                voxels = _voxels(header, stream)
            affine = _affine_lps_mm(header, role)
    except InputError:
        raise
    except (EOFError, HeaderDataError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        raise damaged_file(role) from error
    return on_square_axes(voxels, affine)


def _open(path: Path) -> io.BufferedIOBase:
    """Go by the content, since browsers and archivers unzip files without renaming them."""
    with path.open("rb") as stream:
        zipped = stream.read(2) == _GZIP_START
    return gzip.open(path) if zipped else path.open("rb")


def _header(start: bytes, role: str) -> Nifti1Header:
    kind = Nifti2Header if Nifti2Header.may_contain_header(start) else Nifti1Header
    if len(start) < kind.sizeof_hdr:
        raise EOFError
    header: Nifti1Header = kind(start[: kind.sizeof_hdr], check=False)  # type: ignore[no-untyped-call]
    if not kind.may_contain_header(start):
        if header["sizeof_hdr"] == kind.sizeof_hdr:
            # Analyze 7.5, which has NIfTI's layout and cannot say where left is.
            raise no_orientation(role)
        raise InputError(f"The {role} file is not NIfTI, despite its name; export it again.")
    # The repair below would reject an offset inside the header, which NIfTI reads as "just after".
    offset, header["vox_offset"] = header["vox_offset"].item(), 0
    header.check_fix(_UNLOGGED)
    header["vox_offset"] = offset
    return header


def _voxels(header: Nifti1Header, stream: io.BufferedIOBase) -> NDArray[Any]:
    """Return real values as (slice, row, column, volume)."""
    shape, kind = header.get_data_shape(), header.get_data_dtype()
    if min(shape) < 1:
        raise ValueError
    stream.seek(header.get_data_offset())
    count = int(np.prod(shape))
    voxels = np.frombuffer(stream.read(count * kind.itemsize), kind, count)
    # Only at its end does gzip compare the checksum.
    stream.read(1)
    size = (*shape, 1, 1)[:3][::-1]
    if kind.names:
        return voxels.view(np.uint8).reshape(*size, -1)
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept) != (1, 0):
        voxels = (voxels * np.float64(slope) + intercept).astype(np.result_type(kind, np.float32))
    native = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    return np.moveaxis(native.reshape(-1, *size), 0, -1)


def _affine_lps_mm(header: Nifti1Header, role: str) -> NDArray[np.float64]:
    """Take the sform if the file has a usable one, and else the qform."""
    for form in ("sform", "qform"):
        if header[f"{form}_code"] > 0 and _spans_space(
            affine := getattr(header, f"get_{form}")()[:3]
        ):
            # The sform's few digits blur a voxel size that pixdim states exactly.
            sizes, stated = np.linalg.norm(affine[:, :3], axis=0), header["pixdim"][1:4]
            affine[:, :3] *= np.where(np.isclose(sizes, stated, rtol=1e-5), stated / sizes, 1)
            return affine * _RAS_TO_LPS * _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    raise no_orientation(role)


def _spans_space(affine: NDArray[np.float64]) -> bool:
    sizes = np.linalg.norm(affine[:, :3], axis=0)
    is_real = (np.abs(affine) < _FARTHEST).all() and sizes.min() > 1 / _FARTHEST
    return bool(is_real and abs(np.linalg.det(affine[:, :3] / sizes)) > 0.1)
