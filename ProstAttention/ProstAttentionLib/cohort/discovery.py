"""Recognises which form a cohort has."""

from pathlib import Path

from ProstAttentionLib.cohort.case import Member
from ProstAttentionLib.cohort.folders import folder_members, is_zip
from ProstAttentionLib.cohort.manifest import manifest_members, with_table_facts
from ProstAttentionLib.cohort.nnunet import DESCRIPTION_NAME, dataset_folder, nnunet_members
from ProstAttentionLib.cohort.picai import picai_members
from ProstAttentionLib.errors import InputError


def read_cohort(path: Path) -> list[Member]:
    """List a cohort's exams, or refuse it if a row of its table is faulty."""
    members = list_members(path)
    if problem := next((member.problem for member in members if member.row_is_faulty), None):
        raise InputError(problem)
    return members


def list_members(path: Path) -> list[Member]:
    """List the exams of a CSV manifest, a PI-CAI download, a dataset, or a folder of exams."""
    path = path.expanduser().absolute()
    if not path.exists():
        raise InputError("The cohort path does not exist; check its spelling.")
    if is_zip(path):
        raise InputError("The cohort is one zip; unpack it, or give a folder of zipped studies.")
    if path.name == DESCRIPTION_NAME:
        path = path.parent
    if path.is_file():
        members = manifest_members(path)
    elif not (members := picai_members(path)):
        members = nnunet_members(path) or folder_members(path)
        if members and (table := _table_of(path) or _table_of(dataset_folder(path))):
            members = with_table_facts(members, table)
    if not members:
        raise InputError(
            "The cohort holds no exams; give a folder of exam folders or DICOM studies, "
            "an nnU-Net or Decathlon dataset, a PI-CAI download, or a CSV manifest."
        )
    return members


def _table_of(folder: Path) -> Path | None:
    inside = (path for path in sorted(folder.iterdir()) if path.name.lower() == "exams.csv")
    tables = (*inside, folder.parent / f"{folder.name}.csv")
    return next((table for table in tables if table.is_file()), None)
