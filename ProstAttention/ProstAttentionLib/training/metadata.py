"""What a finished model says about itself. None of it changes the weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelMetadata:
    """The names and terms that the user gave."""

    name: str
    cohort: str
    licence: str
    guided_development: bool = False
