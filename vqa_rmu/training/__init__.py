"""Trains a model on a dataset: one torch module, one optimization loop, and several recipes."""
