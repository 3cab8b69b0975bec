"""Inference with Torch."""

from collections.abc import Callable
from dataclasses import astuple

import safetensors.torch
import torch

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.model.folder import Lift
from ProstAttentionLib.model.network import Device
from ProstAttentionLib.model.network.architecture import Architecture
from ProstAttentionLib.model.network.ensemble import Ensemble, new_network


def offers_cuda() -> bool:
    """Tell whether Torch sees a GPU."""
    return torch.cuda.is_available()


def load_ensemble(weights: bytes, architecture: Architecture, members: int) -> Ensemble:
    """Rebuild the networks from the bytes of a safetensors file."""
    ensemble = Ensemble([new_network(architecture) for _ in range(members)])
    ensemble.load_state_dict(safetensors.torch.load(weights))
    return ensemble.eval()


def load(
    weights: bytes, architecture: Architecture, members: int, lift: Lift, device: Device
) -> Callable[[Volume], Volume]:
    """Return the forward pass."""
    ensemble = load_ensemble(weights, architecture, members).to(device)
    lift_values = torch.tensor(astuple(lift), dtype=torch.float32, device=device)

    def forward(slices: Volume) -> Volume:
        # TF32 keeps too few digits for the GPU to agree with the CPU.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            given = torch.from_numpy(slices).to(device)
            probabilities: Volume = ensemble(given, lift_values).cpu().numpy()
        return probabilities

    return forward
