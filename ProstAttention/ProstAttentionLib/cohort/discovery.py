"""Recognises which form a cohort has."""

from pathlib import Path

from ProstAttentionLib.cohort.folders import folder_members
from ProstAttentionLib.cohort.manifest import manifest_members, with_table_facts
from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.cohort.picai import picai_members
from ProstAttentionLib.errors import InputError


def read_cohort(path: Path) -> list[Member]:
    """List a cohort's exams, or refuse it if a row of its table is faulty."""
    members = list_members(path)
    if problem := next((member.problem for member in members if member.problem), None):
        raise InputError(problem)
    return members


def list_members(path: Path) -> list[Member]:
    """List the exams of a CSV manifest, a PI-CAI download, or a folder of exams or studies."""
    path = path.expanduser().absolute()
    if not path.exists():
        raise InputError("The cohort path does not exist; check its spelling.")
    if path.is_file():
        members = manifest_members(path)
    elif not (members := picai_members(path)):
        members = folder_members(path)
        for table in (path / "exams.csv", path.parent / f"{path.name}.csv"):
            if table.is_file():
                members = with_table_facts(members, table)
                break
    if not members:
        raise InputError(
            "The cohort holds no exams; give a folder of exam folders or DICOM studies, "
            "a PI-CAI download, or a CSV manifest."
        )
    return members
