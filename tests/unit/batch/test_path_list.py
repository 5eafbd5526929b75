"""The syntax of a `--from-file` list."""

import pytest

from vqa_rmu.batch.path_list import MAX_LINE_BYTES, read_path_list
from vqa_rmu.errors import UsageError


def read_entries(directory, content):
    (directory / "list.txt").write_bytes(content)
    return list(read_path_list(directory / "list.txt", strict=True))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"a.mp4\r\nb.mp4\0c.mp4", ["a.mp4", "b.mp4", "c.mp4"]),
        (b"\xef\xbb\xbf# comment\n#\n\n  a.mp4 \n", ["a.mp4"]),
        (b"#1.mp4\n'# 2.mp4'\n", ["#1.mp4", "# 2.mp4"]),
        (b'" a.mp4 "\n', [" a.mp4 "]),
    ],
    ids=["separators", "comments", "hash in a name", "quoted spaces"],
)
def test_each_line_is_one_path(tmp_path, content, expected):
    assert read_entries(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [("a.mp4".encode("utf-16"), "UTF-16"), (b"x" * (MAX_LINE_BYTES + 1), "not a list of paths")],
    ids=["UTF-16", "overlong line"],
)
def test_other_content_is_rejected(tmp_path, content, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        read_entries(tmp_path, content)
