"""Sends DICOM files to an archive through Slicer's `DICOMSender`, in short steps."""

import os
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import qt

from ProstAttentionLib.errors import InputError
from ProstAttentionSlicer.settings import Setting

_ECHO_WAIT_S = 10
_SENDER_WAIT_S = 29
"""After 30 s `DICOMSender` abandons a file, and returns as if it had arrived."""
_PROFILE = r"""
[[TransferSyntaxes]]
[Plain]
TransferSyntax1 = LittleEndianExplicit
TransferSyntax2 = LittleEndianImplicit
[[PresentationContexts]]
[Exports]
PresentationContext1 = SecondaryCaptureImageStorage\Plain
PresentationContext2 = SegmentationStorage\Plain
PresentationContext3 = Comprehensive3DSRStorage\Plain
PresentationContext4 = RTStructureSetStorage\Plain
[[Profiles]]
[Default]
PresentationContexts = Exports
"""
"""For `storescu`, which by default offers to send neither our SEG nor our SR."""


@dataclass(frozen=True)
class Destination:
    """An archive that accepts DICOM C-STORE."""

    host: str
    port: int
    ae_title: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", self.host):
            raise InputError("Enter the PACS's host name or IPv4 address, without a port or path.")
        if not 0 < self.port < 2**16:
            raise InputError("Enter the PACS's port, a number from 1 to 65535.")
        if not re.fullmatch(r"(?![-+@ ])[ -\[\]-~]{1,16}", self.ae_title):
            raise InputError("Enter the PACS's AE title, of at most 16 plain characters.")

    @classmethod
    def from_settings(cls) -> "Destination":
        """Return the one that the user has entered in the panel."""
        keys = (Setting.PACS_HOST, Setting.PACS_PORT, Setting.PACS_TITLE)
        host, port, title = (key.read().strip() for key in keys)
        return cls(host, int(port) if re.fullmatch("[0-9]{1,5}", port) else 0, title)


class Transfer:
    """One read on its way to an archive. After a failure, the next step goes on from there.

    `DICOMSender` blocks and logs each path. So it gets one file at a time, from a temporary
    folder whose name says nothing, and only once the archive has answered an echo.
    """

    def __init__(self, destination: Destination, write: Callable[[Path], list[Path]]) -> None:
        """Have the files written into a folder. Nothing is sent yet."""
        self.destination, self.sent = destination, 0
        self._temporary = tempfile.TemporaryDirectory(
            prefix="prostattention-", ignore_cleanup_errors=True
        )
        self._echo: _Echo | None = None
        try:
            self.files = write(Path(self._temporary.name))
        except BaseException:
            self._temporary.cleanup()
            raise

    @property
    def is_done(self) -> bool:
        """Whether the archive has accepted every file."""
        return self.sent == len(self.files)

    def step(self) -> None:
        """Send the next file if the archive is ready, or raise `InputError`."""
        self._echo = self._echo or _Echo(self.destination)
        try:
            if self._echo.has_ended():
                _send(self.files[self.sent], self.destination, Path(self._temporary.name))
                self.sent += 1
        except (TimeoutError, UserWarning) as error:
            self._stop_echo()
            cause = "did not answer" if isinstance(error, TimeoutError) else "could not be reached"
            refusal = "" if isinstance(error, TimeoutError) else " or refused a file"
            raise InputError(
                f"Only {self.sent} of {len(self.files)} files were sent, because the PACS "
                f"{cause}{refusal}; check its host, port and AE title, and try again."
            ) from None
        if self.is_done:
            self.cancel()

    def wait(self) -> None:
        """Send everything, and remove the files however that ends."""
        try:
            while not self.is_done:
                self.step()
        finally:
            self.cancel()

    def cancel(self) -> None:
        """Give up, and remove the files."""
        self._stop_echo()
        self._temporary.cleanup()

    def _stop_echo(self) -> None:
        if self._echo is not None:
            self._echo.stop()
        self._echo = None


class _Echo:
    """Slicer's `echoscu`, in the background. Any prompt end shows that sending will not hang."""

    def __init__(self, to: Destination) -> None:
        import DICOMLib  # type: ignore[import-not-found]

        self._tool, self._deadline = DICOMLib.DICOMProcess(), time.monotonic() + _ECHO_WAIT_S
        program = f"{self._tool.exeDir}/echoscu{'.exe' if os.name == 'nt' else ''}"
        self._tool.start(program, [to.host, str(to.port), "-aec", to.ae_title])
        self.stop = self._tool.stop

    def has_ended(self) -> bool:
        process = self._tool.process
        if process.state() == qt.QProcess.NotRunning or process.waitForFinished(10):
            return True
        if time.monotonic() > self._deadline:
            raise TimeoutError
        return False


def _send(file: Path, to: Destination, folder: Path) -> None:
    import DICOMLib

    (profile := folder / "storescu.cfg").write_text(_PROFILE, "ascii")

    class Sender(DICOMLib.DICOMSender):
        extended_dicom_config_path = str(profile)

        def _dicomSendSCU(self, file: str, **_options: str) -> bool:  # noqa: N802
            # Slicer means to fall back on that profile, but its first attempt raises.
            return super()._dicomSendSCU(file, config=str(profile))

    started = time.monotonic()
    Sender([str(file)], f"{to.host}:{to.port}", protocol="DIMSE", aeTitle=to.ae_title)
    if time.monotonic() - started > _SENDER_WAIT_S:
        raise TimeoutError
