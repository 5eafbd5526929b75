"""The backbone of the `accurate` model: how its checkpoint is found, and what it computes."""

import hashlib
import os
import socket

import numpy as np
import pytest
from media import blur_frames, create_natural_frames, write_video

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.extractors import backbone, checkpoint
from vqa_rmu.files import get_weights_path


@pytest.fixture
def offline_environment(tmp_path):
    """An empty hub cache, and a hub endpoint on a loopback port that refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{unused.getsockname()[1]}"
        yield os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_ENDPOINT": endpoint}


def test_offline_error_explains_the_manual_download(cli, small_clip, offline_environment):
    environment = offline_environment | {"HF_HUB_OFFLINE": "1"}
    (output := cli.directory / "scores.csv").write_text("earlier results")
    options = "--model", "accurate", "-o", output, "--overwrite"
    result = cli("score", small_clip, *options, expected_status=2, env=environment)
    assert output.read_text() == "earlier results"
    assert f"https://huggingface.co/{checkpoint.REPOSITORY}" in result.stderr
    assert checkpoint.DIRECTORY_VARIABLE in result.stderr


def test_checkpoint_directory_replaces_the_hub(cli, small_clip, offline_environment):
    directory = str(checkpoint.find_checkpoint().parent)
    environment = offline_environment | {checkpoint.DIRECTORY_VARIABLE: directory}
    assert "MOS" in cli("score", small_clip, "--model", "accurate", env=environment).stdout


@pytest.mark.parametrize(("content", "message"), [(None, "No such file"), (b"other", "SHA-256")])
def test_missing_or_modified_checkpoint_is_rejected(
    small_clip, tmp_path, monkeypatch, content, message
):
    monkeypatch.setenv(checkpoint.DIRECTORY_VARIABLE, str(tmp_path))
    if content:
        (tmp_path / checkpoint.FILE_NAME).write_bytes(content)
    with pytest.raises(vqa_rmu.ModelError, match=message):
        vqa_rmu.score(small_clip, model="accurate")


def test_released_projection_is_unchanged():
    """Users' models depend on it."""
    content = get_weights_path(backbone.PROJECTION_NAME).read_bytes()
    assert hashlib.sha256(content).hexdigest()[:16] == "de157389505a4d43"


def test_components_change_more_with_blur_than_between_frames(tmp_path):
    def measure_components(frame):
        path = write_video(tmp_path / "a.mp4", [frame])
        return analyze_video(str(path), AnalysisConfig(("backbone",))).features.values[0, 3:]

    first, second = create_natural_frames(2)
    sharp, following, blurred = map(measure_components, (first, second, *blur_frames([first], 4)))
    assert np.linalg.norm(sharp - blurred) > 3 * np.linalg.norm(sharp - following)


def test_cpu_and_gpu_give_the_same_score(clip):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("no CUDA GPU is available")
    on_cpu, on_gpu = (vqa_rmu.score(clip, model="accurate", device=d) for d in ("cpu", "cuda"))
    assert on_gpu.mos == pytest.approx(on_cpu.mos, abs=0.01)
