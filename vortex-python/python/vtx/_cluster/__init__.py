"""Dask and Spark: each reads a table in portions, and writes one in parts that are committed together."""
