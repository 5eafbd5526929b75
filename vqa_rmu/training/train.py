"""`vqa_rmu.train`: from paths to a saved model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vqa_rmu.batch.output_guard import OutputGuard
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.data.dataset import merge_datasets
from vqa_rmu.data.labels import LabelColumns
from vqa_rmu.data.loader import DatasetLoader
from vqa_rmu.data.overlap import compute_training_digests
from vqa_rmu.errors import UsageError
from vqa_rmu.files import PathLike
from vqa_rmu.model.checkpoint import ModelSource, load_model, save_model
from vqa_rmu.model.device import select_device
from vqa_rmu.model.model import Model
from vqa_rmu.training.config import TrainingConfig, check_fine_tuning_features, get_default_cell


def train(
    data: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    features: str | Sequence[str] | None = None,
    cell: str | None = None,
    recipe: str = "default",
    width: int | None = None,
    hidden: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    minus: str = "state",
    init: ModelSource | None = None,
    labels: PathLike | None = None,
    video_column: str | None = None,
    mos_column: str | None = None,
    lower_is_better: bool | None = None,
    fps: float | None = None,
    curves: PathLike | None = None,
    batch: Batch | None = None,
    watcher: Watcher | None = None,
) -> Model:
    """Train a model on rated videos, feature tables or quality traces, or on preferences.

    Args:
        data: One or more directories of rated videos or of traces, or tables. Their labels are
            ratings, or A/B preferences in the columns `better` and `worse`.
        output: The model file to write. Without it, the model is only returned.
        overwrite: Whether to replace output files that exist.
        features: Feature sets, or the columns of a table or of traces.
        cell: "rmu", "lstm" or "gru". Defaults to the cell of `init`, or "rmu".
        recipe: "default" or "paper".
        width: The number of units in the first layer.
        hidden: The number of units in the cell.
        epochs: The maximum number of epochs.
        seed: The same seed gives the same model on the same machine.
        device: "auto", "cpu" or "cuda".
        minus: Which weight the paper's recipe initializes to -1: "state" or "input".
        init: A model to fine-tune.
        labels: The ratings file, if it is not `labels.csv` or the table itself.
        video_column: The column of video names.
        mos_column: The column of ratings.
        lower_is_better: The direction of the ratings. DMOS requires it.
        fps: The frame rate at which a directory of images, or a frame pattern, is one video.
        curves: The file in which the caller will plot the learning curves. It is only checked,
            together with `output`.
        batch: How feature extraction is run.
        watcher: Receives progress and messages.

    Returns:
        The model. `about["history"]` has each epoch's loss, and its PLCC or pairwise accuracy.

    Raises:
        UsageError: An option is invalid, or an output would replace an input or an existing file.
        DataError: The data cannot be read or is insufficient.
        ModelError: `init` cannot be loaded.
        OutputError: `output` cannot be written.
    """
    base_model = None if init is None else load_model(init)
    config = TrainingConfig(
        recipe=recipe,
        cell=cell or get_default_cell(base_model),
        width=width,
        hidden=hidden,
        epochs=epochs,
        seed=seed,
        device=device,
        minus=minus,
        init=base_model,
    )
    select_device(device, prefer_gpu=False)  # Reject an unusable device before loading the data.
    check_fine_tuning_features(base_model, features)
    paths = [Path(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]
    if not paths:
        raise UsageError(f"data must contain at least one path, got {data!r}")
    inputs = [*paths, labels, None if isinstance(init, Model) else init]
    output_guard = OutputGuard(
        [output, curves], inputs, overwrite=overwrite, has_image_sequences=fps is not None
    )

    loader = DatasetLoader(
        features=features,
        model=base_model,
        is_paper_recipe=recipe == "paper",
        labels_path=Path(labels) if labels else None,
        label_columns=LabelColumns(video_column, mos_column),
        lower_is_better=lower_is_better,
        fps=fps,
        batch=batch or Batch(),
        watcher=watcher or Watcher(),
        device=device,
    )
    datasets = loader.load_datasets(paths)
    for dataset in datasets:
        for path in dataset.source_paths:
            output_guard.check_input(path)
    merged = merge_datasets(datasets, loader.watcher.note)

    # Imported after the data has been validated, because importing torch is slow.
    from vqa_rmu.training.fit import fit_model

    model = fit_model(merged, config, loader.watcher)
    digests = compute_training_digests(datasets, model.columns, base_model)
    model = replace(model, about={**model.about, **digests})
    if output is None:
        return model
    save_model(model, Path(output))
    return load_model(Path(output).absolute())
