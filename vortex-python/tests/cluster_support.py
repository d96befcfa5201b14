"""Tables for the tests of Dask and Spark."""

import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa

import vtx

DAY = dt.date(2026, 3, 5)
NOON = dt.datetime(2026, 3, 5, 12, 0, 1)


def every_leaf():
    """For each type without children, four values of which one is null."""
    columns = {"bool": pa.array([True, None, False, True]), "null": pa.nulls(4)}
    for bits in (8, 16, 32, 64):
        columns[f"int{bits}"] = pa.array([-(2 ** (bits - 1)), None, 0, 2 ** (bits - 1) - 1], f"int{bits}")
        columns[f"uint{bits}"] = pa.array([1, None, 0, 2**bits - 1], f"uint{bits}")
    for kind in ("float16", "float32", "float64"):
        columns[kind] = pa.array([1.5, None, -0.0, math.inf]).cast(kind)
    for kind in (pa.string(), pa.large_string(), pa.string_view()):
        columns[str(kind)] = pa.array(["", None, "é" * 20, "a"], kind)
    for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2)):
        columns[str(kind).partition("[")[0]] = pa.array([b"\xff\x00", None, b"ab", b"cd"], kind)
    for kind in (pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(38, 2), pa.decimal256(38, 2)):
        columns[f"decimal{kind.bit_width}"] = pa.array([Decimal("-999.99"), None, 0, Decimal("0.01")], kind)
    for kind in ("date32", "date64"):
        columns[kind] = pa.array([DAY, None, dt.date(1969, 12, 31), DAY], kind)
    for unit in ("s", "ms", "us", "ns"):
        times = [NOON, None, dt.datetime(1969, 12, 31, 23, 59, 59), NOON]
        columns[f"local_{unit}"] = pa.array(times, pa.timestamp(unit))
        columns[f"instant_{unit}"] = pa.array(times, pa.timestamp(unit, "Asia/Kolkata"))
        columns[f"duration_{unit}"] = pa.array(
            [dt.timedelta(seconds=n) for n in (-1, 0, 5)] + [None], pa.duration(unit)
        )
        kind = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
        columns[f"time_{unit}"] = pa.array([dt.time(1, 2, 3), None, dt.time(0), dt.time(23, 59, 59)], kind)
    columns["dictionary"] = pa.array(["b", None, "a", "b"]).dictionary_encode()
    return columns


def nested(leaves):
    """Each of `leaves` alone, in a list, and in a struct in a map."""
    columns = dict(leaves)
    offsets = pa.array([0, 2, None, 2, 4], pa.int32())
    for name, values in leaves.items():
        columns[f"list_of_{name}"] = pa.ListArray.from_arrays(offsets, values)
        structs = pa.StructArray.from_arrays([values], ["x"], mask=pa.array([False, False, True, False]))
        columns[f"map_of_{name}"] = pa.MapArray.from_arrays(offsets, pa.array(list("abcd")), structs)
    return columns


def other_layouts():
    """Columns, each beside one of the same values that every reader of Parquet takes."""
    lists = [[1, 2], None, [3, None], [5, 6]]
    plain = pa.array(lists, pa.list_(pa.int32()))
    text = pa.array(["a", "a", None, "b"])
    runs = pa.RunEndEncodedArray.from_arrays([2, 3, 4], ["a", None, "b"])
    tensors = pa.array([[1, 2], [3, 4], [5, 6], [7, 8]], pa.list_(pa.int32(), 2))
    return {
        "large_list": (plain.cast(pa.large_list(pa.int32())), plain),
        "fixed_list": (pa.array(lists, pa.list_(pa.int32(), 2)), plain),
        "list_view": (pa.array(lists, pa.list_view(pa.int32())), plain),
        "large_list_view": (pa.array(lists, pa.large_list_view(pa.int32())), plain),
        "runs": (runs, text),
        "runs_in_struct": (pa.StructArray.from_arrays([runs], ["x"]), pa.StructArray.from_arrays([text], ["x"])),
        "json": (pa.array(["1", "{}", None, "[]"], pa.json_()), pa.array(["1", "{}", None, "[]"])),
        "tensor": (pa.fixed_shape_tensor(pa.int32(), [2]).wrap_array(tensors), tensors.cast(plain.type)),
    }


def every_type(stand_ins):
    """Two tables of the same values: one of every type, and one for Parquet.

    For a leaf that a reader of Parquet lacks, `stand_ins` names another.
    """
    leaves = every_leaf()
    # pyarrow writes no views inside other types.
    stand_ins = stand_ins | {"string_view": "string", "binary_view": "binary"}
    ours = nested(leaves)
    theirs = nested({name: leaves[stand_ins.get(name, name)] for name in leaves})
    for name, (layout, plain) in other_layouts().items():
        ours[name] = layout
        theirs[name] = plain
    return pa.table(ours), pa.table(theirs)


def awkward_rows():
    """Values on which engines disagree."""
    hours = [NOON + dt.timedelta(hours=hour) for hour in range(7)] + [None]
    words = ["a", "A", "", None, "50%", "50x", "it's", "é"]
    return pa.table(
        {
            "id": range(8),
            "n": [1, 2, None, -1, 2**53 + 1, 2**53, 0, 2],
            "u": pa.array([1, 2, 3, 4, 5, 6, 7, 2**64 - 1], pa.uint64()),
            "x": [1.0, math.nan, None, -0.0, 0.0, math.inf, -math.inf, 0.1],
            "f": pa.array([0.1, 0.5, None, math.nan, 0.0, 1, 2, 3], pa.float32()),
            "s": pa.array(words, pa.string_view()),
            "c": pa.array(words).dictionary_encode(),
            "b": [True, False, None, True, False, True, None, False],
            "t": pa.array(hours, pa.timestamp("ms")),
            "z": pa.array(hours, pa.timestamp("ns", "Asia/Kolkata")),
            "d": [DAY + dt.timedelta(days=day) for day in range(7)] + [None],
            "m": pa.array([Decimal("1.25"), Decimal("1.26"), None, 0, 1, 2, 3, 4], pa.decimal128(4, 2)),
            "big": pa.array([10**37 + n for n in range(8)], pa.decimal128(38, 0)),
            "r": [{"a": 1}, None, {"a": None}, {"a": 2}] * 2,
        }
    )


def leftovers(folder):
    """The files that are neither the table's nor records of its changes."""
    table = set(vtx.dataset(folder).files)
    return [
        path for path in folder.rglob("*") if path.is_file() and path.suffix != ".commit" and str(path) not in table
    ]
