"""The shape of a network, as plain data that a model folder can carry."""

from dataclasses import dataclass
from enum import StrEnum

LESION_DECODER_CLASSES = 6
"""Background, prostate, then the four Gleason groups."""

FIRST_GRADE_CLASS = 2


class Design(StrEnum):
    """Which decoders a network has, and what steers the lesion decoder."""

    GLAND_ATTENTION = "gland-attention"
    PERIPHERAL_ATTENTION = "peripheral-attention"
    UNET = "unet"
    ATTENTION_UNET = "attention-unet"
    GLAND_ONLY = "gland-only"


@dataclass(frozen=True)
class Architecture:
    """Everything needed to build a `ProstAttentionNet` before loading its weights."""

    design: Design
    widths: tuple[int, ...]
    context_slices: int = 0
    """Neighbouring slices on each side that join the input as channels."""
    zones: bool = False
    """Whether the gland decoder separates the peripheral and transition zones."""
    light_decoders: bool = False
    """Add skip connections and convolve once, where the paper concatenates and convolves twice."""
    position_channels: bool = False
    """Whether the input says where each pixel lies in the roughly located gland."""

    @property
    def input_channels(self) -> int:
        """T2w and ADC, each with its neighbouring slices, then any position channels."""
        return 2 * (2 * self.context_slices + 1) + 2 * self.position_channels

    @property
    def stride(self) -> int:
        """The number that an input's height and width must be a multiple of."""
        return 1 << (len(self.widths) - 1)
