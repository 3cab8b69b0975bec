"""Runs a command in another process, because Python threads starve in Slicer's event loop."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

import ProstAttentionLib
from ProstAttentionLib.cli.main import BAD_INPUT
from ProstAttentionLib.errors import InputError

Arguments = Sequence[str | Path]

_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def model_options(model: Path | str | None, device: str) -> Arguments:
    """Return the options that choose a model and a device."""
    folder = ["--model", str(Path(model).expanduser().absolute())] if model else []
    return ["--device", device, *folder]


class Process:
    """One `prostattention` command, with a temporary folder that goes however it ends."""

    def __init__(self, prepare: Callable[[Path], Arguments]) -> None:
        """Start the command whose arguments `prepare` returns, given the folder."""
        self._temporary = tempfile.TemporaryDirectory(
            prefix="prostattention-", ignore_cleanup_errors=True
        )
        self.folder = Path(self._temporary.name)
        try:
            self._process = self._launch(prepare(self.folder))
        except BaseException:
            self._temporary.cleanup()
            raise

    def _launch(self, arguments: Arguments) -> subprocess.Popen[bytes]:
        python = shutil.which("PythonSlicer")
        if python is None:
            raise InputError("Slicer's PythonSlicer program was not found; reinstall Slicer.")
        with (self.folder / "out").open("wb") as out, (self.folder / "err").open("wb") as err:
            return subprocess.Popen(
                [python, "-m", "ProstAttentionLib", *arguments],
                # Slicer puts this module's folder on its own path only; -m finds the package here.
                cwd=Path(ProstAttentionLib.__file__).parents[1],
                # A process that is killed cannot remove its own temporary files.
                env=os.environ | {"PYTHONIOENCODING": "utf-8", "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                creationflags=_NO_WINDOW,
                start_new_session=True,
            )

    @property
    def is_done(self) -> bool:
        """Whether the process has ended."""
        return self._process.poll() is not None

    @property
    def progress(self) -> tuple[int, str]:
        """The percentage done, and the current step."""
        steps = re.findall(r"^(\d+)% (.+)$", self._read("out"), re.MULTILINE)
        return (int(steps[-1][0]), steps[-1][1].strip()) if steps else (0, "Starting")

    def wait(self, also_fine: Collection[int] = ()) -> str:
        """Wait for the end, and raise the command's error, or return its warning, if any."""
        status, errors = self._process.wait(), self._read("err").strip()
        last_line = (errors.splitlines() or [""])[-1]
        if status == 0:
            return ""
        # A crash also ends with status 1, but leaves its traceback.
        if status in also_fine and "Traceback" not in errors:
            return last_line
        if status == BAD_INPUT:
            raise InputError(last_line)
        cause = last_line or "no message"
        raise InputError(f"The analysis stopped with status {status} ({cause}); run again.")

    def collect(self) -> None:
        """Read whatever a process that has ended left in its folder."""

    def cancel(self) -> None:
        """Stop the process and remove its files."""
        if not self.is_done:
            # PythonSlicer is a launcher, so its child has to go too.
            if sys.platform == "win32":
                command = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
                subprocess.run(command, check=False, capture_output=True, creationflags=_NO_WINDOW)
            else:
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._temporary.cleanup()

    def _read(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8", errors="replace")
