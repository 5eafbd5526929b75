"""A Gaussian process that labels synthetic inputs, so that a network can learn from few ratings.

On a thousand ratings, a kernel method is more accurate than a directly trained network. A student
network that is distilled from it on unlimited jittered rows matches its accuracy.
"""

import torch
from torch import Tensor

MAX_INDUCING_POINTS = 3000
MAX_TUNING_ROWS = 1500
RELEVANCE_PRIOR_STD = 0.4
"""The standard deviation of the prior on each input's log relevance. A wider prior overfits."""


class GaussianProcess:
    """Regression with a Matern 3/2 kernel and a length scale per input, by marginal likelihood.

    Every rating is fitted. The inducing points are the rows themselves, which is exact, or a random
    `MAX_INDUCING_POINTS` of them (the subset-of-regressors approximation).

    Attributes:
        leave_one_out_errors: The residual of each rating, had it been excluded from the fit.
    """

    def __init__(self, inputs: Tensor, ratings: Tensor) -> None:
        self._rating_mean, self._rating_std = ratings.mean(), ratings.std().clamp(min=1e-6)
        targets = (ratings - self._rating_mean) / self._rating_std
        order = torch.randperm(len(inputs)).to(inputs.device)
        self._log_relevance = inputs.new_zeros(inputs.shape[1])
        # The logarithms of the inverse length scale, the signal variance and the noise variance.
        self._log_hyperparameters = inputs.new_tensor([-1.0, 1.0, -1.2])
        tuning_rows = order[:MAX_TUNING_ROWS]
        self._tune_hyperparameters(inputs[tuning_rows], targets[tuning_rows])

        self._inducing_points = points = inputs[order[:MAX_INDUCING_POINTS]]
        identity = torch.eye(len(points), device=inputs.device)
        # In the whitened basis the prior is isotropic, so the fit is a ridge regression.
        whitening = compute_whitening(self._compute_kernel(points, points))
        basis = torch.cat(
            [self._compute_kernel(chunk, points) @ whitening.T for chunk in inputs.split(1024)]
        )
        gram = (basis.T @ basis).double()
        covariance = torch.linalg.inv(gram + self._noise_variance * identity).float()
        weights = covariance @ (basis.T @ targets)
        self._weights = whitening.T @ weights
        leverage = torch.cat(
            [(chunk @ covariance * chunk).sum(dim=1) for chunk in basis.split(1024)]
        )
        self.leave_one_out_errors = (
            self._rating_std * (targets - basis @ weights) / (1 - leverage).clamp(min=1e-3)
        )

    def __call__(self, inputs: Tensor) -> Tensor:
        """Return the posterior mean rating for each row of `inputs`."""
        predictions = [
            self._compute_kernel(chunk, self._inducing_points) @ self._weights
            for chunk in inputs.split(256)
        ]
        return self._rating_mean + self._rating_std * torch.cat(predictions)

    @property
    def _noise_variance(self) -> Tensor:
        return self._log_hyperparameters[2].exp() + 1e-3

    def _compute_kernel(self, first: Tensor, second: Tensor) -> Tensor:
        inverse_lengths = (self._log_relevance + self._log_hyperparameters[0]).exp()
        variance = self._log_hyperparameters[1].exp()
        return compute_matern_kernel(first, second, inverse_lengths, variance)

    def _tune_hyperparameters(self, inputs: Tensor, targets: Tensor) -> None:
        parameters = [
            self._log_relevance.requires_grad_(),
            self._log_hyperparameters.requires_grad_(),
        ]
        optimizer = torch.optim.Adam(parameters, 0.16)
        identity = torch.eye(len(inputs)).to(inputs)
        for _ in range(20):
            covariance = self._compute_kernel(inputs, inputs) + self._noise_variance * identity
            # The gradient of the negative log likelihood with respect to the covariance.
            with torch.no_grad():
                precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
                weights = precision @ targets
                gradient = (precision - weights.outer(weights)) / 2
            optimizer.zero_grad()
            prior_loss = (self._log_relevance**2).sum() / (2 * RELEVANCE_PRIOR_STD**2)
            ((covariance * gradient).sum() + prior_loss).backward()
            optimizer.step()
        for parameter in parameters:
            parameter.requires_grad_(False)


def compute_matern_kernel(
    first: Tensor, second: Tensor, inverse_lengths: Tensor | float, variance: Tensor | float
) -> Tensor:
    """Return the Matern 3/2 covariance of each row of `first` with each row of `second`."""
    scale = inverse_lengths * (3 / first.shape[1]) ** 0.5
    distance = torch.cdist(first * scale, second * scale)
    covariance: Tensor = variance * (1 + distance) * (-distance).exp()
    return covariance


def compute_whitening(covariance: Tensor) -> Tensor:
    """Return the inverse of the Cholesky factor of `covariance`, with jitter on its diagonal."""
    identity = torch.eye(len(covariance), device=covariance.device)
    factor = torch.linalg.cholesky(covariance.double() + 1e-2 * identity)
    whitening: Tensor = torch.linalg.solve_triangular(factor, identity.double(), upper=False)
    return whitening.float()


def jitter_rows(rows: Tensor, count: int) -> Tensor:
    """Return `count` random `rows`, each moved toward or away from another, with noise added."""
    base, other = rows[torch.randint(len(rows), (2, count), device=rows.device)]
    mixing_weights = 0.25 * torch.randn(count, 1, device=rows.device)
    noise = 0.35 * torch.rand(count, 1, device=rows.device) * torch.randn_like(base)
    return torch.lerp(base, other, mixing_weights) + noise
