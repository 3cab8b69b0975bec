"""The network, and the back ends that run it. Importing this package does not import torch."""

from enum import StrEnum
from typing import Self

from ProstAttentionLib.errors import InputError

THREADS_VARIABLE = "PROSTATTENTION_THREADS"
"""If set, how many threads ONNX Runtime may use."""


class _Option(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self:
        if (name := str(value).upper()) in cls.__members__:
            return cls[name]
        raise InputError(f"Choose a {cls.__name__.lower()} from {', '.join(cls)}.")


class Backend(_Option):
    """The library that runs the networks."""

    ONNX = "onnx"
    TORCH = "torch"


class Device(_Option):
    """Where the networks run."""

    AUTO = "auto"
    """On a CUDA GPU if one works, and else on the CPU."""
    CPU = "cpu"
    CUDA = "cuda"
