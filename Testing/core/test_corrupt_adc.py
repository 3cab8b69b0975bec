"""Where the ADC is corrupt, the gland is marked as not assessed and no lesion is suggested."""

import numpy as np

from ProstAttentionLib import analyze
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.results import wording
from ProstAttentionLib.revision import Outlines, remeasure
from support.images import array, with_voxels


def test_an_implants_noise_is_not_assessed_and_stays_so_after_an_edit(phantom, result):
    assert not wording.is_partly_unassessed(result.findings)
    adc, lesion = array(phantom.adc), result.findings.lesion(1)
    middle = Grid.of(phantom.adc).points_of(Grid.of(phantom.adc).labels(result.gland)).mean(axis=0)
    right = np.s_[..., : int(Grid.of(phantom.adc).to_index(middle)[0]) - 2]
    adc[right] = np.abs(0.5 * adc + np.random.default_rng(0).normal(0, 550, adc.shape))[right]
    noisy = analyze(phantom.t2w, with_voxels(phantom.adc, adc))
    gland = noisy.findings.gland
    assert 0.3 < gland.not_assessed_ml / gland.volume_ml < 0.6
    assert "not assessed" in " ".join(wording.warnings(noisy.findings))
    assert [one.side for one in noisy.findings.shown] == [lesion.side] == ["left"]
    again = remeasure(noisy.findings, noisy.exam, Outlines(noisy.gland, {}))
    assert again.findings.gland.not_assessed_ml == gland.not_assessed_ml
