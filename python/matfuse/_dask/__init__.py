"""Dask arrays in a fused function. Only `layers` imports Dask, once such an array has been met."""
