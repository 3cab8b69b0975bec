"""An outline that another program changed is never shown with its old measurements."""

import numpy as np
import pytest
import SimpleITK as sitk

from ProstAttentionLib import InputError, load_result, save_result
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.output.findings_json import findings_from_json, findings_to_json
from support.images import array

SEGMENTATION = "segmentation.seg.nrrd"


@pytest.fixture(params=["with proof", "without proof"])
def folder(request, result, tmp_path):
    save_result(result, tmp_path)
    if request.param == "without proof":
        (tmp_path / ".prostattention.json").unlink()
    return tmp_path


def edit(path, change):
    """Change a file's voxels, keeping its header."""
    image = sitk.ReadImage(path)
    voxels = sitk.GetArrayFromImage(image)
    change(voxels)
    edited = sitk.GetImageFromArray(voxels, isVector=voxels.ndim == 4)
    edited.CopyInformation(image)
    for key in image.GetMetaDataKeys():
        if key.startswith("Segment"):
            edited.SetMetaData(key, image.GetMetaData(key))
    sitk.WriteImage(edited, path)


def halve(voxels, share=2):
    where = np.argwhere(voxels == 1)
    voxels[tuple(where[: len(where) // share].T)] = 0


def test_files_saved_again_unchanged_are_no_edit(result, folder):
    for name in ("gland.nii.gz", "candidates.nii.gz", SEGMENTATION):
        edit(folder / name, lambda _: None)
    assert load_result(folder).findings == result.findings


@pytest.mark.parametrize("name", ["gland.nii.gz", SEGMENTATION])
def test_an_edited_gland_is_measured_again(result, folder, name):
    edit(folder / name, lambda voxels: halve(voxels[..., 0] if voxels.ndim == 4 else voxels))
    findings = load_result(folder).findings
    assert findings.gland_edited
    assert findings.gland.volume_ml == pytest.approx(result.findings.gland.volume_ml / 2, 1e-3)
    assert findings.gland.not_assessed_ml == 0
    assert findings.lesion(1).adc_mean == result.findings.lesion(1).adc_mean


@pytest.mark.parametrize("name", ["candidates.nii.gz", SEGMENTATION])
def test_an_edited_lesion_is_measured_again_as_far_as_the_images_are_there(result, folder, name):
    edit(folder / name, lambda voxels: halve(voxels[..., 1] if voxels.ndim == 4 else voxels))
    alone, whole = load_result(folder), load_result(folder, lambda: result.exam)
    for loaded in (alone, whole):
        lesion = loaded.findings.lesion(1)
        assert lesion.volume_ml == pytest.approx(result.findings.lesion(1).volume_ml / 2, 0.01)
        assert lesion.review.outline_edited
        assert loaded.findings.lesion(2) == result.findings.lesion(2)
    assert alone.findings.lesion(1).adc_mean is None
    assert whole.findings.lesion(1).adc_mean not in (None, result.findings.lesion(1).adc_mean)
    assert findings_from_json(findings_to_json(alone.findings)) == alone.findings


def test_a_cropped_segmentation_with_a_deleted_and_two_added_segments(result, folder):
    labels = array(result.candidates)
    layers = np.stack([(labels == 2) * 7, array(result.gland)], -1).astype(np.uint8)
    layers[10, 100:105, 100:105, 0], layers[11, 100:105, 100:105, 0] = 8, 9
    image = sitk.GetImageFromArray(layers, isVector=True)
    image.CopyInformation(result.gland)
    image = image[20:, 20:, :]
    segments = [
        ("gland", "", 1, 1),
        ("lesion-2", "", 0, 7),
        ("a", "New lesion", 0, 8),
        ("b", "Urethra", 0, 9),
    ]
    for index, values in enumerate(segments):
        for key, value in zip(("ID", "Name", "Layer", "LabelValue"), values, strict=True):
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    sitk.WriteImage(image, folder / SEGMENTATION)
    findings = load_result(folder).findings
    second, added = findings.reported
    assert (second, findings.gland_edited) == (result.findings.lesion(2), False)
    assert added.volume_ml == pytest.approx(25 * Grid.of(result.gland).voxel_ml, 0.01)


def test_two_different_edits_of_one_outline_are_refused(folder):
    edit(folder / "gland.nii.gz", halve)
    edit(folder / SEGMENTATION, lambda voxels: halve(voxels[..., 0], 3))
    with pytest.raises(InputError, match="disagree"):
        load_result(folder)
