"""Named recipes: a network, its preprocessing, its loss and its schedule."""

from dataclasses import dataclass, replace
from enum import StrEnum

from ProstAttentionLib.model.network.architecture import Architecture, Design
from ProstAttentionLib.model.network.stage import Scaling, Stage

VOLUME_SLICES = 24
"""The depth of each sample for a network that takes whole volumes."""


class Method(StrEnum):
    """Whose loss, schedule and augmentation a recipe follows."""

    OURS = "ours"
    PAPER = "paper"
    THESIS = "thesis"


@dataclass(frozen=True)
class Recipe:
    """How one network is trained."""

    stage: Stage
    patch_px: int
    batch_slices: int
    learning_rate: float
    weight_decay: float
    epochs: int
    method: Method
    simulate_lesions: bool
    gland_only_epochs: int = 0
    windows_px: tuple[int, ...] = ()
    """Each batch is cut down to one of these sizes, which is cheaper and varies the borders."""


@dataclass(frozen=True)
class Preset:
    """The network that finds lesions, and the small one that first finds the gland, if any."""

    network: Recipe
    locator: Recipe | None = None


def _paper(design: Design, learning_rate: float = 1e-3, weight_decay: float = 1e-4) -> Preset:
    architecture = Architecture(design, widths=(32, 64, 128, 256, 512))
    has_gland_decoder = design in (Design.GLAND_ATTENTION, Design.PERIPHERAL_ATTENTION)
    if design is Design.PERIPHERAL_ATTENTION:
        architecture = replace(architecture, zones=True)
    return Preset(
        Recipe(
            Stage(architecture, Scaling.RANGE, pixel_mm=1.0, slice_mm=3.0, central_crop_px=96),
            patch_px=96,
            batch_slices=32,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            epochs=200,
            method=Method.PAPER,
            simulate_lesions=False,
            gland_only_epochs=20 if has_gland_decoder else 0,
        )
    )


def _thesis(design: Design, widths: tuple[int, ...], learning_rate: float) -> Preset:
    architecture = Architecture(design, widths)
    return Preset(
        Recipe(
            Stage(architecture, Scaling.RANGE, pixel_mm=1.0, slice_mm=3.0, central_crop_px=96),
            patch_px=96,
            batch_slices=2 * VOLUME_SLICES,
            learning_rate=learning_rate,
            weight_decay=1e-4,
            epochs=250,
            method=Method.THESIS,
            simulate_lesions=False,
        )
    )


_NETWORK = Architecture(
    Design.GLAND_ATTENTION,
    (16, 24, 40, 64, 96),
    context_slices=2,
    zones=True,
    light_decoders=True,
    position_channels=True,
)
_LOCATOR = Architecture(Design.GLAND_ONLY, (8, 16, 32, 48), context_slices=2, light_decoders=True)
_DEFAULT = Recipe(
    Stage(_NETWORK, Scaling.GLAND, pixel_mm=1.0, aligns_adc=True, least_adc_level=1000.0),
    patch_px=80,
    windows_px=(64, 64, 64, 64, 80),
    batch_slices=12,
    learning_rate=4e-3,
    weight_decay=0.05,
    epochs=300,
    method=Method.OURS,
    simulate_lesions=True,
)

PRESETS = {
    "default": Preset(
        _DEFAULT,
        locator=replace(
            _DEFAULT,
            stage=Stage(_LOCATOR, Scaling.LOCAL, pixel_mm=3.0),
            patch_px=48,
            windows_px=(24, 32, 48, 48, 48),
            batch_slices=24,
            learning_rate=6e-3,
            epochs=210,
        ),
    ),
    "paper": _paper(Design.GLAND_ATTENTION),
    "paper-pz": _paper(Design.PERIPHERAL_ATTENTION),
    "unet": _paper(Design.UNET),
    "attention-unet": _paper(Design.ATTENTION_UNET, learning_rate=1.82e-2, weight_decay=1.95e-5),
    "unet-3d": _thesis(Design.UNET_3D, (8, 16, 32, 64), learning_rate=5e-4),
    "resnet-3d": _thesis(Design.RESNET_3D, (4, 8, 16, 32), learning_rate=2e-4),
}
