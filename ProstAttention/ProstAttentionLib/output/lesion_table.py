"""The reported lesions' measurements as a spreadsheet."""

from pathlib import Path

from ProstAttentionLib.characterisation.radiomics.features import FEATURES
from ProstAttentionLib.files.spreadsheet import Cells, spreadsheet
from ProstAttentionLib.model.classifier import Family, Question
from ProstAttentionLib.results.result import Findings, Lesion
from ProstAttentionLib.results.wording import RESEARCH_USE, grade_text

_MEASUREMENTS = (
    "side",
    "level",
    "zone",
    "sector",
    "diameter_mm",
    "volume_ml",
    "adc_mean",
    "adc_10th_percentile",
    "image_number",
)
_REVIEW = ("verdict", "pirads", "biopsy_isup", "note")
_OPINIONS = (
    *(f"{family}_{Question.SIGNIFICANCE}" for family in Family),
    f"{Family.XMASNET}_{Question.GLEASON}",
    "unvalidated_opinions",
)
LESION_COLUMNS = (
    "id",
    "score",
    "grade",
    *_MEASUREMENTS,
    *_REVIEW,
    RESEARCH_USE,
    *_OPINIONS,
    *FEATURES,
)


def write_lesion_table(findings: Findings, path: Path) -> None:
    """Write one row for each reported lesion."""
    with spreadsheet(path, LESION_COLUMNS) as add_row:
        for lesion in findings.reported:
            add_row(lesion_row(lesion, findings))


def lesion_row(lesion: Lesion, findings: Findings) -> Cells:
    """Return a lesion's `LESION_COLUMNS`."""
    opinions = {f"{one.family}_{one.question}": one for one in lesion.second_opinions}
    return {
        "id": lesion.id,
        "score": lesion.score,
        "grade": grade_text(lesion, findings),
        **{name: getattr(lesion, name) for name in _MEASUREMENTS},
        **{name: getattr(lesion.review, name) for name in _REVIEW},
        RESEARCH_USE: "yes",
        **{name: one.probabilities.get("significant", one.call) for name, one in opinions.items()},
        "unvalidated_opinions": " ".join(
            name for name, one in opinions.items() if not one.validated
        ),
        **(lesion.radiomics or {}),
    }
