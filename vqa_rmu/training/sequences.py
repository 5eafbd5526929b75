"""Training data as tensors: normalized sequences of unequal length, and standardized ratings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vqa_rmu.model.inference import STEADY_STEP_COUNT
from vqa_rmu.types import FloatArray


@dataclass(frozen=True)
class SequenceBatch:
    """Rated sequences, concatenated so that one long video does not pad all the others.

    Attributes:
        rows: The rows of every sequence, (rows, inputs). Subsets share this tensor.
        offsets: The index in `rows` of each sequence's first row.
        row_counts: The number of rows in each sequence.
        ratings: The standardized rating of each sequence.
        is_trace: Whether the sequences are quality traces.
        pairs: For preferences, the indices of each one's better and worse sequence. A subset has
            none.
    """

    rows: Tensor
    offsets: Tensor
    row_counts: Tensor
    ratings: Tensor
    is_trace: bool
    pairs: Tensor | None = None

    @classmethod
    def from_arrays(
        cls,
        rows: FloatArray,
        row_counts: Sequence[int],
        ratings: FloatArray,
        device: str,
        *,
        is_trace: bool,
    ) -> "SequenceBatch":
        """Copy concatenated `rows` and their `ratings` to `device`, in float32."""
        counts = torch.tensor(row_counts, device=device)
        values = torch.tensor(rows).float().to(device)
        return cls(values, counts.cumsum(0) - counts, counts, values.new_tensor(ratings), is_trace)

    def __len__(self) -> int:
        return len(self.row_counts)

    def __getitem__(self, indices: Tensor | slice) -> "SequenceBatch":
        return replace(
            self,
            offsets=self.offsets[indices],
            row_counts=self.row_counts[indices],
            ratings=self.ratings[indices],
            pairs=None,
        )

    @property
    def lengths(self) -> Tensor:
        """The step count of each sequence. A video's single row is a clip of constant quality."""
        if self.is_trace:
            return self.row_counts
        return self.row_counts.masked_fill(self.row_counts == 1, STEADY_STEP_COUNT)

    def sample_without_replacement(self, count: int) -> "SequenceBatch":
        """Return `count` distinct random sequences, or all of them if there are fewer."""
        return self[torch.randperm(len(self), device=self.rows.device)[:count]]

    def sample_with_replacement(self, count: int) -> "SequenceBatch":
        """Return `count` independently drawn sequences."""
        return self[torch.randint(len(self), (count,), device=self.rows.device)]

    def pad_inputs(self, lengths: Tensor | None = None) -> Tensor:
        """Return (steps, sequences, inputs), padded by repeating each sequence's last row.

        Each sequence is first resampled to its entry in `lengths` (default: `self.lengths`).
        """
        lengths = self.lengths if lengths is None else lengths
        steps = torch.arange(int(lengths.max()), device=self.rows.device)[:, None]
        indices = (steps * self.row_counts // lengths).minimum(self.row_counts - 1)
        return self.rows[self.offsets + indices]

    def compute_means(self) -> Tensor:
        """Return each sequence's mean row."""
        cumulative = torch.nn.functional.pad(self.rows.double().cumsum(0), (0, 0, 1, 0))
        sums = cumulative[self.offsets + self.row_counts] - cumulative[self.offsets]
        return (sums / self.row_counts[:, None]).float()
