"""The network, and the back ends that run it. Importing this package does not import torch."""
