"""Runs version 2 of the vision network with torch, from the weights that the recipe exports."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from vqa_rmu.errors import ModelError
from vqa_rmu.extractors.torch_runner import BatchFunction, Inputs
from vqa_rmu.extractors.vision.head import (
    REGION_SIZE,
    Standardizer,
    VisionColumns,
    VisionHead,
    VisionNetwork,
)
from vqa_rmu.extractors.vision.mobilenet import BLOCKS, Backbone, Checkpoint
from vqa_rmu.extractors.vision.vision2 import POOLED_SIZE
from vqa_rmu.types import Image

_COLUMNS_PREFIX = "columns."
_CHECKPOINT_PREFIXES = ("conv_stem.", "bn1.", *(f"blocks.{block}." for block in BLOCKS))


def serialize_weights(checkpoint: Checkpoint, columns: VisionColumns) -> bytes:
    """Return a safetensors file of `columns`, and the tensors that `Backbone(checkpoint)` reads."""
    tensors = {key: checkpoint[key] for key in checkpoint if key.startswith(_CHECKPOINT_PREFIXES)}
    tensors |= columns.state_dict(prefix=_COLUMNS_PREFIX)
    return save({key: tensor.contiguous() for key, tensor in tensors.items()})


def load_network(path: Path, device: str) -> BatchFunction:
    """Load a file of `serialize_weights` onto `device`.

    Raises:
        ModelError: `path` is missing or damaged.
    """
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path}: cannot read the vision network; reinstall vqa-rmu") from error
    with torch.random.fork_rng(devices=[]):  # Initializing a layer advances the caller's generator.
        standardizer = Standardizer(torch.ones(1, 2, REGION_SIZE))
        columns = VisionColumns(standardizer, VisionHead(dropout=0), nn.Linear(POOLED_SIZE, 1))
        network = VisionNetwork(Backbone(tensors), columns)
    columns.load_state_dict({key: tensors[_COLUMNS_PREFIX + key] for key in columns.state_dict()})
    return partial(_compute_columns, network.eval().to(device), device)


@torch.inference_mode()
def _compute_columns(network: VisionNetwork, device: str, batch: Sequence[Inputs]) -> Image:
    def concatenate_input(name: str) -> Tensor:
        return torch.cat([torch.as_tensor(inputs[name], device=device) for inputs in batch])

    columns: Tensor = network(
        concatenate_input("image"),
        torch.as_tensor(batch[0]["pooling"], device=device),  # It depends only on the image size.
        concatenate_input("histograms"),
        concatenate_input("short_side"),
    )
    return columns.cpu().numpy()
