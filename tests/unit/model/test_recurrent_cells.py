"""The cells' equations, and the public RMU module."""

import math

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from vqa_rmu import RMU
from vqa_rmu.model.cells import CELLS


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def test_rmu_matches_a_worked_example():
    rmu = RMU(1, 1).double()
    rmu.load_state_dict(
        {"U": torch.ones(1, 3), "W": torch.tensor([[-1.0, 1, 1]]), "b": torch.tensor([0.0, 1, 1])}
    )
    output, (_, C_pos, C_neg) = rmu(torch.tensor([[1.0], [-1.0]]).double())

    h_1 = math.tanh(math.tanh(1))  # C+ = tanh(1) and C- = 0.
    s_2 = math.tanh(-h_1 - 1)  # Negative, so C+ only decays.
    f_2 = 1 / (1 + math.exp(-(h_1 - 1 + 1)))
    expected_C_pos = f_2 * math.tanh(1)
    assert C_pos.item() == pytest.approx(expected_C_pos)
    assert C_neg.item() == pytest.approx(-s_2)
    assert output[:, 0].tolist() == pytest.approx([h_1, math.tanh(expected_C_pos + s_2)])
    assert output[:, 0].tolist() == pytest.approx([0.64201, -0.40428], abs=1e-4)


def test_rmu_parameter_count_matches_table_3():
    assert sum(weight.numel() for weight in RMU(7, 5).parameters()) == 3 * (7 * 5 + 5**2 + 5)


def test_rmu_gradients_match_finite_differences():
    rmu = RMU(3, 4).double()

    def run_rmu(x, U, W, b):
        output, state = torch.func.functional_call(rmu, {"U": U, "W": W, "b": b}, (x, None, [5, 3]))
        return output, *state

    x = torch.randn(5, 2, 3, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(run_rmu, (x, rmu.U, rmu.W, rmu.b))


@pytest.mark.parametrize("is_packed", [False, True])
def test_batch_of_unequal_lengths_matches_each_sequence_alone(is_packed):
    rmu, x, lengths = RMU(3, 4, batch_first=True), torch.randn(3, 6, 3), [2, 6, 4]
    if is_packed:
        packed, state = rmu(pack_padded_sequence(x, lengths, True, enforce_sorted=False))
        output, _ = pad_packed_sequence(packed, True)
    else:
        output, state = rmu(x, lengths=lengths)
    for index, length in enumerate(lengths):
        expected_output, expected_state = rmu(x[index, :length])
        torch.testing.assert_close(output[index, :length], expected_output)
        torch.testing.assert_close([part[:, index] for part in state], list(expected_state))
        assert not output[index, length:].any()


def test_rmu_resumes_from_a_returned_state():
    rmu, x = RMU(3, 4), torch.randn(8, 2, 3)
    _, state = rmu(x[:5])
    torch.testing.assert_close(rmu(x[5:], state)[0], rmu(x)[0][5:])


def test_lstm_cell_matches_torch():
    lstm, x = torch.nn.LSTM(3, 4), torch.randn(6, 2, 3)
    input_projection = x @ lstm.weight_ih_l0.T + lstm.bias_ih_l0 + lstm.bias_hh_l0
    states = CELLS["lstm"].unroll(torch, input_projection, lstm.weight_hh_l0.T, None)
    torch.testing.assert_close(states[-1][0], lstm(x)[0][-1])
