"""The distortion types that a model's cause head classifies. They do not affect the score."""

from vqa_rmu.model.model import Model

CAUSES = (
    "blur",
    "compression",
    "noise",
    "shake",
    "judder or freezing",
    "exposure",
    "low resolution",
    "colour",
    "corruption",
    "banding",
    "flicker",
    "combing",
)
"""Append only: a cause head with N outputs predicts the first N."""


def list_causes(model: Model) -> tuple[str, ...]:
    """Return the causes that `model` predicts; empty if it has no cause head."""
    head_bias = model.network.weights.get("cause.bias", ())
    return CAUSES[: len(model.legacy_cause_weights.get("output.bias", head_bias))]
