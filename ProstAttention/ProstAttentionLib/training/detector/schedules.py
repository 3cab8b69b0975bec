"""Optimisers, and how their learning rate changes during training."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer

from ProstAttentionLib.training.detector.muon import Muon

_WARM_UP_SHARE = 0.02
_DECAY_SHARE = 0.6


@dataclass(frozen=True)
class Schedule:
    """Without either rule, the rate stays constant."""

    optimisers: Callable[[list[Tensor], float, float], list[Optimizer]]
    """From the parameters, the learning rate and the weight decay."""
    rate_factor: Callable[[float], float] | None = None
    """From the share of the budget that is spent."""
    plateau_epochs: int | None = None
    """Halve the rate after so long without gain on validation exams, which pick the weights."""


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether mixed precision is native here. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _adam(parameters: list[Tensor], rate: float, decay: float) -> list[Optimizer]:
    return [Adam(parameters, rate, weight_decay=decay)]


def _keras_adam(parameters: list[Tensor], rate: float, decay: float) -> list[Optimizer]:
    """Keras' L2 penalty, which the paper used, has twice the gradient of torch's decay."""
    return _adam(parameters, rate, 2 * decay)


def _muon(parameters: list[Tensor], rate: float, decay: float) -> list[Optimizer]:
    kernels = [one for one in parameters if one.ndim == 4 and one.shape[-1] > 1]
    others = [one for one in parameters if one.ndim < 4 or one.shape[-1] == 1]
    precision = torch.bfloat16 if has_bfloat16(parameters[0].device) else torch.float32
    return [Muon(kernels, rate, decay, precision), Adam(others, rate, fused=True)]


def _warm_up_and_decay(done: float) -> float:
    return min(done / _WARM_UP_SHARE, 1, max((1 - done) / _DECAY_SHARE, 0.01))


CONSTANT_ADAM = Schedule(_adam)
ADAM_WITH_PLATEAUS = Schedule(_keras_adam, plateau_epochs=25)
DECAYING_MUON = Schedule(_muon, rate_factor=_warm_up_and_decay)
