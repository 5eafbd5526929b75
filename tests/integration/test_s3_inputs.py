"""S3 inputs, against a mock server on loopback."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import fsspec
import pytest

import vqa_rmu
from vqa_rmu import Batch, Watcher
from vqa_rmu.api import load_predictor
from vqa_rmu.batch.inputs import InputResolver
from vqa_rmu.batch.scorer import JobScorer
from vqa_rmu.batch.systems import ClipMatches
from vqa_rmu.batch.temp_files import TempFileStore
from vqa_rmu.cli.compare_run import ComparisonRunner
from vqa_rmu.sources.source import open_source

OBJECT_NAMES = ("a.mp4", "deep/B.MOV", "deep/c[1].mp4", "notes.txt")


@pytest.fixture(scope="module")
def s3():
    """The fsspec filesystem of a mock S3 server that has one bucket, `bucket`."""
    from moto.server import ThreadedMotoServer  # Slow to import, so not during collection.

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        filesystem = fsspec.filesystem("s3")
        filesystem.mkdir("bucket")
        yield filesystem
        filesystem.rm("bucket", recursive=True)  # The mock stores its objects in this process.
        filesystem.clear_instance_cache()
    server.stop()


@pytest.fixture(scope="module")
def local_root(s3, small_clip, tmp_path_factory):
    """Write `OBJECT_NAMES` under `s3://bucket/in/`, and return a local mirror of the bucket."""
    root = tmp_path_factory.mktemp("bucket")
    (root / "in" / "deep").mkdir(parents=True)
    for name in OBJECT_NAMES:
        shutil.copy(small_clip, root / "in" / name)
        s3.pipe_file(f"bucket/in/{name}", small_clip.read_bytes())
    return root


@pytest.mark.parametrize(
    "pattern", ["in/", "in", "in/*.mp4", "in/**/*.mp4", "in/d*", "in/deep/c[1].mp4"]
)
def test_directories_and_patterns_expand_like_local_ones(local_root, pattern):
    local_paths = InputResolver().resolve_paths([f"{local_root}/{pattern}"])
    expected = sorted(path.replace(str(local_root), "s3://bucket") for path in local_paths)
    assert list(InputResolver().resolve_paths([f"s3://bucket/{pattern}"])) == expected


@pytest.mark.usefixtures("local_root")
def test_objects_score_like_local_files(cli, small_clip):
    urls = "s3://bucket/in/", "s3://bucket/none/", "s3://bucket/x.mp4"
    records = json.loads(cli("score", *urls, "--format", "json", expected_status=3).stdout)
    assert [record["mos"] for record in records] == [vqa_rmu.score(small_clip).mos] * 3 + [None] * 2
    assert "no such file" in records[-1]["message"]


def test_large_download_sends_frequent_heartbeats(s3):
    size = 60 << 20  # Above the size at which s3fs downloads in parts.
    s3.pipe_file("bucket/large.mp4", bytes(size))
    heartbeats = []
    with open_source("s3://bucket/large.mp4", lambda: heartbeats.append(None)) as source:
        assert source.size == size
    assert len(heartbeats) > 500


def test_compare_deletes_each_download_once_it_is_scored(s3, small_clip):
    for name in ("old/a.mp4", "new/a.mp4"):
        s3.pipe_file(f"bucket/systems/{name}", small_clip.read_bytes())
    scorer = JobScorer(load_predictor("default", "cpu"))
    prefixes = ["s3://bucket/systems/old/", "s3://bucket/systems/new/"]
    with closing(TempFileStore()) as store:
        runner = ComparisonRunner(
            scorer, Batch(1), store, Watcher(), use_largest_display=False, keep_copies=False
        )
        comparison = runner.compare_systems(ClipMatches.from_inputs(prefixes, scorer.read))
        assert [score.status for score in comparison.scores] == ["ok", "ok"]
        assert [Path(path).exists() for path in runner.local_paths.values()] == [False, False]
