"""Writes trained networks as a model folder."""

import hashlib
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch

from ProstAttentionLib.model import Manifest, Model, save_model
from ProstAttentionLib.network.ensemble import Ensemble
from ProstAttentionLib.network.prostattention_net import ProstAttentionNet

_OPSET = 17
"""Old enough for ONNX Runtime 1.23, the last release for Slicer on macOS."""


def write_model(
    folder: Path, manifest: Manifest, networks: Mapping[str, Sequence[ProstAttentionNet]]
) -> Model:
    """Write each stage's members as one ensemble, in ONNX and in safetensors."""
    files = {}
    for name, members in networks.items():
        ensemble = Ensemble(members).eval()
        weights = {key: value.contiguous() for key, value in ensemble.state_dict().items()}
        files[f"{name}.safetensors"] = safetensors.torch.save(weights)
        files[f"{name}.onnx"] = _to_onnx(ensemble)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    members_count = len(networks["network"])
    return save_model(folder, replace(manifest, sha256=digests, members=members_count), files)


def _to_onnx(ensemble: Ensemble) -> bytes:
    architecture = ensemble.networks[0].architecture
    side = 2 * architecture.stride
    free = {0: "slices", 2: "rows", 3: "columns"}
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor writes source paths into the file.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            ensemble,
            (torch.zeros(1, architecture.input_channels, side, side),),
            buffer,  # type: ignore[arg-type]
            input_names=["slices"],
            output_names=["probabilities"],
            dynamic_axes={"slices": free, "probabilities": free},
            opset_version=_OPSET,
            dynamo=False,
        )
    return buffer.getvalue()
