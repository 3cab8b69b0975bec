"""Runs the analysis in another process, because Python threads starve in Slicer's event loop."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

import ProstAttentionLib
from ProstAttentionLib.cli.main import BAD_INPUT
from ProstAttentionLib.errors import InputError
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.result import Result
from ProstAttentionLib.storage.result_folder import load_result

_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Job:
    """One `prostattention run`. Its folder holds the patient's images until it ends."""

    def __init__(self, pair: ImagePair, model: Path | str | None, device: str) -> None:
        self._temporary = tempfile.TemporaryDirectory(
            prefix="prostattention-", ignore_cleanup_errors=True
        )
        self._folder = Path(self._temporary.name)
        try:
            self._process = self._launch(pair, model, device)
        except BaseException:
            self._temporary.cleanup()
            raise

    def _launch(
        self, pair: ImagePair, model: Path | str | None, device: str
    ) -> subprocess.Popen[bytes]:
        python = shutil.which("PythonSlicer")
        if python is None:
            raise InputError("Slicer's PythonSlicer program was not found; reinstall Slicer.")
        t2w, adc = self._folder / "t2w.nrrd", self._folder / "adc.nrrd"
        sitk.WriteImage(pair.t2w, t2w)
        sitk.WriteImage(pair.adc, adc)
        command: list[str | Path] = [python, "-m", "ProstAttentionLib", "run", t2w, adc]
        command += ["-o", self._folder / "result", "--device", device, "--progress"]
        if model:
            command += ["--model", Path(model).expanduser().absolute()]
        with (self._folder / "out").open("wb") as out, (self._folder / "err").open("wb") as err:
            return subprocess.Popen(
                command,
                # Slicer puts this module's folder on its own path only; -m finds the package here.
                cwd=Path(ProstAttentionLib.__file__).parents[1],
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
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

    def result(self) -> Result:
        """Wait for the result, or raise the error that the analysis gave."""
        try:
            status = self._process.wait()
            if status == 0:
                return load_result(self._folder / "result")
            last_line = (self._read("err").strip().splitlines() or ["no message"])[-1]
            if status == BAD_INPUT:
                raise InputError(last_line)
            raise InputError(f"The analysis stopped with status {status} ({last_line}); run again.")
        finally:
            self.cancel()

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
        return (self._folder / name).read_text("utf-8", errors="replace")
