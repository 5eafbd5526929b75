"""Scoring the members of local and remote WebDataset shards."""

import io
import json
import tarfile

import pytest
from media import blur_frames, create_natural_frames, write_video
from stream_helpers import create_static_reply, create_tar, serve_routes

import vqa_rmu
from vqa_rmu.sources.tar import read_tar_index

MEMBER_NAMES = ["0.mp4", "../../escape.MP4", "deep/" + "long" * 40 + ".mp4", "0.mp4"]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    directory, frames = tmp_path_factory.mktemp("members"), create_natural_frames(6, (192, 108))
    return [
        write_video(directory / f"{index}.mp4", blur_frames(frames, 0.3 + 0.4 * index))
        for index in range(len(MEMBER_NAMES))
    ]


@pytest.fixture(scope="module")
def expected_mos(videos):
    scores = [vqa_rmu.score(video).mos for video in videos]
    assert len(set(scores)) == len(videos), "the scores must identify the members"
    return scores


@pytest.fixture
def shard(tmp_path, videos):
    members = [(name, video.read_bytes()) for name, video in zip(MEMBER_NAMES, videos, strict=True)]
    (tmp_path / "a.tar").write_bytes(create_tar([("0.json", b"{}"), *members]))
    return tmp_path / "a.tar"


def score_by_path(cli, *arguments, expected_status=0):
    result = cli("score", *arguments, "--format", "json", expected_status=expected_status)
    return {record["path"]: record for record in json.loads(result.stdout)}


def list_get_requests(server):
    return [request.path for request in server.requests if request.method == "GET"]


def test_members_score_like_their_files_and_are_addressable(cli, shard, expected_mos):
    paths = [f"a.tar::{name}" for name in (*MEMBER_NAMES[:3], "0.mp4::2")]
    expected = dict(zip(paths, expected_mos, strict=True))
    for arguments in (["*.tar"], paths):
        records = score_by_path(cli, *arguments)
        assert {path: record["mos"] for path, record in records.items()} == expected
    assert list(cli.directory.iterdir()) == [shard]


def test_missing_member_is_an_error(cli, shard):
    assert "no such member" in cli("score", "a.tar::1.mp4", expected_status=3).stdout


def test_remote_shard_is_downloaded_once_and_resumes(cli, shard):
    output_path = cli.directory / "s.jsonl"
    with serve_routes({"/a.tar": create_static_reply(shard.read_bytes())}) as server:
        url = f"{server.url}/a.tar?token=secret"
        cli("score", url, "-o", output_path)
        assert [request.method for request in server.requests] == ["GET"]
        expected = output_path.read_text()
        output_path.write_text(expected.partition("\n")[2])
        cli("score", url, "-o", output_path, "--resume")
    assert sorted(output_path.read_text().splitlines()) == sorted(expected.splitlines())
    assert expected.count('"ok"') == 4
    assert "secret" not in expected


def test_consecutive_api_calls_share_one_download(shard, expected_mos):
    with serve_routes({"/a.tar": create_static_reply(shard.read_bytes())}) as server:
        url = f"{server.url}/a.tar?token=secret"
        scores = [vqa_rmu.score(f"{url}::{name}").mos for name in MEMBER_NAMES[:2]]
    assert scores == expected_mos[:2]
    assert list_get_requests(server) == ["/a.tar"]


def test_corruption_and_truncation_affect_only_their_members(cli, shard):
    data = shard.read_bytes()
    locations = read_tar_index(io.BytesIO(data)).locations
    second_offset, last_offset = locations[MEMBER_NAMES[1]].offset, locations["0.mp4::2"].offset
    corrupt_header = b"x" * tarfile.BLOCKSIZE
    shard.write_bytes(
        data[: second_offset - tarfile.BLOCKSIZE]
        + corrupt_header
        + data[second_offset : last_offset + 100]
    )
    records = score_by_path(cli, "a.tar", expected_status=3)
    assert {path: record["status"] for path, record in records.items()} == {
        "a.tar::0.mp4": "ok",
        f"a.tar::{MEMBER_NAMES[2]}": "ok",
        "a.tar::0.mp4::2": "error",
        "a.tar": "error",
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [(create_tar([("a.txt", b"")]), "no video"), (b"text" * 999, "not a tar")],
    ids=["no-video", "not-tar"],
)
def test_unusable_shard_is_an_error(cli, content, message):
    (cli.directory / "a.tar").write_bytes(content)
    assert message in score_by_path(cli, "a.tar", expected_status=3)["a.tar"]["message"]


def test_interleaved_manifest_rows_download_each_shard_once(cli, videos):
    routes = {
        f"/{name}.tar": create_static_reply(create_tar([("0.mp4", video.read_bytes())]))
        for name, video in zip("ab", videos[:2], strict=True)
    }
    with serve_routes(routes) as server:
        rows = [f"{server.url}/{name}.tar::0.mp4" for name in ("a", "b", "absent") * 2]
        (cli.directory / "m.csv").write_text("\n".join(["video", *rows]))
        records = score_by_path(cli, "--manifest", "m.csv", "--jobs", 1, expected_status=3)
    assert list_get_requests(server) == ["/a.tar", "/b.tar", "/absent.tar"]
    sizes = [records[row]["size_bytes"] for row in rows[:3]]
    assert sizes == [*(video.stat().st_size for video in videos[:2]), None]
