"""XmasNet (Liu et al., 2017), in the form that the MP-MRI thesis uses on lesion crops."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class XmasNet(nn.Sequential):
    """Two pairs of convolutions and three dense layers. The thesis has a `width` of 32."""

    def __init__(self, channels: int, classes: int, width: int, crop_px: int) -> None:
        super().__init__(
            *_pair(channels, width),
            *_pair(width, 2 * width),
            nn.Flatten(),
            nn.Linear(2 * width * (crop_px // 4) ** 2, 32 * width),
            nn.ReLU(),
            nn.Linear(32 * width, 8 * width),
            nn.ReLU(),
            nn.Linear(8 * width, 1 if classes == 2 else classes),
        )
        self.classes = classes

    def forward(self, crops: Tensor) -> Tensor:
        """Return a logit for each class. Beside a zero, a single output acts as a sigmoid."""
        logits: Tensor = super().forward(crops)  # type: ignore[no-untyped-call]
        return logits if self.classes > 2 else torch.cat([0 * logits, logits], dim=1)


class MirroredMean(nn.Module):
    """The mean logits of several networks, on a crop and on its mirror image."""

    def __init__(self, members: Sequence[XmasNet]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, crops: Tensor) -> Tensor:
        """Return the mean logits."""
        each = [member(seen) for member in self.members for seen in (crops, crops.flip(3))]
        return torch.stack(each).mean(dim=0)


def _pair(channels_in: int, width: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for channels in (channels_in, width):
        layers += [nn.Conv2d(channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]
    return [*layers, nn.MaxPool2d(2)]
