"""The network as a trainable torch module, with its initializations."""

import math
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from vqa_rmu.model.cells import CELLS, State
from vqa_rmu.model.network import Network

MAX_BPTT_STEPS = 200
"""Backpropagation through time is truncated to this. The default recipe's traces fit within it."""
INITIAL_GAIN = 0.05
"""Small enough that a cell starts in the linear range of its tanh."""
_FORGET_GATE_INDICES = {"rmu": [1, 2], "lstm": [1], "gru": []}


class QualityNetwork(nn.Module):
    """The parameters of a `Network` (FC -> cell -> FC), which supplies the equations.

    Args:
        cell: A key of `CELLS`.
        input_size: The number of normalized inputs.
        width: The number of units in the first layer.
        hidden_size: The number of units in the cell.
        has_gelu: Whether the first layer has a GELU activation.
        cause_count: The number of outputs of the cause head; 0 omits it.
    """

    def __init__(
        self,
        cell: str,
        input_size: int,
        width: int,
        hidden_size: int,
        *,
        has_gelu: bool,
        cause_count: int = 0,
    ) -> None:
        super().__init__()
        self.cell = cell
        self.has_gelu = has_gelu
        self.input = nn.Linear(input_size, width)
        self.output = nn.Linear(hidden_size, 1)
        gate_size, bound = CELLS[cell].gate_count * hidden_size, hidden_size**-0.5
        self.U = nn.Parameter(torch.empty(width, gate_size).uniform_(-bound, bound))
        self.W = nn.Parameter(torch.empty(hidden_size, gate_size).uniform_(-bound, bound))
        self.b = nn.Parameter(torch.zeros(gate_size))
        self.b.data.view(-1, hidden_size)[_FORGET_GATE_INDICES[cell]] = 1
        self.cause = nn.Linear(width, cause_count) if cause_count else None

    @classmethod
    def from_network(cls, network: Network) -> Self:
        """Create a module with a copy of the weights of a model's `network`."""
        input_size, width = network.weights["input.weight"].shape
        module = cls(
            network.cell,
            input_size,
            width,
            hidden_size=len(network.weights["cell.W"]),
            has_gelu=network.has_gelu,
            cause_count=len(network.weights.get("cause.bias", ())),
        )
        for name, weight in module.as_network().weights.items():
            weight.detach().copy_(torch.tensor(network.weights[name]))
        return module

    def as_network(self) -> Network:
        """Return a `Network` whose weights are differentiable views of the parameters."""
        weights = {
            "input.weight": self.input.weight.T,
            "input.bias": self.input.bias,
            "cell.U": self.U,
            "cell.W": self.W,
            "cell.b": self.b,
            "output.weight": self.output.weight[0],
            "output.bias": self.output.bias,
        }
        if self.cause is not None:
            weights |= {"cause.weight": self.cause.weight.T, "cause.bias": self.cause.bias}
        return Network(weights, self.cell, self.has_gelu)

    def export_network(self) -> Network:
        """Return a `Network` with float64 NumPy weights, as a `Model` holds it."""
        weights = {
            name: weight.detach().cpu().double().numpy()
            for name, weight in self.as_network().weights.items()
        }
        return Network(weights, self.cell, self.has_gelu)

    def forward(self, inputs: Tensor, lengths: Tensor, dropout: float = 0.0) -> Tensor:
        """Return each sequence's final score. `inputs` is (steps, sequences, input_size)."""
        scores: Tensor = self.output(self.compute_final_hidden(inputs, lengths, dropout))
        return scores[:, 0]

    def compute_final_hidden(self, inputs: Tensor, lengths: Tensor, dropout: float = 0.0) -> Tensor:
        """Return each sequence's final hidden state. Only `MAX_BPTT_STEPS` steps get gradients."""
        network = self.as_network()
        batch_indices = torch.arange(len(lengths), device=lengths.device)
        embedding = nn.functional.dropout(network.embed_inputs(torch, inputs), dropout)
        projection = network.project_inputs(embedding)
        prefix_lengths, state = (lengths - MAX_BPTT_STEPS).clamp(min=0), None
        if prefix_lengths.any():
            state = self._compute_prefix_state(projection.detach(), prefix_lengths)
            steps = prefix_lengths + torch.arange(MAX_BPTT_STEPS).to(batch_indices)[:, None]
            projection = projection[steps, batch_indices]
        hidden = torch.stack([each[0] for each in network.unroll_cell(torch, projection, state)])
        return hidden[lengths - prefix_lengths - 1, batch_indices]

    def _compute_prefix_state(self, projection: Tensor, prefix_lengths: Tensor) -> State:
        """Return the state after each prefix, using NumPy, whose small steps are 3x faster."""
        cell, lengths = CELLS[self.cell], prefix_lengths.tolist()
        prefix = projection[: max(lengths)].cpu().numpy()
        states = cell.unroll(np, prefix, self.W.detach().cpu().numpy(), None)
        return tuple(
            projection.new_tensor(
                np.array(
                    [
                        states[length - 1][part][index] * (length > 0)
                        for index, length in enumerate(lengths)
                    ]
                )
            )
            for part in range(cell.state_count)
        )

    @torch.no_grad()
    def init_paper_weights(self, minus: str) -> None:
        """Set the values of the paper's section 3.3, for one unit. See `TrainingConfig.minus`."""
        for weight in (self.input.weight, self.U, self.W, self.output.weight):
            weight.fill_(1)
        for bias in (self.input.bias, self.output.bias):
            bias.zero_()
        if self.cell == "rmu":
            (self.W if minus == "state" else self.U)[0, 0] = -1

    @torch.no_grad()
    def init_moving_averages(self, head: nn.Linear, max_time_constant: float) -> None:
        """Make each unit an exponential moving average of the score that `head` gives each step.

        The time constants are spaced logarithmically from 0.2 steps to `max_time_constant`.
        """
        hidden_size = len(self.W)
        exponents = math.log10(0.2), math.log10(max(max_time_constant, 2))
        time_constants = torch.logspace(*exponents, hidden_size).to(self.W)
        decay = torch.exp(-1 / time_constants)
        W = self.W.zero_().view(hidden_size, -1, hidden_size)
        b = self.b.zero_().view(-1, hidden_size)
        gain = torch.zeros_like(b)
        if self.cell == "rmu":
            # With nearly closed forget gates h is close to s, and s = W h + U x is the average.
            gain[0], W[:, 0], b[1:] = INITIAL_GAIN * (1 - decay), decay.diag(), -2.5
        elif self.cell == "gru":
            gain[2], b[1] = INITIAL_GAIN, decay.logit()
        else:
            gain[2], b[0], b[1], b[3] = INITIAL_GAIN, -decay.logit(), decay.logit(), 2
        self._connect_head(head, gain.flatten())

    @torch.no_grad()
    def init_from_scalar_cell(self, head: nn.Linear, scalar_network: Network) -> None:
        """Copy the cell and the output of `scalar_network`, and feed them the score of `head`."""
        weights = self.as_network().weights
        for name in ("cell.W", "cell.b", "output.weight", "output.bias"):
            weights[name].copy_(torch.tensor(scalar_network.weights[name]))
        self._connect_head(head, self.U.new_tensor(scalar_network.weights["cell.U"][0]))

    def _connect_head(self, head: nn.Linear, gains: Tensor) -> None:
        self.U.copy_(head.weight[0].outer(gains))
        self.b.add_(head.bias * gains)


@torch.no_grad()
def fit_ridge_regression(inputs: Tensor, targets: Tensor) -> nn.Linear:
    """Return a linear layer with one output, fitted in closed form to predict `targets`."""
    layer = nn.Linear(inputs.shape[1], 1).to(inputs)
    centered = inputs - inputs.mean(dim=0)
    gram = centered.T @ centered
    ridge = (2e-3 * gram.trace() / len(gram) + 1e-9) * torch.eye(len(gram)).to(gram)
    layer.weight[0] = torch.linalg.solve(gram + ridge, centered.T @ (targets - targets.mean()))
    layer.bias[0] = (targets - inputs @ layer.weight[0]).mean()
    return layer
