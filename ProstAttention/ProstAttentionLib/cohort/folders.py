"""Cohorts that are a folder of exam folders, or of DICOM studies."""

from pathlib import Path

from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.reading.image_files import image_suffix


def folder_member(folder: Path) -> Member:
    """Describe one exam's folder. Without a `t2w` in it, it is taken for a DICOM study."""
    parts = {}
    for path in sorted(folder.iterdir()):
        suffix = image_suffix(path)
        if suffix or path.is_dir():
            parts[path.name.lower().removesuffix(suffix or "")] = path
    t2w = parts.get("t2w") or parts.get("t2")
    return Member(
        id=folder.name,
        patient=folder.name,
        t2w=t2w or folder,
        adc=parts.get("adc") if t2w else None,
        gland=parts.get("gland"),
        zones=parts.get("zones"),
        lesions=parts.get("lesions"),
    )


def folder_members(root: Path) -> list[Member]:
    """Describe every visible folder in `root`."""
    folders = (path for path in sorted(root.iterdir()) if path.is_dir())
    return [folder_member(folder) for folder in folders if not folder.name.startswith((".", "__"))]
