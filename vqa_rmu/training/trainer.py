"""The optimization loop that every recipe uses."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

WARMUP_UPDATE_COUNT = 20
MAX_GRADIENT_NORM = 5.0
MIN_RELATIVE_SCALE = 0.02
"""The floor on the RMS that scales a relative learning rate, so that zero tensors still train."""


@dataclass(frozen=True)
class TrainingSchedule:
    """The length and the learning rate of an optimization.

    Attributes:
        epoch_count: The maximum number of epochs.
        updates_per_epoch: The number of optimizer steps in each epoch.
        learning_rate: The peak learning rate.
        has_cosine_decay: Whether the rate warms up and then decays. Otherwise it is constant.
        early_stopping_epochs: Stop after this many epochs without a lower validation loss.
        weight_decay: AdamW's weight decay.
        has_relative_rate: Whether each tensor's rate is multiplied by its initial RMS.
    """

    epoch_count: int
    updates_per_epoch: int
    learning_rate: float
    has_cosine_decay: bool = True
    early_stopping_epochs: int | None = None
    weight_decay: float = 0.0
    has_relative_rate: bool = False

    def compute_rate_factor(self, update_index: int) -> float:
        """Return the multiplier of the learning rate at the given update."""
        if not self.has_cosine_decay:
            return 1
        update_count = self.epoch_count * self.updates_per_epoch
        cosine = 0.5 + 0.5 * math.cos(math.pi * update_index / update_count)
        return min((update_index + 1) / WARMUP_UPDATE_COUNT, cosine)


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Make torch reproducible: seed it, enable gradients and use one thread.

    The caller's random state, gradient mode and thread count are restored on exit.
    """
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with (
            torch.random.fork_rng(devices=[0] if torch.cuda.is_initialized() else []),
            torch.enable_grad(),
        ):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(thread_count)


def optimize_parameters(
    parameters: Iterable[Tensor],
    compute_loss: Callable[[], Tensor],
    schedule: TrainingSchedule,
    validate: Callable[[], float | None] = lambda: None,
    no_decay_parameters: Iterable[Tensor] = (),
) -> int:
    """Optimize `parameters` in place with AdamW, and restore those of the best epoch.

    Args:
        parameters: The tensors to train.
        compute_loss: Returns the loss on a new batch.
        schedule: The number of updates and the learning rate.
        validate: Called after each epoch. Returns the validation loss, or None if there is none.
        no_decay_parameters: Additional tensors to train, without weight decay.

    Returns:
        The 1-based epoch with the lowest validation loss, or the last one without validation.
    """
    decayed, not_decayed = list(parameters), list(no_decay_parameters)
    weights = decayed + not_decayed
    optimizer = _create_optimizer(decayed, not_decayed, schedule)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule.compute_rate_factor)
    best_loss, best_epoch, best_weights = math.inf, schedule.epoch_count, weights
    for epoch in range(1, schedule.epoch_count + 1):
        for _ in range(schedule.updates_per_epoch):
            optimizer.zero_grad()
            compute_loss().backward()
            torch.nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM)
            optimizer.step()
            scheduler.step()
        with torch.no_grad():
            validation_loss = validate()
        if validation_loss is not None and validation_loss < best_loss:
            best_loss, best_epoch = validation_loss, epoch
            best_weights = [weight.detach().clone() for weight in weights]
        if schedule.early_stopping_epochs and epoch - best_epoch >= schedule.early_stopping_epochs:
            break
    for weight, best_weight in zip(weights, best_weights, strict=True):
        weight.detach().copy_(best_weight.detach())
    return best_epoch


def _create_optimizer(
    decayed: list[Tensor], not_decayed: list[Tensor], schedule: TrainingSchedule
) -> torch.optim.Optimizer:
    rate = schedule.learning_rate
    groups = [{"params": decayed, "lr": rate}]
    if schedule.has_relative_rate:
        groups = [
            {"params": [weight], "lr": rate * max(_compute_rms(weight), MIN_RELATIVE_SCALE)}
            for weight in decayed
        ]
    groups.append({"params": not_decayed, "lr": rate, "weight_decay": 0.0})
    return torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)


def _compute_rms(weight: Tensor) -> float:
    return float(weight.detach().square().mean().sqrt())
