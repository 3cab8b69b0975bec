"""An image file is read by its format's own rules, or refused with the true cause."""

import gzip
import os
import re

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ProstAttentionLib import InputError, analyze
from ProstAttentionLib.files.image_writer import write_image
from ProstAttentionLib.files.native_paths import native_path
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.reading.image_files import read_image_file
from support.images import array

VOXELS = np.arange(300, 300 + 12 * 10 * 6, dtype=np.int16).reshape(12, 10, 6)
AFFINE = np.eye(4)
AFFINE[:3, :3] = Rotation.from_euler("xyz", (15, -4, 8), degrees=True).as_matrix() * (-0.5, 0.6, 3)
AFFINE[:3, 3] = (40, -70, 12)


def nifti(voxels=VOXELS, affine=AFFINE, kind=nib.Nifti1Image, header=None, **fields):
    image = kind(voxels, affine, header, dtype=voxels.dtype)
    for name, value in fields.items():
        image.header[name] = value
    return image


def read(tmp_path, content, name="image.nii"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.to_bytes())
    return read_image_file(tmp_path / name, "T2w")


def assert_placed(image, affine=AFFINE, voxels=VOXELS):
    np.testing.assert_allclose(array(image), voxels.T, rtol=1e-6)
    for index in ((0, 0, 0), (11, 2, 5)):
        expected = (affine @ (*index, 1))[:3] * (-1, -1, 1)
        assert image.TransformIndexToPhysicalPoint(index) == pytest.approx(expected, abs=1e-3)


def patched(image, **fields):
    """Set header fields after nibabel has written them, since it would put them right."""
    content = image.to_bytes()
    header = nib.Nifti1Header(content[:348], check=False)
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + content[348:]


def with_qform(affine, code=1):
    image = nifti()
    image.set_qform(affine, code, update_affine=False)
    return image


def with_extension():
    image = nifti()
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"converted"))
    return image


STALE = AFFINE + np.outer([0, 0, 6, 0], [0, 0, 0, 1])
FORMS = {
    "sform alone": nifti,
    "qform alone": lambda: patched(with_qform(AFFINE), sform_code=0, srow_x=0),
    "a stale qform": lambda: with_qform(STALE),
    "an sform of zeros": lambda: patched(with_qform(AFFINE), srow_x=0, srow_y=0, srow_z=0),
    "a stale pixdim": lambda: patched(nifti(), pixdim=1),
    "NIfTI-2": lambda: nifti(kind=nib.Nifti2Image),
    "big-endian": lambda: nifti(header=nib.Nifti1Header(endianness=">")),
    "metres": lambda: nifti(affine=np.diag([1e-3] * 3 + [1]) @ AFFINE, xyzt_units=1 | 8),
    "micrometres": lambda: nifti(affine=np.diag([1e3] * 3 + [1]) @ AFFINE, xyzt_units=3),
    "scaled": lambda: patched(nifti(2 * VOXELS - 20), scl_slope=0.5, scl_inter=10),
    "a slope of 0": lambda: patched(nifti(), scl_slope=0, scl_inter=7),
    "an offset of 0": lambda: patched(nifti(), vox_offset=0),
    "spare axes": lambda: nifti(VOXELS[..., None, None]),
    "64-bit": lambda: nifti(VOXELS.astype(np.int64)),
    "an extension": with_extension,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_valid_nifti_form_gives_the_same_image(tmp_path, form):
    assert_placed(read(tmp_path, FORMS[form]()))


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz"])
def test_compression_is_told_by_content_and_a_sibling_is_never_read(tmp_path, name):
    for sibling in ("image.nii", "image.nii.gz", "image.hdr"):
        nifti(VOXELS * 2).to_filename(tmp_path / "other.nii.gz")
        (tmp_path / "other.nii.gz").rename(tmp_path / sibling)
    content = nifti().to_bytes()
    in_two_parts = gzip.compress(content[:500]) + gzip.compress(content[500:])
    for stored in (content, gzip.compress(content), in_two_parts):
        assert_placed(read(tmp_path, stored, name))


def test_a_header_and_image_pair_is_read(tmp_path):
    nifti(kind=nib.Nifti1Pair).to_filename(tmp_path / "image.hdr")
    assert_placed(read_image_file(tmp_path / "image.hdr", "T2w"))
    (tmp_path / "image.img").unlink()
    with pytest.raises(InputError, match="img file is missing"):
        read_image_file(tmp_path / "image.hdr", "T2w")


@pytest.mark.parametrize("shape", [(2,), (1, 2)])
def test_volumes_are_found_on_the_fourth_or_fifth_axis(tmp_path, shape):
    image = read(tmp_path, nifti(np.stack([VOXELS, -VOXELS], -1).reshape(*VOXELS.shape, *shape)))
    assert_placed(sitk.VectorIndexSelectionCast(image, 1), voxels=-VOXELS)


def test_a_slight_shear_keeps_every_voxel(tmp_path):
    image = read(tmp_path, nifti(affine=AFFINE + np.outer([0.003, 0, 0, 0], [0, 0, 1, 0])))
    assert np.array_equal(array(image), VOXELS.T)
    axes = Grid.of(image).axes
    assert axes.T @ axes == pytest.approx(np.eye(3), abs=1e-9)


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_a_sheared_image_keeps_each_value_in_its_place(tmp_path_factory, across, down):
    affine = AFFINE.copy()
    affine[:3, 2] += AFFINE[:3, :2] @ (across, down)
    voxels = np.full((30, 30, 9), 1000, np.int16)
    voxels[18:24, 4:10, 6:8] = 2000
    image = read(tmp_path_factory.mktemp("shear"), nifti(voxels, affine))
    expected = (affine @ (20.5, 6.5, 6.5, 1))[:3] * (-1, -1, 1)
    found = Grid.of(image).points_of(array(image) > 1500).mean(axis=0)
    assert found == pytest.approx(expected, abs=0.4)
    assert not ((array(image) > 0) & (array(image) < 990)).any()


def test_a_file_without_orientation_is_refused_in_every_format(tmp_path):
    (tmp_path / "a.nii").write_bytes(patched(nifti(), qform_code=0, sform_code=0))
    nib.AnalyzeImage(VOXELS, AFFINE).to_filename(tmp_path / "b.hdr")
    for name, lines in (("c.nrrd", rb"space[^\n]*\n"), ("d.mha", rb"TransformMatrix[^\n]*\n")):
        sitk.WriteImage(sitk.GetImageFromArray(VOXELS), tmp_path / name)
        (tmp_path / name).write_bytes(re.sub(lines, b"", (tmp_path / name).read_bytes()))
    for source in ("a.nii", "b.hdr", "c.nrrd", "d.mha"):
        with pytest.raises(InputError, match="left and right are unknown"):
            analyze(tmp_path / source, tmp_path / source)
    with pytest.raises(InputError, match="left and right are unknown"):
        analyze(*[sitk.ReadImage(tmp_path / "a.nii")] * 2)


def test_a_whole_file_of_another_kind_is_not_called_damaged(tmp_path):
    with pytest.raises(InputError, match="not NIfTI"):
        read(tmp_path, b"<html>Sign in to download</html>" * 20)


def test_a_corrupt_gzip_stream_is_called_damaged(tmp_path):
    content = bytearray(gzip.compress(nifti().to_bytes(), compresslevel=0))
    content[800] ^= 1
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path, bytes(content))


def test_a_garbled_nifti_header_gives_an_image_or_one_sentence(tmp_path, capfd):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(600):
        content = np.frombuffer(with_qform(AFFINE).to_bytes(), np.uint8).copy()
        content[rng.integers(352, size=6)] = rng.choice([0, 1, 127, 128, 255], 6)
        try:
            outcomes.add(type(read(tmp_path, content.tobytes())))
        except InputError as error:
            outcomes.add(type(error))
    assert outcomes == {sitk.Image, InputError}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("odd", ["Müller 前立腺", os.fsdecode(b"M\xfcller")])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_any_path_can_be_written_and_read(tmp_path, odd, suffix):
    path = tmp_path / odd / f"image{suffix}"
    path.parent.mkdir()
    write_image(read(tmp_path, nifti()), path)
    assert_placed(read_image_file(path, "T2w"))
    renamed = path.rename(path.with_name(odd + suffix))
    assert_placed(read_image_file(renamed, "T2w"))
    with native_path(renamed) as name:
        assert name.isascii()
