"""Evaluates models, third-party metrics and training recipes on held-out ratings."""
