"""A 3D U-Net and a 3D ResNet-18.

They follow the thesis "Deep Learning Based Analysis of Prostate Cancer from MP-MRI", which trains
one network for the gland and another for lesions. Here one network gives both.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ProstAttentionLib.model.network.architecture import GRADE_CLASSES, Architecture, Design
from ProstAttentionLib.model.network.segmenter import Logits, Segmenter


class VolumetricNet(Segmenter):
    """One sigmoid output for the gland and one for lesions, with no grades."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        body = _UNet if architecture.design is Design.UNET_3D else _ResNet
        self.body = body(architecture.input_channels, architecture.widths)
        self.classify = nn.Conv3d(architecture.widths[0], 2, 1)

    def forward(self, volumes: Tensor) -> Logits:
        """Classify the voxels of volumes shaped (batch, slice, channel, height, width)."""
        logits = self.classify(self.body(volumes.transpose(1, 2)))
        return Logits(logits[:, 0], logits[:, 1])

    def probabilities(self, slices: Tensor) -> Tensor:
        """Take the slices as one volume. A lesion's probability is shared among the grades."""
        gland, lesion = (part[0, :, None].float().sigmoid() for part in self(slices[None]))
        benign = [(1 - gland) * (1 - lesion), gland * (1 - lesion)]
        return torch.cat([1 - gland, gland, *benign, *[lesion / GRADE_CLASSES] * GRADE_CLASSES], 1)

    def expect_rare_lesions(self, logit: float) -> None:
        """Start the lesion output from low odds."""
        self.state_dict()["classify.bias"][1] = logit


def _convolution(channels_in: int, channels_out: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(channels_in, channels_out, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm3d(channels_out),
        nn.ReLU(inplace=True),
    )


def _twice(channels_in: int, channels_out: int) -> nn.Sequential:
    return _convolution(channels_in, channels_out) + _convolution(channels_out, channels_out)


class _UNet(nn.Module):
    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        upward = list(pairwise(reversed(widths)))
        self.down = nn.ModuleList(_twice(*pair) for pair in pairwise([channels, *widths]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose3d(*pair, 2, stride=2) for pair in upward)
        self.up = nn.ModuleList(_twice(2 * width, width) for _, width in upward)

    def forward(self, volumes: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for block in self.down:
            levels.append(block(functional.max_pool3d(levels[-1], 2) if levels else volumes))
        current = levels.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            current = block(torch.cat([enlarge(current), levels.pop()], dim=1))
        return current


class _ResidualBlock(nn.Module):
    """Three convolutions of stride 1, with a shortcut from the first's output to the third's."""

    def __init__(self, channels_in: int, channels_out: int) -> None:
        super().__init__()
        self.first = _convolution(channels_in, channels_out)
        self.rest = _twice(channels_out, channels_out)

    def forward(self, features: Tensor) -> Tensor:
        shortcut: Tensor = self.first(features)
        return shortcut + self.rest(shortcut)


class _ResNet(nn.Sequential):
    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__(
            _convolution(channels, widths[0], kernel=7),
            nn.MaxPool3d(2),
            *(_ResidualBlock(*pair) for pair in pairwise([widths[0], *widths])),
            nn.ConvTranspose3d(widths[-1], widths[0], 2, stride=2),
            _convolution(widths[0], widths[0]),
        )
