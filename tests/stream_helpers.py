"""Small encoded streams, playlists and shards, and a scriptable HTTP server on loopback."""

import datetime
import io
import ipaddress
import socket
import ssl
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread, Timer
from time import monotonic
from types import SimpleNamespace

from media import create_natural_frames, write_video

from vqa_rmu.sources.mp4 import iter_boxes
from vqa_rmu.video.live import create_live_source
from vqa_rmu.video.reader import open_video

CLIP_SIZE, FRAME_COUNT = (96, 54), 10
"""Each encoded clip lasts 0.4 s."""


@cache
def encode_clip(
    index=0, container="mpegts", codec="libx264", size=CLIP_SIZE, start_s=None, **options
):
    """Return an encoded clip. Consecutive `index` values continue frames and timestamps."""
    frames = create_natural_frames(FRAME_COUNT * (index + 1), size)[-FRAME_COUNT:]
    start_s = 1 + 0.4 * index if start_s is None else start_s
    times = [start_s + k / 25 for k in range(FRAME_COUNT)] if codec == "libx264" else None
    file = io.BytesIO()
    write_video(
        file, frames, codec=codec, timestamps_s=times, format=container, container_options=options
    )
    return file.getvalue()


def encode_fragment(index=0, size=CLIP_SIZE):
    """Return an MP4 initialization segment and one media segment."""
    data = encode_clip(index, "mp4", size=size, movflags="frag_keyframe+empty_moov+skip_trailer")
    boxes = iter_boxes(lambda offset, count: data[offset : offset + count], len(data))
    offset = next(box.offset for box in boxes if box.type == b"moof")
    return data[:offset], data[offset:]


def create_playlist(*lines, first_number=0, is_finished=True, segment_s=0.4):
    """Return an HLS media playlist. Each of `lines` is a tag or a segment URI."""
    entries = [line if line.startswith("#") else f"#EXTINF:{segment_s},\n{line}" for line in lines]
    header = ["#EXTM3U", f"#EXT-X-MEDIA-SEQUENCE:{first_number}"]
    return "\n".join([*header, *entries, "#EXT-X-ENDLIST" * is_finished]).encode()


def create_tar(members):
    """Return a tar archive of `members`, which are (name, content) pairs."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members:
            (info := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def read_all(reader):
    """Decode every frame, and return the pixels, timestamps and final state of `reader`."""
    frames = list(reader.iter_frames())
    return SimpleNamespace(
        pixels=[frame.to_i420().tobytes() for frame in frames],
        times_s=[frame.time_s for frame in frames],
        damage=reader.describe_damage(),
        fps=reader.nominal_fps,
        video_kbps=reader.video_kbps,
    )


def read_file(path):
    with open_video(str(path)) as reader:
        return read_all(reader)


def decode_separately(directory, *clips):
    """Return the frames of `clips`, each decoded as a separate file."""
    pixels = []
    for clip in clips:
        (directory / "separate").write_bytes(clip)
        pixels += read_file(directory / "separate").pixels
    return pixels


def read_live_source(source, stop=None):
    """Read `source` as `watch` does. Fail unless it ends, or `stop` is set, within 60 s."""
    stop = stop or Event()
    (timer := Timer(60, stop.set)).start()
    try:
        with create_live_source(str(source), stop).open_reader() as reader:
            result = read_all(reader)
        assert timer.is_alive()
        return result
    finally:
        timer.cancel()


@dataclass
class Reply:
    """An HTTP response for `serve_routes`."""

    body: bytes | Iterator[bytes] = b""
    """An iterator is streamed, and requires `framing="close"`."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    framing: str = "length"
    """`length`, `chunked`, or `close`."""
    is_truncated: bool = False
    """Whether the connection closes before the declared end of the body."""


def create_static_reply(content):
    """Return a reply with an ETag, as a static file server sends."""
    return Reply(content, headers={"ETag": f'"{zlib.crc32(content)}"'})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        request = SimpleNamespace(
            method=self.command,
            target=self.path,
            path=self.path.partition("?")[0],
            headers=self.headers,
            port=self.client_address[1],
            time_s=monotonic(),
        )
        self.server.requests.append(request)
        reply = self.server.routes.get(request.path, Reply(status=404))
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        reply = reply(request) if callable(reply) else reply
        self._send_reply(reply if isinstance(reply, Reply) else Reply(reply))

    do_HEAD = do_GET

    def _send_reply(self, reply):
        body, headers = reply.body, dict(reply.headers)
        if reply.framing == "length":
            headers["Content-Length"] = len(body) + reply.is_truncated
        elif reply.framing == "chunked":
            headers["Transfer-Encoding"] = "chunked"
            body = b"%x\r\n%b\r\n" % (len(body), body) + b"0\r\n\r\n" * (not reply.is_truncated)
        self.close_connection = reply.is_truncated or reply.framing == "close"
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()
            if self.command == "GET":
                self.wfile.writelines([body] if isinstance(body, bytes) else body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_routes(routes, tls_context=None, *, is_ipv6=False):
    """Run an HTTP server on loopback, and yield it with `url`, `routes` and `requests` set.

    `routes` maps a path to bytes, a `Reply`, a function of the request, or a list of those. A list
    is consumed in order, and its last item repeats.
    """

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if is_ipv6 else socket.AF_INET

    with Server(("::1" if is_ipv6 else "127.0.0.1", 0), _Handler) as server:
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        scheme, host = "https" if tls_context else "http", "[::1]" if is_ipv6 else "127.0.0.1"
        server.routes, server.requests = routes, []
        server.url = f"{scheme}://{host}:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def create_tls_context(certificate_path):
    """Write a self-signed certificate for loopback, and return a server context that uses it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(1)
    hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, key_path = serialization.Encoding.PEM, certificate_path.with_suffix(".key")
    certificate_path.write_bytes(certificate.public_bytes(pem))
    key_path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_path, key_path)
    return context
