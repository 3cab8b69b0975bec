"""Hidden folders in which files are written before they are moved into place."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DRAFT = ".draft-"


def draft_path(folder: Path, prefix: str = _DRAFT) -> Path:
    """Name a new hidden folder inside `folder`, from which a rename cannot cross file systems."""
    # Not tempfile: on Windows its files would keep their owner-only rights after the rename.
    return folder / f"{prefix}{uuid.uuid4().hex[:8]}"


@contextmanager
def draft_folder(folder: Path, prefix: str = _DRAFT) -> Iterator[Path]:
    """Yield a hidden folder inside `folder`, which goes however the block ends."""
    draft = draft_path(folder, prefix)
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_drafts(folder: Path, prefix: str = _DRAFT) -> None:
    """Delete what a killed process was writing. The caller holds the lock that writers take."""
    for draft in folder.glob(f"{prefix}*"):
        if re.fullmatch("[0-9a-f]+", draft.name.removeprefix(prefix)):
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` on success. For our own bookkeeping only."""
    with draft_folder(path.parent) as draft:
        yield draft / path.name
        (draft / path.name).replace(path)
