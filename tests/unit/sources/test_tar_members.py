"""Indexing and reading the members of tar shards."""

import io
import multiprocessing
import os
import subprocess
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stream_helpers import create_tar

from vqa_rmu.batch.inputs import InputResolver
from vqa_rmu.sources.source import open_source
from vqa_rmu.sources.tar import open_member, read_tar_index


def read_members(path):
    """Return the content or the error message of each job of the shard, by member name."""
    members = {}
    for job in InputResolver().create_jobs([str(path)]):
        name = job.path.partition("::")[2]
        if job.error_message:
            members[name] = job.error_message
            continue
        with open_source(job.path) as source:
            members[name] = source.read(0, source.size)
    return members


@given(st.lists(st.integers(0, 1100), min_size=1, max_size=4), st.floats(0, 1))
def test_truncation_is_reported_and_earlier_members_are_kept(sizes, fraction):
    data = create_tar([(f"{index}.mp4", b"v" * size) for index, size in enumerate(sizes)])
    locations = read_tar_index(io.BytesIO(data)).locations
    last = locations[f"{len(sizes) - 1}.mp4"]
    end = max(tarfile.BLOCKSIZE, int(fraction * (last.offset + last.size)))
    index = read_tar_index(io.BytesIO(data[:end]))
    assert index.error_message
    assert index.locations == {
        name: location for name, location in locations.items() if location.offset <= end
    }


@pytest.mark.parametrize("tar_format", ["gnu", "posix"])
def test_sparse_members_are_read(tmp_path, tar_format):
    content = b"".join(b"%d" % digit * 600 + bytes(8192) for digit in range(7))
    (tmp_path / "a.mp4").write_bytes(content)
    os.truncate(tmp_path / "a.mp4", 1 << 20)  # tar scans only files that have an actual hole.
    (tmp_path / "b.mp4").write_bytes(b"last")
    options = f"--format={tar_format}", "--sparse", "--hole-detection=raw"
    subprocess.run(["tar", *options, "-cf", "s.tar", "a.mp4", "b.mp4"], cwd=tmp_path, check=True)
    assert (tmp_path / "s.tar").stat().st_size < len(content)
    expected = {"a.mp4": content.ljust(1 << 20, b"\0"), "b.mp4": b"last"}
    assert read_members(tmp_path / "s.tar") == expected


def test_links_resolve_and_a_global_header_is_not_corruption(tmp_path):
    links = {"x/early.mp4": "../a.mp4", "chain.mp4": "x/early.mp4", "loop.mp4": "loop.mp4"}
    with tarfile.open(tmp_path / "s.tar", "w", pax_headers={"comment": "c" * 600}) as archive:
        for name, target in links.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        (info := tarfile.TarInfo("./a.mp4")).size = 5
        archive.addfile(info, io.BytesIO(b"video"))
    assert read_members(tmp_path / "s.tar") == {
        **dict.fromkeys(("x/early.mp4", "chain.mp4", "./a.mp4"), b"video"),
        "loop.mp4": "a link to 'loop.mp4', which is not in the shard",
    }


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_open_shard_is_fork_safe(tmp_path):
    contents = {"a.mp4": b"a" * 50_000, "b.mp4": bytes(range(251)) * 200}
    (tmp_path / "s.tar").write_bytes(create_tar(contents.items()))
    with (tmp_path / "s.tar").open("rb") as file:
        locations = read_tar_index(file).locations
        member = open_member(file, *locations["b.mp4"]).raw
        head = member.read(10)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: open_member(file, *locations["a.mp4"]).read()
        )
        child.start()
        child.join()
        assert head + member.readall() == contents["b.mp4"]
