"""Installs what Slicer lacks, after asking, and without replacing anything that it has."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from subprocess import CalledProcessError

import slicer
import slicer.packaging

from ProstAttentionLib.errors import InputError

_REQUIREMENTS = {"onnxruntime": "onnxruntime>=1.23.2", "skimage": "scikit-image>=0.24"}
_BUNDLED = ("numpy", "scipy", "SimpleITK", "vtk", "pydicom", "highdicom", "pillow", "packaging")
_GPU_QUESTION = (
    "Running on the GPU needs onnxruntime-gpu and NVIDIA's libraries, a download of about 2 GB. "
    "It takes the place of Slicer's onnxruntime, also for other extensions. Set it up now?"
)


def ensure(module: str) -> None:
    """Make `onnxruntime` or `skimage` importable, or raise an error that says how to."""
    # By module and not by package, so that onnxruntime-gpu counts.
    if find_spec(module) is not None:
        return
    requirement = _REQUIREMENTS[module]
    try:
        with _bundled_versions() as constraints:
            slicer.packaging.pip_ensure(requirement, constraints, requester="ProstAttention")
    except (RuntimeError, CalledProcessError) as error:
        raise InputError(
            f"{requirement} was not installed; try again and allow it, or follow the offline "
            "installation in the manual."
        ) from error


def offer_gpu() -> None:
    """Offer to set up ONNX Runtime for CUDA, where there is a driver for it."""
    if slicer.packaging.pip_check("onnxruntime-gpu") or shutil.which("nvidia-smi") is None:
        return
    if not slicer.util.confirmOkCancelDisplay(_GPU_QUESTION):
        raise InputError("The GPU was not set up; choose the CPU, or run again and allow it.")
    slicer.packaging.pip_uninstall("onnxruntime")
    try:
        with _bundled_versions() as constraints:
            slicer.packaging.pip_install("onnxruntime-gpu[cuda,cudnn]", constraints=constraints)
    except CalledProcessError as error:
        raise InputError("onnxruntime-gpu could not be installed; choose the CPU.") from error


@contextmanager
def _bundled_versions() -> Iterator[Path]:
    """Yield a constraints file that holds Slicer's own packages at their versions."""
    names = {name.lower() for name in _BUNDLED}
    installed = (one for one in metadata.distributions() if (one.name or "").lower() in names)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "constraints.txt")
        path.write_text("".join(f"{one.name}=={one.version}\n" for one in installed), "utf-8")
        yield path
