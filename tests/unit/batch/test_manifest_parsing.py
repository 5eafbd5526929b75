"""Conversion of a manifest's rows to jobs."""

import io
import json
import tracemalloc
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu import ReadOptions, redact
from vqa_rmu.batch.inputs import ShardSpec
from vqa_rmu.batch.manifest import Manifest
from vqa_rmu.output.formats import RESERVED_COLUMN_NAMES


def read_jobs(path, video_column=None, shard=None):
    manifest = Manifest(path, video_column, RESERVED_COLUMN_NAMES)
    return list(manifest.iter_jobs(ReadOptions(), shard or ShardSpec()))


def parse_jobs(path, text, **options):
    path.write_bytes(text.encode())
    return read_jobs(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "path,start_s\na.mp4,1.5\n",
        "\ufeffMy clips\r\n\r\nPath;Start (s)\r\na.mp4;1,5\r\n;\r\n",
        "File Name\tSTART_S\na.mp4\t00:00:01.500\n",
        "url, start_s\n a.mp4, 1.5s\nTotal, 1.5",
    ],
)
def test_csv_dialects_give_the_same_job(tmp_path, text):
    (job,) = parse_jobs(tmp_path / "m.csv", text)
    assert job.error_message == ""
    assert job.path == str(tmp_path / "a.mp4")
    assert job.read.start_s == 1.5


def test_comma_in_a_single_column_is_part_of_the_path(tmp_path):
    (job,) = parse_jobs(tmp_path / "m.csv", "video\na, b.mp4\n")
    assert job.path == str(tmp_path / "a, b.mp4")


def test_requested_video_column_takes_precedence(tmp_path):
    (job,) = parse_jobs(tmp_path / "m.csv", "path,src\nx,/b.mp4\n", video_column="src")
    assert job.path == "/b.mp4"


@pytest.mark.parametrize(
    ("name", "text"), [("m.csv", "path,n\na,1,2\nb,2\n"), ("m.jsonl", '{"path": \n{"path": "b"}\n')]
)
def test_malformed_row_does_not_affect_the_next(tmp_path, name, text):
    malformed_job, valid_job = parse_jobs(tmp_path / name, text)
    assert malformed_job.error_message
    assert valid_job.error_message == ""


@pytest.mark.parametrize(
    ("cells", "expected_message"),
    [
        ('"start_s": 0.3, "end_s": 0.30000000000000004', "less than a microsecond"),
        (f'"start_s": "{"9" * 400}:00"', "start_s must be"),
        (f'"boxes": {"[" * 500}{"]" * 500}', "nested more than"),
    ],
    ids=["tiny interval", "huge start", "deep nesting"],
)
def test_invalid_row_does_not_affect_the_next(tmp_path, cells, expected_message):
    text = f'{{"video": "a", {cells}}}\n{{"video": "b"}}'
    invalid_job, valid_job = parse_jobs(tmp_path / "m.jsonl", text)
    assert expected_message in invalid_job.error_message
    assert valid_job.error_message == ""


def test_url_credentials_are_redacted_in_the_video_column(tmp_path):
    (job,) = parse_jobs(tmp_path / "m.csv", "url\nhttps://ann:secret@example.org/a.mp4\n")
    assert "secret" in job.path
    assert "secret" not in job.columns["url"]


def test_video_cell_with_several_urls_is_redacted(tmp_path):
    urls = [f"https://example.org/{name}.mp4?sig=secret" for name in "ab"]
    (job,) = parse_jobs(tmp_path / "m.jsonl", json.dumps({"url": urls}))
    assert job.columns["url"] == [redact(url) for url in urls]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rating,video\ngood,A.MP4\naverage,B.MP4\ntotal,C\n", ["A.MP4", "B.MP4", "C"]),
        ("video\na.mp4\n#1 clip.mp4\nsum\n", ["a.mp4", "#1 clip.mp4", "sum"]),
        ("video\nvideo (1).mp4\naverage (1).mp4\n", ["video (1).mp4", "average (1).mp4"]),
        ("video\na.mp4\nclip, final.mp4\n", ["a.mp4", "clip, final.mp4"]),
        ("Videos\nvideo,n\na.mp4,1\nVideo,N\nb.mp4,2\n", ["a.mp4", "b.mp4"]),
    ],
)
def test_row_that_names_a_video_is_never_skipped(tmp_path, text, expected):
    (tmp_path / "sum").touch()
    jobs = parse_jobs(tmp_path / "m.csv", text)
    assert [job.columns["video"] for job in jobs] == expected


@pytest.mark.parametrize(
    "captions",
    [
        ['"Hello there, he said', "second", 'a 5" nail', "fourth"],
        ['"Hello there', "second", 'size 5"'],
        ['"Hi" she said', '"open to the end', "third"],
    ],
)
def test_tsv_quotes_that_do_not_enclose_a_cell_are_literal(tmp_path, captions):
    lines = [f"{index}.mp4\t{caption}\n" for index, caption in enumerate(captions)]
    jobs = parse_jobs(tmp_path / "m.tsv", "video\tcaption\n" + "".join(lines))
    assert [job.columns["caption"] for job in jobs] == captions


def test_tsv_keeps_quoted_line_breaks(tmp_path):
    (job,) = parse_jobs(tmp_path / "m.tsv", 'video\tcaption\na.mp4\t"one\n""two"""\n')
    assert job.columns["caption"] == 'one\n"two"'


@pytest.mark.parametrize("last_caption", ["third", '"quoted, third"'])
def test_unclosed_csv_quote_affects_only_its_row(tmp_path, last_caption):
    text = f'video,caption\na.mp4,"open\nb.mp4,second\nc.mp4,{last_caption}\n'
    jobs = parse_jobs(tmp_path / "m.csv", text)
    assert [job.error_message for job in jobs] == ["line 2: a quote is not closed", "", ""]


@given(
    captions=st.lists(
        st.text('a #,"', max_size=4).filter(lambda text: not text.endswith('"')),
        min_size=1,
        max_size=6,
    ),
    separator=st.sampled_from(",\t"),
)
def test_unquoted_captions_give_one_job_per_line(tmp_path_factory, captions, separator):
    # A quote at the end of a later CSV cell would validly close a multiline cell.
    captions = [caption.replace('",', '"a') for caption in captions]
    names = [f"{index}.mp4" for index in range(len(captions))]
    rows = [("video", "c"), *zip(names, captions, strict=True)]
    text = "\n".join(map(separator.join, rows))
    jobs = parse_jobs(tmp_path_factory.mktemp("rows") / "m.csv", text)
    assert [job.columns["video"] for job in jobs] == names


def test_cell_over_the_csv_modules_default_limit_is_read(tmp_path):
    (job,) = parse_jobs(tmp_path / "m.csv", f"video,caption\na.mp4,{'x' * 140_000}\n")
    assert len(job.columns["caption"]) == 140_000


@pytest.mark.parametrize(
    "columns",
    [
        {"video": pa.array([b"content"], pa.large_binary())},
        {"mp4": [b"content"], "__url__": ["shard.tar"], "id": ["7"]},
        {"videos": [[{"bytes": b"content", "path": None}]]},
    ],
)
def test_embedded_video_column_is_detected(tmp_path, columns):
    pq.write_table(pa.table(columns), tmp_path / "m.parquet")
    (job,) = read_jobs(tmp_path / "m.parquet")
    job.write_content(content := io.BytesIO())
    assert content.getvalue() == b"content"


def test_corrupt_parquet_part_affects_only_its_rows(tmp_path):
    (tmp_path / "a.parquet").write_text("corrupt")
    for name in ("b.parquet", "c.parquet"):
        pq.write_table(pa.table({"video": [b"content"]}), tmp_path / name)
    assert [bool(job.error_message) for job in read_jobs(tmp_path)] == [True, False, False]


def test_shards_partition_the_rows(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text("video,start_s\n" + "".join(f"a.mp4,{start_s}\n" for start_s in range(300)))
    shards = [read_jobs(path, shard=ShardSpec(number, 3)) for number in (1, 2, 3)]
    assert sorted(job.read.start_s for job in chain(*shards)) == list(range(300))
    assert min(map(len, shards)) > 50


def test_name_with_a_lone_surrogate_belongs_to_one_shard(tmp_path):
    path = tmp_path / "m.jsonl"
    path.write_text(json.dumps({"video": "cut \ud83d.mp4"}))
    assert sum(len(read_jobs(path, shard=ShardSpec(number, 2))) for number in (1, 2)) == 1


def test_long_manifest_is_streamed(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text("video,start_s\n" + "a.mp4,1\n" * 1_000_000)
    tracemalloc.start()
    jobs = Manifest(path, None, ()).iter_jobs(ReadOptions(), ShardSpec())
    job_count = sum(1 for _ in islice(jobs, 3000))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert job_count == 3000
    assert peak_bytes < 1e6
