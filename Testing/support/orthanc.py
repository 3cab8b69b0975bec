"""A real PACS for the tests.

This Orthanc cannot be told which address to listen on. So it and its clients run under
socket_wrapper, whose loopback network is made of files in a temporary folder: no port is opened.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

HOST, PORT, TITLE = "127.0.0.1", 4242, "PACS"
_HTTP_PORT = 8042
_UNPACKED = Path(__file__).parents[2] / "build/orthanc/usr/sbin"


class Orthanc:
    def __init__(self, program, folder):
        self._program, self._folder, self._process = program, folder, None
        self.environment = {
            "PATH": os.environ["PATH"],
            "LD_PRELOAD": "libsocket_wrapper.so",
            "SOCKET_WRAPPER_DIR": str(folder),
            # DCMTK fails on the short writes that the default of 1500 bytes causes.
            "SOCKET_WRAPPER_MTU": "32768",
        }

    def start(self):
        settings = {
            "StorageDirectory": str(self._folder / "storage"),
            "IndexDirectory": str(self._folder / "storage"),
            "DicomAet": TITLE,
            "DicomCheckCalledAet": True,
            "DicomPort": PORT,
            "HttpPort": _HTTP_PORT,
            "DefaultEncoding": "Utf8",
            "SyncStorageArea": False,
        }
        (self._folder / "orthanc.json").write_text(json.dumps(settings))
        with (self._folder / "log").open("wb") as log:
            command = [self._program, self._folder / "orthanc.json"]
            self._process = subprocess.Popen(command, env=self.environment, stderr=log)
        while b"Orthanc has started" not in (said := (self._folder / "log").read_bytes()):
            assert self._process.poll() is None, said
            time.sleep(0.05)

    def hang(self):
        self._process.send_signal(signal.SIGSTOP)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def run(self, command, **options):
        return subprocess.run(
            command, env=self.environment, capture_output=True, check=False, **options
        )

    def fetch(self, path):
        answer = self.run(["curl", "-sSf", f"http://{HOST}:{_HTTP_PORT}/{path}"])
        assert answer.returncode == 0, answer.stderr
        return answer.stdout

    def list(self, level):
        """Describe all `patients`, `studies`, `series` or `instances`."""
        return json.loads(self.fetch(f"{level}?expand"))


@contextmanager
def running_orthanc():
    program = shutil.which("Orthanc", path=_UNPACKED) or shutil.which("Orthanc")
    if not (program and shutil.which("storescu") and shutil.which("curl")):
        pytest.skip("Orthanc, storescu or curl is missing; `make test` provides them")
    # A socket's path must be short, which pytest's own folders are not.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        orthanc = Orthanc(program, Path(folder))
        if orthanc.run(["true"]).stderr:
            pytest.skip("socket_wrapper is missing, so Orthanc would listen on every address")
        orthanc.start()
        try:
            yield orthanc
        finally:
            orthanc.stop()
