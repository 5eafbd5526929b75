"""The recurrent cells, written once for NumPy arrays and torch tensors.

Symbols and equation numbers are the paper's. Each step function takes the same arguments:

    xp      `numpy` or `torch`
    Ux_b    the input projection U x_t + b, with the gates concatenated on the last axis
    W       the recurrent weights, (hidden, gates * hidden), concatenated in the same order
    state   the state at t-1; the function returns the state at t
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""
Namespace: TypeAlias = Any
"""The `numpy` or `torch` module."""
State: TypeAlias = tuple[Array, ...]
"""The hidden state h, followed by the cell's memories."""


def step_rmu(xp: Namespace, Ux_b: Array, W: Array, state: State) -> State:
    """Apply equations 1-6, the Reinforcement Memory Unit. The gate order is s, f+, f-."""
    h, C_pos, C_neg = state
    z_s, z_pos, z_neg = _split_gates(h @ W + Ux_b, 3)  # z = W h + U x + b, for each gate
    s = xp.tanh(z_s)  # (1) stimulus response
    f_pos = _sigmoid(xp, z_pos)  # (2) forget gate f+
    f_neg = _sigmoid(xp, z_neg)  # (3) forget gate f-
    C_pos = xp.maximum(f_pos * C_pos, _relu(xp, s))  # (4) positive memory C+
    C_neg = xp.maximum(f_neg * C_neg, _relu(xp, -s))  # (5) negative memory C-
    h = xp.tanh(C_pos - C_neg)  # (6) appraisal
    return h, C_pos, C_neg


def step_lstm(xp: Namespace, Ux_b: Array, W: Array, state: State) -> State:
    """Apply equations 7 and 8. The gate order is input, forget, candidate, output."""
    h, C = state
    z_i, z_f, z_c, z_o = _split_gates(h @ W + Ux_b, 4)
    C = _sigmoid(xp, z_f) * C + _sigmoid(xp, z_i) * xp.tanh(z_c)
    return _sigmoid(xp, z_o) * xp.tanh(C), C


def step_gru(xp: Namespace, Ux_b: Array, W: Array, state: State) -> State:
    """Apply equations 9 and 10. The gate order is reset, update, candidate."""
    (h,) = state
    x_r, x_z, x_h = _split_gates(Ux_b, 3)
    W_r, W_z, W_h = _split_gates(W, 3)
    r = _sigmoid(xp, h @ W_r + x_r)
    z = _sigmoid(xp, h @ W_z + x_z)
    return (z * h + (1 - z) * xp.tanh((r * h) @ W_h + x_h),)


def _split_gates(gates: Array, gate_count: int) -> list[Array]:
    size = gates.shape[-1] // gate_count
    return [gates[..., gate * size : (gate + 1) * size] for gate in range(gate_count)]


def _sigmoid(xp: Namespace, z: Array) -> Array:
    # NumPy has no sigmoid, and the tanh form cannot overflow.
    return xp.sigmoid(z) if hasattr(xp, "sigmoid") else 0.5 + 0.5 * xp.tanh(0.5 * z)


def _relu(xp: Namespace, z: Array) -> Array:
    return xp.clip(z, min=0)


@dataclass(frozen=True)
class Cell:
    """A step function, with the number of its gates and of the tensors in its state."""

    step: Callable[[Namespace, Array, Array, State], State]
    gate_count: int
    state_count: int

    def unroll(self, xp: Namespace, Ux_b: Array, W: Array, state: State | None) -> list[State]:
        """Return the state after each step of `Ux_b`, which is (steps, ..., gates * hidden).

        Without an initial `state`, it starts from zeros.
        """
        state = state or (xp.zeros_like(Ux_b[0][..., : len(W)]),) * self.state_count
        states = []
        for input_projection in Ux_b:
            state = self.step(xp, input_projection, W, state)
            states.append(state)
        return states


CELLS = {
    "rmu": Cell(step_rmu, gate_count=3, state_count=3),
    "lstm": Cell(step_lstm, gate_count=4, state_count=2),
    "gru": Cell(step_gru, gate_count=3, state_count=1),
}
