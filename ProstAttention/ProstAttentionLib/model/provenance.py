"""Where a model came from, and the form of a figure that was measured for it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A measured figure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Provenance:
    """Where a model's weights came from."""

    data: str
    licence: str
    recipe: str
    trained_on: tuple[str, ...]
    """The fingerprint of every exam or patch that the weights have seen."""
