"""Inference with ONNX Runtime."""

import os
from collections.abc import Callable
from dataclasses import astuple

# Some builds report usage to their makers unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.folder import FIRST_LIFT, Lift
from ProstAttentionLib.model.network import Device

_PROVIDERS = {Device.CPU: "CPUExecutionProvider", Device.CUDA: "CUDAExecutionProvider"}
_ERRORS_ONLY = 3

onnxruntime.disable_telemetry_events()


def offers_cuda() -> bool:
    """Tell whether this build of ONNX Runtime can use a GPU at all."""
    return _PROVIDERS[Device.CUDA] in onnxruntime.get_available_providers()


def load(
    weights: bytes, threads: int, lift: Lift | None, device: Device
) -> Callable[[Volume], Volume]:
    """Return the forward pass, which several threads may call at once.

    `lift` is None for a network that has no use for one.
    """
    if device == Device.CUDA:
        # This finds the CUDA libraries that pip installed beside onnxruntime-gpu.
        onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ERRORS_ONLY
    # Idle threads that spin would take the cores from the resampling that follows.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # TF32 keeps too few digits for the GPU to agree with the CPU.
    settings = {"use_tf32": "0"} if device == Device.CUDA else {}
    session = onnxruntime.InferenceSession(
        weights, options, providers=[(_PROVIDERS[device], settings)], enable_fallback=False
    )
    if _PROVIDERS[device] not in session.get_providers():
        raise RuntimeError(f"ONNX Runtime could not start on {device}.")
    fixed = {}
    if lift is not None and any(one.name == "lift" for one in session.get_inputs()):
        fixed["lift"] = np.array(astuple(lift), np.float32)
    elif lift not in (None, FIRST_LIFT):
        raise InputError(
            "The model's network.onnx has another lift built in than its model.json states; "
            "restore model.json."
        )

    def forward(slices: Volume) -> Volume:
        probabilities: Volume = session.run(None, {"slices": slices, **fixed})[0]
        return probabilities

    return forward
