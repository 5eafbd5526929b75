"""Fits a model to a dataset: normalize, select a recipe, optimize, and calibrate."""

from dataclasses import replace
from typing import Self, cast

import numpy as np
import torch

from vqa_rmu.batch.settings import Watcher
from vqa_rmu.data.dataset import Dataset, Mask
from vqa_rmu.data.scales import Scale
from vqa_rmu.data.splits import compute_split_groups, split_randomly
from vqa_rmu.errors import DataError, ModelError
from vqa_rmu.extractors.registry import VERSIONS
from vqa_rmu.model.calibration import Calibration
from vqa_rmu.model.device import select_device
from vqa_rmu.model.model import Model
from vqa_rmu.model.network import Network
from vqa_rmu.model.preprocessing import Normalizer
from vqa_rmu.training.config import TrainingConfig
from vqa_rmu.training.distillation import FeatureDistillation, TraceDistillation
from vqa_rmu.training.fine_tuning import FineTuning
from vqa_rmu.training.normalization import (
    fit_calibration,
    fit_linear_normalizer,
    fit_rank_normalizer,
)
from vqa_rmu.training.ranking import compute_ranking_loss, fit_latent_scores
from vqa_rmu.training.recipes import PaperRecipe, Recipe
from vqa_rmu.training.sequences import SequenceBatch
from vqa_rmu.training.trainer import optimize_parameters, use_seed
from vqa_rmu.types import FloatArray

MIN_ITEM_COUNT = 4
MIN_CORRELATION_ITEM_COUNT = 8
"""A correlation over fewer items is uninformative: over two it is always 1 or -1."""
VALIDATION_FRACTION = 0.15
PREDICTION_BATCH_SIZE = 256
METRIC_SAMPLE_SIZE = 512
MIN_VALIDATION_PAIR_COUNT = 10
"""With fewer preferences on either side of the validation split, no epoch is selected."""
SCALE_WIDTH_IN_STDS = 6
"""For preferences, a standardized score of 0 is the middle of the scale, and 3 is its top."""


def fit_model(dataset: Dataset, config: TrainingConfig, watcher: Watcher | None = None) -> Model:
    """Train a model, using a validation split to select the number of epochs.

    Returns:
        The unsaved model. `about["history"]` has each epoch's mean squared error and PLCC; for
        preferences, its ranking loss and pairwise accuracy.

    Raises:
        DataError: The dataset is too small or has constant ratings, or training diverged.
        ModelError: The GPU fails, or is out of memory.
    """
    fit_dataset = _fit_ratings if dataset.pairs is None else _fit_preferences
    try:
        return fit_dataset(dataset, config, watcher or Watcher())
    except RuntimeError as error:  # The base class of torch's device errors.
        if (device := select_device(config.device, prefer_gpu=True)) == "cpu":
            raise
        summary = str(error).partition("\n")[0]
        raise ModelError(
            f"training failed on device '{device}' ({summary}); use --device cpu"
        ) from error


def _fit_ratings(dataset: Dataset, config: TrainingConfig, watcher: Watcher) -> Model:
    if len(dataset) < MIN_ITEM_COUNT or np.ptp(dataset.mos) == 0:
        raise DataError(
            f"training needs at least {MIN_ITEM_COUNT} rated videos and 2 distinct ratings, "
            f"got {len(dataset)} and {len(np.unique(dataset.mos))}"
        )
    validation_mask = split_randomly(dataset.content_indices, VALIDATION_FRACTION, config.seed)
    if (training_count := (~validation_mask).sum()) < 2:
        raise DataError(
            f"training needs at least 2 videos outside the validation split, got {training_count}"
        )
    with use_seed(config.seed):
        run = _TrainingRun(dataset, ~validation_mask, config, watcher)
        best_epoch = run.train_network()
        history = run.history
        errors = (
            run.predict_ratings(run.select_sequences(validation_mask))
            - dataset.mos[validation_mask]
        )
        run = run.retrain_on_all_items(best_epoch)
    model, best = run.export_model(run.fit_calibration(errors)), history[best_epoch - 1]
    rmse = best["validation_loss"] ** 0.5
    summary = f"RMSE {rmse:.3g} on {validation_mask.sum()}, at epoch {best_epoch}"
    if "validation_plcc" in best:
        summary = f"PLCC {best['validation_plcc']:.3f}, {summary}"
    return replace(model, about={**model.about, "validation": summary, "history": history})


def _fit_preferences(dataset: Dataset, config: TrainingConfig, watcher: Watcher) -> Model:
    pair_count = len(dataset.get_pairs())
    if min(len(dataset), pair_count) < MIN_ITEM_COUNT:
        raise DataError(
            f"training needs at least {MIN_ITEM_COUNT} preferences and {MIN_ITEM_COUNT} videos, "
            f"got {pair_count} and {len(dataset)}"
        )
    groups, validation_mask = (
        compute_split_groups(dataset, config.seed),
        np.zeros(len(dataset), bool),
    )
    if groups.any():
        mask = split_randomly(groups, VALIDATION_FRACTION, config.seed)
        if min(len(dataset.get_pairs(side)) for side in (mask, ~mask)) >= MIN_VALIDATION_PAIR_COUNT:
            validation_mask = mask
    with use_seed(config.seed):
        run: _TrainingRun = _PreferenceRun(dataset, ~validation_mask, config, watcher)
        best_epoch = run.train_network()
        history = run.history
        if validation_mask.any():
            run = run.retrain_on_all_items(best_epoch)
    model = run.export_model(calibration=None)
    about = {**model.about, "history": history}
    about["trained_on"] = f"{pair_count} preferences among {len(dataset)} {run.item_type}"
    if validation_mask.any():
        about["validation"] = (
            f"pairwise accuracy {history[best_epoch - 1]['validation_accuracy']:.3f} on "
            f"{len(dataset.get_pairs(validation_mask))}, at epoch {best_epoch}"
        )
    return replace(model, about=about)


class _TrainingRun:
    """One network, trained on the items in `training_mask` and validated on any others."""

    def __init__(
        self, dataset: Dataset, training_mask: Mask, config: TrainingConfig, watcher: Watcher
    ) -> None:
        self._dataset = dataset
        self._training_mask = training_mask
        self._config = config
        self._watcher = watcher
        self.history: list[dict[str, float]] = []
        watcher.begin("Preparing", 1)

        is_trace = dataset.input_kind == "traces"
        # The paper fits its z-scored traces unchanged. All other ratings are standardized.
        self._is_z_scored = is_trace and config.recipe == "paper" and dataset.scale[0] < 0
        self._rating_mean, self._rating_std = self._compute_rating_statistics()

        sequences = dataset.get_sequences(config.init.columns if config.init else None)
        row_counts, rows = [len(sequence) for sequence in sequences], np.concatenate(sequences)
        self._normalizer = self._fit_normalizer(rows[training_mask.repeat(row_counts)])
        self._sequences = SequenceBatch.from_arrays(
            self._normalizer(rows),
            row_counts,
            (dataset.mos - self._rating_mean) / self._rating_std,
            select_device(self._config.device, prefer_gpu=True),
            is_trace=is_trace,
        )
        low, high = ((bound - self._rating_mean) / self._rating_std for bound in dataset.scale)
        self._recipe = _create_recipe(self._select_training_data(), config, (low, high))

    @property
    def item_type(self) -> str:
        return "traces" if self._sequences.is_trace else "videos"

    def select_sequences(self, mask: Mask) -> SequenceBatch:
        indices = torch.tensor(np.flatnonzero(mask), device=self._sequences.rows.device)
        return self._sequences[indices]

    def train_network(self) -> int:
        """Run the recipe, and return the best epoch."""
        recipe, has_validation = self._recipe, not self._training_mask.all()
        training_sample = self._sample_training_data()
        validation_data = self.select_sequences(~self._training_mask)
        task = "Training" if has_validation else "Training on all the data"
        self._watcher.begin(task, recipe.schedule.epoch_count)

        def validate_epoch() -> float | None:
            self._watcher.advance()
            if not has_validation:
                if training_sample.pairs is not None:  # This may be the only run.
                    self.history.append(self._compute_metrics("training", training_sample))
                return None
            self.history.append(
                self._compute_metrics("training", training_sample)
                | self._compute_metrics("validation", validation_data)
            )
            return self.history[-1]["validation_loss"]

        return optimize_parameters(
            recipe.network.parameters(), recipe.compute_loss, recipe.schedule, validate_epoch
        )

    def retrain_on_all_items(self, epoch_count: int) -> Self:
        """Return a new run without a validation split, whose labels a small dataset needs too.

        The paper's recipe does not retrain, so for it this run is returned.
        """
        if self._config.recipe != "default":
            return self
        config, all_items = (
            replace(self._config, epochs=epoch_count),
            np.ones_like(self._training_mask),
        )
        run = type(self)(self._dataset, all_items, config, self._watcher)
        run.train_network()
        return run

    def predict_ratings(self, sequences: SequenceBatch) -> FloatArray:
        return self._destandardize_ratings(self._predict_scores(sequences))

    @torch.no_grad()
    def _predict_scores(self, sequences: SequenceBatch) -> torch.Tensor:
        scores = []
        for start in range(0, len(sequences), PREDICTION_BATCH_SIZE):
            batch = sequences[start : start + PREDICTION_BATCH_SIZE]
            scores.append(self._recipe.network(batch.pad_inputs(), batch.lengths))
        return torch.cat(scores)

    def fit_calibration(self, validation_errors: FloatArray) -> Calibration:
        dataset, errors = self._dataset, validation_errors
        # Leave-one-out errors are unbiased only if no two items share a content.
        leave_one_out_errors = self._recipe.leave_one_out_errors
        if leave_one_out_errors is not None and dataset.content_indices.max() + 1 == len(dataset):
            errors = self._destandardize_ratings(leave_one_out_errors) - self._rating_mean
        mean_inputs = self._sequences.compute_means().cpu().double().numpy()
        return fit_calibration(mean_inputs, dataset.mos, errors)

    def export_model(self, calibration: Calibration | None) -> Model:
        dataset, config, base_model = self._dataset, self._config, self._config.init
        network = self._export_network()
        model = Model(
            normalizer=self._normalizer,
            network=network,
            scale=dataset.scale,
            horizon_steps=int(self._sequences.lengths.max()),
            feature_sets={name: VERSIONS[name] for name in dataset.feature_sets},
            input_kind=dataset.input_kind,
            step_s=dataset.step_s,
            preprocessing=dataset.preprocessing,
            is_mirrored=dataset.is_mirrored,
            calibration=calibration,
            about={
                "trained_on": f"{len(dataset)} rated {self.item_type}",
                "recipe": f"{config.recipe}, {network.cell}, seed {config.seed}",
            },
            name="unsaved",
        )
        if base_model is None:
            return model
        return replace(
            model,
            horizon_steps=max(model.horizon_steps, base_model.horizon_steps),
            legacy_cause_weights=base_model.legacy_cause_weights,
            anchors=base_model.anchors,
            about={**model.about, "recipe": f"fine-tuned from {base_model.name}"},
        )

    def _compute_rating_statistics(self) -> tuple[float, float]:
        """Return the mean and the standard deviation that standardize the ratings."""
        ratings = self._dataset.mos[self._training_mask]
        return (
            (0.0, 1.0)
            if self._is_z_scored
            else (float(ratings.mean()), float(ratings.std()) or 1.0)
        )

    def _select_training_data(self) -> SequenceBatch:
        return self.select_sequences(self._training_mask)

    def _sample_training_data(self) -> SequenceBatch:
        """Return the sequences on which each epoch's training metrics are computed."""
        return self._recipe.data.sample_without_replacement(METRIC_SAMPLE_SIZE)

    def _fit_normalizer(self, training_rows: FloatArray) -> Normalizer:
        columns = self._dataset.columns
        if self._config.init:
            return self._config.init.normalizer
        if self._dataset.input_kind == "traces" or self._config.recipe == "paper":
            standardize = not self._is_z_scored or bool(np.nanmax(training_rows) > 5)
            return fit_linear_normalizer(columns, training_rows, standardize=standardize)
        return fit_rank_normalizer(columns, training_rows)

    def _export_network(self) -> Network:
        """Return the trained network, with its output converted to the rating scale."""
        network = self._recipe.network.export_network()
        for name, weight in network.weights.items():
            if not np.isfinite(weight).all():
                raise DataError(
                    f"training diverged ('{name}' is not finite); check the data for outliers"
                )
        output_weight, output_bias = (
            network.weights["output.weight"],
            network.weights["output.bias"],
        )
        output_weight[:] = output_weight * self._rating_std
        output_bias[:] = output_bias * self._rating_std + self._rating_mean
        return network

    def _destandardize_ratings(self, ratings: torch.Tensor) -> FloatArray:
        return np.asarray(ratings.cpu().double().numpy() * self._rating_std + self._rating_mean)

    def _compute_metrics(self, prefix: str, sequences: SequenceBatch) -> dict[str, float]:
        predicted = self.predict_ratings(sequences)
        ratings = self._destandardize_ratings(sequences.ratings)
        metrics = {f"{prefix}_loss": float(np.mean((predicted - ratings) ** 2))}
        if len(sequences) >= MIN_CORRELATION_ITEM_COUNT and np.ptp(predicted) and np.ptp(ratings):
            metrics[f"{prefix}_plcc"] = float(np.corrcoef(predicted, ratings)[0, 1])
        return metrics


class _PreferenceRun(_TrainingRun):
    """A run on preferences. It uses only those whose two items are on one side of the split."""

    def select_sequences(self, mask: Mask) -> SequenceBatch:
        pairs = self._dataset.select_items(mask).get_pairs()
        sequences = super().select_sequences(mask)
        return replace(sequences, pairs=torch.tensor(pairs, device=sequences.rows.device))

    def _compute_rating_statistics(self) -> tuple[float, float]:
        low, high = self._dataset.scale
        return (low + high) / 2, (high - low) / SCALE_WIDTH_IN_STDS

    def _select_training_data(self) -> SequenceBatch:
        data = super()._select_training_data()
        if self._config.init or self._config.recipe == "paper":
            return data
        return replace(data, ratings=fit_latent_scores(data.compute_means(), _get_pairs(data)))

    def _sample_training_data(self) -> SequenceBatch:
        data = self._recipe.data
        pairs = _get_pairs(data)
        sample = pairs[torch.randperm(len(pairs), device=pairs.device)[:METRIC_SAMPLE_SIZE]]
        indices, sample = sample.unique(return_inverse=True)
        return replace(data[indices], pairs=sample)

    def _compute_metrics(self, prefix: str, sequences: SequenceBatch) -> dict[str, float]:
        scores = self._predict_scores(sequences)[_get_pairs(sequences)]
        return {
            f"{prefix}_loss": float(compute_ranking_loss(scores)),
            f"{prefix}_accuracy": float((scores[:, 0] - scores[:, 1]).sign().mean() + 1) / 2,
        }


def _get_pairs(sequences: SequenceBatch) -> torch.Tensor:
    return cast(torch.Tensor, sequences.pairs)


def _create_recipe(data: SequenceBatch, config: TrainingConfig, scale: Scale) -> Recipe:
    if config.init:
        return FineTuning(data, config, config.init, scale)
    if config.recipe == "paper":
        return PaperRecipe(data, config)
    if data.is_trace:
        return TraceDistillation(data, config)
    return FeatureDistillation(data, config)
