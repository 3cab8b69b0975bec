"""What a result was made from and what was written, by which a batch knows what to redo."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from ProstAttentionLib.cohort.member import Member
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.limits import files_under
from ProstAttentionLib.records import from_versioned_json

RECEIPT_NAME = ".batch-receipt.json"
FORMAT_VERSION = 1

_DETACHED_HEADERS = (".mhd", ".nhdr")


@dataclass(frozen=True)
class Receipt:
    """Digests only, so that it reveals nothing of the patient."""

    images: str
    settings: str
    files: dict[str, str]
    name_patient: bool = True
    reviewed: bool = False
    """Whether a reader saved it."""

    def write(self, folder: Path) -> None:
        """Put the receipt into a folder."""
        data = {"format_version": FORMAT_VERSION, **asdict(self)}
        (folder / RECEIPT_NAME).write_text(json.dumps(data), "utf-8")

    def missing(self, folder: Path) -> list[str]:
        """Name the files that are gone or, as after a power cut, empty."""
        return [name for name in self.files if not _has_content(folder / name)]

    def edited(self, folder: Path) -> list[str]:
        """Name the files that something else has changed."""
        present = (name for name in self.files if _has_content(folder / name))
        return [name for name in present if file_digest(folder / name) != self.files[name]]


def read_receipt(folder: Path) -> Receipt | None:
    """Return a folder's receipt, if it has one."""
    if not _has_content(folder / RECEIPT_NAME):
        return None
    return from_versioned_json(
        Receipt,
        (folder / RECEIPT_NAME).read_bytes(),
        FORMAT_VERSION,
        if_damaged="The batch's record in this folder is damaged; delete the folder to redo it.",
        if_newer="This folder was written by a newer ProstAttention; update to continue it.",
    )


def file_digest(path: Path) -> str:
    """Identify a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def folder_digests(folder: Path) -> dict[str, str]:
    """Identify each file in a folder."""
    return {path.name: file_digest(path) for path in sorted(folder.iterdir())}


def images_digest(member: Member) -> str:
    """Identify an exam's images by their content, wherever they have been copied to."""
    digests = [file_digest(path) for path in _image_files(member)]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


def _image_files(member: Member) -> Iterator[Path]:
    for path in filter(None, (member.t2w, member.adc)):
        if not path.exists():
            raise InputError("An image of this exam does not exist; check its path.")
        if path.suffix.lower() in _DETACHED_HEADERS:
            yield from sorted(
                one for one in path.parent.iterdir() if one.name.startswith(f"{path.stem}.")
            )
        else:
            yield from files_under(path)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
