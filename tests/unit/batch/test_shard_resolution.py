"""Brace expansion of shard names, and the cache of remote shards."""

import io
from contextlib import closing

import pytest
from stream_helpers import create_static_reply, create_tar, serve_routes

from vqa_rmu.batch import shard_cache
from vqa_rmu.batch.inputs import InputResolver
from vqa_rmu.batch.job import Job
from vqa_rmu.errors import UsageError


def create_shard_reply(content):
    return create_static_reply(create_tar([("0.mp4", content)]))


def read_cached_member(cache, url):
    cache.attach_content(Job(f"{url}::0.mp4")).write_content(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("s-{008..010}.tar", ["s-008.tar", "s-009.tar", "s-010.tar"]),
        ("{a,b}/{9..10}.tar", ["a/9.tar", "a/10.tar", "b/9.tar", "b/10.tar"]),
        (
            "http://127.0.0.1/{0..1}.tar?q={a,b}",
            ["http://127.0.0.1/0.tar?q={a,b}", "http://127.0.0.1/1.tar?q={a,b}"],
        ),
        ("exists{0..1}.tar", ["exists{0..1}.tar"]),
    ],
)
def test_braces_expand_to_shard_names(tmp_path, monkeypatch, pattern, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exists{0..1}.tar").touch()
    assert list(InputResolver().resolve_paths([pattern])) == expected


def test_oversized_brace_range_is_rejected():
    with pytest.raises(UsageError, match="expands to more than"):
        list(InputResolver().resolve_paths(["s-{0..99999999999}.tar"]))


def test_cache_evicts_the_least_recently_used_shard(monkeypatch):
    monkeypatch.setattr(shard_cache, "MAX_SHARD_COUNT", 2)
    routes = {f"/{name}.tar": create_shard_reply(b"video") for name in "abc"}
    with serve_routes(routes) as server, closing(shard_cache.ShardCache(revalidate=False)) as cache:
        for name in "abacab":
            read_cached_member(cache, f"{server.url}/{name}.tar")
    assert [request.path for request in server.requests] == ["/a.tar", "/b.tar", "/c.tar", "/b.tar"]


def test_revalidating_cache_detects_a_changed_shard():
    with serve_routes({}) as server, closing(shard_cache.ShardCache(revalidate=True)) as cache:
        for content in (b"old", b"new" * 9000):
            server.routes["/a.tar"] = create_shard_reply(content)
            assert read_cached_member(cache, f"{server.url}/a.tar") == content
