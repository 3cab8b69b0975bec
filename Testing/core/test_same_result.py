"""However an exam is stored, it gives the same result."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ProstAttentionLib import analyze
from ProstAttentionLib.imaging.geometry import Grid
from support.images import array, assert_same_findings, dice, moved, reordered, with_voxels


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_all_48_axis_orders_give_one_result_on_the_given_grid(phantom, result, order):
    for flips in itertools.product((False, True), repeat=3):
        t2w = reordered(phantom.t2w, order, flips)
        other = analyze(t2w, reordered(phantom.adc, order[::-1], flips[::-1]))
        assert_same_findings(other.findings, result.findings)
        assert Grid.of(other.candidates) == Grid.of(t2w)
        assert dice(result.candidates, other.candidates) > 0.995
        first, expected = other.findings.lesions[0], result.findings.lesions[0]
        assert first.centroid_lps_mm == pytest.approx(expected.centroid_lps_mm, abs=0.05)
        assert first.image_number == expected.image_number


@pytest.mark.parametrize("angles", [(40, 0, 0), (-20, 15, 25)])
def test_obliquity_and_position_change_only_the_coordinates(phantom, result, angles):
    matrix, offset = Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), (80, -300, 900)
    other = analyze(moved(phantom.t2w, matrix, offset), moved(phantom.adc, matrix, offset))
    assert_same_findings(other.findings, result.findings)
    expected = matrix @ result.findings.lesions[0].centroid_lps_mm + offset
    assert other.findings.lesions[0].centroid_lps_mm == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("factor", [1e-3, 1e-6, 1e-12])
def test_the_adc_unit_is_recognised(phantom, result, factor):
    other = analyze(phantom.t2w, with_voxels(phantom.adc, array(phantom.adc) * factor))
    assert_same_findings(other.findings, result.findings)
    assert other.findings.lesions[0].adc_mean == pytest.approx(
        result.findings.lesions[0].adc_mean, 1e-3
    )


def test_the_t2w_scale_does_not_matter(phantom, result):
    other = analyze(with_voxels(phantom.t2w, array(phantom.t2w) / 977), phantom.adc)
    assert_same_findings(other.findings, result.findings)


def test_blank_padding_does_not_matter(phantom, result):
    t2w, adc = (sitk.ConstantPad(one, (90, 0, 6), (0, 40, 1)) for one in (phantom.t2w, phantom.adc))
    assert_same_findings(analyze(t2w, adc).findings, result.findings)


@pytest.mark.parametrize("kept", [np.s_[80:, 80:, :], np.s_[:175, 50:175, 2:]])
def test_the_gland_is_found_near_the_edge_of_the_image(phantom, result, kept):
    other = analyze(phantom.t2w[kept], phantom.adc)
    assert dice(result.gland, other.gland) > 0.97
    assert other.findings.lesions[0].score == pytest.approx(
        result.findings.lesions[0].score, abs=0.05
    )


def test_thin_slices_give_a_like_result(phantom, result):
    grid = Grid.of(phantom.t2w)
    thin = grid.recentred(grid.centre_mm, (256, 256, 63), (0.75, 0.75, 1.0))
    other = analyze(thin.resample(phantom.t2w), phantom.adc)
    assert dice(result.gland, other.gland) > 0.95
    assert other.findings.lesions[0].side == "left"


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".NII.GZ", ".NRRD", ".MHA"])
def test_file_formats_and_awkward_paths(phantom, result, tmp_path, suffix):
    folder = tmp_path / "Müller, Jörg 前立腺"
    folder.mkdir()
    for name in ("t2w", "adc"):
        sitk.WriteImage(getattr(phantom, name), tmp_path / f"image{suffix.lower()}")
        (tmp_path / f"image{suffix.lower()}").rename(folder / f"{name}{suffix}")
    other = analyze(folder / f"t2w{suffix}", str(folder / f"adc{suffix}"))
    assert_same_findings(other.findings, result.findings)


@pytest.mark.parametrize(
    ("join", "name"), [(sitk.JoinSeries, "a.nii.gz"), (sitk.Compose, "a.nrrd")]
)
def test_one_4d_image_holds_both(phantom, tmp_path, join, name):
    adc = sitk.Resample(phantom.adc, phantom.t2w, interpolator=sitk.sitkNearestNeighbor)
    sitk.WriteImage(join([phantom.t2w, adc]), tmp_path / name)
    assert_same_findings(analyze(tmp_path / name).findings, analyze(phantom.t2w, adc).findings)
