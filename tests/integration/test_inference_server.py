"""The GPU path. Without a GPU it runs on "cpu:0", which is torch's CPU device."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import pytest
import torch
from media import blur_frames, create_natural_frames, write_video
from mock_networks import load_crashing_network, load_oversized_network, load_summing_network
from process_helpers import wait_until

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.batch import inference_server
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.scorer import JobScorer
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.errors import ModelError, OutputError
from vqa_rmu.extractors import torch_runner
from vqa_rmu.extractors.backbone import load_backbone
from vqa_rmu.extractors.vision import load_torch_network, network, vision2
from vqa_rmu.model.inference import Predictor
from vqa_rmu.video.frame import create_frame

DEVICE = "cuda" if torch.cuda.is_available() else "cpu:0"
CONFIG = AnalysisConfig(("vision",), device=DEVICE)
INPUTS = {"image": np.ones((2, 3))}


@pytest.fixture
def server_processes(monkeypatch):
    """The `Popen` of each server that the test starts."""
    processes, start_process = [], inference_server._start_process

    def record_process(*arguments):
        processes.append(start_process(*arguments))
        return processes[-1]

    monkeypatch.setattr(inference_server, "_start_process", record_process)
    return processes


def create_scorer(model):
    return JobScorer(Predictor(vqa_rmu.load_model(model), DEVICE))


def test_vision_batch_matches_onnx_runtime():
    random, batch = np.random.default_rng(0), []
    for amplitude in (5, 60, 200):
        luma = random.integers(20, 20 + amplitude, (100, 170), np.uint8)
        batch.append(vision2.prepare_inputs(create_frame(luma, lambda p=luma[::2, ::2]: (p, p), 0)))
    expected = [network.run_network(network.get_network_path(2), inputs) for inputs in batch]
    rows = torch_runner.run_batch(load_torch_network, DEVICE, batch)
    np.testing.assert_allclose(rows, expected, atol=1e-3)


def test_backbone_batch_matches_single_frames():
    images = np.random.default_rng(0).integers(0, [[[[256]]], [[[40]]]], (2, 32, 64, 3), np.uint8)
    batch = [{"image": image} for image in images]
    expected = list(map(torch_runner.create_runner(load_backbone, "cpu"), batch))
    rows = torch_runner.run_batch(load_backbone, DEVICE, batch)
    np.testing.assert_allclose(rows, expected, rtol=1e-3, atol=1e-3)


def test_default_model_in_process_matches_onnx_runtime(small_clip):
    scorer = create_scorer("default")
    analysis = analyze_video(str(small_clip), scorer.analysis_config)
    (record,) = scorer.build_records(Job(str(small_clip)), analysis)
    assert record.mos == pytest.approx(vqa_rmu.score(small_clip, device="cpu").mos, abs=0.01)


@pytest.mark.usefixtures("worker_processes")
def test_workers_get_the_cpu_scores_from_one_server_without_importing_torch(
    small_clip, tmp_path, server_processes
):
    blurred = write_video(tmp_path / "a.mp4", blur_frames(create_natural_frames(5, (160, 120)), 2))
    paths = [str(small_clip), str(blurred)]
    expected = {path: vqa_rmu.score(path, model="accurate", device="cpu").mos for path in paths}
    scores, torch_pids = {}, set()
    for (record,) in create_scorer("accurate").score_jobs(map(Job, paths), Batch(1), Watcher()):
        scores[record.path] = record.mos
        torch_pids |= find_children_with_torch()
    assert scores == pytest.approx(expected, abs=0.01)
    assert torch_pids == {process.pid for process in server_processes}
    assert server_processes[0].returncode is not None


def find_children_with_torch():
    pids = set()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_child = f"PPid:\t{os.getpid()}\n" in (process / "status").read_text()
            if is_child and "libtorch" in (process / "maps").read_text():
                pids.add(int(process.name))
        except OSError:
            continue
    return pids


def test_server_answers_each_client_survives_an_allocation_failure_and_reports_a_crash():
    random = np.random.default_rng(0)
    images = [random.random((random.integers(1, 4), 3)) for _ in range(60)]
    with inference_server.serve_networks(CONFIG, Batch()) as config, ThreadPoolExecutor(20) as pool:
        with pytest.raises(ModelError, match=r"inference failed on device.*--device cpu"):
            torch_runner.create_runner(load_oversized_network, config.device)(INPUTS)

        run_network = torch_runner.create_runner(load_summing_network, config.device)
        rows = list(pool.map(run_network, ({"image": image} for image in images)))
        np.testing.assert_allclose(rows, [image.sum(axis=0) for image in images])

        with pytest.raises(ModelError, match="GPU process exited"):
            torch_runner.create_runner(load_crashing_network, config.device)(INPUTS)
        with pytest.raises(ModelError, match="GPU process exited"):
            run_network(INPUTS)


def test_batches_group_equal_shapes_oldest_first():
    requests, limit = SimpleQueue(), inference_server.MAX_BATCH_SIZE
    for index, size in enumerate([1, 2] * 2 + [1] * limit):
        requests.put(inference_server._Request(index, None, {"image": np.zeros(size)}))
    batches = inference_server._iter_batches(requests)
    indices = [[request.connection for request in next(batches)] for _ in range(3)]
    assert indices == [[0, 2, *range(4, limit + 2)], [1, 3], [limit + 2, limit + 3]]


def test_stopped_server_times_out_and_ends_the_batch(small_clip, server_processes, monkeypatch):
    def create_jobs():
        server_processes[0].send_signal(signal.SIGSTOP)
        yield Job(str(small_clip))

    monkeypatch.setattr(torch_runner, "REQUEST_TIMEOUT_S", 0.2)
    with pytest.raises(ModelError, match=r"did not respond for 0\.2 s"):
        list(create_scorer("default").score_jobs(create_jobs(), Batch(), Watcher()))


def test_server_exits_and_removes_its_socket_when_its_input_closes(server_processes):
    with inference_server.serve_networks(CONFIG, Batch()) as config:
        server_processes[0].stdin.close()
        wait_until(lambda: server_processes[0].poll() is not None)
        assert not Path(config.device.removeprefix(torch_runner.SERVER_PREFIX)).parent.exists()


def test_socket_path_past_the_system_limit_is_an_output_error(tmp_path, monkeypatch):
    (directory := tmp_path / ("x" * 110)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(directory))
    with (
        pytest.raises(OutputError, match="TMPDIR"),
        inference_server.serve_networks(CONFIG, Batch()),
    ):
        pass


def test_cluster_workers_use_their_cpus():
    with inference_server.serve_networks(CONFIG, Batch(scheduler="unused")) as config:
        assert config.device == "cpu"


def test_vision1_runs_on_onnx_runtime_with_any_device(small_clip, tmp_path):
    configs = [
        AnalysisConfig(("vision",), ("vision1_quality",), device=device)
        for device in ("cpu", f"{torch_runner.SERVER_PREFIX}{tmp_path / 'absent'}")
    ]
    expected, values = (analyze_video(str(small_clip), each).features.values for each in configs)
    np.testing.assert_array_equal(values, expected)
