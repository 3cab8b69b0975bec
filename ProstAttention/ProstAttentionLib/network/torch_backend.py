"""Inference with Torch."""

from collections.abc import Callable

import safetensors.torch
import torch

from ProstAttentionLib.network.architecture import Architecture
from ProstAttentionLib.network.ensemble import Ensemble, new_network
from ProstAttentionLib.network.inputs import Volume


def offers_cuda() -> bool:
    """Tell whether Torch sees a GPU."""
    return torch.cuda.is_available()


def load_ensemble(weights: bytes, architecture: Architecture, members: int) -> Ensemble:
    """Rebuild the networks from the bytes of a safetensors file."""
    ensemble = Ensemble([new_network(architecture) for _ in range(members)])
    ensemble.load_state_dict(safetensors.torch.load(weights))
    return ensemble.eval()


def load(
    weights: bytes, architecture: Architecture, members: int, device: str
) -> Callable[[Volume], Volume]:
    """Return the forward pass."""
    ensemble = load_ensemble(weights, architecture, members).to(device)

    def forward(slices: Volume) -> Volume:
        # TF32 keeps too few digits for the GPU to agree with the CPU.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            probabilities: Volume = ensemble(torch.from_numpy(slices).to(device)).cpu().numpy()
        return probabilities

    return forward
