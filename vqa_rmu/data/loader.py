"""Loads a DATA argument as a dataset: a directory of rated videos or of traces, or a table."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.batch.cache import extract_cached_features
from vqa_rmu.batch.inputs import make_absolute
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.data.columns import (
    check_model_inputs,
    expand_column_names,
    list_input_columns,
    map_feature_columns,
)
from vqa_rmu.data.dataset import Dataset, RatedItem
from vqa_rmu.data.labels import Label, LabelColumns, extract_table_labels, match_labels
from vqa_rmu.data.leakage import report_leakage
from vqa_rmu.data.preferences import PREFERENCE_SCALE, get_pair_names, match_preferences
from vqa_rmu.data.scales import infer_scale
from vqa_rmu.data.series import find_table_file, read_series, read_traces
from vqa_rmu.data.study_videos import find_study_videos
from vqa_rmu.errors import DataError, UsageError, VideoError
from vqa_rmu.extractors import registry
from vqa_rmu.extractors.config import (
    MODEL_PREPROCESSING,
    PUBLISHED_PREPROCESSING,
    PreprocessingConfig,
)
from vqa_rmu.extractors.table import FORMAT_COLUMNS, SHORT_SIDE, FeatureTable
from vqa_rmu.model.checkpoint import load_model
from vqa_rmu.model.device import select_feature_device
from vqa_rmu.model.model import INPUT_KIND_DESCRIPTIONS, InputKind, Model
from vqa_rmu.tables.annotations import drop_annotations
from vqa_rmu.tables.csv import CsvTable, join_truncated, normalize_column_name
from vqa_rmu.video.options import ReadOptions

MAX_TRACE_STEPS = 200
"""The default recipe averages traces over whole seconds, or longer steps to stay within this."""


@dataclass(frozen=True)
class Study:
    """A DATA argument whose CSV files are parsed, but whose features are not yet loaded.

    Attributes:
        path: The DATA argument.
        ratings: The table that has the ratings or the preferences.
        table: The table at `path`, or `ratings` if `is_directory`.
        traces_path: The traces file, if the study has one.
        is_directory: Whether `path` is a directory, or the traces file in one.
        lower_is_better: The direction of the ratings.
        has_preferences: Whether `ratings` has A/B preferences.
    """

    path: Path
    ratings: CsvTable
    table: CsvTable
    traces_path: Path | None = None
    is_directory: bool = False
    lower_is_better: bool = False
    has_preferences: bool = False

    @property
    def video_directory(self) -> Path:
        """The directory that is searched for the labeled videos."""
        return self.path if self.is_directory else self.path.parent

    @property
    def table_feature_sets(self) -> tuple[str, ...]:
        """The feature sets that have columns in `table`."""
        if self.is_directory:
            return ()
        return registry.find_sets_for_columns(map(registry.resolve_column_name, self.table.header))


@dataclass(frozen=True)
class DatasetLoader:
    """Loads datasets with the data options of `train` and `eval`.

    Attributes:
        features: Feature sets, or the columns of traces or of a table.
        model: If given, its columns are loaded, with its preprocessing and step duration.
        is_paper_recipe: Keep every sample of a trace, and default to the paper's feature sets.
        labels_path: The ratings file, if it is not the study's own.
        label_columns: The names of the video and rating columns.
        lower_is_better: The direction of the ratings. DMOS requires it.
        fps: The frame rate at which a directory of images, or a frame pattern, is one video.
        batch: How feature extraction is run.
        watcher: Receives progress and messages.
        device: Where the feature networks run: "auto", "cpu" or "cuda".
    """

    features: str | Sequence[str] | None = None
    model: Model | None = None
    is_paper_recipe: bool = False
    labels_path: Path | None = None
    label_columns: LabelColumns = field(default_factory=LabelColumns)
    lower_is_better: bool | None = None
    fps: float | None = None
    batch: Batch = field(default_factory=Batch)
    watcher: Watcher = field(default_factory=Watcher)
    device: str = "cpu"

    def load_datasets(self, paths: Sequence[Path]) -> list[Dataset]:
        """Load one dataset from each path.

        A table's features cannot be extracted again, so if any path is a feature table, videos
        get the same preprocessing as it did.
        """
        studies = self.open_studies(paths)
        has_feature_table = any(study.table_feature_sets for study in studies)
        preprocessing = PUBLISHED_PREPROCESSING if has_feature_table else None
        return [self.load_dataset(study, preprocessing) for study in studies]

    def open_studies(self, paths: Sequence[Path]) -> list[Study]:
        """Parse each path's CSV files, and resolve the direction of its ratings.

        `lower_is_better` applies to the studies that are rated in DMOS, or to all if none is.

        Raises:
            DataError: A path or its ratings cannot be read.
            UsageError: A study is rated in DMOS, and its direction is unknown; or preferences are
                combined with ratings or with `lower_is_better`.
        """
        studies = [
            replace(study, has_preferences=self.label_columns.has_preferences(study.ratings))
            for study in map(self._open_study, paths)
        ]
        if any(study.has_preferences for study in studies):
            self._check_preference_studies(studies)
            return studies
        dmos_flags = [self._is_dmos(study) for study in studies]
        lower_is_better = self.lower_is_better
        if lower_is_better is None and any(dmos_flags):
            if not (self.model and self.model.is_mirrored):
                raise UsageError(
                    f"{studies[dmos_flags.index(True)].ratings.path}: the direction of DMOS is "
                    "ambiguous; add --lower-is-better or --higher-is-better"
                )
            lower_is_better = True
            self.watcher.note(f"Assuming that lower ratings are better, as for {self.model.name}.")
        return [
            replace(study, lower_is_better=bool(lower_is_better))
            if is_dmos or not any(dmos_flags)
            else study
            for study, is_dmos in zip(studies, dmos_flags, strict=True)
        ]

    def load_dataset(
        self, study: Study, preprocessing: PreprocessingConfig | None = None
    ) -> Dataset:
        """Load the inputs of `study`. `preprocessing` overrides the default for videos.

        Raises:
            DataError: The study has no usable item, or does not supply the inputs of `model`.
        """
        input_kind = self._infer_input_kind(study)
        if self.model and self.model.input_kind != input_kind:
            raise DataError(
                f"{study.path}: {self.model.name} reads "
                f"{INPUT_KIND_DESCRIPTIONS[self.model.input_kind]}, but the data has "
                f"{INPUT_KIND_DESCRIPTIONS[input_kind]}"
            )
        if study.traces_path:
            dataset = self._load_traces(study, study.traces_path)
        elif input_kind == "table":
            study = self._drop_annotations(study)
            dataset = self.load_columns(study, self._select_custom_columns(study.table))
        elif study.table_feature_sets:
            dataset = self._load_feature_table(self._drop_annotations(study))
        else:
            default = self.model.preprocessing if self.model else MODEL_PREPROCESSING
            dataset = self._load_videos(study, preprocessing or default)
        if self.model:
            check_model_inputs(self.model, dataset, self.watcher.note)
        if self.model and study.has_preferences:
            dataset = replace(dataset, scale=self.model.scale)
        if input_kind == "video":
            return dataset
        return replace(dataset, video_column=self.label_columns.video)

    def load_columns(
        self, study: Study, columns: Sequence[str], new_names: Sequence[str] = ()
    ) -> Dataset:
        """Load `columns` of the study's table, renamed to `new_names` if those are given."""
        study = self._drop_annotations(study)
        table, names = study.table, tuple(new_names or columns)
        series = read_series(table, self.label_columns.get_video_names(table), columns)
        if study.ratings is table:
            labels = extract_table_labels(table, self.label_columns, self.watcher.note)
        else:
            labels = self._match_labels(study, list(series))
        rows = {video: FeatureTable(names, each.rows.values) for video, each in series.items()}
        return _build_dataset(study, labels, rows, "table", names)

    def match_videos(self, study: Study) -> dict[str, Label]:
        """Return {path: label} for the labeled videos of `study`.

        They are the videos in its directory, and any other files whose paths the labels give.

        Raises:
            DataError: There is no video, or the labels cannot be matched.
        """
        directory = study.video_directory
        if study.has_preferences:
            names = list(chain(*get_pair_names(study.ratings)))
        else:
            names = self.label_columns.get_video_names(study.ratings)
        paths_by_name = find_study_videos(directory, names, self.fps, self.watcher.note)
        found_paths = set(map(make_absolute, paths_by_name.values()))
        for name in dict.fromkeys(names):
            path = str(directory / name)
            # Unlike `Path.is_file`, this returns False for a name that is too long.
            if make_absolute(path) not in found_paths and os.path.isfile(path):  # noqa: PTH113
                found_paths.add(make_absolute(path))
                paths_by_name[name] = path
        if not paths_by_name:
            raise DataError(
                f"{study.table.path} has no feature columns, and {directory} has no videos"
            )
        labels = self._match_labels(study, list(paths_by_name))
        return {paths_by_name[label.video]: label for label in labels}

    @property
    def _feature_names(self) -> list[str]:
        if isinstance(self.features, str):
            return [name for name in re.split(r"\s*[,+]\s*", self.features) if name]
        return list(self.features or ())

    def _open_study(self, path: Path) -> Study:
        read_table = self.label_columns.read_table
        if not path.exists():
            raise DataError(f"{path}: no such file or directory")
        if path.is_dir():
            directory, traces_path = path, find_table_file(path, "traces")
        elif path.stem.lower() == "traces":
            directory, traces_path = path.parent, path
        else:
            table = read_table(path)
            return Study(path, read_table(self.labels_path) if self.labels_path else table, table)
        ratings = read_table(self.labels_path or _find_labels_file(directory))
        return Study(path, ratings, ratings, traces_path, is_directory=True)

    def _check_preference_studies(self, studies: Sequence[Study]) -> None:
        paths = {study.has_preferences: study.ratings.path for study in studies}
        if False in paths:
            raise UsageError(
                f"{paths[True]} has preferences and {paths[False]} has ratings; use one kind in "
                "a run. To train on both, train on the ratings and pass that model to --init"
            )
        if self.lower_is_better:
            raise UsageError(f"--lower-is-better needs ratings, but {paths[True]} has preferences")

    def _is_dmos(self, study: Study) -> bool:
        rating_column = self.label_columns.require_rating_column(study.ratings)
        return bool(re.search("dmos|differen", rating_column))

    def _match_labels(self, study: Study, videos: Sequence[str]) -> list[Label]:
        if study.has_preferences:
            return match_preferences(study.ratings, videos, self.watcher.note)
        return match_labels(study.ratings, self.label_columns, videos, self.watcher.note)

    def _drop_annotations(self, study: Study) -> Study:
        videos = self.label_columns.get_video_names(study.table)
        table = drop_annotations(study.table, videos, self.watcher.note)
        ratings = table if study.ratings is study.table else study.ratings
        return replace(study, table=table, ratings=ratings)

    def _infer_input_kind(self, study: Study) -> InputKind:
        if study.is_directory:
            return "traces" if study.traces_path else "video"
        if study.has_preferences and study.ratings is study.table:
            return "video"
        if self.model:
            return "table" if self.model.input_kind == "table" else "video"
        if names := " ".join(self._feature_names).lower().split():
            has_only_sets = set(names) <= set(registry.VERSIONS) - set(study.table.header)
            return "video" if has_only_sets else "table"
        is_labels_file = study.path.stem.lower() == "labels" or not list_input_columns(
            study.table, self.label_columns
        )
        return "video" if study.table_feature_sets or is_labels_file else "table"

    def _select_custom_columns(self, table: CsvTable) -> Sequence[str]:
        if self.model:
            return self.model.columns
        if self.features:
            return expand_column_names(table, self._feature_names, self.label_columns)
        columns = list_input_columns(table, self.label_columns)
        self.watcher.note(
            f"{table.path}: reading {len(columns)} columns: {join_truncated(columns, max_count=6)}"
        )
        report_leakage(table, self.label_columns, columns, self.watcher.note)
        return columns

    def _select_feature_sets(self, default_sets: Sequence[str]) -> tuple[str, ...]:
        requested = self.model.feature_sets if self.model else " ".join(self._feature_names)
        return registry.parse_sets(requested or default_sets)

    def _create_analysis_config(self, preprocessing: PreprocessingConfig) -> AnalysisConfig:
        # A new model has the inputs of the bundled default, unless it must match the paper or a
        # published table, neither of which has vision features.
        is_published = self.is_paper_recipe or preprocessing == PUBLISHED_PREPROCESSING
        read = ReadOptions(fps=self.fps)
        if not self.model and (is_published or self.features):
            feature_sets = self._select_feature_sets(registry.DEFAULT_SETS)
            return AnalysisConfig(feature_sets, None, preprocessing, read)
        model = self.model or load_model()
        return AnalysisConfig(tuple(model.feature_sets), model.columns, preprocessing, read)

    def _load_videos(self, study: Study, preprocessing: PreprocessingConfig) -> Dataset:
        labels_by_path = self.match_videos(study)
        config = self._create_analysis_config(preprocessing)
        config = replace(config, device=select_feature_device(self.device, config.feature_sets))
        paths, labels, rows = list(labels_by_path), list(labels_by_path.values()), {}
        for path, outcome in extract_cached_features(paths, config, self.batch, self.watcher):
            if isinstance(outcome, VideoError):
                self.watcher.note(f"{path}: skipped: {outcome}")
            else:
                rows[labels_by_path[path].video] = outcome
        columns = config.columns or (SHORT_SIDE, *registry.list_columns(config.feature_sets))
        dataset = _build_dataset(study, labels, rows, "video", columns)
        return replace(
            dataset,
            feature_sets=config.feature_sets,
            preprocessing=preprocessing,
            source_paths=(*dataset.source_paths, *paths),
        )

    def _load_traces(self, study: Study, path: Path) -> Dataset:
        if self.model:
            columns = self.model.columns
        else:
            columns = tuple(map(normalize_column_name, self._feature_names or ["value"]))
        traces = read_traces(path, columns, self.label_columns.video, self.watcher.note)
        labels = self._match_labels(study, list(traces))
        if self.model:
            step_s = self.model.step_s
        elif self.is_paper_recipe:
            step_s = 0
        else:
            max_duration_s = max(float(np.ptp(trace.times_s)) for trace in traces.values())
            step_s = max(math.ceil(max_duration_s / MAX_TRACE_STEPS), 1)
        rows = {name: trace.resample(step_s).rows for name, trace in traces.items()}
        return replace(_build_dataset(study, labels, rows, "traces", columns), step_s=step_s)

    def _load_feature_table(self, study: Study) -> Dataset:
        table, feature_sets = study.table, self._select_feature_sets(study.table_feature_sets)
        column_map = map_feature_columns(table, feature_sets, self.watcher.note)
        if set(column_map) <= set(FORMAT_COLUMNS):
            raise DataError(f"{table.path}: no column belongs to {', '.join(feature_sets)}")
        if not (self.model or self.features):
            self._report_unused_columns(study, column_map)
        dataset = self.load_columns(study, list(column_map.values()), list(column_map))
        values = np.concatenate([item.rows.values for item in dataset.items])
        populated = list(compress(column_map, ~np.isnan(values).all(axis=0)))
        inputs = [name for name in populated if name not in FORMAT_COLUMNS]
        if "width" in populated and "height" in populated:
            inputs.insert(0, SHORT_SIDE)
        return replace(
            dataset, input_kind="video", columns=tuple(inputs), feature_sets=feature_sets
        )

    def _report_unused_columns(self, study: Study, column_map: Mapping[str, str]) -> None:
        features = {*column_map, *registry.list_columns_with_legacy(study.table_feature_sets)}
        unused = [
            column
            for column in list_input_columns(study.table, self.label_columns)
            if registry.resolve_column_name(column) not in features
        ]
        if unused:
            self.watcher.note(
                f"{study.table.path}: not reading {join_truncated(unused, max_count=4)}; "
                "name them with --features"
            )


def _build_dataset(
    study: Study,
    labels: Sequence[Label],
    rows_by_video: Mapping[str, FeatureTable],
    input_kind: InputKind,
    columns: tuple[str, ...],
) -> Dataset:
    # Sorted by name, so that results do not depend on the order of the rows in the file.
    items = tuple(
        RatedItem(label.video, label.mos, label.content, rows, label.label_id)
        for label in sorted(labels, key=lambda label: label.video)
        if (rows := rows_by_video.get(label.video)) is not None
    )
    if not items:
        raise DataError(f"{study.path}: no item has both a rating and readable inputs")
    ratings = np.array([item.mos for item in items])
    source_paths = filter(None, (study.path, study.ratings.path, study.traces_path))
    dataset = Dataset(
        items,
        input_kind,
        columns,
        PREFERENCE_SCALE if study.has_preferences else infer_scale(ratings),
        is_mirrored=study.lower_is_better,
        source_paths=tuple(map(str, source_paths)),
    )
    if study.has_preferences:
        return _attach_pairs(dataset, labels)
    return dataset.replace_ratings(dataset.mirror_scores(ratings))


def _attach_pairs(dataset: Dataset, labels: Sequence[Label]) -> Dataset:
    """Add the preferences whose two videos are in `dataset`, and drop the items in none."""
    indices = {item.name: index for index, item in enumerate(dataset.items)}
    pairs = sorted(
        (indices[label.video], indices[worse_video])
        for label in labels
        for worse_video in label.worse_videos
        if label.video in indices and worse_video in indices
    )
    if not pairs:
        raise DataError(f"{dataset.name}: no preference has readable inputs for both videos")
    is_paired = np.isin(np.arange(len(dataset)), pairs)
    return replace(dataset, pairs=np.array(pairs)).select_items(is_paired)


def _find_labels_file(directory: Path) -> Path:
    """Return `labels.csv`, or else the only CSV or TSV file that is not the traces."""
    if path := find_table_file(directory, "labels"):
        return path
    candidates = [
        path
        for path in sorted(directory.iterdir())
        if path.suffix.lower() in (".csv", ".tsv") and path.stem.lower() != "traces"
    ]
    if len(candidates) == 1:
        return candidates[0]
    names = join_truncated([path.name for path in candidates])
    hint = f"choose among {names}" if candidates else "name the ratings file"
    raise DataError(f"{directory}: no labels.csv; {hint} with --labels")
