"""Trains the vision network."""
