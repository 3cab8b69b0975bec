"""The building blocks of a U-Net."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def softmax(logits: Tensor) -> Tensor:
    """Over the channels. ONNX Runtime's own transposes twice, in a sixth of the network's time."""
    odds = (logits.float() - logits.float().amax(dim=1, keepdim=True).detach()).exp()
    return odds / odds.sum(dim=1, keepdim=True)


def convolutions(channels_in: int, channels_out: int, count: int) -> nn.Sequential:
    """Chain 3x3 convolutions, each with batch normalisation and a leaky ReLU."""
    layers: list[nn.Module] = []
    for channels in [channels_in] + [channels_out] * (count - 1):
        layers += [
            nn.Conv2d(channels, channels_out, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels_out),
            nn.LeakyReLU(inplace=True),
        ]
    return nn.Sequential(*layers)


class Encoder(nn.Module):
    """Blocks of two convolutions, with max pooling between them."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            convolutions(before, after, 2)
            for before, after in zip([channels, *widths], widths, strict=False)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return each block's features, the finest first."""
        features: list[Tensor] = []
        for block in self.blocks:
            features.append(block(functional.max_pool2d(features[-1], 2) if features else images))
        return features


class SkipGate(nn.Module):
    """The additive attention gate of the Attention U-Net."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_skip = nn.Conv2d(width, width // 2, 1, bias=False)
        self.from_below = nn.Conv2d(width, width // 2, 1)
        self.to_weight = nn.Conv2d(width // 2, 1, 1)

    def forward(self, skip: Tensor, below: Tensor) -> Tensor:
        """Weight the skip connection by what the coarser level found relevant."""
        joined = functional.relu(self.from_skip(skip) + self.from_below(below))
        return skip * torch.sigmoid(self.to_weight(joined))


class DecoderBlock(nn.Module):
    """Doubles the resolution and merges the encoder's features of that size."""

    def __init__(self, width_below: int, width: int, *, light: bool, gated: bool) -> None:
        super().__init__()
        self.light = light
        self.enlarge = nn.ConvTranspose2d(width_below, width, 2, stride=2)
        self.gate = SkipGate(width) if gated else None
        self.merge = convolutions(width, width, 1) if light else convolutions(2 * width, width, 2)

    def forward(self, below: Tensor, skip: Tensor) -> Tensor:
        """Return the merged features."""
        enlarged = self._enlarge_for_training(below) if self.training else self.enlarge(below)
        if self.gate is not None:
            skip = self.gate(skip, enlarged)
        merged: Tensor = self.merge(
            enlarged + skip if self.light else torch.cat([enlarged, skip], dim=1)
        )
        return merged

    def _enlarge_for_training(self, below: Tensor) -> Tensor:
        """Do the same sums as `enlarge`, whose gradient is several times slower in bfloat16."""
        count, _, rows, columns = below.shape
        kernel = self.enlarge.weight.permute(2, 3, 1, 0).flatten(0, 2)[..., None, None]
        bias = None if self.enlarge.bias is None else self.enlarge.bias.repeat(4)
        quarters = functional.conv2d(below, kernel, bias).permute(0, 2, 3, 1)
        woven = quarters.reshape(count, rows, columns, 2, -1).transpose(2, 3)
        return woven.reshape(count, 2 * rows, 2 * columns, -1).permute(0, 3, 1, 2)


class Decoder(nn.Module):
    """Climbs from the bottleneck back to full resolution and classifies each pixel."""

    def __init__(
        self, widths: Sequence[int], classes: int, *, light: bool, gated: bool = False
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            DecoderBlock(widths[level + 1], widths[level], light=light, gated=gated)
            for level in reversed(range(len(widths) - 1))
        )
        self.classify = nn.Conv2d(widths[0], classes, 1)

    def forward(self, features: list[Tensor], attention: Tensor | None = None) -> Tensor:
        """Return logits. `attention` multiplies each block's input, but not the last output."""
        pooled: list[Tensor] = []
        if attention is not None:
            for _ in self.blocks:
                attention = functional.max_pool2d(attention, 2)
                pooled.append(attention)
        current = features[-1]
        for block, skip in zip(self.blocks, reversed(features[:-1]), strict=True):
            current = block(current * pooled.pop() if pooled else current, skip)
        logits: Tensor = self.classify(current)
        return logits
