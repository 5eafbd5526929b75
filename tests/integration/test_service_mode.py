"""A long-running process returns each result before it receives the next request."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest
from media import blur_frames, create_natural_frames, write_video
from process_helpers import start_score_process

import vqa_rmu

RESPONSE_TIMEOUT_S = 90


@pytest.mark.usefixtures("worker_processes")
def test_score_many_answers_each_queued_request(tmp_path):
    requests, frames, results = Queue(), create_natural_frames(6), []
    scores = vqa_rmu.score_many(iter(requests.get, None))
    with ThreadPoolExecutor(1) as executor:
        try:
            for upload in (frames, blur_frames(frames, 5)):  # Both uploads have the same path.
                requests.put(write_video(tmp_path / "upload.mp4", upload))
                results.append(executor.submit(next, scores).result(RESPONSE_TIMEOUT_S))
        finally:
            requests.put(None)
    sharp, blurred = results
    assert sharp.mos > 3
    assert blurred.mos < 3
    assert list(scores) == []


@pytest.mark.usefixtures("worker_processes")
def test_input_iterator_error_is_raised_after_earlier_results(small_clip):
    def iter_paths():
        yield small_clip
        raise KeyError("from the caller")

    scores = vqa_rmu.score_many(iter_paths())
    assert next(scores).status == "ok"
    with pytest.raises(KeyError, match="from the caller"):
        next(scores)


@pytest.mark.parametrize("output_format", ["jsonl", "text"])
def test_score_answers_each_line_of_stdin(small_clip, tmp_path, output_format):
    arguments = "--from-file", "-", "--format", output_format
    process = start_score_process(
        tmp_path, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    expected_mos = vqa_rmu.score(small_clip).mos
    with ThreadPoolExecutor(1) as executor, process.stdin:
        for _ in range(2):
            print(small_clip, file=process.stdin, flush=True)
            line = executor.submit(process.stdout.readline).result(RESPONSE_TIMEOUT_S)
            mos = json.loads(line)["mos"] if output_format == "jsonl" else float(line.split()[0])
            assert mos == pytest.approx(expected_mos, abs=0.006)
    assert process.wait(30) == 0


def test_invalid_line_does_not_stop_the_process(cli):
    lines = [b'{"video": "a.mp4"}', b"video,mos", b"\xff\xfea", b"x" * (2 << 20), b"last.mp4"]
    arguments = "score", "--from-file", "-", "--format", "jsonl", "--jobs", 1
    output = cli(*arguments, input=b"\n".join(lines), expected_status=3).stdout
    assert [json.loads(line)["status"] for line in output.splitlines()] == ["error"] * len(lines)
