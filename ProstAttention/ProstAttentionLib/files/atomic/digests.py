"""The proof that ProstAttention wrote a file: its digest, in a hidden file beside it."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

PROOF_NAME = ".prostattention.json"
RECEIPT_NAME = ".batch-receipt.json"
"""It lists digests in the same way, and is all the proof that a batch of 0.2.0 has."""

FORMAT_VERSION = 1


def file_digest(path: Path) -> str:
    """Identify a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def folder_digests(folder: Path) -> dict[str, str]:
    """Identify each file in a folder."""
    return {name: file_digest(folder / name) for name in file_names(folder)}


def file_names(folder: Path) -> list[str]:
    """Name a folder's files, and those of its sub-folders as `sub-folder/file`."""
    paths = sorted([*folder.glob("*"), *folder.glob("*/*")])
    return [one.relative_to(folder).as_posix() for one in paths if not one.is_dir()]


def has_content(path: Path) -> bool:
    """Tell whether a file is there and not, as after a power cut, empty."""
    return path.is_file() and path.stat().st_size > 0


def is_intact(path: Path, digests: Mapping[str, str]) -> bool:
    """Tell whether a file is as it was written."""
    digest = digests.get(f"{path.parent.name}/{path.name}") or digests.get(path.name)
    return digest is not None and path.is_file() and file_digest(path) == digest


def read_proof(folder: Path) -> dict[str, str]:
    """Return the digests of what was written into a folder. A damaged list proves nothing."""
    for name in (PROOF_NAME, RECEIPT_NAME):
        with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
            return dict(json.loads((folder / name).read_bytes())["files"])
    return {}


def write_proof(folder: Path, digests: Mapping[str, str]) -> None:
    """Put a list of digests into a folder."""
    data = {"format_version": FORMAT_VERSION, "files": digests}
    (folder / PROOF_NAME).write_text(json.dumps(data, indent=1), "utf-8")
