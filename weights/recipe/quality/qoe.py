"""How people weigh time, measured in the three QoE studies."""

from dataclasses import astuple, dataclass
from functools import cache

import numpy as np
from scipy.optimize import least_squares

from vqa_rmu.data.dataset import Dataset
from vqa_rmu.data.loader import DatasetLoader
from vqa_rmu.types import FloatArray, IntArray
from weights.recipe.data import get_data_directory

STUDIES = ("live_netflix", "live_nflx2", "live_stall2")
REACTION_STEPS = 2
"""A subject takes this long to move the slider. That is no part of the opinion, and is left out."""
HORIZON = 20
"""Rated clips last up to this long. Beyond it the running verdict forgets at a steady rate."""


@dataclass(frozen=True)
class TemporalPoolingModel:
    fall: float
    """The share of the gap to a worse picture that the running opinion closes each second."""
    rise: float
    recency: float
    """The log of how much more the last second counts in a verdict than the first."""
    negativity: float
    """The log of how much more a second counts for each MOS point that it is worse."""
    stall_drop: float
    """MOS points by which a stalled second is worse than a playing one."""

    def pool_quality(self, quality: FloatArray) -> FloatArray:
        """Return the overall rating after each second of `quality`, which is (seconds, ...)."""
        step = np.arange(len(quality))
        age = step[:, None] - step
        recency_weights = np.exp(-self.recency * age.clip(0) / step.clip(1, HORIZON)[:, None]) * (
            age >= 0
        )
        salience = np.exp(-self.negativity * quality)
        return np.asarray((recency_weights @ (salience * quality)) / (recency_weights @ salience))


def _load_study(study: str) -> tuple[Dataset, IntArray, FloatArray]:
    columns = ("value", "stall", "vmaf")
    data = DatasetLoader(columns[: 2 if study == "live_stall2" else 3]).load_datasets(
        [get_data_directory() / "qoe" / study]
    )[0]
    traces = data.get_sequences(columns)
    lengths = np.array([len(trace) for trace in traces])
    padded = [np.pad(trace, ((0, lengths.max() - len(trace)), (0, 0)), "edge") for trace in traces]
    return data, lengths, np.nan_to_num(np.stack(padded, axis=1)).transpose(2, 0, 1)


@cache
def _compute_mos_per_sd() -> float:
    """Only one study is on a known scale, 0-100. The other two are taken to spread as it does."""
    data = _load_study("live_stall2")[0]
    return float(np.concatenate(data.get_sequences(["value"])).std()) * 4 / 100


@cache
def fit_study(study: str) -> TemporalPoolingModel:
    data, lengths, (opinion, stall, vmaf) = _load_study(study)
    inside = np.arange(len(opinion))[:, None] < lengths
    opinion = (opinion - opinion[inside].mean()) / opinion[inside].std() * _compute_mos_per_sd()
    stall, vmaf, contents = stall / stall.max(), vmaf / 100, data.content_indices

    def compute_stimulus(stalled: float, slope: float, curve: float, *levels: float) -> FloatArray:
        playing = np.array(levels)[contents] + slope * vmaf + curve * vmaf**2
        return np.asarray(stall * stalled + (1 - stall) * playing)

    def compute_opinion_errors(parameters: FloatArray) -> FloatArray:
        stimulus, running = compute_stimulus(*parameters[2:]), [opinion[0]]
        for step in range(1, len(stimulus)):
            gap = stimulus[max(step - REACTION_STEPS, 0)] - running[-1]
            running.append(running[-1] + gap * np.where(gap < 0, parameters[0], parameters[1]))
        return np.asarray((np.array(running) - opinion)[inside])

    start = [0.2, 0.2, -1, 0.5, 0, *[0] * (contents.max() + 1)]
    fall, rise, *rest = least_squares(compute_opinion_errors, start).x
    stimulus, position = compute_stimulus(*rest), np.arange(len(opinion))[:, None] / (lengths - 1)

    def compute_rating_errors(parameters: FloatArray) -> FloatArray:
        weights = np.exp(parameters[0] * position - parameters[1] * stimulus) * inside
        line = np.column_stack([np.average(stimulus, axis=0, weights=weights), np.ones(len(data))])
        return np.asarray(line @ np.linalg.lstsq(line, data.mos)[0] - data.mos)

    recency, negativity = least_squares(compute_rating_errors, [0, 0]).x
    return TemporalPoolingModel(
        fall, rise, recency, negativity, stimulus[inside & (stall == 0)].mean() - rest[0]
    )


def fit_median_model() -> TemporalPoolingModel:
    return TemporalPoolingModel(
        *np.median([astuple(fit_study(study)) for study in STUDIES], axis=0)
    )
