"""Baseline regressors, which are trained and tested on the same splits as the networks."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVR

from vqa_rmu.data.dataset import Dataset
from vqa_rmu.training.normalization import fit_rank_normalizer
from vqa_rmu.types import FloatArray

Regressor = Callable[[list[FloatArray]], FloatArray]
"""Predicts a rating for each sequence."""
MAX_SVR_ITEMS = 5000
"""SVR's training time is quadratic in the number of items."""


def list_baselines(dataset: Dataset) -> dict[str, Callable[[Dataset], Regressor]]:
    """Return {method name: fit function} for the baselines that apply to `dataset`."""
    if dataset.pairs is not None:
        return {"linear ranker on mean features": _fit_linear_ranker}
    if dataset.input_kind != "traces":
        suffix = f" (on {MAX_SVR_ITEMS} videos)" if len(dataset) > MAX_SVR_ITEMS else ""
        return {f"SVR on mean features{suffix}": fit_svr}
    return {
        "mean": partial(_fit_weighted_mean, recencies=np.zeros(1)),
        "recency-weighted mean": partial(_fit_weighted_mean, recencies=np.linspace(0, 6, 25)),
    }


def _fit_mean_pooling(dataset: Dataset) -> Callable[[list[FloatArray]], FloatArray]:
    """Return a function that gives each sequence's mean row, normalized as for the network."""
    normalizer = fit_rank_normalizer(dataset.columns, np.concatenate(dataset.get_sequences()))

    def compute_means(sequences: list[FloatArray]) -> FloatArray:
        rows = normalizer(np.concatenate(sequences))
        lengths = np.array([len(sequence) for sequence in sequences])
        return np.asarray(np.add.reduceat(rows, lengths.cumsum() - lengths) / lengths[:, None])

    return compute_means


def _fit_linear_ranker(dataset: Dataset) -> Regressor:
    """Fit a logistic regression to the difference between the mean inputs of each pair."""
    compute_means = _fit_mean_pooling(dataset)
    better, worse = compute_means(dataset.get_sequences())[dataset.get_pairs().T]
    differences = np.concatenate([better - worse, worse - better])
    classifier = LogisticRegression(C=0.02, fit_intercept=False, max_iter=1000)
    classifier.fit(differences, np.repeat([True, False], len(better)))
    return lambda sequences: np.asarray(classifier.decision_function(compute_means(sequences)))


def fit_svr(dataset: Dataset) -> Regressor:
    """Fit an SVR to each video's mean inputs, normalized as for the network, by grid search."""
    compute_means = _fit_mean_pooling(dataset)
    indices = np.random.default_rng(0).permutation(len(dataset))[:MAX_SVR_ITEMS]
    inputs = compute_means(dataset.get_sequences())[indices]
    groups = dataset.content_indices[indices]
    mean, std = dataset.mos.mean(), dataset.mos.std() or 1
    grid = {"C": [0.5, 2, 8], "gamma": np.array([0.03, 0.1, 0.3]) / inputs.shape[1]}
    folds = GroupKFold(min(len(set(groups)), 3))
    search = GridSearchCV(SVR(epsilon=0.2), grid, cv=folds, scoring="neg_mean_squared_error")
    search.fit(inputs, (dataset.mos[indices] - mean) / std, groups=groups)
    return lambda sequences: np.asarray(mean + std * search.predict(compute_means(sequences)))


def _fit_weighted_mean(dataset: Dataset, recencies: FloatArray) -> Regressor:
    """Fit a linear model to recency-weighted means, with the best of `recencies`."""

    def fit_candidate(recency: float) -> tuple[float, float, FloatArray]:
        inputs = _build_design_matrix(dataset.get_sequences(), recency)
        coefficients = np.linalg.lstsq(inputs, dataset.mos)[0]
        return float(np.sum((inputs @ coefficients - dataset.mos) ** 2)), recency, coefficients

    _, recency, coefficients = min(map(fit_candidate, recencies), key=lambda fit: fit[0])
    return lambda sequences: _build_design_matrix(sequences, recency) @ coefficients


def _build_design_matrix(sequences: list[FloatArray], recency: float) -> FloatArray:
    means = [
        np.average(sequence, axis=0, weights=np.exp(recency * np.linspace(-1, 0, len(sequence))))
        for sequence in sequences
    ]
    return np.column_stack([np.nan_to_num(means), np.ones(len(means))])
