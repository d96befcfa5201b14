"""One folder gives one schema and one list of rows: from Rust, Python, the command and SQL."""

import datetime as dt
import decimal
import random
import subprocess
from urllib.parse import quote

import datafusion
import pyarrow as pa
import pytest
from built import BUILD, VTX

import vtx

UTC = dt.timezone.utc  # noqa: UP017


def point(rng):
    return {"lat": rng.randrange(90), "name": rng.choice(["a", "b"])}


# For each column: a maker of values, and the types that a file may hold them in.
COLUMNS = {
    "count": (lambda rng: rng.randrange(100), [pa.int8(), pa.uint8(), pa.int32(), pa.int64(), pa.float64()]),
    "price": (lambda rng: decimal.Decimal(rng.randrange(999)), [pa.decimal128(5, 2), pa.decimal128(9, 0), pa.int16()]),
    "name": (
        lambda rng: rng.choice(["", "é", "Oslo"]),
        [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    ),
    "at": (
        lambda rng: dt.datetime(2024, 1, rng.randrange(1, 30), tzinfo=UTC),
        [pa.timestamp("s", "UTC"), pa.timestamp("us", "+00:00"), pa.timestamp("ms", "Etc/UTC")],
    ),
    "tags": (
        lambda rng: ["x"] * rng.randrange(3),
        [pa.list_(pa.string()), pa.large_list(pa.large_string()), pa.list_(pa.field("element", pa.string()))],
    ),
    "point": (
        point,
        [pa.struct({"lat": pa.int8(), "name": pa.string()}), pa.struct({"name": pa.large_string(), "lat": pa.int64()})],
    ),
}
PARTITIONS = {
    "year": [2023, 2024, None],
    "day": [dt.date(2024, 2, 28), dt.date(2024, 2, 29)],
    "shop": ["007", "a/b", "12:30", "my shop", "", "100%", "é"],
}


def build_folder(rng, root):
    """Writes files that drift, and gives their rows by id."""
    keys = rng.sample(sorted(PARTITIONS), rng.randrange(len(PARTITIONS) + 1))
    rows = []
    for number in range(rng.randrange(2, 7)):
        partition = {key: rng.choice(PARTITIONS[key]) for key in keys}
        ids = range(len(rows), len(rows) + rng.choice([0, 1, 20]))
        columns = {"id": pa.array(ids, pa.int64())}
        values = {"id": list(ids)}
        for name in rng.sample(sorted(COLUMNS), rng.randrange(3, len(COLUMNS) + 1)):
            make, types = COLUMNS[name]
            is_odd_day = rng.random() < 0.15
            values[name] = [None if is_odd_day or rng.random() < 0.2 else make(rng) for _ in ids]
            columns[name] = pa.array(values[name], pa.string() if is_odd_day else rng.choice(types))
        rows += [dict(zip(values, row, strict=True)) | partition for row in zip(*values.values(), strict=True)]
        texts = {k: "__HIVE_DEFAULT_PARTITION__" if v is None else quote(str(v), " ") for k, v in partition.items()}
        folder = root.joinpath(*(f"{key}={text}" for key, text in texts.items()))
        folder.mkdir(parents=True, exist_ok=True)
        vtx.write(pa.table(columns), folder / f"{number}.vortex")
    (root / "_temporary").mkdir()
    vtx.write(pa.table({"id": ["unfinished"]}), root / "_temporary" / "0.vortex")
    return rows


def arrow_output(*command):
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    opener = pa.ipc.open_file if output.startswith(b"ARROW1") else pa.ipc.open_stream
    return opener(output).read_all()


def from_datafusion(root, where):
    context = datafusion.SessionContext()
    context.register_table("t", vtx.dataset(root))
    frame = context.sql(f"SELECT * FROM t WHERE {where}")
    return pa.Table.from_batches(frame.collect(), frame.schema())


def as_sql_has_it(schema):
    """SQL reads a column of text as views."""
    plain = (pa.string(), pa.large_string())
    return pa.schema(field.with_type(pa.string_view()) if field.type in plain else field for field in schema)


@pytest.mark.parametrize("seed", range(20))
def test_every_interface_gives_the_same_table(tmp_path, seed):
    rng = random.Random(seed)
    rows = build_folder(rng, tmp_path)
    schema = vtx.dataset(tmp_path).schema
    conditions = {"id >= 0": lambda row: True, "id BETWEEN 5 AND 30": lambda row: 5 <= row["id"] <= 30}
    if "year" in schema.names:
        conditions["year = 2024 OR year IS NULL"] = lambda row: row["year"] in (2024, None)
    if "day" in schema.names:
        conditions["day > DATE '2024-02-28'"] = lambda row: row["day"].day > 28
    if "shop" in schema.names:
        conditions["shop <> 'a/b'"] = lambda row: row["shop"] != "a/b"
    if "count" in schema.names and schema.field("count").type != pa.string():
        conditions['"count" < 50'] = lambda row: row.get("count") is not None and row["count"] < 50
    where = rng.choice(sorted(conditions))
    expected = [{name: row.get(name) for name in schema.names} for row in rows if conditions[where](row)]

    command = VTX
    in_file_order = vtx.read(tmp_path, where=where)
    assert in_file_order.schema == schema
    assert sorted(in_file_order.to_pylist(), key=lambda row: row["id"]) == expected
    for found in [
        arrow_output(BUILD / "examples" / "folder", tmp_path, where),
        arrow_output(command, "scan", tmp_path, "--where", where, "--format", "arrow"),
    ]:
        assert (found.schema, found.to_pylist()) == (schema, in_file_order.to_pylist())
    query = f"SELECT * FROM t WHERE {where}"
    for found in [
        arrow_output(command, "sql", query, "--table", f"t={tmp_path}", "--format", "arrow"),
        arrow_output(command, "sql", f"SELECT * FROM '{tmp_path}/' WHERE {where}", "--format", "arrow"),
        from_datafusion(tmp_path, where),
    ]:
        assert as_sql_has_it(found.schema) == as_sql_has_it(schema)
        assert sorted(found.to_pylist(), key=lambda row: row["id"]) == expected
