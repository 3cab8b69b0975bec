"""Decodes a DICOM file's stored values, before any rescaling."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom.uid import ImplicitVRLittleEndian, MultiFrameGrayscaleWordSecondaryCaptureImageStorage

_PIXEL_ATTRIBUTES = (
    "Rows",
    "Columns",
    "NumberOfFrames",
    "SamplesPerPixel",
    "PhotometricInterpretation",
    "BitsAllocated",
    "BitsStored",
    "HighBit",
    "PixelRepresentation",
    "PixelData",
)


def stored_values(path: Path) -> NDArray[Any]:
    """Return a file's pixels as (frame, row, column)."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dataset = pydicom.dcmread(path, force=True)
        syntax = dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value
        pixels = _decompress(dataset) if syntax.is_encapsulated else dataset.pixel_array
    frames = int(dataset.get("NumberOfFrames") or 1)
    return np.reshape(pixels, (frames, dataset.Rows, dataset.Columns))


def _decompress(dataset: pydicom.Dataset) -> NDArray[Any]:
    """Decode with SimpleITK, which has the JPEG decoders that Slicer's pydicom lacks.

    It gets a copy with the pixels alone, because it would rescale by rules of its own.
    """
    bare = pydicom.Dataset()
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    bare.SOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = pydicom.uid.generate_uid()
    for keyword in _PIXEL_ATTRIBUTES:
        if keyword in dataset:
            bare[keyword] = dataset[keyword]
    with tempfile.TemporaryDirectory(prefix="prostattention-") as folder:
        copy = Path(folder, "pixels.dcm")
        bare.save_as(copy, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(copy, imageIO="GDCMImageIO"))
