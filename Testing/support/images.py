"""Ways to restate, damage and compare images."""

import numpy as np
import pytest
import SimpleITK as sitk

from ProstAttentionLib.imaging.geometry import Grid

array = sitk.GetArrayFromImage


def with_voxels(image, voxels):
    return Grid.of(image).image(np.asarray(voxels, np.float32))


def reordered(image, order, flips):
    return sitk.Flip(sitk.PermuteAxes(image, list(order)), list(flips))


def moved(image, matrix=None, offset_mm=(0, 0, 0)):
    """Turn and shift an image in patient space, without touching a voxel."""
    matrix, copy = np.eye(3) if matrix is None else matrix, sitk.Image(image)
    copy.SetDirection((matrix @ Grid.of(image).axes).ravel().tolist())
    copy.SetOrigin((matrix @ image.GetOrigin() + offset_mm).tolist())
    return copy


def mirrored(image):
    """Swap the patient's left and right."""
    return Grid.of(image).image(array(image)[:, :, ::-1])


def dice(first, second):
    a, b = array(first) > 0, Grid.of(first).labels(second) > 0
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def assert_same_findings(first, second, tolerance=2e-3):
    assert first.gland.volume_ml == pytest.approx(second.gland.volume_ml, rel=tolerance)
    assert first.lesions, "there is nothing to compare"
    assert [one.side for one in first.lesions] == [one.side for one in second.lesions]
    for one, other in zip(first.lesions, second.lesions, strict=True):
        assert one.score == pytest.approx(other.score, abs=tolerance)
        assert one.volume_ml == pytest.approx(other.volume_ml, abs=10 * tolerance)


def centred_on(other, result):
    """Return another result's ADC, turned and moved so that its gland lies on this one's."""
    centres = [Grid.of(one.gland).points_of(array(one.gland)).mean(0) for one in (other, result)]
    turn = Grid.of(result.exam.t2w).axes @ Grid.of(other.exam.t2w).axes.T
    return moved(other.exam.adc, turn, centres[1] - turn @ centres[0])


def same_lesions(first, second):
    """Tell whether each lesion that one result shows is shown in the other too."""

    def shown(result):
        labels = Grid.of(first.candidates).labels(result.candidates)
        return [labels == lesion.id for lesion in result.findings.shown]

    ours, theirs = shown(first), shown(second)
    return len(ours) == len(theirs) and all(
        any(4 * (one & other).sum() > one.sum() + other.sum() for other in theirs) for one in ours
    )
