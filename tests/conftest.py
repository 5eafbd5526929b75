"""Fixtures that all tests share."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import settings
from media import blur_frames, create_natural_frames, write_video
from platformdirs import user_cache_path
from process_helpers import run_cli

from vqa_rmu.batch import runner
from vqa_rmu.batch.dispatch import InProcessExecutor
from vqa_rmu.batch.pool import WorkerPool
from vqa_rmu.batch.settings import Batch

# Keeps the compiled kernels in their default directory while VQA_RMU_CACHE is temporary.
os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path()))

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

SMALL_SIZE = (192, 108)


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQA_RMU_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def in_process_analysis():
    """Analyze batches in the test's process, which saves the start-up time of each worker."""

    def create_executor(batch, _watcher):
        assert batch.timeout_s == Batch.timeout_s, "a timeout needs the worker_processes fixture"
        return InProcessExecutor(thread_count=1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "WorkerPool", create_executor)
        yield


@pytest.fixture
def worker_processes(monkeypatch):
    """Analyze batches in real worker processes, for tests of workers, crashes and timeouts."""
    monkeypatch.setattr(runner, "WorkerPool", WorkerPool)


@pytest.fixture
def cli(tmp_path):
    """`run_cli` in `tmp_path`, which is also its `directory` attribute."""
    run = partial(run_cli, tmp_path)
    run.directory = tmp_path
    return run


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """An undistorted video: 2 s at 640x360."""
    return write_video(tmp_path_factory.mktemp("clip") / "clean.mp4", create_natural_frames(50))


@pytest.fixture(scope="session")
def small_clip(tmp_path_factory):
    """A video that is cheap to analyze: 0.4 s at 192x108."""
    path = tmp_path_factory.mktemp("small_clip") / "small.mp4"
    return write_video(path, create_natural_frames(10, SMALL_SIZE))


@pytest.fixture(scope="session")
def study_directory(tmp_path_factory):
    """Twenty small videos of five contents, with synthetic ratings that decrease with blur."""
    directory, lines = tmp_path_factory.mktemp("study"), ["video,content,mos"]
    for content in range(5):
        frames = create_natural_frames(100, SMALL_SIZE)[15 * content :][: 25 + 10 * (content % 2)]
        for level, sigma in enumerate((0.3, 0.9, 1.8, 3.5)):
            name = f"{100 + 10 * content + level}.mp4"
            write_video(directory / name, blur_frames(frames, sigma))
            lines.append(f"{name},{content + 1},{85 - 20 * level + content / 2}")
    (directory / "labels.csv").write_text("\n".join(lines) + "\n")
    return directory


@pytest.fixture
def http_server(tmp_path):
    """Serve `tmp_path` on loopback, and yield `HOST:PORT`. `/moved.m3u8` is a redirect."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/moved.m3u8"):
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", "/hls/master.m3u8")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
