"""Scores feature tables and quality traces, with a model that was trained on such input."""

from collections.abc import Callable, Generator, Iterable
from pathlib import Path

from vqa_rmu.batch.job import Job
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.data.series import TimeSeries, find_table_file, read_table_series, read_traces
from vqa_rmu.errors import DataError
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.model import INPUT_KIND_DESCRIPTIONS
from vqa_rmu.scoring.builder import RecordContext, build_error_score, build_series_score
from vqa_rmu.scoring.gates import Gates
from vqa_rmu.scoring.record import Score


class SeriesScorer:
    """Reads the time series in CSV files, and scores each as `JobScorer` scores a video.

    Args:
        paths: The files. One that cannot be read gets an error record.
        predictor: Runs a model of tables or traces.
        gates: The rules that each record is checked against.
        video_column: The column that names each series. By default, the one used in training.
        on_note: Receives messages about the files.

    Attributes:
        names: The name of each series: its video cell, or `FILE:CELL` if there are several files.
    """

    def __init__(
        self,
        paths: list[str],
        predictor: Predictor,
        gates: Gates,
        video_column: str | None,
        on_note: Callable[[str], None],
    ) -> None:
        self._predictor, self._model, self._gates = predictor, predictor.model, gates
        self._series_by_name: dict[str, TimeSeries | DataError] = {}
        for path in map(Path, paths):
            try:
                for name, series in self._read_file(path, video_column, on_note).items():
                    is_unique = len(paths) == 1 or name == str(path)
                    self._series_by_name[name if is_unique else f"{path}:{name}"] = series
            except DataError as error:
                input_kind = INPUT_KIND_DESCRIPTIONS[self._model.input_kind]
                message = f"{self._model.name} reads {input_kind}: {error}"
                self._series_by_name[str(path)] = DataError(message)
        self.names = list(self._series_by_name)

    def score_jobs(
        self, jobs: Iterable[Job], batch: Batch, watcher: Watcher
    ) -> Generator[list[Score]]:
        """Yield the record of each job, whose path is one of `names`. No workers are used."""
        for job in jobs:
            series = self._series_by_name[job.path]
            context = RecordContext(job.path, gates=self._gates)
            if isinstance(series, DataError):
                yield [build_error_score(series, self._model, context)]
            else:
                yield [build_series_score(series.times_s, series.rows, self._predictor, context)]

    def get_only_trace(self) -> list[float] | None:
        """Return the values of the input if it is a single quality trace, for a plot."""
        match list(self._series_by_name.values()):
            case [TimeSeries() as series] if self._model.input_kind == "traces":
                return list(series.rows.values[:, 0])
        return None

    def _read_file(
        self, path: Path, video_column: str | None, on_note: Callable[[str], None]
    ) -> dict[str, TimeSeries]:
        model = self._model
        preferred_column = video_column or str(model.about.get("video_column", "video"))
        if model.input_kind == "table":
            return read_table_series(path, model.columns, video_column, preferred_column, on_note)
        if path.is_dir():
            path = find_table_file(path, "traces") or path
        traces = read_traces(path, model.columns, preferred_column, on_note)
        return {name: trace.resample(model.step_s) for name, trace in traces.items()}
