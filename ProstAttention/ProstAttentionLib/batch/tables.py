"""Writes `exams.csv` and `lesions.csv`, from the result folders and one exam at a time."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from ProstAttentionLib import wording
from ProstAttentionLib.atomic import draft_folder, staged_file
from ProstAttentionLib.batch.receipt import file_digest, folder_digests
from ProstAttentionLib.batch.status import State, Status
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.exports.lesion_table import LESION_COLUMNS, lesion_row
from ProstAttentionLib.records import from_versioned_json
from ProstAttentionLib.result import Findings
from ProstAttentionLib.spreadsheet import Cells, spreadsheet
from ProstAttentionLib.storage.result_folder import read_findings

EXAMS_NAME, LESIONS_NAME = "exams.csv", "lesions.csv"
INDEX_NAME = ".batch.json"
FORMAT_VERSION = 1

_EXAM_COLUMNS = (
    *("id", "status", "message", "folder", "gland_ml", "psa", "psa_density", "candidates"),
    *("lesions", "highest_score", "threshold", "fp_per_patient", "warnings", "model"),
    wording.RESEARCH_USE,
)


@dataclass(frozen=True)
class Index:
    """Marks a batch's output folder, and says for programs what `exams.csv` says for people."""

    exams: tuple[Status, ...] = ()
    tables: tuple[str, ...] = ()
    """Digests of tables that the batch wrote. Any other has been edited."""


def read_index(output: Path) -> Index:
    """Return the index of a batch's folder, or an empty one for a folder that may become one."""
    if (output / INDEX_NAME).is_file():
        return from_versioned_json(
            Index,
            (output / INDEX_NAME).read_bytes(),
            FORMAT_VERSION,
            if_damaged=f"The output folder's {INDEX_NAME} is damaged; delete it and both tables.",
            if_newer="The output folder was written by a newer ProstAttention; update to use it.",
        )
    for name in (EXAMS_NAME, LESIONS_NAME):
        if (output / name).exists():
            raise InputError(
                f"The output folder already holds your own {name}; choose another folder."
            )
    return Index()


def write_index(output: Path, index: Index) -> None:
    """Replace the index alone."""
    with staged_file(output / INDEX_NAME) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(index)}), "utf-8")


def write_tables(output: Path, statuses: Iterable[Status]) -> None:
    """Replace both tables and the index. A table that somebody edited is kept under a new name."""
    earlier, exams, names = read_index(output), tuple(statuses), (EXAMS_NAME, LESIONS_NAME)
    with draft_folder(output) as draft:
        _write_rows(output, exams, draft)
        kept = []
        for path in (output / name for name in names if (output / name).exists()):
            if (digest := file_digest(path)) in earlier.tables:
                kept.append(digest)
            else:
                copies = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
                path.rename(next(copy for copy in copies if not copy.exists()))
        # Both generations are listed, so that a kill between the renames is no edit.
        write_index(output, Index(exams, (*kept, *folder_digests(draft).values())))
        for name in names:
            (draft / name).replace(output / name)


def _write_rows(output: Path, statuses: Iterable[Status], draft: Path) -> None:
    with (
        spreadsheet(draft / EXAMS_NAME, _EXAM_COLUMNS) as add_exam,
        spreadsheet(draft / LESIONS_NAME, ("exam", "shown", *LESION_COLUMNS)) as add_lesion,
    ):
        for status in statuses:
            row = {"id": status.id, "status": status.state, "message": status.message}
            try:
                findings = read_findings(output / status.folder) if status.has_result else None
            except InputError as error:
                findings, row = None, row | {"status": State.FAILED, "message": str(error)}
            if findings is None:
                add_exam(row)
                continue
            add_exam({**row, "folder": status.folder, **_summary(findings)})
            for lesion in findings.lesions:
                shown = "yes" if findings.is_shown(lesion) else "no"
                add_lesion({"exam": status.id, "shown": shown, **lesion_row(lesion, findings)})


def _summary(findings: Findings) -> Cells:
    scores = (lesion.score for lesion in findings.lesions if lesion.score is not None)
    return {
        "gland_ml": findings.gland.volume_ml,
        "psa": findings.psa,
        "psa_density": findings.psa_density and round(findings.psa_density, 4),
        "candidates": len(findings.lesions),
        "lesions": len(findings.reported),
        "highest_score": max(scores, default=None),
        "threshold": round(findings.operating_point.threshold, 6),
        "fp_per_patient": findings.operating_point.fp_per_patient,
        "warnings": " ".join(wording.warnings(findings)),
        "model": f"{findings.model.name} {findings.model.version}",
        wording.RESEARCH_USE: "yes",
    }
