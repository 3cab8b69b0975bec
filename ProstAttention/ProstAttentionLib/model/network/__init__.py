"""The network, and the back ends that run it. Importing this package does not import torch."""

BACKENDS = ("onnx", "torch")
DEVICES = ("auto", "cpu", "cuda")
THREADS_VARIABLE = "PROSTATTENTION_THREADS"
"""If set, how many threads ONNX Runtime may use."""
