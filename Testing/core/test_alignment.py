"""The ADC is moved onto its own T2w, and refused if it shows another gland or is no ADC."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from ProstAttentionLib import InputError, analyze
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.reading.dicom.roles import is_dwi
from ProstAttentionLib.reading.dicom.study import list_study, read_study
from ProstAttentionLib.reading.dicom.volumes import read_b_value
from support.images import array, centred_on, dice, mirrored, moved, same_lesions, with_voxels

REAL = ("ProstateX-0000", "ProstateX-0001", "MSD-10", "PICAI-10000")


@pytest.fixture(scope="module")
def real_results(real_data):
    folders = (real_data / "exams" / name for name in REAL)
    return [analyze(one / "t2w.nii.gz", one / "adc.nii.gz") for one in folders]


@pytest.mark.parametrize("step_mm", [(2, 0, 0), (-1.3, 3.4, 0), (0, 0, 6), (11, -9, -13.5)])
def test_a_displaced_adc_is_moved_back(phantom, result, step_mm):
    offset_mm = Grid.of(phantom.adc).axes @ step_mm
    adc = moved(phantom.adc, offset_mm=offset_mm)
    other = analyze(phantom.t2w, adc, threshold=0.0)
    found_mm = np.subtract(other.findings.adc_shift_lps_mm, result.findings.adc_shift_lps_mm)
    assert found_mm == pytest.approx(-offset_mm, abs=0.1)
    assert dice(other.candidates == 1, result.candidates == 1) > 0.98
    assert other.findings.lesion(1).adc_mean == pytest.approx(
        result.findings.lesion(1).adc_mean, rel=0.01
    )
    assert other.exam.adc.GetOrigin() == pytest.approx(adc.GetOrigin())


def test_a_gland_without_detail_is_analysed_unaligned_and_says_so(phantom, result):
    inside, t2w = ndimage.binary_dilation(array(result.gland), iterations=2), array(phantom.t2w)
    t2w[inside] = np.median(t2w[inside]) * np.random.default_rng(0).normal(1, 0.05, inside.sum())
    findings = analyze(with_voxels(phantom.t2w, t2w), phantom.adc).findings
    assert findings.adc_shift_lps_mm == (0, 0, 0)
    assert "too little detail" in findings.input_notes[0]


def test_real_lesions_stay_the_same_after_an_offset(real_results):
    for result in real_results:
        grid = Grid.of(result.exam.adc)
        for offset_mm in ((7.2, -9.6, 0), 2 * grid.spacing_mm[2] * grid.axes[:, 2]):
            other = analyze(result.exam.t2w, moved(result.exam.adc, offset_mm=offset_mm))
            assert same_lesions(result, other)


def test_a_real_adc_of_another_patient_or_in_mirror_image_is_refused(real_results):
    for result, other in zip(real_results, np.roll(real_results, 1), strict=True):
        with pytest.raises(InputError, match="does not match"):
            analyze(result.exam.t2w, centred_on(other, result))
    with pytest.raises(InputError, match="left and right swapped"):
        analyze(real_results[0].exam.t2w, mirrored(real_results[0].exam.adc))


@pytest.mark.parametrize("name", ["0000", "0001", "0218"])
def test_real_low_b_dwi_is_refused_on_an_adcs_scale(real_data, name):
    study = real_data / "dicom" / f"ProstateX-{name}"
    t2w, series = read_study(study).t2w, next(filter(is_dwi, list_study(study).series))
    for b_value in series.b_values[:2]:
        dwi = read_b_value(series, b_value)
        with pytest.raises(InputError, match="DWI"):
            analyze(t2w, dwi * (1200 / np.percentile(sitk.GetArrayViewFromImage(dwi), 95)))
