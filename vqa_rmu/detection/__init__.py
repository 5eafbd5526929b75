"""Detects blank frames, freezes, judder, cuts and motion from statistics of every frame.

    Frame -> FrameStatsRecorder -> FrameStatsTable -> detect_events -> PlaybackEvents

`frame_stats` records the statistics with `kernels`; `chroma`, `foreground` and `frozen_bands` add
those of `PreprocessingConfig.extended_stats`. `blanks`, `cuts`, `holds`, `freezes`, `judder` and
`motion` analyze the table, and `detector` combines their results into the type in `events`.

All times are on the axis of `Frame.time_s`. Luma values and changes are in 8-bit code values, and
distances in the frame are relative to its short side. `edges_s` always holds the start time of each
frame, followed by the end time of the last.
"""
