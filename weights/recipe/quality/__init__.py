"""Trains the quality networks."""
