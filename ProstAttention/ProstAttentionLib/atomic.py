"""Writes that either complete or leave the earlier state in place."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ProstAttentionLib.errors import InputError

_DRAFT_PREFIX = ".draft-"
_INTERRUPTED_MARK = ".incomplete"


@contextmanager
def draft_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder inside `folder`, from which a rename cannot cross file systems."""
    # Not tempfile: on Windows its files would keep their owner-only rights after the rename.
    draft = folder / f"{_DRAFT_PREFIX}{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_drafts(folder: Path) -> None:
    """Delete what a killed process was writing. Nothing else may be writing to the folder."""
    for draft in folder.glob(f"{_DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block succeeds."""
    with draft_folder(path.parent) as draft:
        yield draft / path.name
        (draft / path.name).replace(path)


@contextmanager
def staged_files(folder: Path, index_name: str, owned: tuple[str, ...]) -> Iterator[Path]:
    """Yield a folder to write to, whose files replace the `owned` ones in `folder` on success.

    The index file is removed first and arrives last, so a folder that has it is whole. Files
    that are not owned stay as they are.
    """
    check_replaceable(folder, index_name, owned)
    remove_drafts(folder)
    with draft_folder(folder) as draft:
        yield draft
        (folder / _INTERRUPTED_MARK).touch()
        for name in (index_name, *owned):
            (folder / name).unlink(missing_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == index_name):
            path.replace(folder / path.name)
        (folder / _INTERRUPTED_MARK).unlink()


def check_replaceable(folder: Path, index_name: str, owned: tuple[str, ...]) -> None:
    """Refuse a folder in which a file of the user's has a name that would be written."""
    if folder.exists() and not folder.is_dir():
        raise InputError("The output path is a file; choose a folder.")
    if (folder / index_name).exists() or (folder / _INTERRUPTED_MARK).exists():
        return
    for name in owned:
        if (folder / name).exists():
            raise InputError(
                f"The output folder has a {name} that ProstAttention did not write; "
                "choose another folder."
            )
