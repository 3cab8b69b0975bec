import csv
import statistics
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ProstAttentionLib import analyze, load_result, save_result
from ProstAttentionLib.characterisation.radiomics.features import (
    FEATURES,
    SIGNATURE,
    lesion_features,
    local_features,
)
from ProstAttentionLib.characterisation.radiomics.first_order import BINS, FIRST_ORDER, first_order
from ProstAttentionLib.characterisation.radiomics.on_exam import gland_maps
from support.images import array, reordered


def obvious_features(values):
    values = [float(value) for value in values]
    low, high, median = min(values), max(values), statistics.median(values)
    flat, mean = high - low < 1e-9 * max(abs(low), abs(high), 1e-300), statistics.fmean(values)
    sd = 0 if flat else statistics.stdev(values)
    bins = Counter(
        0
        if flat
        else min(int(BINS * round(Fraction(value - low) / Fraction(high - low), 9)), BINS - 1)
        for value in values
    )
    shares = [count / len(values) for count in bins.values()]
    top = [value for value in values if value >= np.percentile(values, 90) - 1e-9 * abs(high)]
    return [
        mean,
        median,
        stats.entropy(shares, base=2),
        sum(share**2 for share in shares),
        sd,
        stats.median_abs_deviation(values),
        stats.iqr(values),
        sd / mean if mean else 0,
        0 if flat else stats.skew(values),
        0 if flat else stats.kurtosis(values, fisher=False),
        statistics.fmean(top),
        statistics.median(top),
    ]


def obvious_map_values(image, region, wanted):
    described = []
    for z, y, x in np.argwhere(wanted):
        window = np.s_[z, max(y - 4, 0) : y + 5, max(x - 4, 0) : x + 5]
        described.append(obvious_features(image[window][region[window]]))
    return np.array(described).T


@given(st.lists(st.integers(-40, 3000), min_size=1, max_size=81), st.integers(0, 9))
def test_first_order_features_are_the_textbook_ones(values, absent):
    row = np.array([[np.nan] * absent + values], float)
    assert first_order(row)[:, 0] == pytest.approx(obvious_features(values), abs=1e-7)


@pytest.mark.parametrize("seed", range(2))
def test_maps_and_all_156_features_match_a_slow_obvious_implementation(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(400, 2000, (2, 11, 13)).astype(np.float32)
    gland, lesion = rng.random(image.shape) < 0.7, np.zeros(image.shape, bool)
    lesion[:, 6:, 2:6] = True
    maps = obvious_map_values(image, gland, gland)
    assert local_features(image, gland, gland) == pytest.approx(maps, abs=1e-7)
    rows = [image[lesion], *obvious_map_values(image, gland | lesion, lesion)]
    expected = [value for row in rows for value in obvious_features(row)]
    assert len(FEATURES) == len(set(FEATURES)) == 156
    assert lesion_features(image, gland, lesion) == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_maps_lie_within_the_gland_and_agree_with_a_lesions_features(result):
    maps, lesion = gland_maps(result.exam, result.gland), result.findings.lesion(1)
    assert list(maps) == list(FIRST_ORDER)
    local_mean = maps["mean"]
    volume_ml = np.isfinite(array(local_mean)).sum() * np.prod(local_mean.GetSpacing()) / 1000
    assert volume_ml == pytest.approx(result.findings.gland.volume_ml, rel=0.05)
    at_lesion = local_mean[local_mean.TransformPhysicalPointToIndex(lesion.target_lps_mm)]
    assert at_lesion < np.nanmedian(array(local_mean))
    assert at_lesion == pytest.approx(lesion.radiomics["mean__mean"], rel=0.15)
    assert lesion.radiomics["adc__mean"] == pytest.approx(lesion.adc_mean, rel=0.05)


def test_features_depend_on_neither_axis_order_nor_unit(phantom, result):
    adc = reordered(phantom.adc, (1, 0, 2), (True, False, True)) / 1000
    other = analyze(phantom.t2w, adc).findings.lesion(1).radiomics
    for name in SIGNATURE:
        assert other[name] == pytest.approx(result.findings.lesion(1).radiomics[name], rel=0.02)


def test_a_stored_result_exports_every_feature(result, tmp_path):
    save_result(result, tmp_path / "first")
    save_result(load_result(tmp_path / "first"), tmp_path / "second", ["features"])
    with (tmp_path / "second/features.csv").open(encoding="utf-8-sig") as stream:
        row = next(csv.DictReader(stream))
    assert {name: float(row[name]) for name in FEATURES} == result.findings.lesion(1).radiomics
