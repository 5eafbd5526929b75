"""Connects batches to the scoring functions: jobs in, records out."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.batch.dispatch import Outcome
from vqa_rmu.batch.inference_server import serve_networks
from vqa_rmu.batch.inputs import make_absolute
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.runner import analyze_jobs
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.errors import UsageError
from vqa_rmu.extractors.checkpoint import prefetch_checkpoint
from vqa_rmu.model.inference import Predictor
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.builder import RecordContext, score_analysis
from vqa_rmu.scoring.gates import Gates
from vqa_rmu.scoring.record import Score
from vqa_rmu.video.options import ReadOptions, ReadSpec


@dataclass(frozen=True)
class JobScorer:
    """Scores jobs with one model and one set of options.

    Attributes:
        predictor: Runs the model.
        read: The read options of jobs that have none.
        gates: The rules that each record is checked against.
        per_shot: Whether to build one record for each shot.
        use_absolute_paths: Whether records have absolute local paths.

    Raises:
        UsageError: The model cannot evaluate a gate, or `per_shot` cannot be used.
        ModelError: The model needs the backbone, which cannot be downloaded or read.
    """

    predictor: Predictor
    read: ReadOptions = field(default_factory=ReadOptions)
    gates: Gates = field(default_factory=Gates)
    per_shot: bool = False
    use_absolute_paths: bool = False

    def __post_init__(self) -> None:
        self.gates.check_model(self.predictor.model)
        if self.per_shot and (self.read.fast or self.predictor.model.input_kind != "video"):
            raise UsageError(
                "--per-shot needs every frame of a video, so it cannot be used with --fast, "
                "or with a model of tables or traces"
            )
        prefetch_checkpoint(self.predictor.model.feature_sets)

    @property
    def analysis_config(self) -> AnalysisConfig:
        """What the model needs from each video."""
        return self.predictor.create_analysis_config(self.read)

    def score_jobs(
        self, jobs: Iterable[Job], batch: Batch, watcher: Watcher
    ) -> Generator[list[Score]]:
        """Analyze `jobs` concurrently, and yield each job's records, in order of completion."""
        with (
            serve_networks(self.analysis_config, batch) as config,
            closing(analyze_jobs(jobs, config, batch, watcher)) as results,
        ):
            for job, outcome in results:
                yield self.build_records(job, outcome)

    def build_records(self, job: Job, outcome: Outcome) -> list[Score]:
        """Return one record, or with `per_shot` one for each shot of a readable video."""
        return score_analysis(outcome, self.predictor, self.create_context(job))

    def create_context(self, job: Job) -> RecordContext:
        """Return the parts of a record that depend on `job` and this run, not on the video."""
        path = make_absolute(redact(job.path)) if self.use_absolute_paths else redact(job.path)
        read_spec = ReadSpec(job.read or self.read, self.per_shot)
        return RecordContext(path, read_spec=read_spec, gates=self.gates, columns=job.columns)
