"""What one step of training is given."""

from typing import NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    """Network inputs, and the labels of `Scan` shaped (slice, row, column).

    For a volumetric network, an axis of volumes comes first.
    """

    inputs: Tensor
    gland: Tensor
    peripheral: Tensor
    zones_known: Tensor
    lesion: Tensor
    lesion_weight: Tensor
    grade: Tensor
    benign: Tensor
    """Well away from every lesion."""

    def to(self, device: torch.device) -> "Batch":
        """Move the batch to a device."""
        return Batch(*(part.to(device) for part in self))
