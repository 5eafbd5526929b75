"""The `models` command."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from vqa_rmu.cli import options

if TYPE_CHECKING:
    from vqa_rmu.model.model import Model


def models(
    files: Annotated[list[str] | None, Argument(help="Describe these model files instead.")] = None,
    output_format: options.SummaryFormat = options.TextOrJson.text,
) -> None:
    """List the bundled models, with their scale, inputs and accuracy."""
    from vqa_rmu.model.checkpoint import BUNDLED_MODELS, load_model
    from vqa_rmu.output.terminal import escape_unprintable

    loaded_models = [load_model(name) for name in files or BUNDLED_MODELS]
    if output_format is options.TextOrJson.json:
        print(json.dumps([_describe_as_dict(model) for model in loaded_models]))
        return
    for model in loaded_models:
        for line in _describe_as_lines(model):
            print(escape_unprintable(line))


def _describe_as_dict(model: "Model") -> dict[str, object]:
    return {
        "name": model.name,
        "scale": model.scale,
        "cell": model.network.cell,
        "columns": model.columns,
        "reads": model.input_kind,
        "mirrored": model.is_mirrored,
        # The `seen*` entries are digests of the training data.
        **{key: value for key, value in model.about.items() if not key.startswith("seen")},
    }


def _describe_as_lines(model: "Model") -> Iterator[str]:
    scale = "{:g} to {:g}".format(*model.scale)
    if model.is_mirrored:
        scale += ", mirrored so that higher is better"
    inputs = f"{len(model.columns)} columns of {', '.join(model.feature_sets) or model.input_kind}"
    yield model.name
    for key, value in {"scale": scale, "inputs": inputs, **model.about}.items():
        if isinstance(value, str):
            yield f"  {key.replace('_', ' '):11} {value}"
