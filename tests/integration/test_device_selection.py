"""Scoring on the CPU needs no torch, and a missing GPU is a usage error."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from vqa_rmu import UsageError
from vqa_rmu.api import load_predictor
from vqa_rmu.model import device


def test_scoring_on_the_cpu_does_not_import_torch(small_clip):
    code = "import sys, vqa_rmu; vqa_rmu.score(sys.argv[1]); print('torch' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, small_clip], text=True)
    assert output.strip() == "False"


@pytest.mark.skipif(torch.cuda.is_available(), reason="requires a machine without a CUDA GPU")
def test_requesting_a_missing_gpu_is_a_usage_error(cli, small_clip):
    result = cli("score", small_clip, "--device", "cuda", expected_status=2)
    assert "no CUDA GPU" in result.stderr


def install_mock_driver(monkeypatch, init_status=0, driver_version=13000, torch_version="13.0"):
    def get_version(pointer):
        pointer.contents.value = driver_version

    driver = SimpleNamespace(cuInit=lambda _: init_status, cuDriverGetVersion=get_version)
    monkeypatch.setattr(device, "_load_driver", lambda: driver)
    monkeypatch.setattr(device, "_read_torch_cuda_version", lambda: torch_version)


@pytest.mark.parametrize(("model", "expected"), [("default", "cpu"), ("accurate", "cuda")])
def test_auto_selects_an_available_gpu_only_for_the_backbone(monkeypatch, model, expected):
    install_mock_driver(monkeypatch)
    assert load_predictor(model, "auto").device == expected


@pytest.mark.parametrize(
    ("defect", "message"),
    [
        ({"init_status": 100}, "no usable device"),
        ({"torch_version": None}, "built without CUDA"),
        ({"driver_version": 12080}, "needs CUDA 13.0, and the driver supports CUDA 12"),
    ],
)
def test_unusable_gpu_is_skipped_by_auto_and_explained_for_cuda(monkeypatch, defect, message):
    install_mock_driver(monkeypatch, **defect)
    assert device.select_device("auto", prefer_gpu=True) == "cpu"
    with pytest.raises(UsageError, match=message):
        device.select_device("cuda", prefer_gpu=False)


def test_cuda_version_is_that_of_the_installed_torch():
    assert device._read_torch_cuda_version() == torch.version.cuda


def test_gpu_detection_agrees_with_torch():
    assert (device.select_device("auto", prefer_gpu=True) == "cuda") == torch.cuda.is_available()
