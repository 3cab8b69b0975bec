"""Gives SimpleITK a path that it can open, whatever letters or bytes the real one has."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

_WORKING_FOLDER = threading.RLock()


@contextmanager
def native_path(path: Path, *, needs_neighbours: bool = False) -> Iterator[str]:
    """Yield an ASCII name for a file to read, or to write under an ASCII name of its own.

    SimpleITK takes no path that is not valid Unicode and, in a Windows program without a UTF-8
    manifest such as PythonSlicer, none that is not ASCII. Python opens them all, so it enters the
    folder for the length of the block. Other threads must use absolute paths meanwhile.

    A file whose own name is the trouble is copied, unless it `needs_neighbours`.
    """
    with _WORKING_FOLDER:
        path = path.absolute()
    if str(path).isascii():
        yield str(path)
    elif path.name.isascii() or (needs_neighbours and path.name.isprintable()):
        with _WORKING_FOLDER, chdir(path.parent):
            yield path.name
    else:
        with tempfile.TemporaryDirectory(prefix="prostattention-") as folder:
            copy = shutil.copyfile(path, Path(folder, f"image{path.suffix}"))
            with native_path(copy) as name:
                yield name
