"""Runs a model over a sequence of feature rows, with NumPy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.model.cells import State
from vqa_rmu.model.legacy import compute_format_2_cause_logits
from vqa_rmu.model.model import Model
from vqa_rmu.types import FloatArray
from vqa_rmu.video.options import ReadOptions

STEADY_STEP_COUNT = 8
"""A single row is scored as a constant clip of this many steps, the length of most rated clips."""
CHUNK_ROW_COUNT = 256
"""Rows are encoded in chunks, so that a long video's activations are never all in memory."""
JUMP_THRESHOLD = 0.1
"""The change in quality between rows that starts a new step, as a fraction of the scale."""
STEP_TOLERANCE = 1e-4
"""Durations that differ by less than this fraction of a step are equal."""
CONVERGENCE_CHECK_STEPS = 32
CONVERGENCE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class EncodedRows:
    """The outputs that depend on one row each, and not on the order of the rows.

    Attributes:
        input_projection: The cell's input U x + b, (rows, gates * hidden).
        quality: The score of each row in isolation.
        cause_logits: (rows, causes that the model predicts).
    """

    input_projection: FloatArray
    quality: FloatArray
    cause_logits: FloatArray


@dataclass(frozen=True)
class Prediction:
    """A model's output for one sequence.

    Attributes:
        quality: The score of each row in isolation.
        appraisal: The running score after each step.
        memories: An RMU's positive and negative memory, (2, steps). (0, steps) for other cells.
    """

    quality: FloatArray
    appraisal: FloatArray
    memories: FloatArray


class Predictor:
    """Runs the quality network of `model`, in float64.

    Attributes:
        device: Where the feature networks run. The quality network always runs on the CPU, as each
            of its sequential steps takes less time than launching a GPU kernel.
    """

    def __init__(self, model: Model, device: str = "cpu") -> None:
        self.model, self.device, self._network = model, device, model.network
        self._steady_step_count = min(STEADY_STEP_COUNT, model.horizon_steps)

    def create_analysis_config(self, read: ReadOptions | None = None) -> AnalysisConfig:
        """Return `Model.create_analysis_config(read)`, on this predictor's device."""
        return replace(self.model.create_analysis_config(read), device=self.device)

    def predict_sequence(
        self, values: FloatArray, durations: FloatArray | None = None
    ) -> Prediction:
        """Run the whole network on a sequence of raw feature rows.

        Args:
            values: (rows, the model's columns).
            durations: The duration of each row in steps. Defaults to one step each.
        """
        encoded = self.encode_rows(self.model.normalizer(values))
        if durations is None:
            durations = np.ones(len(values))
        appraisal, memories = self.compute_appraisal(
            encoded.input_projection, encoded.quality, durations
        )
        return Prediction(encoded.quality, appraisal, memories)

    def predict_clip(self, values: FloatArray) -> Prediction:
        """Call `predict_sequence`, treating a single row as a clip of constant quality."""
        step_count = self._steady_step_count if len(values) == 1 else 1
        return self.predict_sequence(values, np.full(len(values), float(step_count)))

    def encode_rows(self, inputs: FloatArray) -> EncodedRows:
        """Run the first layer once on the normalized `inputs`, and everything that reads it."""
        network = self._network
        projections, scores, logits = [], [], []
        for start in range(0, len(inputs), CHUNK_ROW_COUNT):
            chunk = np.asarray(inputs[start : start + CHUNK_ROW_COUNT], np.float64)
            embedding = network.embed_inputs(np, chunk)
            projection = network.project_inputs(embedding)
            final_state = network.unroll_cell(np, [projection] * self._steady_step_count)[-1]
            projections.append(projection)
            scores.append(network.predict_scores(final_state[0]))
            # Copied, because an empty view would keep the embedding alive.
            logits.append(network.predict_causes(embedding).copy())
        quality = np.concatenate(scores).clip(*self.model.scale)
        if self.model.legacy_cause_weights:
            logits = [compute_format_2_cause_logits(self.model, inputs, quality)]
        return EncodedRows(np.concatenate(projections), quality, np.concatenate(logits))

    def compute_appraisal(
        self, input_projection: FloatArray, quality: FloatArray, durations: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Run the cell over encoded rows of any duration.

        Args:
            input_projection: Rows of `EncodedRows.input_projection`, in playback order.
            quality: The same rows of `EncodedRows.quality`.
            durations: The duration of each row in steps, which may be fractional.

        Returns:
            The appraisal and the memories (see `Prediction`), sampled after each whole step. The
            last sample is at the end of the sequence.
        """
        low, high = self.model.scale
        is_jump = np.abs(np.diff(quality, prepend=quality[0])) > JUMP_THRESHOLD * (high - low)
        states: list[State] = []
        state_durations: list[float] = []
        for rows, fractions, repeat_count in _iter_steps(durations, is_jump):
            previous = states[-1] if states else None
            if fractions == [1]:
                new_states = self._repeat_step(input_projection[rows[0]], repeat_count, previous)
            else:
                new_states = [
                    self._blend_step(input_projection[rows], np.array(fractions), previous)
                ]
            states += new_states
            # A state that has converged lasts for the remaining repeats.
            last_duration = sum(fractions) * repeat_count - len(new_states) + 1
            state_durations += [1] * (len(new_states) - 1) + [last_duration]
        end_times = np.cumsum(state_durations)
        sample_times = np.arange(1, end_times[-1] + 1 - 2 * STEP_TOLERANCE) - 2 * STEP_TOLERANCE
        indices = np.searchsorted(end_times, sample_times).clip(max=len(states) - 1)
        indices = np.append(indices[:-1], len(states) - 1)
        history = np.stack([np.stack(part) for part in zip(*states, strict=True)])
        appraisal = self._network.predict_scores(history[0]).clip(low, high)
        return appraisal[indices], self._pool_memories(history)[:, indices]

    def _blend_step(
        self, input_projection: FloatArray, fractions: FloatArray, state: State | None
    ) -> State:
        """Advance `state` by one step, in which each row applies its fraction of a full update."""
        (updated,) = self._network.unroll_cell(np, [input_projection], state)
        if state is None:
            return tuple(fractions / fractions.sum() @ new for new in updated)
        return tuple(old + fractions @ (new - old) for new, old in zip(updated, state, strict=True))

    def _repeat_step(
        self, input_projection: FloatArray, repeat_count: int, state: State | None
    ) -> list[State]:
        """Return the state after each repeat of one input, stopping early once it converges."""
        states: list[State] = []
        while True:
            step_count = min(repeat_count - len(states), CONVERGENCE_CHECK_STEPS)
            states += self._network.unroll_cell(np, [input_projection] * step_count, state)
            state = states[-1]
            if len(states) == repeat_count or not any(
                abs(new - old).max() > CONVERGENCE_TOLERANCE
                for old, new in zip(*states[-2:], strict=True)
            ):
                return states

    def _pool_memories(self, history: FloatArray) -> FloatArray:
        """Average an RMU's memories over its units, weighted by the output layer.

        A unit with a negative output weight has its two memories swapped, because the sign that
        a unit learns is arbitrary.
        """
        if self.model.network.cell != "rmu":
            return np.empty((0, history.shape[1]))
        weights, memories = self.model.network.weights["output.weight"], history[1:]
        pooled = memories @ weights.clip(min=0) - memories[::-1] @ weights.clip(max=0)
        return np.asarray(pooled / (np.abs(weights).sum() or 1))


class _Step(NamedTuple):
    """One step of the cell, `repeat_count` times. Each of `rows` covers its fraction of a step."""

    rows: list[int]
    fractions: list[float]
    repeat_count: int


def _iter_steps(durations: FloatArray, is_jump: NDArray[np.bool_]) -> Iterator[_Step]:
    """Pack consecutive rows of the given `durations` into steps.

    A row marked in `is_jump` starts a new step. The RMU keeps the maximum stimulus, so a bad
    second would have less effect if it were split across two steps.
    """
    rows: list[int] = []
    fractions: list[float] = []
    is_first_step = True
    for row, remaining in enumerate(durations.tolist()):
        if rows and is_jump[row] and not is_first_step:
            yield _Step(rows, fractions, 1)
            rows, fractions = [], []
        while remaining > STEP_TOLERANCE:
            if not rows and (repeat_count := int(remaining + STEP_TOLERANCE)):
                yield _Step([row], [1], repeat_count)
                remaining, is_first_step = remaining - repeat_count, False
                continue
            fraction = min(remaining, 1 - sum(fractions))
            rows, fractions = [*rows, row], [*fractions, fraction]
            # The first step has no previous state to blend with, so it must be filled even across
            # a jump. That consumes only fraction**2 of the row's duration.
            is_filler = is_first_step and is_jump[row] and fraction < remaining
            remaining -= fraction**2 if is_filler else fraction
            if sum(fractions) > 1 - STEP_TOLERANCE:
                yield _Step(rows, fractions, 1)
                rows, fractions, is_first_step = [], [], False
    if rows:
        yield _Step(rows, fractions, 1)
