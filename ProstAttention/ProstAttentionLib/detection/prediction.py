"""The probabilities that detection starts from, and the interface of whatever gives them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.imaging.exam import Exam
from ProstAttentionLib.imaging.geometry import Grid
from ProstAttentionLib.model.network import Device
from ProstAttentionLib.model.network.architecture import FIRST_GRADE_CLASS


@dataclass(frozen=True)
class Prediction:
    """Probabilities, each (slice, row, column) on any grid with the T2w's axes."""

    grid: Grid
    gland: Volume
    peripheral: Volume | None
    classes: Volume
    """The lesion decoder's six classes, along a first axis."""
    device: Device

    @property
    def grades(self) -> Volume:
        """The four Gleason groups, along a first axis."""
        return self.classes[FIRST_GRADE_CLASS:]

    def grades_at(self, points_mm: ArrayLike) -> Volume:
        """Return the four groups' probabilities at points in patient space, as (group, point)."""
        indices = np.round(self.grid.to_index(points_mm)).astype(int)
        x, y, z = np.clip(indices, 0, np.array(self.grid.size) - 1).T
        return self.grades[:, z, y, x]


class Predictor(Protocol):
    """A source of probabilities: our networks, or another model's maps."""

    def predict(self, exam: Exam) -> tuple[Exam, Prediction]:
        """Return the exam as it was used, with any alignment and notes, and its probabilities.

        Raises `InputError` for images that cannot give a trustworthy result.
        """
        ...
