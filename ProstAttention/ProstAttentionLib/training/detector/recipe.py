"""How one network is trained: its input, its data, its loss and its schedule."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from torch import Tensor

from ProstAttentionLib.model.folder import CandidateRule
from ProstAttentionLib.model.network.segmenter import Logits
from ProstAttentionLib.model.network.stage import Stage
from ProstAttentionLib.training.detector.batch import Batch
from ProstAttentionLib.training.detector.schedules import Schedule

VOLUME_SLICES = 24
"""The depth of each sample for a network that takes whole volumes."""

Loss = Callable[[Logits, Batch], Tensor]


class Augmentation(StrEnum):
    """How far an exam is varied each time that it is drawn."""

    NONE = "none"
    ELASTIC = "elastic"
    """Deformation, contrast and noise."""
    FULL = "full"
    """Also other scanners, coils, artefacts and surroundings."""


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a network, beside its exams and its seed."""

    stage: Stage
    loss: Loss
    schedule: Schedule
    augmentation: Augmentation
    candidates: CandidateRule
    """How the probabilities that this loss teaches become candidates."""
    patch_px: int
    batch_slices: int
    learning_rate: float
    weight_decay: float
    epochs: int
    simulate_lesions: bool
    gland_only_epochs: int = 0
    """The loss sees no lesion output for this long."""
    windows_px: tuple[int, ...] = ()
    """Each batch is cut down to one of these sizes, which is cheaper and varies the borders."""
    lesion_logit: float | None = None
    """Where a new network's lesion output starts, since nearly every voxel is benign."""

    @property
    def makes_new_exams(self) -> bool:
        """Whether its augmentation can also use phantoms and exams without an ADC."""
        return self.augmentation is Augmentation.FULL
