"""Runs each page's `sh` and `python` examples, in order, among files with the names they use."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from media import REPOSITORY_ROOT, SAMPLE_VIDEO, blur_frames, create_natural_frames, write_video
from process_helpers import run_cli
from studies import reduce_iterations, write_traces

import vqa_rmu

PAGES = [
    REPOSITORY_ROOT / "README.md",
    *sorted((REPOSITORY_ROOT / "docs").glob("*.md")),
    REPOSITORY_ROOT / "weights" / "README.md",
]
SHELL_OPERATORS = {"<", ">", ">>", "2>", "|", "||", "&&", ";"}


def extract_examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_shell_example(code, directory):
    """Run plain `vqa-rmu` lines in this process, and anything that needs a shell in Bash."""
    is_script = re.search(r"[$`]|<<|\\\n|^\s|^cd ", code, re.MULTILINE)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in [code] if is_script else code.splitlines():
        words = [] if is_script else shlex.split(command, comments=True)
        if words[:1] == ["vqa-rmu"] and SHELL_OPERATORS.isdisjoint(words):
            run_cli(directory, *words[1:])
            continue
        result = subprocess.run(
            ["bash", "-ec", command],
            cwd=directory,
            env=os.environ | {"PATH": path},
            capture_output=True,
        )
        assert result.returncode == 0, command + result.stderr.decode()


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory, clip, study_directory):
    directory = tmp_path_factory.mktemp("examples")
    for name in ("clips", "more/deep"):
        (directory / name).mkdir(parents=True)
        shutil.copy(clip, directory / name / "sharp.mp4")
    write_video(directory / "clips" / "soft.mp4", blur_frames(create_natural_frames(), 3))
    shutil.copy(SAMPLE_VIDEO, directory / "video.mp4")
    shutil.copytree(study_directory, directory / "study")
    write_traces(directory / "sessions")
    return directory


@pytest.mark.parametrize("page", [*filter(extract_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, example_directory, monkeypatch):
    shutil.copytree(example_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with reduce_iterations():
        for language, code in extract_examples(page):
            if language == "sh":
                run_shell_example(code, tmp_path)
            else:
                exec(compile(code, page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_shows_the_current_score():
    score = vqa_rmu.score(SAMPLE_VIDEO)
    match = re.search(r"MOS +([\d.]+) (\w+)", PAGES[0].read_text())
    assert float(match[1]) == pytest.approx(score.mos, abs=0.015)
    assert match[2] == score.word
