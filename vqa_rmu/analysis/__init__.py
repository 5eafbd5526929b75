"""Turns the frames of a file or a stream into a `VideoAnalysis`.

`config` and `result` do not import Numba, so any process may import them.
"""
