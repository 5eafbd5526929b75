"""Network loaders that an inference server can import without importing the tests."""

import os
import signal

import numpy as np


def load_summing_network(_device):
    return lambda batch: np.stack([inputs["image"] for inputs in batch]).sum(axis=1)


def load_oversized_network(device):
    import torch

    return lambda _batch: torch.empty(1 << 60, device=device)


def load_crashing_network(_device):
    os.kill(os.getpid(), signal.SIGKILL)
