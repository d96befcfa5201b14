"""Polars, in and out. `export` is for writing, and imports Polars only when it is called."""
