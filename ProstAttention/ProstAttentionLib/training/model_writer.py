"""Writes trained networks as a model folder."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from ProstAttentionLib.model.folder import Model, ModelConfig, save_model
from ProstAttentionLib.model.network.ensemble import Ensemble
from ProstAttentionLib.model.network.segmenter import Segmenter

_OPSET = 17
"""Old enough for ONNX Runtime 1.23, the last release for Slicer on macOS."""


def write_model(
    folder: Path, config: ModelConfig, networks: Mapping[str, Sequence[Segmenter]]
) -> Model:
    """Write each stage's members as one ensemble, in ONNX and in safetensors."""
    files, lift = {}, torch.tensor(astuple(config.lift), dtype=torch.float32)
    for name, members in networks.items():
        ensemble = Ensemble(members).eval()
        weights = {key: value.contiguous() for key, value in ensemble.state_dict().items()}
        files[f"{name}.safetensors"] = safetensors.torch.save(weights)
        architecture = members[0].architecture
        side = 2 * architecture.stride
        shape = (side, architecture.input_channels, side, side)
        files[f"{name}.onnx"] = to_onnx(ensemble, shape, "probabilities", lift=lift)
    return save_model(folder, replace(config, members=len(networks["network"])), files)


def to_onnx(network: nn.Module, shape: tuple[int, ...], output: str, **more: Tensor) -> bytes:
    """Trace a network on an input of some shape. All its axes but the channels stay free."""
    free = {0: "slices", 2: "rows", 3: "columns"}
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor writes source paths into the file.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(shape), *more.values()),
            buffer,  # type: ignore[arg-type]
            input_names=["slices", *more],
            output_names=[output],
            dynamic_axes={"slices": free},
            opset_version=_OPSET,
            dynamo=False,
        )
    return buffer.getvalue()
