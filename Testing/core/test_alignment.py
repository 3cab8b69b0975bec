import numpy as np
import pytest
import SimpleITK as sitk

from ProstAttentionLib import analyze
from ProstAttentionLib.alignment import aligned
from ProstAttentionLib.geometry import Grid
from ProstAttentionLib.preprocessing import Crop
from support.images import dice


@pytest.mark.parametrize("step_mm", [(2.0, 0.0), (-1.3, 3.4)])
def test_a_displaced_adc_is_moved_back(phantom, result, step_mm):
    offset_mm, adc = Grid.of(phantom.adc).axes[:, :2] @ step_mm, sitk.Image(phantom.adc)
    adc.SetOrigin(adc.GetOrigin() + offset_mm)
    moved = analyze(phantom.t2w, adc, threshold=0.0)
    found_mm = np.subtract(moved.findings.adc_shift_lps_mm, result.findings.adc_shift_lps_mm)
    assert found_mm == pytest.approx(-offset_mm, abs=0.25)
    assert dice(moved.candidates == 1, result.candidates == 1) > 0.95
    assert moved.findings.lesion(1).adc_mean == pytest.approx(
        result.findings.lesion(1).adc_mean, rel=0.02
    )
    assert moved.exam.adc.GetOrigin() == pytest.approx(adc.GetOrigin())


def test_images_with_nothing_in_common_stay_where_they_are(result):
    grid, rng = result.prediction.grid, np.random.default_rng(0)
    t2w, adc = rng.uniform(500, 1500, (2, *grid.size[::-1])).astype(np.float32)
    exam, _ = aligned(result.exam, Crop(grid, t2w, adc), result.prediction.gland > 0.5)
    assert exam.adc_shift_mm == (0, 0, 0)
