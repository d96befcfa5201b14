"""What the tests of the DuckDB extension share."""

import json

import duckdb

import vtx


def connect(**settings):
    config = {"allow_unsigned_extensions": True, "autoinstall_known_extensions": False}
    connection = duckdb.connect(config=config | settings)
    connection.load_extension(vtx.duckdb_extension())
    return connection


def scan_in_plan(connection, query):
    """The profile of the only scan of `query`."""
    [(_, profile)] = connection.sql(f"EXPLAIN (ANALYZE, FORMAT json) {query}").fetchall()
    [operator] = json.loads(profile)["operator"]
    while operator.get("children"):
        operator = operator["children"][0]
    return operator


def types_and_text(connection, table):
    """The types of a table and its rows as text, which Python can hold whatever they are."""
    types = connection.sql(f"SELECT column_name, column_type FROM (DESCRIBE FROM {table})").fetchall()
    return types, connection.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {table}").fetchall()
