"""Reading ratings files as spreadsheet programs save them, and matching their rows to videos."""

import pytest

from vqa_rmu import DataError
from vqa_rmu.data.labels import LabelColumns, match_labels

VIDEOS = ["007.mp4", "sub/B.MOV", "3339962845_original_centercrop_960x540_8s.mp4"]
EXPECTED_RATINGS = dict(zip(VIDEOS, (3.5, 4.0, 1.25), strict=True))


def read_ratings(directory, text, videos=VIDEOS, note=lambda _: None, **column_names):
    """Write `text` as a ratings file, and return {video: rating}."""
    path = directory / "labels.csv"
    path.write_bytes(text.encode())
    columns = LabelColumns(**column_names)
    labels = match_labels(columns.read_table(path), columns, videos, note)
    return {label.video: label.mos for label in labels}


@pytest.mark.parametrize(
    "text",
    [
        "video,mos\n007.mp4,3.5\nsub/B.MOV,4\n3339962845,1.25\nTotal,8.75\n",
        "\ufeffFile\tMOS (1-5)\r\n7\t3.5\r\nb\t4.0\r\n3339962845.0\t1.25",
        "My study;;\n\nflickr_id;Notes;Mean opinion score\n"
        "007;x;3,5\n;;\nsub\\b.mov;;4\n3339962845;;1,25\n",
        'sep=,\n"Score", "File name",\n'
        '"3,5", 007.mp4,\n 4 , videos/sub/B.MOV\n"1,25",3339962845.mp4\n',
        "video|mos\r007|35e-1\rB|+4\rvideo|mos\r3339962845|1.250\r",
    ],
    ids=["comma", "tab", "semicolon", "quoted", "pipe"],
)
def test_csv_dialects_give_the_same_ratings(tmp_path, text):
    assert read_ratings(tmp_path, text) == EXPECTED_RATINGS


def test_explicit_column_names_take_precedence(tmp_path):
    text = "stimulus,score,q\n7,0,3.5\nb,0,4\n3339962845,0,1.25\n"
    assert read_ratings(tmp_path, text, video="Stimulus", mos="Q") == EXPECTED_RATINGS


def test_all_problems_are_reported_in_one_pass(tmp_path):
    notes = []
    with pytest.raises(DataError, match="line 3, mos: 'four'"):
        read_ratings(tmp_path, "video,mos\n7,3\nb,four\nmissing,2\n7,3\n", note=notes.append)
    assert [note.split(": ")[1] for note in notes] == [
        "labels without a video (1)",
        "duplicate labels (1)",
        "videos without a label (1)",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,mos\n7,3\n007.mp4,4\n", "disagree"),
        ("video,mos\n7,3,5\n", "more cells than the header"),
        ('video,mos\n7,"3,125"\n', "decimal or thousands"),
        ("video,mos\n7,inf\n", "not a number"),
        ("video,mos,MOS\n7,3,4\n", "two columns"),
        ("video,notes\n7,3\n", "--mos-column"),
        ("7,3\nb,4\n", "no header"),
        ("video,mos\n", "no rows"),
        ("video,mos\nmissing,3\n", "no label matches"),
        ('video,mos,note\n7,3,"open\nb,4,x\n', "line 2: a quote is not closed"),
    ],
)
def test_invalid_or_ambiguous_file_is_rejected(tmp_path, text, message):
    with pytest.raises(DataError, match=f"labels.csv: .*{message}"):
        read_ratings(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_rejected(tmp_path, encoding):
    (tmp_path / "labels.csv").write_text("video,mos\na.mp4,3\ncafé.mp4,4\n", encoding)
    with pytest.raises(DataError, match=r"labels\.csv: not UTF-8"):
        LabelColumns().read_table(tmp_path / "labels.csv")


def test_parent_directory_disambiguates_a_name(tmp_path):
    videos = ["a/1.mp4", "b/1.mp4"]
    assert read_ratings(tmp_path, "video,mos\nb/1,2\nc/1,5\n", videos) == {"b/1.mp4": 2}
    with pytest.raises(DataError, match="several videos"):
        read_ratings(tmp_path, "video,mos\n1,2\n", videos)


@pytest.mark.parametrize(
    "text", ["kind,video,mos\ngood,a.mp4,4\naverage,average.mp4,3\n", "video,mos\na,4\naverage,3\n"]
)
def test_row_that_names_a_video_is_not_a_total(tmp_path, text):
    assert read_ratings(tmp_path, text, ["a.mp4", "average.mp4"]) == {"a.mp4": 4, "average.mp4": 3}


def test_skipped_totals_and_comments_are_reported(tmp_path):
    notes = []
    read_ratings(tmp_path, "video,mos\n# pilot\na,4\nTotal,1 video\n", ["a.mp4"], notes.append)
    assert [note.rpartition(": ")[2] for note in notes] == ["line 2, line 4"]
