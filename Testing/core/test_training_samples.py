from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from ProstAttentionLib.model.network.layers import DecoderBlock
from ProstAttentionLib.model.network.stage import GlandSummary, adc_level, network_input
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.reading.standardise import to_exam
from ProstAttentionLib.simulation import artefacts
from ProstAttentionLib.simulation.brush import Brush
from ProstAttentionLib.simulation.lesions import add_filling_cancer, add_findings
from ProstAttentionLib.simulation.normal_anatomy import deepen_normal_anatomy
from ProstAttentionLib.simulation.phantom import pelvis
from ProstAttentionLib.simulation.simulated_exam import simulate_exam
from ProstAttentionLib.simulation.synthetic_adc import synthesise_adc
from ProstAttentionLib.training.detector import samples
from ProstAttentionLib.training.detector.endorectal import with_endorectal_coil
from ProstAttentionLib.training.detector.loop import FitTask, fit
from ProstAttentionLib.training.detector.preparation import to_scan
from ProstAttentionLib.training.detector.presets import PRESETS
from ProstAttentionLib.training.detector.scan_files import save_scan
from ProstAttentionLib.training.detector.surroundings import can_host, is_cropped, surrounded

DEFAULT = PRESETS["default"].network


def small_pelvis(seed, **options):
    return pelvis(seed, (15, 96, 96), (1.0, 1.0, 3.0), **options)


def cropped(scan):
    window = np.pad(np.ones((64, 64), np.float32), (scan.t2w.shape[-1] - 64) // 2)
    return replace(scan, t2w=scan.t2w * window, adc=scan.adc * window)


def inputs_of(scan):
    summary = GlandSummary.of(scan.t2w, scan.adc, scan.gland > 0.5, (3.0, 1.0, 1.0))
    return network_input(DEFAULT.stage, scan.t2w, scan.adc, summary)


@pytest.mark.parametrize(
    ("preset", "has_adc"),
    [("default", True), ("default", False), ("paper", True), ("unet-3d", True)],
)
def test_labels_stay_on_their_images_from_the_exam_to_the_batch(
    tmp_path, monkeypatch, preset, has_adc
):
    monkeypatch.setattr(samples, "SCANS_PER_ROUND", 8)
    monkeypatch.setattr(samples, "add_findings", lambda *_: None)
    recipe, paths = PRESETS[preset].network, [tmp_path / "whole.npz", tmp_path / "t2w.npz"]
    phantom = simulate_exam(1, pixels=128, slices=15)
    scan = to_scan(to_exam(ImagePair(phantom.t2w, phantom.adc)), phantom.reference, recipe.stage)
    sources = samples.Sources(paths[:1])
    if not has_adc:
        save_scan(replace(scan, adc=0 * scan.adc), paths[1])
        scan, sources = (
            pelvis(2, (15, 112, 112), (1.0, 1.0, 3.0), with_lesions=False),
            replace(sources, t2w_only=paths[1:]),
        )
    save_scan(scan, paths[0])

    batches = samples.training_round(sources, recipe, seed=0, index=0)
    reach = recipe.stage.architecture.context_slices
    for channel in (reach, 3 * reach + 1):
        darker = []
        for batch in batches:
            images = batch.inputs.flatten(0, -4)[:, channel]
            labels = (one.flatten(0, -3) > 0.5 for one in (batch.lesion, batch.gland))
            for image, lesion, gland in zip(images, *labels, strict=True):
                if lesion.sum() > 60 and image[gland].std() > 0:
                    # Against the tissue beside it, since a coil shades the gland.
                    beside = (
                        ndimage.binary_dilation(lesion, iterations=4) & (gland & ~lesion).numpy()
                    )
                    darker.append(bool(image[lesion].median() < image[beside].median()))
        assert len(darker) >= 8
        assert np.mean(darker) > 0.85


def test_the_recipe_learns_the_gland_and_the_side_of_a_lesion(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "SCANS_PER_ROUND", 4)
    architecture = replace(DEFAULT.stage.architecture, widths=(8, 16))
    recipe = replace(
        DEFAULT,
        stage=replace(DEFAULT.stage, architecture=architecture),
        simulate_lesions=False,
        patch_px=56,
        windows_px=(48,),
        batch_slices=4,
        learning_rate=0.02,
        epochs=40,
    )
    save_scan(small_pelvis(0), tmp_path / "scan.npz")
    network = fit(
        FitTask(recipe, samples.Sources([tmp_path / "scan.npz"]), tmp_path / "state", seed=0)
    )

    unseen = small_pelvis(1)
    with torch.no_grad():
        chances = network.probabilities(torch.from_numpy(inputs_of(unseen))).numpy()
    found, gland = chances[:, 0] < 0.5, unseen.gland > 0.5
    assert 2 * (found & gland).sum() / (found.sum() + gland.sum()) > 0.75
    cancer, lesion = chances[:, -4:].sum(axis=1), unseen.lesion > 0.5
    assert cancer[lesion].mean() > 3 * cancer[lesion[..., ::-1]].mean()


def test_training_and_use_enlarge_features_alike():
    block = DecoderBlock(6, 4, light=True, gated=False)
    block.merge = torch.nn.Identity()
    below, skip = torch.randn(2, 6, 3, 5), torch.randn(2, 4, 6, 10)
    assert torch.allclose(block.train()(below, skip), block.eval()(below, skip), atol=1e-5)


def test_painted_findings_leave_a_real_lesion_its_look_and_its_grade():
    real = small_pelvis(0)
    inside = real.lesion > 0.5
    real.lesion, real.grade[inside] = inside.astype(np.float32), 2
    painted = 0
    for seed in range(20):
        scan = deepcopy(real)
        add_findings(scan, np.random.default_rng(seed))
        painted += (scan.lesion[~inside] > 0).any()
        for name in ("t2w", "adc", "lesion", "lesion_weight", "grade"):
            assert np.array_equal(getattr(scan, name)[inside], getattr(real, name)[inside])
    assert painted > 5


@pytest.mark.parametrize(
    "spoil",
    [
        artefacts.add_rectal_gas,
        artefacts.add_implant_noise,
        artefacts.add_dropout,
        lambda scan, rng: deepen_normal_anatomy(Brush(scan, rng)),
    ],
)
def test_artefacts_and_normal_anatomy_darken_the_adc_and_stay_benign(spoil):
    healthy, lowered_ml = small_pelvis(0, with_lesions=False), []
    for seed in range(6):
        scan = deepcopy(healthy)
        spoil(scan, np.random.default_rng(seed))
        lowered_ml.append(scan.volume_ml((scan.adc < 0.8 * healthy.adc) & (scan.gland > 0.1)))
        assert not scan.lesion.any()
        assert scan.lesion_weight.all()
    assert max(lowered_ml) > 0.3


def test_a_cancer_that_fills_the_gland_is_still_dark_to_the_network():
    scan = small_pelvis(0, with_lesions=False)
    gland = scan.gland > 0.5
    add_filling_cancer(Brush(scan, np.random.default_rng(0)))
    assert scan.lesion[gland].mean() > 0.7
    scan.adc[gland] = 700
    # The network's ADC channel is 0 at 0.7 of a healthy gland's level.
    assert inputs_of(scan)[:, 7][gland].mean() == pytest.approx(0, abs=0.01)


def test_a_made_up_adc_is_low_in_the_outlined_lesion():
    scan = small_pelvis(0)
    scan.adc[:] = 0
    synthesise_adc(scan, np.random.default_rng(0))
    gland, lesion = scan.gland > 0.5, scan.lesion > 0.5
    level = adc_level(scan.adc, gland)
    assert 0.35 < np.median(scan.adc[lesion]) / level < 0.75
    assert np.median(scan.adc[gland & ~lesion]) / level > 0.75


def test_a_crop_gets_surroundings_and_keeps_its_gland():
    guest, host = cropped(small_pelvis(0)), small_pelvis(1, with_lesions=False)
    assert (is_cropped(guest), can_host(guest), can_host(host)) == (True, False, True)
    whole, gland = surrounded(guest, host), guest.gland > 0.999
    assert not is_cropped(whole)
    assert whole.t2w[gland] == pytest.approx(guest.t2w[gland], rel=0.02)
    assert np.array_equal(whole.adc[gland], guest.adc[gland])
    assert np.array_equal(whole.lesion, guest.lesion)


def test_an_endorectal_coil_pushes_the_gland_forwards_and_brightens_its_back():
    def back_to_front(scan):
        behind = scan.gland_frame()[0][1] > 0
        return (
            scan.t2w[(scan.gland > 0.5) & behind].mean()
            / scan.t2w[(scan.gland > 0.5) & ~behind].mean()
        )

    plain = small_pelvis(0)
    for seed in range(3):
        coiled = with_endorectal_coil(deepcopy(plain), np.random.default_rng(seed))
        assert coiled.gland_moments()[0][1] < plain.gland_moments()[0][1] - 0.3
        assert back_to_front(coiled) > 1.1 * back_to_front(plain)
        assert np.median(coiled.adc[coiled.lesion > 0.5]) < 1000
