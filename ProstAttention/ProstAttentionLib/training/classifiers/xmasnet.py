"""Fits XmasNet with the thesis's optimiser, as an ensemble of inner folds."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ProstAttentionLib.characterisation.second_opinion.crops import CROP_PX, crops
from ProstAttentionLib.characterisation.second_opinion.cutout import Cutout
from ProstAttentionLib.evaluation.classifiers.stress import SIDES, cropped, shifted
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.classifier import Numbers, Question, Scale, View
from ProstAttentionLib.model.network.xmasnet import MirroredMean, XmasNet
from ProstAttentionLib.training.classifiers.learner import INNER_FOLDS, Fitted, Sample
from ProstAttentionLib.training.model_writer import to_onnx

_BATCH = 8
_WEIGHT_DECAY = 1e-4
_RATES = {Question.SIGNIFICANCE: 7e-4, Question.GLEASON: 7e-4, Question.PIRADS: 5e-5}
_AVERAGING = 0.98
"""Each step moves the kept weights a little, since batches of 8 make the last ones erratic."""
_MOST_COPIES, _COPIES_IN_MEMORY = 24, 8000


class XmasNetLearner:
    """Each inner fold trains one member, and together they choose when to stop."""

    def __init__(
        self, cutouts: Sequence[Cutout], view: View, question: Question, width: int, epochs: int
    ) -> None:
        self._view, self._question, self._width, self._epochs = view, question, width, epochs
        self._plain, rng = self.inputs(cutouts), np.random.default_rng(0)
        count = int(np.clip(_COPIES_IN_MEMORY // len(cutouts), 4, _MOST_COPIES))
        copies = [
            self.inputs([_varied(one, view.scale, rng) for one in cutouts]) for _ in range(count)
        ]
        self._copies = torch.from_numpy(np.stack(copies))

    def inputs(self, cutouts: Sequence[Cutout]) -> Volume:
        """Return each cutout's crops."""
        return np.stack([crops(cutout, self._view) for cutout in cutouts])

    def fit(self, sample: Sample, seed: int) -> Fitted:
        """Train the members side by side, and keep them at their best epoch."""
        torch.manual_seed(seed)
        splits, classes = sample.splits(INNER_FOLDS, seed), len(self._question.classes)
        members = [
            XmasNet(len(self._view.fields_mm), classes, self._width, CROP_PX) for _ in splits
        ]
        averages, rate = deepcopy(members), _RATES[self._question]
        optimisers = [
            torch.optim.Adam(one.parameters(), rate, weight_decay=_WEIGHT_DECAY, fused=True)
            for one in members
        ]
        history: list[float] = []
        for _ in range(self._epochs):
            held_out = np.zeros((len(sample.rows), classes))
            for member, average, optimiser, held in zip(
                members, averages, optimisers, splits, strict=True
            ):
                self._run_epoch(member, average, optimiser, sample[~held])
                held_out[held] = _logits(MirroredMean([average]), self._plain[sample.rows[held]])
            loss = float(_loss(torch.from_numpy(held_out), sample))
            if not history or loss < min(history):
                kept, kept_logits = MirroredMean(deepcopy(averages)).eval(), held_out
            history.append(loss)
        onnx = partial(to_onnx, kept, (1, *self._plain.shape[1:]), "logits")
        return Fitted(partial(_logits, kept), kept_logits, onnx=onnx)

    def _run_epoch(
        self, member: XmasNet, average: XmasNet, optimiser: torch.optim.Optimizer, sample: Sample
    ) -> None:
        count = len(sample.rows)
        seen = self._copies[torch.randint(len(self._copies), (count,)), sample.rows]
        seen = torch.where(torch.rand(count, 1, 1, 1) < 0.5, seen, seen.flip(3))
        truth, weights = torch.from_numpy(sample.truth), torch.from_numpy(sample.weights).float()
        kept, current = (
            [one for one in network.state_dict().values() if one.is_floating_point()]
            for network in (average, member)
        )
        for batch in torch.randperm(count).split(_BATCH):
            losses = functional.cross_entropy(member(seen[batch]), truth[batch], reduction="none")
            optimiser.zero_grad()
            ((losses * weights[batch]).sum() / _BATCH).backward()
            optimiser.step()
            for slow, fast in zip(kept, current, strict=True):
                slow.lerp_(fast, 1 - _AVERAGING)


def _loss(logits: Tensor, sample: Sample) -> Tensor:
    losses = functional.cross_entropy(logits, torch.from_numpy(sample.truth), reduction="none")
    return (losses * torch.from_numpy(sample.weights)).mean()


@torch.no_grad()
def _logits(network: nn.Module, inputs: Volume) -> Numbers:
    network.eval()
    return (
        torch.cat([network(part) for part in torch.from_numpy(inputs).split(64)]).double().numpy()
    )


def _varied(cutout: Cutout, scale: Scale, rng: np.random.Generator) -> Cutout:
    """Misplace the centre, add noise, and sometimes cut the field of view."""
    moved = shifted(cutout, {name: tuple(rng.uniform(-2, 2, 2)) for name in cutout.images})
    varied = replace(moved, images={name: _noisy(one, rng) for name, one in moved.images.items()})
    if scale is not Scale.VOLUME_RANKS and rng.random() < 0.2:
        return cropped(varied, int(rng.choice(SIDES)), scale, rng.uniform(8, 16))
    return varied


def _noisy(image: Volume, rng: np.random.Generator) -> Volume:
    noise = rng.uniform(0, 0.1) * image.std() * rng.standard_normal(image.shape, np.float32)
    return np.maximum(image + noise * (image > image.min()), image.min()).astype(np.float32)
