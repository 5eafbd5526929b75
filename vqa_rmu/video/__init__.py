"""Decodes video to upright 8-bit limited-range 4:2:0 frames with timestamps.

`reader.VideoReader` is the entry point, and runs these stages:

    container -> demux -> decode -> timestamps -> convert -> Frame

`convert` uses `alpha`, `hdr` and `geometry`. `truncation`, `unsupported` and `limits` diagnose bad
input. `trim` and `letterbox` remove blank frames and black bars before feature extraction.
`options` and `limits` import no decoder, so the parent process can use them.
"""
