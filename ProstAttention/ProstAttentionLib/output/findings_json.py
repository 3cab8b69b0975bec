"""The text of `result.json`, which a saved Slicer scene also carries."""

import json
from typing import Any

from ProstAttentionLib.files.records import from_versioned_json
from ProstAttentionLib.results.result import Findings
from ProstAttentionLib.results.wording import RESEARCH_USE, grade_status, warnings

FORMAT_VERSION = 2


def findings_to_json(findings: Findings, indent: int | None = None) -> str:
    """Serialise findings, with the derived values that a program would otherwise work out."""
    point = findings.operating_point
    stored = vars(findings) | {
        "lesions": [vars(one) | {"shown": findings.is_shown(one)} for one in findings.lesions],
        "operating_point": vars(point)
        | {"accuracy": findings.calibration.describe(point.threshold)},
    }
    data = {
        "format_version": FORMAT_VERSION,
        "notice": f"{RESEARCH_USE}. Each Gleason group is an {grade_status(findings)}.",
        "warnings": warnings(findings),
        "psa_density": findings.psa_density,
        **stored,
    }
    return json.dumps(data, indent=indent, allow_nan=False, default=vars)


def findings_from_json(text: str | bytes) -> Findings:
    """Read findings back. Derived values are worked out afresh."""
    return from_versioned_json(
        Findings,
        text,
        FORMAT_VERSION,
        if_damaged="The stored result is damaged; analyse the exam again.",
        if_newer="The result was saved by a newer ProstAttention; update to open it.",
        migrate=_from_format_1,
    )


def _from_format_1(data: dict[str, Any]) -> None:
    """Format 1 had one score, the network's own, which only a drawn lesion lacked."""
    if data["format_version"] == 1:
        for lesion in data["lesions"]:
            lesion["network_score"] = lesion["score"]
