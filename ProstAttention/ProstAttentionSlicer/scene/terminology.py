"""Teaches Slicer the codes for the prostate's zones and for a lesion, which it lacks."""

from pathlib import Path

import slicer

TERMINOLOGY_FILE = Path(__file__).parents[2] / "Resources/Terminology/ProstAttention.term.json"


def load_terminology() -> None:
    """Load the terminology that the segments' codes refer to."""
    slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(TERMINOLOGY_FILE))
