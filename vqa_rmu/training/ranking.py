"""Learning from A/B preferences, under the Bradley-Terry model."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from vqa_rmu.training.gaussian_process import compute_matern_kernel, compute_whitening

LOGIT_SCALE = 2.0
"""The log odds of a preference for each unit of difference between two standardized scores."""
MAX_BASIS_SIZE = 1000
INVERSE_LENGTH_SCALE = 0.37
KERNEL_VARIANCE = 2.0
RESIDUAL_VARIANCE = 0.3
"""The prior variance of the part of an item's score that its inputs do not predict."""
MAX_ITERATION_COUNT = 100


def compute_ranking_loss(scores: Tensor) -> Tensor:
    """Return the mean negative log likelihood of `scores`, whose rows are (better, worse).

    >>> round(float(compute_ranking_loss(torch.zeros(1, 2))), 3)
    0.693
    """
    return softplus(LOGIT_SCALE * (scores[:, 1] - scores[:, 0])).mean()


def fit_latent_scores(inputs: Tensor, pairs: Tensor) -> Tensor:
    """Return a score for each row of `inputs` that explains `pairs`, with a mean of 0.

    The scores minimize the ranking loss under a Gaussian process prior. The prior relates items
    that no chain of preferences connects, and keeps an item that always wins finite.

    Args:
        inputs: One normalized row for each item.
        pairs: The indices of the better and the worse item of each preference.
    """
    points = inputs[torch.randperm(len(inputs), device=inputs.device)[:MAX_BASIS_SIZE]]
    whitening = compute_whitening(_compute_kernel(points, points))
    basis = _compute_kernel(inputs, points) @ whitening.T
    weights = inputs.new_zeros(len(points), requires_grad=True)
    residuals = inputs.new_zeros(len(inputs), requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weights, residuals],
        max_iter=MAX_ITERATION_COUNT,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def compute_scores() -> Tensor:
        return torch.add(basis @ weights, residuals, alpha=RESIDUAL_VARIANCE**0.5)

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        prior_loss = (weights.square().sum() + residuals.square().sum()) / 2
        loss = len(pairs) * compute_ranking_loss(compute_scores()[pairs]) + prior_loss
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    scores = compute_scores().detach()
    # With consistent preferences the spread grows with their number, and would exceed the scale.
    return (scores - scores.mean()) / scores.std().clamp(min=1)


def _compute_kernel(first: Tensor, second: Tensor) -> Tensor:
    return compute_matern_kernel(first, second, INVERSE_LENGTH_SCALE, KERNEL_VARIANCE)
