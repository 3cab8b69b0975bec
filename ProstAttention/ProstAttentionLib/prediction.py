"""Finds the gland in the whole image, then runs the network on a crop around it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ProstAttentionLib.alignment import aligned
from ProstAttentionLib.errors import NoProstateError
from ProstAttentionLib.exam import NO_SHIFT, Exam
from ProstAttentionLib.geometry import Grid
from ProstAttentionLib.model import Model
from ProstAttentionLib.network.architecture import FIRST_GRADE_CLASS, LESION_DECODER_CLASSES
from ProstAttentionLib.network.backends import open_network
from ProstAttentionLib.network.inputs import GlandSummary, Mask, Volume, network_input
from ProstAttentionLib.plausibility import check_adc_of_gland
from ProstAttentionLib.preprocessing import Crop, crop, gland_grid, whole_grid
from ProstAttentionLib.regions import largest_component

_SMALLEST_LOCATED_ML = 3.0
_SMALLEST_GLAND_ML = 6.0
_LEAST_AGREEMENT = 0.5
_LEAST_CONFIDENCE = 0.77


@dataclass(frozen=True)
class Prediction:
    """The network's probabilities, each (slice, row, column) on the grid that it worked on."""

    grid: Grid
    gland: Volume
    peripheral: Volume | None
    classes: Volume
    """The lesion decoder's six classes, along a first axis."""
    device: str
    adc_shift_mm: tuple[float, ...] = NO_SHIFT

    @property
    def grades(self) -> Volume:
        """The four Gleason groups, along a first axis."""
        return self.classes[FIRST_GRADE_CLASS:]

    def grades_at(self, points_mm: ArrayLike) -> Volume:
        """Return the four groups' probabilities at points in patient space, as (group, point)."""
        indices = np.round(self.grid.to_index(points_mm)).astype(int)
        x, y, z = np.clip(indices, 0, np.array(self.grid.size) - 1).T
        return self.grades[:, z, y, x]


def predict(exam: Exam, model: Model, backend: str, device: str) -> Prediction:
    """Run the model, or raise an error if the images do not show a prostate on T2w and ADC."""
    prediction, images, outline = _run(exam, model, backend, device)
    check_adc_of_gland(images, outline)
    return prediction


def t2w_shows_prostate(exam: Exam, model: Model, backend: str, device: str) -> bool:
    """Tell whether the model finds a gland when the ADC is blanked."""
    try:
        _run(replace(exam, adc=exam.adc * 0), model, backend, device)
    except NoProstateError:
        return False
    return True


def _run(exam: Exam, model: Model, backend: str, device: str) -> tuple[Prediction, Crop, Mask]:
    stage = model.manifest.network
    network = open_network(model, "network", backend, device)
    located = _locate(exam, model, backend, device)
    if located is None:
        grid, rough = whole_grid(exam, stage), None
    else:
        coarse, weights = located
        grid = gland_grid(exam, stage, coarse.points_of(weights > 0.5))
        rough = grid.values(coarse.image(weights)) > 0.5
    images = crop(exam, grid)
    summary = None
    if rough is not None:
        if stage.aligns_adc:
            exam, images = aligned(exam, images, rough)
        summary = GlandSummary.of(images.t2w, images.adc, rough, grid.spacing_mm[::-1])
    probabilities = network(network_input(stage, images.t2w, images.adc, summary))

    gland = 1 - probabilities[0]
    outline = largest_component(gland > 0.5)
    if outline.sum() * grid.voxel_ml < _SMALLEST_GLAND_ML or not _is_credible(
        gland, outline, rough
    ):
        raise _no_prostate()
    peripheral = probabilities[1] if stage.architecture.zones else None
    classes = probabilities[-LESION_DECODER_CLASSES:]
    prediction = Prediction(grid, gland, peripheral, classes, network.device, exam.adc_shift_mm)
    return prediction, images, outline


def _locate(exam: Exam, model: Model, backend: str, device: str) -> tuple[Grid, Volume] | None:
    """Return a rough gland probability over the whole image, or None without a locator."""
    stage = model.manifest.locator
    if stage is None:
        return None
    images = crop(exam, whole_grid(exam, stage))
    locator = open_network(model, "locator", backend, device)
    gland = 1 - locator(network_input(stage, images.t2w, images.adc, None))[0]
    outline = largest_component(gland > 0.5)
    if outline.sum() * images.grid.voxel_ml < _SMALLEST_LOCATED_ML:
        raise _no_prostate()
    return images.grid, np.where(outline | (gland <= 0.5), gland, np.float32(0))


def _is_credible(gland: Volume, outline: Mask, rough: Mask | None) -> bool:
    """Two networks rarely imagine the same gland, and with confidence, where there is none."""
    if rough is None:
        return True
    agreement = 2 * (outline & rough).sum() / (outline.sum() + rough.sum())
    return bool(agreement >= _LEAST_AGREEMENT and gland[outline].mean() >= _LEAST_CONFIDENCE)


def _no_prostate() -> NoProstateError:
    return NoProstateError(
        "No prostate was found in these images, so nothing was assessed; "
        "give the axial T2w and the ADC of a prostate MRI."
    )
