"""Collects a command's inputs from its arguments, a list file and a manifest."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from vqa_rmu.batch.inputs import InputResolver, ShardSpec
from vqa_rmu.batch.job import STDIN_PATH, Job
from vqa_rmu.batch.manifest import Manifest
from vqa_rmu.batch.output_guard import OutputGuard
from vqa_rmu.batch.path_list import read_path_list
from vqa_rmu.batch.prefetch import JobStream
from vqa_rmu.errors import UsageError
from vqa_rmu.sources.tar import is_shard
from vqa_rmu.video.options import ReadOptions


class CommandInputs:
    """The inputs of `score`, `compare` or `features`.

    Args:
        names: The PATH arguments.
        list_path: The value of `--from-file`.
        shard: The value of `--shard`.
        manifest: The opened `--manifest`.
        allow_stream: Whether a list that is a pipe may be processed line by line as it arrives.
        image_sequences: Whether a directory of images is one video, as with `--fps`.

    Attributes:
        paths: The resolved paths. It is empty for a stream.

    Raises:
        UsageError: There are no inputs, or `list_path` or `shard` is invalid.
    """

    def __init__(
        self,
        names: list[str] | None,
        list_path: Path | None = None,
        shard: str = "1/1",
        manifest: Manifest | None = None,
        *,
        allow_stream: bool = False,
        image_sequences: bool = False,
    ) -> None:
        self._has_image_sequences = image_sequences
        self._create_resolver = partial(InputResolver, image_sequences=image_sequences)
        self.resolver, self.manifest = self._create_resolver(), manifest
        self._shard_spec, self._list_path = ShardSpec.parse(shard), list_path
        self._streamed_names: Iterator[str] | None = None
        self._guard: OutputGuard | None = None
        names = list(names or ())
        if list_path is None:
            if not (names or manifest):
                raise UsageError("no input: name a video, a directory, or a list with --from-file")
        elif allow_stream and not manifest and _is_pipe(list_path):
            self._streamed_names, names = chain(names, read_path_list(list_path, strict=False)), []
        else:
            names += read_path_list(list_path, strict=True)
            if not names:
                raise UsageError(f"{list_path}: it lists no videos")
        self.paths = list(self.resolver.resolve_paths(names))

    def list_known_videos(self) -> list[str] | None:
        """Return this run's videos, or None if they are only discovered during the run."""
        if self.manifest or self._streamed_names or any(map(is_shard, self.paths)):
            return None
        return list(filter(self._shard_spec.contains, self.paths))

    def guard_outputs(
        self,
        outputs: Iterable[Path | None],
        other_inputs: Iterable[Path | str | None] = (),
        *,
        overwrite: bool,
        overwrite_option: str = "--overwrite",
    ) -> None:
        """Raise UsageError if `OutputGuard` rejects `outputs`. Later jobs are checked too."""
        inputs = chain([self._list_path], other_inputs, self.paths)
        guard = OutputGuard(
            outputs,
            inputs,
            overwrite=overwrite,
            overwrite_option=overwrite_option,
            has_image_sequences=self._has_image_sequences,
        )
        if self.manifest:
            # An existing output is truncated before any row is scored, so all are checked now.
            videos = self.manifest.iter_video_paths() if guard.has_existing_output else ()
            for name in chain(map(str, self.manifest.files), videos):
                guard.check_input(name)
        self._guard = guard

    def create_jobs(
        self, read: ReadOptions, on_note: Callable[[str], None] = lambda _: None
    ) -> Iterable[Job]:
        """Return the jobs, lazily. `on_note` is told of each manifest row that is skipped."""
        if self._streamed_names:
            # Each request has its own resolver, so that a repeated name is answered again.
            paths = chain.from_iterable(
                self._create_resolver().resolve_paths([name]) for name in self._streamed_names
            )
            stream = self.resolver.create_jobs(paths, self._shard_spec)
            return JobStream(map(self._check_job, stream))
        jobs = self.resolver.create_jobs(self.paths, self._shard_spec)
        if self.manifest:
            manifest_jobs = self.manifest.iter_jobs(read, self._shard_spec, on_note)
            return map(self._check_job, chain(jobs, manifest_jobs))
        return jobs

    def _check_job(self, job: Job) -> Job:
        if self._guard and not job.error_message:
            self._guard.check_input(job.path)
        return job


def _is_pipe(list_path: Path) -> bool:
    path = Path("/dev/stdin") if str(list_path) == STDIN_PATH else list_path
    return path.is_fifo() or path.is_socket() or path.is_char_device()
