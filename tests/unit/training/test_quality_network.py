"""The trainable network: its size, its initialization and its export."""

import numpy as np
import pytest
import torch

from vqa_rmu.model.cells import CELLS
from vqa_rmu.training.network import QualityNetwork


@pytest.mark.parametrize(("cell", "gate_count"), [("lstm", 4), ("gru", 3), ("rmu", 3)])
def test_cell_parameter_count_matches_table_3(cell, gate_count):
    weights = QualityNetwork(cell, 9, 7, 5, has_gelu=False).as_network().weights
    count = sum(weight.numel() for name, weight in weights.items() if name.startswith("cell."))
    assert count == gate_count * (7 * 5 + 5**2 + 5)


@pytest.mark.parametrize(
    ("minus", "expected_W", "expected_U"),
    [("state", [-1, 1, 1], [1, 1, 1]), ("input", [1, 1, 1], [-1, 1, 1])],
)
def test_paper_initialization(minus, expected_W, expected_U):
    module = QualityNetwork("rmu", 1, 1, 1, has_gelu=False)
    module.init_paper_weights(minus)
    assert module.W.flatten().tolist() == expected_W
    assert module.U.flatten().tolist() == expected_U
    assert module.b.tolist() == [0, 1, 1]


@pytest.mark.parametrize("cell", CELLS)
def test_module_matches_its_exported_network_at_any_length(cell):
    torch.manual_seed(0)
    module = QualityNetwork(cell, 3, 5, 2, has_gelu=True)
    module.b.data += 3  # A long memory, so that the steps before the truncated gradient matter.
    inputs, lengths = torch.randn(450, 4, 3), torch.tensor([450, 1, 129, 256])

    network = module.export_network()
    projection = network.project_inputs(network.embed_inputs(np, inputs.numpy()))
    states = network.unroll_cell(np, projection)
    expected = [
        network.predict_scores(states[length - 1][0])[index] for index, length in enumerate(lengths)
    ]

    assert module(inputs, lengths).tolist() == pytest.approx(expected, abs=1e-4)
    reloaded = QualityNetwork.from_network(network)
    assert reloaded(inputs, lengths).tolist() == pytest.approx(expected, abs=1e-4)
