"""Matching of an earlier run's records to the jobs of a resumed run."""

import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice

from vqa_rmu.batch.inputs import compute_path_id
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.manifest import Manifest
from vqa_rmu.batch.scorer import JobScorer
from vqa_rmu.errors import DataError
from vqa_rmu.scoring.builder import update_record
from vqa_rmu.scoring.record import SHOT_COLUMNS, Score
from vqa_rmu.sources.source import get_current_fingerprint
from vqa_rmu.sources.urls import split_member
from vqa_rmu.tables.cells import pickle_with_cells, to_json_value
from vqa_rmu.tables.csv import parse_number
from vqa_rmu.video.options import ReadSpec

FINGERPRINT_THREAD_COUNT = 16
JOB_BATCH_SIZE = 64 * FINGERPRINT_THREAD_COUNT
_SCHEMA = """
-- The earlier run's records that no job has claimed yet. `position` is the order in the file.
CREATE TABLE unclaimed (
    position INTEGER PRIMARY KEY, key BLOB, shot REAL, is_error INT, record BLOB
);
CREATE INDEX unclaimed_by_key ON unclaimed (key, shot);
CREATE TABLE claimed (position INTEGER PRIMARY KEY, record BLOB);
CREATE TABLE job_keys (key BLOB PRIMARY KEY);
CREATE TABLE pending_jobs (job BLOB);
"""


class ResumeIndex:
    """Decides which records of an earlier run are still valid, and which jobs remain.

    A record is dropped only if this run replaces it or its input no longer exists. Records are
    held in a temporary SQLite database, because there may be millions. Exhaust `filter_records`
    before reading the counts or calling `iter_pending_jobs`.

    Attributes:
        completed_count: The number of jobs that have valid records.
        unchecked_count: The number of those whose disk or server is unreachable, so that the
            input may have changed.
        unrelated_count: The number of records of inputs that this run does not have. They are
            kept unchanged.
        obsolete_error_count: The number of dropped `error` records of manifest rows that were
            corrected or removed.
    """

    def __init__(self, jobs: Iterable[Job], scorer: JobScorer, manifest: Manifest | None) -> None:
        """Create an empty index.

        Args:
            jobs: All jobs of this run. They are consumed lazily.
            scorer: The model, read options and gates of this run.
            manifest: If given, each interval of a video is a separate input.
        """
        self._jobs = iter(jobs)
        self._scorer = scorer
        self._manifest = manifest
        self._manifest_columns = frozenset(manifest.columns if manifest else ())
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self.completed_count = 0
        self.unchecked_count = 0
        self.unrelated_count = 0
        self.obsolete_error_count = 0

    def filter_records(
        self,
        scores: Iterable[Score],
        expanded_path_ids: Set[bytes],
        on_claimed: Callable[[Score], None],
    ) -> Iterator[Score]:
        """Yield the records to keep: first those of this run's jobs, then the unrelated ones.

        Args:
            scores: The earlier run's records.
            expanded_path_ids: The `compute_path_id` of each directory, pattern and shard that was
                expanded into jobs. An earlier record of such a path is superseded.
            on_claimed: Called with each kept record that belongs to this run.

        Raises:
            DataError: A record is from another model, or has a value in a column that the user
                added and that resuming would lose.
        """
        rows = map(self._build_database_row, scores)
        self._database.executemany("INSERT INTO unclaimed VALUES (NULL, ?, ?, ?, ?)", rows)
        # Stop once no record is left, so that a long manifest is not read to its end first.
        with ThreadPoolExecutor(FINGERPRINT_THREAD_COUNT) as executor:
            while self._has_rows("unclaimed") and (jobs := self._take_job_batch()):
                self._match_jobs(jobs, executor)
        for score in self._load_records("claimed"):
            on_claimed(score)
            yield score
        yield from self._filter_unclaimed_records(expanded_path_ids)

    def iter_pending_jobs(self) -> Iterator[Job]:
        """Return the jobs that have no valid records, in their original order."""
        rows = self._database.execute("SELECT job FROM pending_jobs ORDER BY rowid")
        jobs = chain((pickle.loads(job) for (job,) in rows), self._jobs)
        return self._manifest.restore_embedded_videos(jobs) if self._manifest else jobs

    def close(self) -> None:
        """Delete the temporary database."""
        self._database.close()

    def _take_job_batch(self) -> list[Job]:
        """Return the next jobs without their content, so that they are small and picklable."""
        return [replace(job, write_content=None) for job in islice(self._jobs, JOB_BATCH_SIZE)]

    def _match_jobs(self, jobs: list[Job], executor: ThreadPoolExecutor) -> None:
        keys = [self._compute_key(job.path, self._get_read_spec(job)) for job in jobs]
        self._database.executemany("INSERT OR IGNORE INTO job_keys VALUES (?)", zip(keys))
        candidates = {
            (split_member(job.path)[0], key)
            for job, key in zip(jobs, keys, strict=True)
            if job.fingerprint is None and not job.error_message
        }
        scored_rows = "unclaimed WHERE key = ? AND NOT is_error"
        paths = {path for path, key in candidates if self._has_rows(scored_rows, key)}
        fingerprints = dict(zip(paths, executor.map(get_current_fingerprint, paths), strict=True))
        for job, key in zip(jobs, keys, strict=True):
            fingerprint = job.fingerprint or fingerprints.get(split_member(job.path)[0], "")
            if job.error_message or not self._claim_records(job, key, fingerprint):
                # A valid row may share the key of an invalid one, and still needs its record.
                condition = "key = ? AND is_error" if job.error_message else "key = ?"
                self._discard_records(condition, key)
                pickled_job = pickle_with_cells(job)
                self._database.execute("INSERT INTO pending_jobs VALUES (?)", [pickled_job])

    def _claim_records(self, job: Job, key: bytes, fingerprint: str | None) -> bool:
        """Keep one valid record for each of the job's shots. Return False if any is missing.

        `fingerprint` is None if the input is unreachable, and then any stored one is accepted.
        """
        records: list[tuple[int, Score]] = []
        shot_count = 1
        while len(records) < shot_count:
            if not (record := self._pop_valid_record(job, key, len(records) + 1, fingerprint)):
                return False
            records.append(record)
            shot_count = (record[1].shot_count or 1) if self._scorer.per_shot else 1
        self.completed_count += 1
        self.unchecked_count += fingerprint is None
        rows = [
            (position, pickle_with_cells(self._update_record(job, score)))
            for position, score in records
        ]
        self._database.executemany("INSERT INTO claimed VALUES (?, ?)", rows)
        return True

    def _pop_valid_record(
        self, job: Job, key: bytes, shot_number: int, fingerprint: str | None
    ) -> tuple[int, Score] | None:
        """Remove records until one is valid for `job`, so that each is examined only once."""
        query = (
            "SELECT position, record FROM unclaimed WHERE key = ? AND shot = ? "
            "ORDER BY position LIMIT 1"
        )
        while row := self._database.execute(query, [key, shot_number]).fetchone():
            position, score = row[0], pickle.loads(row[1])
            self._check_user_cells(score)
            self._database.execute("DELETE FROM unclaimed WHERE position = ?", [position])
            is_unchanged = score.fingerprint and fingerprint in (None, score.fingerprint)
            is_same_read = score.read_spec == self._get_read_spec(job)
            if score.status == "ok" and is_same_read and is_unchanged:
                return position, score
        return None

    def _update_record(self, job: Job, score: Score) -> Score:
        """Apply this run's gates and manifest columns to `score`, keeping the user's columns."""
        updated = update_record(score, self._scorer.create_context(job))
        return replace(updated, columns={**updated.columns, **self._get_user_cells(score)})

    def _filter_unclaimed_records(self, expanded_path_ids: Set[bytes]) -> Iterator[Score]:
        """Yield the records of other inputs, and drop those that this run supersedes."""
        self._discard_records("key IN job_keys")
        # If no other input has a score, the remaining errors are from this manifest's old rows.
        is_obsolete = self._manifest and not self._has_rows("unclaimed WHERE NOT is_error")
        for score in self._load_records("unclaimed"):
            if compute_path_id(score.path) in expanded_path_ids:
                self._check_user_cells(score)
            elif is_obsolete:
                self._check_user_cells(score)
                self.obsolete_error_count += 1
            else:
                self.unrelated_count += 1
                yield score

    def _get_read_spec(self, job: Job) -> ReadSpec:
        return self._scorer.create_context(job).read_spec

    def _compute_key(self, path: str, read_spec: ReadSpec) -> bytes:
        """Identify an input by its path, and in a manifest also by its interval."""
        options = read_spec.options
        interval = f" {float(options.start_s)} {options.duration_s}" if self._manifest else ""
        return compute_path_id(path) + interval.encode()

    def _build_database_row(self, score: Score) -> tuple[bytes, float, bool, bytes]:
        if score.model != (model_name := self._scorer.predictor.model.name):
            raise DataError(f"it was written by the model {score.model}, not {model_name}")
        shot_cell = str(to_json_value(score.columns.get("shot"))) if self._scorer.per_shot else "1"
        shot_number = parse_number(shot_cell.replace(",", "."), ".")
        key = self._compute_key(score.path, score.read_spec)
        return key, shot_number, score.status == "error", pickle_with_cells(score)

    def _get_user_cells(self, score: Score) -> dict[str, object]:
        """Return the extra cells of `score` that this run does not produce."""
        shot_columns = SHOT_COLUMNS if score.read_spec.per_shot else ()
        return {
            name: cell
            for name, cell in score.columns.items()
            if name not in self._manifest_columns
            and name not in shot_columns
            and not (self._manifest and name in self._manifest.all_columns)  # Slow, so last.
        }

    def _check_user_cells(self, score: Score) -> None:
        """Raise DataError if replacing `score` would lose a value that the user added."""
        for name, cell in self._get_user_cells(score).items():
            if to_json_value(cell) not in (None, ""):
                raise DataError(
                    f"column '{name}' would be lost; move it to the manifest, or remove it"
                )

    def _has_rows(self, from_clause: str, *parameters: object) -> bool:
        query = f"SELECT 1 FROM {from_clause} LIMIT 1"
        return bool(self._database.execute(query, parameters).fetchone())

    def _load_records(self, from_clause: str, *parameters: object) -> Iterator[Score]:
        query = f"SELECT record FROM {from_clause} ORDER BY position"
        return (pickle.loads(record) for (record,) in self._database.execute(query, parameters))

    def _discard_records(self, condition: str, *parameters: object) -> None:
        for score in self._load_records(f"unclaimed WHERE {condition}", *parameters):
            self._check_user_cells(score)
        self._database.execute(f"DELETE FROM unclaimed WHERE {condition}", parameters)
