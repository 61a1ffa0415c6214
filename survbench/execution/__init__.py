"""Executors that run tasks serially, in local worker processes, or on a Dask cluster."""
