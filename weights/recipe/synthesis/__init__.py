"""Distorts and edits real frames, with model-made labels."""
