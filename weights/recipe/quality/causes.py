"""The losses of the cause head, and its last fit, on the finished first layer."""

import torch
from torch import Tensor

from vqa_rmu.model.causes import CAUSES
from vqa_rmu.training.network import QualityNetwork
from vqa_rmu.training.trainer import TrainingSchedule, optimize_parameters
from weights.recipe.quality.batches import CAUSE_INDICES, RARE_CAUSES, TrainingData
from weights.recipe.synthesis.groups import SEVERITY_NAMES
from weights.recipe.vision.train import compute_masked_cross_entropy


def _to_cause_tensor(values: dict[str, float]) -> Tensor:
    return torch.tensor([values.get(cause, 1.0) for cause in CAUSES])


NAMING_SEVERITIES = (0.14, 0.3)
"""The target for a cause rises from 0 to 1 between these."""
PRIORITIES = _to_cause_tensor(dict.fromkeys(RARE_CAUSES, 1.6))
"""The cause to name first has the largest severity times this."""
MAX_TARGETS = _to_cause_tensor({"shake": 0.85})
"""Most hand-held video shakes, and viewers do not always mind, so it is never certain."""
POSITIVE_WEIGHTS = _to_cause_tensor(dict.fromkeys(RARE_CAUSES, 0.25))
"""The rare causes are much rarer in real video than in the synthetic clips."""
FINAL_WEIGHTS = POSITIVE_WEIGHTS * _to_cause_tensor(
    {
        "compression": 5,
        "low resolution": 8,
        "shake": 4,
        "flicker": 6,
        "colour": 4,
        "banding": 3,
        "combing": 3,
        "corruption": 1.2,
    }
)
"""The last fit also favours what is common in real video, or is measured directly."""
HEVC_WEIGHT = 8.0
"""Of a hard group's encode: heavy HEVC is smooth, and would be named as low resolution."""
FINAL_ORDER_WEIGHT, FALSE_ALARM_WEIGHT, BATCH_SIZE = 2.0, 3.0, 128


def compute_cross_entropy(
    logits: Tensor, targets: Tensor, positive_weights: Tensor = POSITIVE_WEIGHTS
) -> Tensor:
    """Return its sum over the causes whose target is not NaN."""
    return compute_masked_cross_entropy(logits, targets, positive_weights).sum(dim=-1)


def compute_naming_losses(
    logits: Tensor,
    severities: Tensor,
    positive_weights: Tensor = POSITIVE_WEIGHTS,
    order_weight: float = 0.5,
) -> Tensor:
    """Return, for each clip, the cross-entropy on every cause and on which of them comes first."""
    severities, (low, high) = severities[..., CAUSE_INDICES], NAMING_SEVERITIES
    targets = ((severities - low) / (high - low)).clamp(0, 1) * MAX_TARGETS
    first = (severities * PRIORITIES * targets).argmax(dim=-1, keepdim=True)
    order_losses = -(logits.log_softmax(dim=-1) * targets).gather(-1, first)[..., 0]
    return compute_cross_entropy(logits, targets, positive_weights) + order_weight * order_losses


def fit_cause_head(
    module: QualityNetwork, training_data: TrainingData, schedule: TrainingSchedule
) -> None:
    """Fit it afresh without the input noise, under which its probabilities would be too extreme."""
    head, groups = module.cause, training_data.groups
    assert head is not None
    head.reset_parameters()
    with torch.no_grad():
        embed = module.as_network().embed_inputs
        variants = embed(torch, groups.inputs)
        rated = [
            (embed(torch, r.inputs), r.causes)
            for r in (training_data.videos, *training_data.photographs)
        ]
    severities = groups.severities.clone()
    # What shows in a small rendition is its encoding.
    severities[groups.is_ladder > 0, :, SEVERITY_NAMES.index("low_resolution")] = 0
    is_encode = severities[..., SEVERITY_NAMES.index("compression")] > 0
    weights = torch.where(is_encode & (groups.is_hard[:, None] > 0), HEVC_WEIGHT, 1)

    def compute_loss() -> Tensor:
        rows = torch.randint(len(variants), (BATCH_SIZE,))
        losses = compute_naming_losses(
            head(variants[rows]), severities[rows], FINAL_WEIGHTS, FINAL_ORDER_WEIGHT
        )
        loss = (weights[rows] * losses).mean()
        for embedded, causes in rated:
            rows = torch.randint(len(embedded), (BATCH_SIZE,))
            false_alarms = compute_cross_entropy(head(embedded[rows]), causes[rows, None])
            # By the second, so a video weighs five times as much as a photograph.
            loss += FALSE_ALARM_WEIGHT * false_alarms.sum() / (5 * BATCH_SIZE)
        return loss

    optimize_parameters(head.parameters(), compute_loss, schedule)
