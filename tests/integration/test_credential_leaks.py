"""Credentials in a URL appear in no output, and downloads leave no temporary file."""

import os
import signal
import subprocess

import pytest
from process_helpers import COMMAND, wait_until
from stream_helpers import Reply, create_playlist, encode_clip, serve_routes

import vqa_rmu
from vqa_rmu.cli.main import run_command


@pytest.fixture(scope="module")
def server():
    with serve_routes({}) as server:
        yield server


@pytest.fixture
def signed_url(server):
    host = f"127.0.0.1:{server.server_port}"
    return f"https://ann:SECRET@{host}/my files/a.csv?sig=SECRET&key=x.SECRET"


@pytest.mark.parametrize(
    "command", ["score -o a.csv --report a.html --plot a.svg", "features", "compare"]
)
def test_outputs_omit_secrets_and_keep_urls_distinct(cli, server, small_clip, command):
    server.routes["/a.mp4"] = [Reply(status=403), small_clip.read_bytes()]
    host = f"127.0.0.1:{server.server_port}"
    urls = [
        f"http://ann:SECRET@{host}/a.mp4",
        f"http://{host}/a.mp4?token=SECRET1",
        f"http://{host}/a.mp4?token=SECRET2",
        f"http://ann:SECRET/x@{host}/a.mp4",
        f"nothing://ann:SECRET@{host}/a.mp4",
    ]
    result = cli(*command.split(), *urls, expected_status=3)
    assert "SECRET" not in result.stdout
    assert "SECRET" not in result.stderr
    for path in cli.directory.iterdir():
        assert "SECRET" not in path.read_text(), path.name
    if command.startswith("score"):
        for url in urls:
            assert vqa_rmu.redact(url) in (cli.directory / "a.csv").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "score --manifest URL",
        "score --from-file URL",
        "score a.mp4 --model URL",
        "score a.mp4 -o URL",
        "URL",
        "report URL -o a.html",
        "train URL -o a.safetensors",
    ],
)
def test_url_in_a_usage_error_is_redacted(capsys, tmp_path, monkeypatch, signed_url, command):
    monkeypatch.chdir(tmp_path)
    run_command([signed_url if word == "URL" else word for word in command.split()])
    output = "".join(capsys.readouterr())
    assert "a.csv?sig=***" in output
    assert "SECRET" not in output


def test_model_error_is_redacted(signed_url):
    with pytest.raises(vqa_rmu.ModelError, match=r"sig=\*\*\*") as error:
        vqa_rmu.load_model(signed_url)
    assert "SECRET" not in str(error.value)


def test_video_error_is_redacted(server):
    server.routes["/forbidden.mp4"] = Reply(status=403)
    with pytest.raises(vqa_rmu.VideoError, match="403") as error:
        vqa_rmu.score(f"{server.url}/forbidden.mp4?token=SECRET")
    assert "SECRET" not in str(error.value)


def test_downloads_are_deleted_after_sigkill(server, tmp_path):
    server.routes |= {
        "/a.m3u8": create_playlist("0.ts", "1.ts"),
        "/0.ts": encode_clip(),
        "/1.ts": Reply(status=503),
    }
    process = subprocess.Popen(
        [*COMMAND, "compare", f"{server.url}/a.m3u8"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
    )
    wait_until(lambda: any(request.path == "/1.ts" for request in server.requests))
    assert list(tmp_path.glob("vqa-rmu-*/*"))
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: not list(tmp_path.iterdir()), 30)
