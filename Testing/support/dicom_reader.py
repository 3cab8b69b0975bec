"""Reads exported DICOM back with none of the code that wrote it."""

import shutil
import subprocess
import sysconfig

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from matplotlib.path import Path as Polygon

from ProstAttentionLib.imaging.geometry import Grid
from support.images import array


def assert_same_image(read, written, scale=1.0):
    np.testing.assert_allclose(array(read), array(written) * scale, rtol=1e-5)
    assert Grid.of(read).corners_of() == pytest.approx(Grid.of(written).corners_of(), abs=1e-3)


def expected_masks(result):
    lesions = [array(result.candidates) == lesion.id for lesion in result.findings.reported]
    return [array(result.gland) > 0, *lesions]


def seg_masks(path, reference):
    """Convert a SEG with dcmqi, and return its masks on the reference's grid."""
    folder = path.parent / "dcmqi"
    folder.mkdir()
    converter = shutil.which("segimage2itkimage", path=sysconfig.get_path("scripts"))
    command = [converter, "--inputDICOM", path, "--outputDirectory", folder, "-t", "nrrd"]
    subprocess.run(command, check=True, capture_output=True)
    files = sorted(folder.glob("*.nrrd"), key=lambda file: int(file.stem))
    return [Grid.of(reference).labels(sitk.ReadImage(file)) > 0 for file in files]


def rtstruct_masks(path, reference):
    """Fill each contour by the even-odd rule, checking that it lies in an image's plane."""
    columns, rows, _ = reference.GetSize()
    centres = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).reshape(-1, 2)
    masks = []
    for roi in pydicom.dcmread(path).ROIContourSequence:
        mask = np.zeros(reference.GetSize()[::-1], bool)
        for contour in roi.ContourSequence:
            points = np.reshape(np.array(contour.ContourData, float), (-1, 3)).tolist()
            indices = np.array(
                [reference.TransformPhysicalPointToContinuousIndex(p) for p in points]
            )
            plane = round(indices[0, 2])
            assert indices[:, 2] == pytest.approx(plane, abs=0.01)
            mask[plane] ^= Polygon(indices[:, :2]).contains_points(centres).reshape(rows, columns)
        masks.append(mask)
    return masks


def validation_errors(path):
    """Return the errors that dciodvfy finds."""
    if not shutil.which("dciodvfy"):
        pytest.skip("dciodvfy (dicom3tools) is not installed")
    verdict = subprocess.run(["dciodvfy", path], check=False, capture_output=True)
    return [
        line for line in verdict.stderr.decode("latin-1").splitlines() if line.startswith("Error")
    ]


def assert_exports_match(folder, result):
    expected = expected_masks(result)
    for read, name in ((seg_masks, "seg.dcm"), (rtstruct_masks, "rtstruct.dcm")):
        for mask, wanted in zip(read(folder / name, result.gland), expected, strict=True):
            assert np.array_equal(mask, wanted), name
    for name in ("seg.dcm", "rtstruct.dcm", "sr.dcm"):
        assert validation_errors(folder / name) == []
