"""Stands in for Slicer's DICOMLib, with its habits, on Debian's DCMTK programs.

`DICOMSender` sends from its constructor and blocks. It logs every path and all that `storescu`
says, and raises a `UserWarning` that quotes the command, before it can try its second profile.
"""

import logging
import shutil
import types
from pathlib import Path

import slicer
from PyQt5.QtCore import QProcess, QProcessEnvironment, QUrl

from slicer_host.pythonqt import Wrapped

network = None
"""The environment of a test's private network. Without one, no program is started."""


class DICOMProcess:
    def __init__(self):
        self.process, self.exeDir = None, str(Path(shutil.which("storescu")).parent)

    def start(self, cmd, args):
        assert network, "the test has no PACS"
        environment, process = QProcessEnvironment(), QProcess()
        for name, value in network.items():
            environment.insert(name, value)
        process.setProcessEnvironment(environment)
        logging.debug("Starting %s with %s", cmd, args)
        process.start(cmd, args)
        self.process = Wrapped(process)
        return self.process

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.waitForFinished(3000)
            self.process = None


class DICOMSender:
    def __init__(self, files, address, protocol=None, progressCallback=None, aeTitle=None):
        assert (protocol or "DIMSE", progressCallback) == ("DIMSE", None)
        self.destinationUrl, self.aeTitle = QUrl.fromUserInput(address), aeTitle or "CTK"
        for file in files:
            self._dicomSendSCU(file)
            logging.debug("Sent %s", file)

    def _dicomSendSCU(self, file, config=None, config_profile="Default"):
        url, tool = self.destinationUrl, DICOMProcess()
        profile = ["-xf", config, config_profile] if config and Path(config).exists() else []
        arguments = [*profile, url.host(), str(url.port()), "-aec", self.aeTitle, file]
        process = tool.start(f"{tool.exeDir}/storescu", arguments)
        process.waitForFinished()
        logging.debug("%s %s", process.readAllStandardOutput(), process.readAllStandardError())
        if process.exitCode():
            raise UserWarning(f"Could not run storescu with {arguments}")
        return True


def _import_dicom(dicomDataDir, dicomDatabase=None, copyFiles=False):
    assert copyFiles, "the database would only link to the files"
    (dicomDatabase or slicer.dicomDatabase)._import(Path(dicomDataDir))
    return True


DICOMUtils = types.SimpleNamespace(importDicom=_import_dicom)
