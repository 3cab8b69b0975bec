"""Opens a model's networks with ONNX Runtime or Torch, on the device that the user chose."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ProstAttentionLib.errors import InputError, missing_extra
from ProstAttentionLib.model import Model
from ProstAttentionLib.network.inputs import Stage, Volume

BACKENDS = ("onnx", "torch")
DEVICES = ("auto", "cpu", "cuda")

_PIXELS_PER_CALL = 40_000
_NETWORKS_KEPT_OPEN = 8


@dataclass(frozen=True)
class OpenNetwork:
    """A network that is ready to run."""

    forward: Callable[[Volume], Volume]
    device: str

    def __call__(self, slices: Volume) -> Volume:
        """Return probabilities as (class, slice, row, column), a few slices at a time."""
        step = max(1, _PIXELS_PER_CALL // slices[0, 0].size)
        parts = [self.forward(slices[at : at + step]) for at in range(0, len(slices), step)]
        return np.ascontiguousarray(np.concatenate(parts).swapaxes(0, 1))


_recent: OrderedDict[tuple[str | None, str], OpenNetwork] = OrderedDict()


def open_network(model: Model, name: str, backend: str, device: str) -> OpenNetwork:
    """Open the model's `network` or `locator`, or reuse it if it was opened recently."""
    if backend not in BACKENDS or device not in DEVICES:
        raise InputError(
            f"Choose a back end from {', '.join(BACKENDS)} and a device from {', '.join(DEVICES)}."
        )
    file_name = f"{name}.{'onnx' if backend == 'onnx' else 'safetensors'}"
    key = (model.manifest.sha256.get(file_name), device)
    weights = model.read(file_name)
    if key not in _recent:
        stage: Stage = getattr(model.manifest, name)
        _recent[key] = _open(weights, stage, model.manifest.members, backend, device)
        if len(_recent) > _NETWORKS_KEPT_OPEN:
            _recent.popitem(last=False)
    return _recent[key]


def _open(weights: bytes, stage: Stage, members: int, backend: str, device: str) -> OpenNetwork:
    try:
        if backend == "onnx":
            from ProstAttentionLib.network.onnx_backend import load, offers_cuda
        else:
            from ProstAttentionLib.network.torch_backend import load, offers_cuda
    except ModuleNotFoundError as error:
        if backend == "onnx":
            raise InputError("ONNX Runtime is not installed; pip install onnxruntime.") from error
        raise missing_extra("The Torch back end", "torch") from error

    architecture = stage.architecture
    if device != "cpu" and offers_cuda():
        # A GPU can be listed and still fail, for a missing library or an old driver.
        side = architecture.stride
        try:
            forward = load(weights, architecture, members, "cuda")
            forward(np.zeros((1, architecture.input_channels, side, side), np.float32))
            return OpenNetwork(forward, "cuda")
        except Exception as error:
            if device == "cuda":
                raise _no_gpu(backend) from error
    elif device == "cuda":
        raise _no_gpu(backend)
    return OpenNetwork(load(weights, architecture, members, "cpu"), "cpu")


def _no_gpu(backend: str) -> InputError:
    package = "onnxruntime-gpu" if backend == "onnx" else "a CUDA build of torch"
    return InputError(
        f"No working CUDA GPU was found; choose the CPU, or install {package} and a current "
        "NVIDIA driver."
    )
