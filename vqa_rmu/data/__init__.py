"""Rated datasets: loading them from videos, feature tables or traces, and splitting them."""
