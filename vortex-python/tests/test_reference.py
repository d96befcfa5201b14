"""Files and streams pass both ways between us and the reference implementation, which is used as a black box."""

import decimal
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import vortex
from built import BUILD
from vortex.expr import column, literal

import vtx

PIPE = BUILD / "examples/pipe"


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(1), 70_000
    skewed, nulls = rng.zipf(1.5, rows) % 100_000, rng.random(rows) < 0.1
    words = np.array([f"{n * n:x} é" for n in range(3000)])
    columns = {
        "skewed": pa.array(skewed - 7, mask=nulls),
        "runs": np.cumsum(rng.random(rows) < 0.2),
        "signs": skewed * rng.choice([-1, 1], rows),
        "mostly_null": pa.array(skewed, mask=~nulls),
        "prices": np.where(skewed == 9, np.pi, rng.integers(0, 10**6, rows) / 100),
        "reals": rng.normal(size=rows).astype("f4"),
        "money": pa.array([decimal.Decimal(int(n)) / 100 for n in skewed], pa.decimal128(12, 2)),
        "moments": pa.array(rng.integers(-(10**6), 10**6, rows) * 60_000, pa.timestamp("ms", "UTC"), mask=nulls),
        "modes": pa.array(words[skewed % 9], pa.string_view(), mask=nulls),
        "text": pa.array(map("".join, rng.choice(words, (rows, 3))), pa.string_view()),
        "flags": nulls,
        "lists": pa.array([[int(n)] * (n % 3) for n in skewed]),
    }
    return pa.table(columns)


@pytest.mark.parametrize("compact", [False, True])
def test_the_reference_reads_and_filters_our_files(path, table, compact):
    vtx.write(table, path, compact=compact)
    theirs = vortex.open(str(path))
    assert theirs.to_arrow().read_all().equals(table)
    for name, dtype in zip(table.column_names[:6], theirs.dtype.fields(), strict=False):
        value = table[name].drop_null()[500]
        found = theirs.to_arrow([name], expr=column(name) < literal(dtype, value.as_py())).read_all()
        assert found.equals(table.select([name]).filter(pc.field(name) < value))
    assert len(theirs.to_arrow(expr=column("text") == table["text"][7].as_py()).read_all()) == 1


@pytest.mark.parametrize("options", ["default", "compact"])
def test_we_read_its_files(path, table, options):
    getattr(vortex.io.VortexWriteOptions, options)().write(table, str(path))
    assert vtx.read(path).equals(table)
    assert vtx.open(path).verify() is False


def test_streams_pass_both_ways(path, table):
    table = table.slice(0, 5000)
    # The reference's pickle is the two messages of a stream.
    restore, (array_parts, dtype_parts) = vortex.compress(vortex.array(table.to_struct_array().chunk(0))).__reduce__()
    subprocess.run([PIPE, "receive", path], input=b"".join([*dtype_parts, *array_parts]), check=True)
    assert vtx.read(path).equals(table)

    stream = subprocess.run([PIPE, "send", path], capture_output=True, check=True).stdout
    # The first message is a length, a header and the dtype. The fourth slot of the header has its size.
    header = stream[4 : 4 + int.from_bytes(stream[:4], "little")]
    table_at = int.from_bytes(header[:4], "little")
    vtable_at = table_at - int.from_bytes(header[table_at : table_at + 4], "little", signed=True)
    size_at = table_at + int.from_bytes(header[vtable_at + 10 : vtable_at + 12], "little")
    at = 4 + len(header) + int.from_bytes(header[size_at : size_at + 8], "little")
    assert len(stream) < table.nbytes / 2
    assert pa.Table.from_struct_array(restore([stream[at:]], [stream[:at]]).to_arrow_array()).equals(table)


def test_shredded_variants_are_put_together(path):
    names, seven, only_b = b"\x11\x02\x00\x01\x02ab", b"\x0c\x07", b"\x02\x01\x01\x00\x02\x0c\x07"
    group = pa.field("a", pa.struct({"value": pa.binary(), "typed_value": pa.int8()}), nullable=False)
    kind = pa.struct(
        [pa.field("metadata", pa.binary(), False), ("value", pa.binary()), ("typed_value", pa.struct([group]))]
    )
    rows = [(names, only_b, {"a": (None, 5)}), (names, seven, None), (names, None, {"a": (seven, None)})]
    schema = pa.schema([pa.field("v", kind, metadata={"ARROW:extension:name": "arrow.parquet.variant"})])
    vortex.io.write(pa.table([pa.array(rows, kind)], schema=schema), str(path))

    def wide_object(numbers, values):
        return b"\x7e" + np.array(numbers, "<u4").tobytes() + values

    expected = [wide_object([2, 0, 1, 0, 2, 4], b"\x0c\x05" + seven), seven, wide_object([1, 0, 0, 2], seven)]
    assert [row["value"] for row in vtx.read(path)["v"].to_pylist()] == expected
