"""Helpers for tests of results files, manifests and resuming."""

import csv
import io
import json
from contextlib import chdir, closing, redirect_stderr
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from media import create_natural_frames, write_video

from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.api import load_predictor
from vqa_rmu.cli.main import run_command
from vqa_rmu.errors import VideoError
from vqa_rmu.output.writer import RecordWriter
from vqa_rmu.sources.source import get_current_fingerprint

_load_cached_predictor = cache(load_predictor)


@cache
def _analyze_sample():
    config = _load_cached_predictor("default", "auto").model.create_analysis_config()
    with TemporaryDirectory() as directory:
        video = write_video(Path(directory, "sample.mp4"), create_natural_frames(10, (192, 108)))
        return analyze_video(str(video), config, 1)


@dataclass
class StubbedRun:
    exit_status: int = 0
    stderr: str = ""
    analyzed_paths: list[str] = field(default_factory=list)
    embedded_contents: list[bytes] = field(default_factory=list)
    """The bytes of each embedded video that was analyzed."""


def run_stubbed_score(directory, *arguments, before_job=lambda job_index: None):
    """Run `score` in this process, with one cached analysis standing in for every existing file.

    `before_job` is called with the index of each job, and can interrupt the run or edit files.
    """
    run = StubbedRun()

    def analyze_jobs(jobs, *_):
        for job_index, job in enumerate(jobs):
            before_job(job_index)
            fingerprint = job.fingerprint or get_current_fingerprint(job.path)
            if job.error_message or not fingerprint:
                yield job, VideoError(job.error_message or "no such file")
                continue
            run.analyzed_paths.append(job.path)
            if job.write_content:
                job.write_content(content := io.BytesIO())
                run.embedded_contents.append(content.getvalue())
            yield job, replace(_analyze_sample(), fingerprint=fingerprint)

    with (
        chdir(directory),
        redirect_stderr(io.StringIO()) as stderr,
        patch("vqa_rmu.batch.scorer.analyze_jobs", analyze_jobs),
        patch("vqa_rmu.api.load_predictor", _load_cached_predictor),
    ):
        run.exit_status = run_command(["score", *map(str, arguments)])
    run.stderr = stderr.getvalue()
    return run


def create_interrupter(stop_index):
    """Return a `before_job` callback that raises KeyboardInterrupt at job `stop_index`."""

    def interrupt_run(job_index):
        if job_index == stop_index:
            raise KeyboardInterrupt

    return interrupt_run


def create_placeholder_videos(directory, *names):
    """Create files that `run_stubbed_score` accepts as videos. Each contains its name."""
    for name in names:
        (directory / name).write_text(name)


def write_json_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def read_csv_dicts(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_scores(path, scores):
    """Write a results file one record at a time, in the format of its suffix."""
    with closing(RecordWriter(path, path.suffix[1:])) as writer:
        writer.start_output()
        for score in scores:
            writer.write_records([score])
        writer.finish_output()
