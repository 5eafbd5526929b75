"""The options of a training run. Importing this does not import torch."""

from dataclasses import dataclass
from numbers import Integral

from vqa_rmu.arguments import parse_count, set_fields
from vqa_rmu.errors import UsageError
from vqa_rmu.model.cells import CELLS
from vqa_rmu.model.model import Model

_CHOICES = {"recipe": ("default", "paper"), "cell": tuple(CELLS), "minus": ("state", "input")}


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """Validated training options, named as on the command line. None is the recipe's default.

    Attributes:
        recipe: "default" (distillation) or "paper".
        cell: "rmu", "lstm" or "gru".
        width: The number of units in the first layer.
        hidden: The number of units in the cell.
        epochs: The maximum number of epochs.
        seed: Seeds the initialization, the batches and the validation split.
        device: "auto", "cpu" or "cuda".
        minus: Which stimulus weight is initialized to -1: "state" or "input". The paper says U,
            but its equation 1 and section 4 disagree on what U multiplies.
        init: The model to fine-tune.
    """

    recipe: str = "default"
    cell: str = "rmu"
    width: int | None = None
    hidden: int | None = None
    epochs: int | None = None
    seed: int = 0
    device: str = "auto"
    minus: str = "state"
    init: Model | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise UsageError(f"{name} must be one of {', '.join(choices)}, got '{value}'")
        for name in ("width", "hidden", "epochs"):
            if (value := getattr(self, name)) is not None:
                set_fields(self, **{name: parse_count(name, value)})
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise UsageError(f"seed must be a non-negative integer, got {self.seed!r}")
        if self.init and (self.width or self.hidden or self.cell != self.init.network.cell):
            raise UsageError(
                f"fine-tuning keeps the cell and layer sizes of {self.init.name}, got "
                f"cell={self.cell}, width={self.width}, hidden={self.hidden}"
            )


def get_default_cell(base_model: Model | None) -> str:
    """Return the cell to use without `--cell`: that of the model to fine-tune, if there is one."""
    return base_model.network.cell if base_model else "rmu"


def check_fine_tuning_features(base_model: Model | None, features: object) -> None:
    """Raise `UsageError` if `features` are requested together with a model to fine-tune."""
    if base_model and features:
        raise UsageError(
            f"fine-tuning keeps the features of {base_model.name}, got features={features!r}"
        )
