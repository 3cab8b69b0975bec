"""Locks that the operating system holds, so that they end with their process."""

import errno
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ProstAttentionLib.errors import InputError

_SECONDS_BETWEEN_TRIES = 0.02

_held: set[tuple[int, Path]] = set()
"""Each thread's locks, which it may take again."""

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release(descriptor: int, path: Path) -> None:
        with suppress(OSError):
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)
        # Windows refuses this while another process has the file open.
        with suppress(OSError):
            path.unlink()

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _release(descriptor: int, path: Path) -> None:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


@contextmanager
def locked(path: Path, if_busy: str, wait_s: float = 0) -> Iterator[None]:
    """Hold the lock that the file `path` stands for. The file exists only meanwhile."""
    key = (threading.get_ident(), path.resolve())
    if key in _held and wait_s:
        yield
        return
    deadline = time.monotonic() + wait_s
    while (descriptor := _take(path)) is None:
        if time.monotonic() >= deadline:
            raise InputError(if_busy)
        time.sleep(_SECONDS_BETWEEN_TRIES)
    _held.add(key)
    try:
        yield
    finally:
        _held.discard(key)
        _release(descriptor, path)


def _take(path: Path) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        _lock(descriptor)
        # The last holder may have removed this file, and a third process made another.
        is_taken = os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError as error:
        # Some network file systems have no locks, and must stay usable.
        is_taken = error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
    if is_taken:
        return descriptor
    os.close(descriptor)
    return None
