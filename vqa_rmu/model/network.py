"""The network's layers (FC -> cell -> FC), written once for NumPy arrays and torch tensors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from vqa_rmu.model.cells import CELLS, Array, Namespace, State


def gelu(xp: Namespace, z: Array) -> Array:
    """Apply the tanh approximation of GELU."""
    if hasattr(xp, "nn"):  # torch's fused kernel halves the training time.
        return xp.nn.functional.gelu(z, approximate="tanh")
    return 0.5 * z * (1 + xp.tanh(math.sqrt(2 / math.pi) * z * (1 + 0.044715 * z * z)))


@dataclass(frozen=True)
class Network:
    """The weights of a network, with one method for each layer.

    Attributes:
        weights: Tensors under their stored names. Matrices are (inputs, outputs).
            `input.weight`, `input.bias`: the first layer.
            `cell.U`, `cell.W`, `cell.b`: the cell; U multiplies x, and W multiplies h.
            `output.weight` (a vector), `output.bias` (one value): the score, on the MOS scale.
            `cause.weight`, `cause.bias`: an optional cause head on the first layer.
        cell: A key of `CELLS`.
        has_gelu: Whether the first layer has a GELU activation. The paper's is linear.
    """

    weights: Mapping[str, Array]
    cell: str = "rmu"
    has_gelu: bool = True

    def embed_inputs(self, xp: Namespace, inputs: Array) -> Array:
        """Return the first layer's output, the paper's x, for normalized `inputs`."""
        z = inputs @ self.weights["input.weight"] + self.weights["input.bias"]
        return gelu(xp, z) if self.has_gelu else z

    def project_inputs(self, x: Array) -> Array:
        """Return U x + b, the part of the cell's pre-activation that is not recurrent."""
        return x @ self.weights["cell.U"] + self.weights["cell.b"]

    def unroll_cell(self, xp: Namespace, Ux_b: Array, state: State | None = None) -> list[State]:
        """Return the cell's state after each step of `Ux_b`, the result of `project_inputs`."""
        return CELLS[self.cell].unroll(xp, Ux_b, self.weights["cell.W"], state)

    def predict_scores(self, h: Array) -> Array:
        """Return the unclipped score for each hidden state in `h`."""
        return h @ self.weights["output.weight"] + self.weights["output.bias"]

    def predict_causes(self, x: Array) -> Array:
        """Return the cause logits for `x`, the result of `embed_inputs`.

        Without a cause head, the last axis is empty.
        """
        if "cause.weight" not in self.weights:
            return x[..., :0]
        return x @ self.weights["cause.weight"] + self.weights["cause.bias"]
