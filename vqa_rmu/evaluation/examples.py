"""Scores the labeled examples of `calibrate`, as `score` does."""

from dataclasses import dataclass
from pathlib import Path

from vqa_rmu.batch.inputs import make_absolute
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.scorer import JobScorer
from vqa_rmu.data.loader import DatasetLoader, Study
from vqa_rmu.evaluation.protocols import predict_dataset
from vqa_rmu.evaluation.thresholds import MOS_DECIMALS, Example
from vqa_rmu.model.inference import Predictor
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.record import Score
from vqa_rmu.video.options import ReadOptions


@dataclass(frozen=True)
class ScoredExamples:
    """The examples of one DATA argument.

    Attributes:
        examples: The scored examples, sorted by name.
        unreadable: The records of the videos whose status is `error` or `partial`.
        input_path: The argument with which `score` scores the examples, if there is one.
    """

    examples: list[Example]
    unreadable: list[Score]
    input_path: Path | None


def score_examples(path: Path, loader: DatasetLoader, predictor: Predictor) -> ScoredExamples:
    """Score each labeled item of the DATA argument `path`.

    Args:
        path: A directory of videos or of traces, a labels file beside its videos, or a table.
        loader: Has `DecisionColumns`, and the model of `predictor`.
        predictor: Runs the model.

    Raises:
        DataError: The labels cannot be read, or the data does not supply the model's inputs.
    """
    (study,) = loader.open_studies([path])
    if study.traces_path or study.table_feature_sets or predictor.model.input_kind != "video":
        return _score_table(study, loader, predictor)
    return _score_videos(study, loader, predictor)


def _score_videos(study: Study, loader: DatasetLoader, predictor: Predictor) -> ScoredExamples:
    labels_by_path = loader.match_videos(study)
    scorer, watcher = JobScorer(predictor, ReadOptions(fps=loader.fps)), loader.watcher
    labels_by_record_path = {redact(path): label for path, label in labels_by_path.items()}
    examples, unreadable = [], []
    watcher.begin("Scoring", len(labels_by_path))
    for (record,) in scorer.score_jobs(map(Job, labels_by_path), loader.batch, watcher):
        if record.status == "ok" and record.mos is not None:
            label = labels_by_record_path[record.path]
            examples.append(Example(label.video, record.mos, label.mos == 1, label.content))
        else:
            watcher.note(f"{record.path}: skipped: {record.message}")
            unreadable.append(record)
    directory = make_absolute(str(study.video_directory))
    is_in_directory = all(
        Path(make_absolute(path)).is_relative_to(directory) for path in labels_by_path
    )
    return ScoredExamples(
        sorted(examples, key=lambda example: example.video),
        sorted(unreadable, key=lambda record: record.path),
        study.video_directory if is_in_directory else None,
    )


def _score_table(study: Study, loader: DatasetLoader, predictor: Predictor) -> ScoredExamples:
    dataset = loader.load_dataset(study)
    scores = predict_dataset(predictor.model, dataset).tolist()
    examples = [
        Example(item.name, round(score, MOS_DECIMALS), item.mos == 1, item.content)
        for item, score in zip(dataset.items, scores, strict=True)
    ]
    if dataset.input_kind != "video":
        return ScoredExamples(examples, [], study.traces_path or study.path)
    loader.watcher.note(
        f"{study.path}: a feature table has no blanks or freezes to penalize, so `score` may give "
        "these videos other scores; calibrate on the videos if you have them."
    )
    return ScoredExamples(examples, [], None)
