"""Cohorts that a CSV table lists, or adds facts to."""

from dataclasses import replace
from pathlib import Path

from ProstAttentionLib.cohort.folders import folder_member
from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.cohort.tables import Row, read_table
from ProstAttentionLib.errors import InputError

_ALIASES = {
    "exam": "id",
    "exam_id": "id",
    "t2": "t2w",
    "patient_id": "patient",
    "isup": "case_isup",
    "psa_ng_ml": "psa",
}
_LABEL_COLUMNS = ("gland", "zones", "lesions")


def manifest_members(path: Path) -> list[Member]:
    """Describe each exam in a table. A row without paths names a folder by its `id`."""
    members = []
    for row in _rows(path):
        try:
            members.append(_with_facts(_files(row, path), row))
        except InputError as error:
            members.append(Member(row.cells["id"], row.cells["id"], path, problem=str(error)))
    return members


def with_table_facts(members: list[Member], path: Path) -> list[Member]:
    """Add what a table says about exams that were found as folders."""
    rows = {row.cells["id"]: row for row in _rows(path)}
    return [_with_facts(one, rows[one.id]) if one.id in rows else one for one in members]


def _rows(path: Path) -> list[Row]:
    rows = read_table(path, ["id"], _ALIASES)
    seen = set()
    for row in rows:
        if "id" not in row.cells:
            raise row.error("has no id; give each exam one")
        if row.cells["id"] in seen:
            raise row.error("repeats an earlier id; give each exam its own")
        seen.add(row.cells["id"])
    return rows


def _files(row: Row, table: Path) -> Member:
    name = row.cells["id"]
    paths = {
        column: table.parent / Path(row.cells[column].replace("\\", "/")).expanduser()
        for column in ("study", "t2w", "adc", *_LABEL_COLUMNS)
        if column in row.cells
    }
    if missing := [column for column, path in paths.items() if not path.exists()]:
        raise row.error(f"has a {missing[0]} path that does not exist; correct it")
    if images := paths.get("t2w") or paths.get("study"):
        member = Member(name, name, images, paths.get("adc"))
    else:
        folders = (table.with_suffix("") / name, table.parent / name)
        folder = next((folder for folder in folders if folder.is_dir()), None)
        if folder is None:
            raise row.error("has no t2w or study path, and no folder has its id; add one")
        member = replace(folder_member(folder), id=name)
    return replace(member, **{key: paths[key] for key in _LABEL_COLUMNS if key in paths})  # type: ignore[arg-type]


def _with_facts(member: Member, row: Row) -> Member:
    try:
        case_isup = row.grade_group("case_isup")
    except InputError as error:
        return replace(member, problem=str(error))
    return replace(
        member,
        patient=row.cells.get("patient", member.patient),
        case_isup=case_isup,
        gland_by=row.cells.get("gland_by", "").lower() or None,
        psa=row.cells.get("psa"),
    )
