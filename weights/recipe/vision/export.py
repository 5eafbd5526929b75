"""Writes the vision network: as an ONNX graph for the CPU, and as tensors for a GPU."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from vqa_rmu.extractors.checkpoint import download_checkpoint
from vqa_rmu.extractors.vision.head import VisionColumns, VisionNetwork
from vqa_rmu.extractors.vision.mobilenet import REPOSITORY, Backbone
from vqa_rmu.extractors.vision.torch_network import serialize_weights
from vqa_rmu.extractors.vision.vision2 import prepare_inputs
from vqa_rmu.files import write_atomically
from vqa_rmu.video.frame import create_frame

BACKBONE_INPUTS = ("image", "pooling")
NETWORK_INPUTS = (*BACKBONE_INPUTS, "histograms", "short_side")
_DYNAMIC_AXES = {"image": {2: "height", 3: "width"}, "pooling": {1: "positions"}}


def load_mobilenet() -> Backbone:
    return Backbone(load_file(download_checkpoint(REPOSITORY)))


def export_network(columns: VisionColumns, output_directory: Path) -> None:
    """Write `vision2.onnx` and `vision2.safetensors`, which hold the same weights."""
    checkpoint = load_file(download_checkpoint(REPOSITORY))
    network = VisionNetwork(Backbone(checkpoint), columns)
    export_module(network, NETWORK_INPUTS, output_directory / "vision2.onnx")
    content = serialize_weights(checkpoint, columns)
    write_atomically(output_directory / "vision2.safetensors", content)


def export_module(module: nn.Module, input_names: Sequence[str], path: Path) -> None:
    """Write `module`, which takes the named outputs of `prepare_inputs`, to `path`."""
    plane = np.zeros((128, 192), np.uint8)
    example = prepare_inputs(create_frame(plane, lambda: (plane[::2, ::2],) * 2, 0))
    arguments = tuple(torch.tensor(example[name]) for name in input_names)
    buffer = io.BytesIO()
    # The TorchScript exporter writes no source paths into the graph, and is ten times as fast.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            arguments,
            buffer,  # type: ignore[arg-type]
            input_names=list(input_names),
            dynamic_axes=_DYNAMIC_AXES,
            dynamo=False,
        )
    write_atomically(path, buffer.getvalue())
