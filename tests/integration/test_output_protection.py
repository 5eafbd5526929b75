"""No command overwrites an input, or replaces a file unless asked to.

A failure to write to a standard stream never gives exit status 1, which means a failed gate.
"""

import os
import shutil
import subprocess
from pathlib import Path

import cv2
import pytest
from media import create_natural_frames
from results_helpers import create_placeholder_videos, run_stubbed_score

EXISTING_CONTENT = b"existing content"


@pytest.fixture
def directory(tmp_path, small_clip):
    """Inputs of every kind, and existing outputs named `old.*`."""
    shutil.copy(small_clip, tmp_path / "v.mp4")
    shutil.copy(small_clip, tmp_path / "w.mp4")
    cv2.imwrite(str(tmp_path / "p.png"), create_natural_frames(1, (192, 108))[0])
    (tmp_path / "symlink.csv").symlink_to("v.mp4")
    os.link(tmp_path / "v.mp4", tmp_path / "hardlink.csv")
    (tmp_path / "list.txt").write_text("v.mp4\n")
    (tmp_path / "labels.csv").write_text("video,mos\nv.mp4,2\nw.mp4,3\np.png,4\n")
    (tmp_path / "r.jsonl").write_text('{"path": "p.png", "status": "error"}\n')
    for name in ("old.html", "old.png", "old.csv", "old.safetensors"):
        (tmp_path / name).write_bytes(EXISTING_CONTENT)
    return tmp_path


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "features v.mp4 -o v.mp4",
        "features v.mp4 -o symlink.csv",
        "score . -o hardlink.csv",
        "score p.png --plot ./p.png",
        "score --from-file list.txt -o list.txt",
        "score new.csv -o new.csv",
        "compare p.png v.mp4 --plot p.png",
        "report r.jsonl --plot p.png",
        "train . -o labels.csv --features brisque",
        "train . -o m --curves p.png --features brisque",
        "eval . --predictions labels.csv",
    ],
)
def test_input_cannot_be_an_output(cli, directory, command):
    original_files = read_files(directory)
    assert "input" in cli(*command.split(), "--overwrite", expected_status=2).stderr
    assert read_files(directory) == original_files


@pytest.mark.parametrize(
    "arguments", [["s.tar::a.mp4"], ["--from-file", "list.txt"], ["--manifest", "m.csv"]]
)
def test_archive_of_an_input_cannot_be_an_output(tmp_path, arguments):
    create_placeholder_videos(tmp_path, "s.tar")
    (tmp_path / "list.txt").write_text("s.tar::a.mp4\n")
    (tmp_path / "m.csv").write_text("video\nabsent.mp4\ns.tar::a.mp4\n")
    run = run_stubbed_score(tmp_path, *arguments, "-o", "s.tar", "--format", "csv", "--overwrite")
    assert "is an input" in run.stderr
    assert (tmp_path / "s.tar").read_text() == "s.tar"


@pytest.mark.parametrize(
    "command",
    [
        "score v.mp4 -o old.csv",
        "score v.mp4 --report old.html",
        "score v.mp4 -o new.csv --resume --plot old.png",
        "features v.mp4 -o old.csv",
        "compare v.mp4 w.mp4 --report old.html",
        "report r.jsonl -o old.html",
        "train . -o old.safetensors",
        "train . -o new --curves old.png",
        "eval . --plot old.png",
    ],
)
def test_existing_file_is_not_replaced_without_overwrite(cli, directory, command):
    original_files = read_files(directory)
    assert "--overwrite" in cli(*command.split(), expected_status=2).stderr
    assert read_files(directory) == original_files


def test_overwrite_and_resume_replace_only_the_outputs(cli, directory):
    output_options = "-o", "old.csv", "--report", "old.html", "--plot", "old.png"
    cli("score", "v.mp4", *output_options, "--overwrite")
    files = read_files(directory)
    assert [name for name in files if files[name] == EXISTING_CONTENT] == ["old.safetensors"]
    cli("score", "v.mp4", "w.mp4", *output_options, "--resume")
    assert b"w.mp4" in (directory / "old.html").read_bytes()


def test_one_file_cannot_be_two_outputs(cli, small_clip):
    output_options = "-o", "a.html", "--format", "csv", "--report", "a.html"
    assert "two outputs" in cli("score", small_clip, *output_options, expected_status=2).stderr


@pytest.mark.usefixtures("directory")
@pytest.mark.parametrize("command", ["score v.mp4", "score v.mp4 --format csv", "models", "--help"])
def test_closed_stdout_gives_exit_status_3(cli, command):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as pipe:
        cli(*command.split(), stdout=pipe, expected_status=3)


@pytest.mark.parametrize(("options", "exit_status"), [("", 0), ("--min-mos 5", 1), ("--jobs 0", 2)])
def test_full_stderr_does_not_change_the_result(cli, directory, options, exit_status):
    arguments = "score", "v.mp4", "-o", "a.csv", *options.split()
    with Path("/dev/full").open("wb") as full_device:
        cli(*arguments, stderr=full_device, stdout=subprocess.DEVNULL, expected_status=exit_status)
    if exit_status != 2:
        assert b"v.mp4,ok" in (directory / "a.csv").read_bytes()


def test_plot_in_an_input_directory_can_be_overwritten(cli, directory):
    cli("score", ".", "--plot", "old.png", "--overwrite")
    assert (directory / "old.png").read_bytes().startswith(b"\x89PNG")
