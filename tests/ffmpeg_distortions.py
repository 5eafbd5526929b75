"""Distortions of I420 frames by FFmpeg's filters and encoders."""

import io
import random
from contextlib import suppress
from fractions import Fraction

import av
from media import to_video_frame, write_video


def create_filter(*filters):
    """Return a function that applies FFmpeg filters, which the training recipe does not use."""

    def apply(frames):
        graph, (height, width) = av.filter.Graph(), frames[0].shape
        source = graph.add_buffer(
            width=width, height=height * 2 // 3, format="yuv420p", time_base=Fraction(1, 25)
        )
        steps = (graph.add(*text.split("=", 1)) for text in (*filters, "format=yuv420p"))
        graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
        filtered = []
        for index, frame in enumerate(map(to_video_frame, frames)):
            frame.pts = index
            graph.push(frame)
            filtered.append(graph.pull().to_ndarray())
        return filtered

    return apply


def create_encoder(codec, crf, loss_rate=0):
    def apply(frames):
        options = {"crf": str(crf), "preset": "veryfast"}
        options |= {"x265-params": "log-level=none"} if codec == "libx265" else {}
        write_video(stream := io.BytesIO(), frames, codec=codec, options=options, format="mpegts")
        data, rng, output_frames = stream.getvalue(), random.Random(0), []
        parts = (data[k : k + 1316] for k in range(0, len(data), 1316))
        data = b"".join(part for k, part in enumerate(parts) if k < 5 or rng.random() >= loss_rate)
        with av.open(io.BytesIO(data)) as file:
            for packet in file.demux(video=0):
                with suppress(av.FFmpegError):
                    output_frames += [frame.to_ndarray() for frame in packet.decode()]
        return output_frames

    return apply
