"""Bad input ends with status 2, one sentence that names the cause, and no result."""

import errno
import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from ProstAttentionLib.model.folder import BUNDLED_MODEL
from support.images import array, moved, with_voxels


def noise(image, level):
    return with_voxels(image, np.random.default_rng(level).rayleigh(level, array(image).shape))


def dwi(adc, scale):
    return with_voxels(adc, scale * np.exp(-1400e-6 * array(adc)) * (array(adc) > 0))


def respaced(image, factor):
    copy = sitk.Image(image)
    copy.SetSpacing([factor * step for step in image.GetSpacing()])
    return copy


SAGITTAL = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
CASES = {
    "swapped": (lambda t2w, adc: (adc, t2w), "swapped"),
    "swapped, bright T2w": (lambda t2w, adc: (adc, t2w * 3), "swapped"),
    "the T2w twice": (lambda t2w, _: (t2w, t2w), "same image"),
    "the ADC twice, rescaled": (lambda _, adc: (adc, adc * 2), "same image"),
    "DWI": (lambda t2w, adc: (t2w, dwi(adc, 200)), "DWI"),
    "DWI on an ADC's scale": (lambda t2w, adc: (t2w, dwi(adc, 9000)), "DWI"),
    "apart": (lambda t2w, adc: (t2w, moved(adc, offset_mm=(0, 0, 400))), "do not overlap"),
    "ADC beside the gland": (lambda t2w, adc: (t2w, adc[:30, :, :]), "not overlap the prostate"),
    "one slice": (lambda t2w, adc: (t2w[:, :, 10:11], adc), "single slice"),
    "2-D": (lambda t2w, adc: (t2w, adc[:, :, 10]), "single slice"),
    "hip only": (lambda t2w, adc: (t2w[:80, :, :], adc), "No prostate"),
    "noise": (lambda t2w, adc: (noise(t2w, 200), noise(adc, 900)), "No prostate"),
    "blank": (lambda t2w, adc: (t2w * 0, adc), "blank"),
    "sagittal": (lambda t2w, adc: (moved(t2w, SAGITTAL), adc), "sagittal"),
    "metres": (lambda t2w, adc: (respaced(t2w, 1e-3), adc), "millimetres"),
    "multi-b": (lambda t2w, adc: (t2w, sitk.JoinSeries([adc] * 3)), "3 volumes"),
    "one 3-D image": (lambda t2w, _: (t2w,), "two volumes"),
}


@pytest.fixture
def files(phantom, tmp_path):
    def write(images=(phantom.t2w, phantom.adc), suffix=".nii", *, compress=False):
        paths = [tmp_path / f"Jane Doe {index}{suffix}" for index in range(len(images))]
        for image, path in zip(images, paths, strict=True):
            sitk.WriteImage(image, path, compress)
        return paths

    return write


@pytest.mark.parametrize("case", CASES)
def test_wrong_images(phantom, files, refusal, tmp_path, case):
    change, cause = CASES[case]
    message = refusal("run", *files(change(phantom.t2w, phantom.adc)), "-o", tmp_path / "out")
    assert cause in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.98])
@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        (".nii", False),
        (".nii.gz", True),
        *[(s, c) for s in (".nrrd", ".mha") for c in (False, True)],
    ],
)
def test_a_truncated_file(files, refusal, tmp_path, suffix, compress, kept):
    t2w, adc = files(suffix=suffix, compress=compress)
    t2w.write_bytes(t2w.read_bytes()[: int(kept * t2w.stat().st_size)])
    message = refusal("run", t2w, adc, "-o", tmp_path / "out")
    assert "truncated" in message
    assert "Doe" not in message


def test_a_header_that_claims_too_much_is_refused_unread(files, refusal, tmp_path):
    t2w, adc = files()
    content = bytearray(t2w.read_bytes())
    struct.pack_into("<3h", content, 42, 30000, 30000, 30000)
    t2w.write_bytes(content)
    assert "limit" in refusal("run", t2w, adc, "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--threshold", "1.5"], "from 0 to 1"),
        (["--fp-per-patient", "-1"], "0 or more"),
        (["--fp-per-patient", "nan"], "0 or more"),
        (["--fp-per-patient", "1", "--threshold", "0.5"], "not allowed with"),
        (["--psa", "high"], "not a number"),
        (["--psa", "1,200"], "comma"),
        (["--export", "pdf"], "no export"),
        (["--model", "nowhere"], "model folder"),
        (["--t2w-series", "4"], "study folder"),
    ],
)
def test_wrong_options(files, refusal, tmp_path, options, cause):
    assert cause in refusal("run", *files(), "-o", tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


def test_a_missing_path_or_another_kind_of_file(files, refusal, tmp_path):
    t2w, adc = files()
    (tmp_path / "notes.txt").write_text("hello")
    assert "does not exist" in refusal("run", tmp_path / "nothing.nii", adc, "-o", tmp_path / "out")
    assert "no DICOM" in refusal("run", t2w, tmp_path / "notes.txt", "-o", tmp_path / "out")
    assert "is a file" in refusal("run", t2w, adc, "-o", tmp_path / "notes.txt")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("network.onnx", lambda content: content[:-1] + b"x", "damaged"),
        ("model.json", lambda content: content[:100], "damaged"),
        ("model.json", lambda content: _with(content, members="three"), "damaged"),
        ("model.json", lambda content: _with(content, format_version=99), "newer"),
    ],
)
def test_a_damaged_or_newer_model(files, refusal, tmp_path, name, change, cause):
    model = shutil.copytree(BUNDLED_MODEL, tmp_path / "model")
    (model / name).write_bytes(change((model / name).read_bytes()))
    assert cause in refusal("run", *files(), "-o", tmp_path / "out", "--model", model)


def _with(content, **changes):
    return json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize("name", ["run", "batch"])
def test_a_read_only_output_folder(files, cohort, refusal, tmp_path, monkeypatch, name):
    inputs = files() if name == "run" else [cohort]

    def denied(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", "Jane Doe")

    # Rights on a real folder would not stop root, as whom CI often runs.
    monkeypatch.setattr(Path, "mkdir", denied)
    message = refusal(name, *inputs, "-o", tmp_path / "out")
    assert "Permission denied" in message
    assert "Doe" not in message


@pytest.mark.parametrize(
    ("suffix", "header"),
    [
        (
            ".nrrd",
            (
                "NRRD0004\ntype: short\ndimension: 3\nsizes: 90000 90000 9000\n"
                "endian: little\nencoding: raw\n\n"
            ),
        ),
        (
            ".mha",
            (
                "NDims = 3\nDimSize = 90000 90000 9000\n"
                "ElementType = MET_SHORT\nElementDataFile = LOCAL\n"
            ),
        ),
    ],
    ids=["nrrd", "mha"],
)
def test_other_formats_that_claim_too_much(files, refusal, tmp_path, suffix, header):
    t2w, adc = files(suffix=suffix)
    t2w.write_text(header)
    assert "limit" in refusal("run", t2w, adc, "-o", tmp_path / "out")


def test_a_folder_with_too_many_files(study, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr("ProstAttentionLib.reading.limits.MAX_FILES", 10)
    assert "over 10 files" in refusal("run", study, "-o", tmp_path)
