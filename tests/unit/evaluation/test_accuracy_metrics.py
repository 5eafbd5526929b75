"""Accuracy metrics and significance tests."""

import numpy as np
import pytest
from scipy import stats

from vqa_rmu.evaluation import metrics

PREDICTED = np.random.default_rng(0).normal(size=200).round(1)  # Rounded to produce ties.
LOGISTIC_RATINGS = 1 + 4 / (1 + np.exp(-3 * PREDICTED))


def test_logistic_fit_linearizes_a_logistic_relationship():
    result = metrics.compute_metrics(PREDICTED, LOGISTIC_RATINGS)
    assert result["plcc_fitted"] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("plcc", stats.pearsonr), ("srocc", stats.spearmanr), ("krocc", stats.kendalltau)],
)
def test_correlation_matches_scipy(name, reference):
    ratings = LOGISTIC_RATINGS + np.random.default_rng(1).normal(size=200)
    expected = reference(PREDICTED, ratings).statistic
    assert metrics.compute_metrics(PREDICTED, ratings)[name] == pytest.approx(expected)


def test_paired_p_values_are_uniform_under_the_null_hypothesis(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLE_COUNT", 40)

    def compute_plcc(predicted, ratings):
        """Return the PLCC, followed by that of each resample."""
        samples = metrics.bootstrap_metrics(predicted, ratings, np.arange(len(ratings)), seed=0)
        plcc = metrics.compute_pearson(predicted, ratings)
        return np.array([plcc, *(sample["plcc"] for sample in samples)])

    rng, p_values = np.random.default_rng(0), []
    for _ in range(25):
        ratings = rng.normal(size=60)
        first, second = ratings + rng.normal(size=(2, 60))
        differences = compute_plcc(first, ratings) - compute_plcc(second, ratings)
        p_values.append(metrics.compute_bootstrap_p_value(differences[0], differences[1:]))
    assert stats.kstest(p_values, "uniform").pvalue > 0.05
