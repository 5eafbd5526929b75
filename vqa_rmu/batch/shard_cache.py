"""Downloads each remote shard once for all the jobs that name a member of it."""

import shutil
import tempfile
from collections import OrderedDict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from vqa_rmu.batch.job import Job
from vqa_rmu.batch.shards import copy_member
from vqa_rmu.errors import VideoError
from vqa_rmu.sources.source import Source, get_current_fingerprint, open_source
from vqa_rmu.sources.tar import TarIndex, read_tar_index
from vqa_rmu.sources.urls import is_url, split_member

MAX_SHARD_COUNT = 128
MAX_CACHE_BYTES = 32 * 10**9


@dataclass(frozen=True)
class _CacheEntry:
    """A downloaded shard. After a failed download, `source` is None and `index` has the error."""

    resources: ExitStack
    index: TarIndex
    source: Source | None = None


class ShardCache:
    """An LRU cache in temporary files. It also uses at most half of the free disk space."""

    def __init__(self, *, revalidate: bool) -> None:
        """With `revalidate`, each job checks that the shard is unchanged, as a service must."""
        self._revalidate = revalidate
        self._entries = OrderedDict[str, _CacheEntry]()

    def attach_content(self, job: Job) -> Job:
        """Return `job` with `write_content` set, if it names a member of a remote shard."""
        url, member = split_member(job.path)
        if job.error_message or job.write_content or job.temp_path or not (member and is_url(url)):
            return job
        entry = self._get_entry(url)
        if entry.source is None:
            return replace(job, error_message=entry.index.error_message)
        try:
            location = entry.index.get_location(member)
        except VideoError as error:
            return replace(job, error_message=str(error))
        write_content = partial(copy_member, entry.source.file, location)
        return replace(job, write_content=write_content, fingerprint=entry.source.fingerprint)

    def close(self) -> None:
        while self._entries:
            self._entries.popitem()[1].resources.close()

    def _get_entry(self, url: str) -> _CacheEntry:
        entry = self._entries.pop(url, None)
        if entry and self._revalidate and _is_stale(url, entry):
            entry.resources.close()
            entry = None
        if entry is None:
            self._evict_entries()
            entry = _download_shard(url)
        self._entries[url] = entry
        return entry

    def _evict_entries(self) -> None:
        while self._entries:
            used_bytes = sum(entry.source.size for entry in self._entries.values() if entry.source)
            max_bytes = min(MAX_CACHE_BYTES, shutil.disk_usage(tempfile.gettempdir()).free)
            if used_bytes < max_bytes and len(self._entries) < MAX_SHARD_COUNT:
                return
            self._entries.popitem(last=False)[1].resources.close()


def _is_stale(url: str, entry: _CacheEntry) -> bool:
    if entry.source is None:
        return True
    return get_current_fingerprint(url) not in (entry.source.fingerprint, None)


def _download_shard(url: str) -> _CacheEntry:
    """A failure is cached too, so that each of the shard's rows does not repeat the retries."""
    with ExitStack() as stack:
        try:
            source = stack.enter_context(open_source(url))
            index = read_tar_index(source.file)
        except VideoError as error:
            return _CacheEntry(ExitStack(), TarIndex({}, str(error)))
        return _CacheEntry(stack.pop_all(), index, source)
