import math
from dataclasses import astuple

import pytest
import torch

from ProstAttentionLib.model.folder import FIRST_LIFT
from ProstAttentionLib.model.network.ensemble import Ensemble
from ProstAttentionLib.model.network.prostattention_net import ProstAttentionNet
from ProstAttentionLib.model.network.segmenter import Logits
from ProstAttentionLib.training.detector.batch import Batch
from ProstAttentionLib.training.detector.losses import (
    default_loss,
    paper_loss,
    thesis_loss,
    weighted_dice_cross_entropy,
)
from ProstAttentionLib.training.detector.presets import PRESETS


def network(preset):
    torch.manual_seed(0)
    return ProstAttentionNet(PRESETS[preset].network.stage.architecture).eval()


def test_the_paper_preset_is_the_papers():
    recipe, paper = PRESETS["paper"].network, network("paper")
    assert [block[0].out_channels for block in paper.encoder.blocks] == [32, 64, 128, 256, 512]
    assert (recipe.batch_slices, recipe.gland_only_epochs, recipe.learning_rate) == (32, 20, 1e-3)
    assert (recipe.stage.pixel_mm, recipe.stage.slice_mm, recipe.stage.central_crop_px) == (
        1,
        3,
        96,
    )
    gland, lesion = paper(torch.rand(1, 2, 96, 96))
    assert (gland.shape, lesion.shape) == ((1, 2, 96, 96), (1, 6, 96, 96))


@pytest.mark.parametrize(
    ("preset", "classes"), [("paper", slice(1, None)), ("paper-pz", slice(1, 2))]
)
@torch.no_grad()
def test_attention_multiplies_the_bottleneck_and_three_outputs_but_not_the_last(preset, classes):
    net, inputs, outputs = network(preset), [], []
    decoder = net.lesion_decoder
    net.encoder.register_forward_hook(lambda _m, _i, features: outputs.append(features[-1]))
    for block in decoder.blocks:
        block.register_forward_hook(lambda _m, _i, output: outputs.append(output))
    for layer in (*decoder.blocks, decoder.classify):
        layer.register_forward_pre_hook(lambda _m, given: inputs.append(given[0]))
    gland = net(torch.rand(1, 2, 32, 32)).gland.softmax(dim=1)[:, classes].sum(dim=1, keepdim=True)
    for given, made, size in zip(inputs[:4], outputs[:4], (16, 8, 4, 2), strict=True):
        assert torch.allclose(given, made * torch.nn.functional.max_pool2d(gland, size), atol=1e-6)
    assert torch.equal(inputs[4], outputs[4])


@pytest.mark.parametrize(
    ("votes", "expected"),
    [((0.9, 0.9, 0.9), 0.9), ((0.9, 0.6, 0.3), 0.81), ((0.5, 0.05, 0.05), 0.2)],
)
def test_an_ensemble_keeps_peaks_high_and_leaves_faint_rims_alone(votes, expected):
    members = [network("default") for _ in votes]
    for member, vote in zip(members, votes, strict=True):
        member.lesion_decoder.classify.weight.data.zero_()
        chances = torch.tensor([(1 - vote) / 2] * 2 + [vote / 4] * 4)
        member.lesion_decoder.classify.bias.data = chances.log()
    slices = torch.rand(1, members[0].architecture.input_channels, 16, 16)
    classes = Ensemble(members)(slices, torch.tensor(astuple(FIRST_LIFT)))[0, -6:, 0, 0].detach()
    assert (classes[2:].sum(), classes.sum()) == pytest.approx((expected, 1), abs=1e-4)


def test_the_loss_is_the_papers_equation():
    logits = torch.tensor([[0.8, 0.4, 0.5], [0.2, 0.6, 0.5]]).log().reshape(1, 2, 1, 3)
    loss = weighted_dice_cross_entropy(
        logits, torch.tensor([[[0, 1, -1]]]), torch.tensor([0.002, 0.14])
    )
    dice = 2 * (0.002 * 0.8 + 0.14 * 0.6) / (0.002 * (1 + 1.2) + 0.14 * (1 + 0.8))
    entropy = -(0.002 * math.log(0.8) + 0.14 * math.log(0.6)) / 2
    assert loss.item() == pytest.approx(1 - dice + entropy, abs=1e-4)


def batch(channels, lesion=0.0, weight=1.0):
    torch.manual_seed(1)
    ones = torch.ones(2, 32, 32)
    grade = torch.full((2, 32, 32), -1, dtype=torch.int8)
    inputs = torch.rand(2, channels, 32, 32)
    return Batch(
        inputs,
        ones,
        0 * ones,
        torch.ones(2, 1, 1),
        lesion * ones,
        weight * ones,
        grade,
        lesion * ones == 0,
    )


def test_the_warm_up_trains_the_gland_decoder_alone():
    net, slices = network("paper"), batch(2)
    paper_loss(net(slices.inputs)._replace(lesion=None), slices).backward()
    assert net.gland_decoder.classify.weight.grad.any()
    assert net.lesion_decoder.classify.weight.grad is None


def test_unknown_tissue_is_not_learned_as_benign():
    net = network("default")
    channels = net.architecture.input_channels
    logits = net(batch(channels).inputs)
    assert logits.gland.shape[1] == 3
    unknown = [default_loss(logits, batch(channels, lesion, 0.0)).item() for lesion in (0.0, 1.0)]
    known = [default_loss(logits, batch(channels, lesion, 1.0)).item() for lesion in (0.0, 1.0)]
    assert unknown[0] == unknown[1]
    assert known[0] != known[1]


@pytest.mark.parametrize("preset", ["unet", "attention-unet"])
def test_a_baseline_takes_its_gland_from_its_one_decoder(preset):
    probabilities = network(preset).probabilities(torch.rand(1, 2, 32, 32))
    assert probabilities.shape[1] == 2 + 6
    assert torch.allclose(probabilities[:, 1], probabilities[:, 3:].sum(dim=1), atol=1e-5)


def test_the_thesiss_loss_is_dice_plus_one_and_a_half_cross_entropies():
    logit = torch.full((2, 32, 32), 0.8).logit()
    expected = 1 - 2 * 0.8 / (0.8 + 1) - 1.5 * math.log(0.8)
    assert thesis_loss(Logits(logit, logit), batch(2, 1.0)).item() == pytest.approx(
        2 * expected, abs=1e-4
    )
    assert thesis_loss(Logits(logit, logit), batch(2, weight=0.0)).item() == pytest.approx(
        expected, abs=1e-4
    )
