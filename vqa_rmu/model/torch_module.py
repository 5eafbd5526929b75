"""The RMU as a public `torch.nn.Module`, for use in other networks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from vqa_rmu.model.cells import CELLS


class RMU(nn.Module):
    """One layer of Reinforcement Memory Units, with the calling convention of `nn.GRU`.

    Args:
        input_size: The number of features in each step of the input.
        hidden_size: The number of units.
        batch_first: Whether batched input and output are (batch, steps, features).
    """

    def __init__(self, input_size: int, hidden_size: int, *, batch_first: bool = False) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.batch_first = batch_first
        self.U = nn.Parameter(torch.empty(input_size, 3 * hidden_size))
        self.W = nn.Parameter(torch.empty(hidden_size, 3 * hidden_size))
        self.b = nn.Parameter(torch.empty(3 * hidden_size))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights uniformly, and set the forget gates' biases to 1, as in the paper."""
        bound = self.hidden_size**-0.5
        for weights in (self.U, self.W):
            nn.init.uniform_(weights, -bound, bound)
        nn.init.zeros_(self.b[: self.hidden_size])
        nn.init.ones_(self.b[self.hidden_size :])

    def forward(
        self,
        input: Tensor | PackedSequence,
        state: Sequence[Tensor] | None = None,
        lengths: Tensor | Sequence[int] | None = None,
    ) -> tuple[Tensor | PackedSequence, tuple[Tensor, ...]]:
        """Run the layer over a sequence or a batch of sequences.

        Args:
            input: (steps, batch, features), (steps, features), or a packed sequence.
            state: The initial (h, C+, C-), each (1, batch, hidden) as in `nn.LSTM`. Defaults to 0.
            lengths: The step count of each padded sequence, as an alternative to packing.

        Returns:
            The hidden state at every step, in the layout of `input` and 0 in the padding, and
            (h, C+, C-) at each sequence's last step.
        """
        if isinstance(input, PackedSequence):
            padded, lengths = pad_packed_sequence(input)
            output, final_state = self._forward_padded(padded, state, lengths)
            if input.sorted_indices is not None:
                output = output[:, input.sorted_indices]
                lengths = lengths[input.sorted_indices.cpu()]
            return input._replace(data=pack_padded_sequence(output, lengths).data), final_state
        if input.dim() == 2:
            output, final_state = self._forward_padded(input[:, None], state, None)
            return output[:, 0], tuple(part[0] for part in final_state)
        if not self.batch_first:
            return self._forward_padded(input, state, lengths)
        output, final_state = self._forward_padded(input.transpose(0, 1), state, lengths)
        return output.transpose(0, 1), final_state

    def _forward_padded(
        self, x: Tensor, state: Sequence[Tensor] | None, lengths: Tensor | Sequence[int] | None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        step_count, batch_size, _ = x.shape
        if lengths is None:
            lengths = [step_count] * batch_size
        lengths = torch.as_tensor(lengths, device=x.device)
        is_valid = (torch.arange(step_count, device=x.device)[:, None] < lengths)[..., None]
        initial_state = tuple(part.reshape(batch_size, self.hidden_size) for part in state or ())
        input_projection = torch.where(is_valid, x, 0) @ self.U + self.b
        states = CELLS["rmu"].unroll(torch, input_projection, self.W, initial_state)
        history = [torch.stack(part) for part in zip(*states, strict=True)]
        batch_indices = torch.arange(batch_size, device=x.device)
        final_state = tuple(part[lengths - 1, batch_indices][None] for part in history)
        return history[0] * is_valid, final_state
