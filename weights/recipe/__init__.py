"""Builds the vision network and the bundled models: `python -m weights.recipe`."""
