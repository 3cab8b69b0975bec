"""The reported lesions' measurements as a spreadsheet."""

import csv
from pathlib import Path

from ProstAttentionLib.result import Findings
from ProstAttentionLib.wording import RESEARCH_USE, grade_text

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
_REVIEW = ("verdict", "pirads", "biopsy_isup")


def write_lesion_table(findings: Findings, path: Path) -> None:
    """Write one row for each reported lesion."""
    # The byte-order mark makes Excel read the reader's notes as UTF-8.
    with path.open("w", newline="", encoding="utf-8-sig") as stream:
        table = csv.writer(stream)
        table.writerow(["id", "score", "grade", *_MEASUREMENTS, *_REVIEW, "note", RESEARCH_USE])
        for lesion in findings.reported:
            table.writerow(
                [
                    lesion.id,
                    lesion.score,
                    grade_text(lesion, findings),
                    *(getattr(lesion, name) for name in _MEASUREMENTS),
                    *(getattr(lesion.review, name) for name in _REVIEW),
                    _as_text(lesion.review.note),
                    "yes",
                ]
            )


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
