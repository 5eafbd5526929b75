"""Turns a `VideoAnalysis` and a model into a `Score`.

`segments.score_segments` and `builder.build_score` are the two steps, and both are pure functions.
`stream` and `monitor` apply them to the recent window of a live stream.
"""
