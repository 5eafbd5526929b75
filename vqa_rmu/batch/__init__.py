"""Turns inputs into jobs, and analyzes them in worker processes or on a Dask cluster."""
