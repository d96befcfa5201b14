"""Dask reads and writes tables, beside its own reading of Parquet and beside pandas."""

import datetime as dt
from decimal import Decimal

import dask
import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from cluster_support import DAY, NOON, awkward_rows, every_type, leftovers
from pandas.testing import assert_frame_equal

import vtx
from vtx._cluster.dask_read import ReadVortex
from vtx._cluster.portions import portions


def reads_of(collection):
    return list(collection.simplify().expr.find_operations(ReadVortex))


def values(series):
    return pa.array(series).to_pylist()


def test_every_type_has_the_values_of_parquet_and_one_dtype(path):
    ours, theirs = every_type({})
    vtx.write(ours, path)
    pq.write_table(theirs, path.with_suffix(".parquet"))

    frame = vtx.open(path).to_dask(split_rows=1)
    expected = dd.read_parquet(path.with_suffix(".parquet"), dtype_backend="pyarrow").compute()
    found = frame.compute()
    for name in ours.column_names:
        assert values(found[name]) == values(expected[name]), name
    for partition in dask.compute(*frame.to_delayed()):
        assert list(map(str, partition.dtypes)) == list(map(str, frame.dtypes))


def test_usual_columns_have_the_dtypes_of_parquet(path):
    table = awkward_rows().select(["id", "u", "x", "f", "c", "t", "z", "d", "m"])
    table = table.append_column("s", awkward_rows()["s"].cast(pa.string()))
    vtx.write(table, path)
    pq.write_table(table, path.with_suffix(".parquet"))
    expected = dd.read_parquet(path.with_suffix(".parquet")).compute()
    assert_frame_equal(vtx.dataset(path).to_dask(split_rows=3).compute(), expected)


def test_a_union_is_refused_by_name(opened):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    file = opened(either=union, n=[5])
    with pytest.raises(TypeError, match="'either'"):
        file.to_dask()
    assert file.to_dask(["n"]).compute().to_dict("list") == {"n": [5]}
    with pytest.raises(ValueError, match="no column 'm'"):
        file.to_dask(["m"])


def test_a_pandas_frame_keeps_its_index_and_dtypes(path):
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["s", "l", "s", None], ["s", "m", "l"], ordered=True),
            "bin": pd.cut([1, 5, 9, 9], 2),
            "month": pd.period_range("2026-01", periods=4, freq="M"),
            "n": pd.array([1, 2, 3, 4], "Int8"),
        },
        index=pd.Index([7, 5, 3, 1], name="key"),
    )
    vtx.write(frame, path)
    read = vtx.dataset(path).to_dask(split_rows=2)
    assert_frame_equal(read.compute(), frame)
    assert_frame_equal(read[read.n > 2][["size"]].compute(), frame[frame.n > 2][["size"]])


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    path = tmp_path_factory.mktemp("dask") / "awkward.vortex"
    vtx.write(awkward_rows(), path)
    return vtx.dataset(path).to_dask(split_rows=3)


PUSHED = """
    f.id > 2; f.id < 2.5; f.id != 3; f.u > -1; f.u > 6; f.n == 2**53 + 1; f.n != 2; ~(f.n > 0); f.n.isna()
    f.n.notnull(); f.x > 0; f.x >= 0.0; f.x != 1; ~(f.x < 1); f.x == 0; f.x.isna(); f.f == 0.5; f.f > 1
    f.s == 'a'; f.s != "it's"; ~(f.s < 'a'); f.c == 'a'; f.c != 'a'; f.c == 'none'; f.b; ~f.b; f.b == False
    f.n.isin([1, 2]); ~f.n.isin([1, 2]); ~f.s.isin(['a', '50%']); ~f.c.isin(['A']); f.id.between(1, 4, 'left')
    f.t > NOON; f.t != NOON; ~(f.t <= '2026-03-05 14:00:01.0005'); f.z >= pd.Timestamp('2026-03-05 15:00+01:00')
    f.d > DAY; ~(f.d == DAY); f.m > Decimal('1.255'); f.m <= 1
    (f.n > 1) | (f.x > 0); ~((f.n > 1) & (f.x != 1)); ~((f.s == 'a') | f.b); (f.id > 0) & (f.id % 2 == 0)
    (f.id > 0) & f.s.str.startswith('5'); (f.id > 1) & (f.x < f.id); f.x.between(0, 1)
"""
KEPT = """
    f.f == 0.1; f.x == np.nan; f.n == 2.0**53; f.x.isin([np.nan, 1]); f.n.isin([1.0]); f.id > f.id.mean()
    (f.id > 3) & (f.id > f.id.mean()); (f.id > 3) & (f.id.cumsum() > 9); (f.id > 5) | (f.id % 2 == 0); f.r.isna()
"""


def cases(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(";")]


@pytest.mark.parametrize("case", cases(PUSHED) + cases(KEPT))
def test_a_filter_means_what_it_does_in_pandas(awkward, case):
    def filtered(f):
        names = {"f": f, "np": np, "pd": pd, "dt": dt, "Decimal": Decimal, "DAY": DAY, "NOON": NOON}
        return f[eval(case, names)][["id", "s"]]

    assert_frame_equal(filtered(awkward).compute(), filtered(awkward.compute()), check_index_type=False)
    assert all((read.condition is not None) == (case in cases(PUSHED)) for read in reads_of(filtered(awkward)))


def test_a_filter_leaves_other_uses_of_the_frame_alone(awkward):
    late = awkward[awkward.id > 5]
    assert (late.id.sum() / awkward.id.sum()).compute() == 13 / 28
    assert len(dd.concat([late, awkward, awkward[awkward.id < 1]]).compute()) == 11
    assert late[late.id < 7].id.compute().tolist() == [6]
    assert awkward.id[awkward.id > 5].compute().tolist() == [6, 7]
    assert awkward.assign(k=awkward.id * 2).query("k > 10").k.compute().tolist() == [12, 14]
    assert (len(late), len(awkward), len(awkward.partitions[2])) == (2, 8, 2)
    assert late.index.compute().tolist() == [6, 7]
    assert awkward.loc[2:4].id.compute().tolist() == [2, 3, 4]


def test_only_the_wanted_columns_and_rows_are_read(path):
    random = np.random.default_rng(0)
    vtx.write(pa.table({"id": np.arange(400_000), "x": random.random(400_000), "y": random.random(400_000)}), path)
    file = vtx.open(path)
    frame = file.to_dask()
    query = frame[frame.id < 10].x.sum()
    assert [read.columns for read in reads_of(query)] == [["x"]]
    assert query.compute() == pytest.approx(np.random.default_rng(0).random(10).sum())
    assert 0 < file.bytes_read < path.stat().st_size / 10


def test_where_leaves_out_files_and_mistakes_show_at_once(tmp_path):
    vtx.write_dataset(pa.table({"k": [1, 1, 2, 3], "v": [1, 2, 3, 4]}), tmp_path, partition_by="k")
    table = vtx.dataset(tmp_path)
    frame = table.to_dask(where="k < 3 AND v > 1", split_rows=1)
    assert (frame.npartitions, frame.v.compute().tolist()) == (3, [2, 3])
    assert table.to_dask(where=pc.field("k") > 9).compute().shape == (0, 2)
    with pytest.raises(ValueError, match="only pyarrow"):
        table.to_dask(where=pc.sin(pc.field("k")) > 0)
    with pytest.raises(Exception, match="nope"):
        table.to_dask(where="nope > 1")


def test_a_changed_table_is_another_frame(tmp_path):
    vtx.write_dataset(pa.table({"v": [1, 2]}), tmp_path)
    table = vtx.dataset(tmp_path)
    before = table.to_dask()
    table.upsert(pa.table({"v": [3]}), on="v")
    assert (before.v.sum().compute(), table.to_dask().v.sum().compute()) == (3, 6)


def test_a_large_file_is_cut_and_small_ones_are_joined(tmp_path):
    vtx.write(pa.table({"v": pa.repeat(1, 9_000_000)}), tmp_path / "large.vortex")
    pieces = portions(vtx.open(tmp_path / "large.vortex"), 1, None, None)
    assert 4 <= len(pieces) <= 6
    assert [piece.start for piece in pieces] + [9_000_000] == [0] + [piece.stop for piece in pieces]
    assert all(piece.start % 131_072 == 0 for piece in pieces)

    vtx.write_dataset(pa.table({"k": range(300)}), tmp_path / "small", partition_by="k")
    frame = vtx.dataset(tmp_path / "small").to_dask()
    assert 10 <= frame.npartitions <= 20
    assert sorted(frame.k.compute()) == list(range(300))


def test_every_type_is_written(path, tmp_path):
    table, _ = every_type({})
    vtx.write(table, path)
    changed = vtx.write_dataset(vtx.open(path).to_dask(split_rows=2), tmp_path / "copy")
    assert (changed.rows_added, changed.files_added) == (4, 2)
    assert vtx.read(tmp_path / "copy").to_pydict() == table.to_pydict()


def test_a_write_has_the_modes_and_options_of_any_other(tmp_path):
    frame = pd.DataFrame({"k": [1, 2, 1, 2], "v": [4, 3, 2, 1]})
    parts = dd.from_pandas(frame, npartitions=2)
    vtx.write_dataset(parts, tmp_path, partition_by="k", metadata={"a": "b"}, index="v")
    vtx.write_dataset(parts[parts.v == 1], tmp_path, mode="replace_partitions")
    assert vtx.read(tmp_path).to_pydict() == {"k": [1, 1, 2], "v": [4, 2, 1]}
    assert vtx.open(vtx.dataset(tmp_path).files[0]).metadata == {"a": "b"}
    with pytest.raises(FileExistsError):
        vtx.write_dataset(parts, tmp_path)
    vtx.write_dataset(parts[parts.v > 9], tmp_path, mode="overwrite")
    assert vtx.read(tmp_path).to_pydict() == {"k": [], "v": []}
    assert not leftovers(tmp_path)


def test_objects_and_categories_get_their_types_from_the_values(tmp_path):
    frame = pd.DataFrame({"list": [[1], [2, 3]] * 200, "kind": range(400)})
    with dask.config.set({"dataframe.convert-string": False}):
        parts = dd.from_pandas(frame, npartitions=4).astype({"kind": "category"})
        vtx.write_dataset(parts, tmp_path)
    assert vtx.read(tmp_path).to_pydict() == frame.to_dict("list")


def test_later_partitions_may_have_the_first_values_and_more_categories(tmp_path):
    days = [DAY + dt.timedelta(days) for days in range(400)]
    frame = pd.DataFrame({"n": range(400), "day": days, "kind": [0] * 200 + list(range(200))})
    with dask.config.set({"dataframe.convert-string": False}):
        parts = dd.from_pandas(frame, npartitions=2).astype({"kind": "category"})
        vtx.write_dataset(parts, tmp_path / "all")
        vtx.write_dataset(parts[parts.n >= 300], tmp_path / "late")
    assert vtx.read(tmp_path / "all").to_pydict() == frame.to_dict("list")
    assert vtx.read(tmp_path / "late").to_pydict() == frame[300:].to_dict("list")


def test_a_write_goes_through_a_filesystem():
    memory = fsspec.filesystem("memory")
    frame = pd.DataFrame({"k": [1, 2, 1, 2], "v": [4, 3, 2, 1]})
    try:
        vtx.write_dataset(dd.from_pandas(frame, npartitions=2), "/dask", partition_by="k", filesystem=memory)
        assert vtx.read("/dask", filesystem=memory).to_pydict() == {"k": [1, 1, 2, 2], "v": [4, 2, 3, 1]}
    finally:
        memory.store.clear()


def test_mistakes_with_dask_are_named(path):
    vtx.write(pa.table({"v": [1]}), path)
    with pytest.raises(vtx.ColumnNotFoundError, match="'nope'"):
        vtx.open(path).to_dask(["nope"])
    with pytest.raises(TypeError, match="goes to write_dataset"):
        vtx.write(vtx.open(path).to_dask(), path)


def test_a_failed_task_leaves_the_table_as_it_was(tmp_path):
    def fail_last(partition):
        if partition.v.iloc[0] == 3:
            raise ZeroDivisionError
        return partition

    vtx.write_dataset(pa.table({"v": [9]}), tmp_path)
    parts = dd.from_pandas(pd.DataFrame({"v": range(4)}), npartitions=4)
    with pytest.raises(ZeroDivisionError):
        vtx.write_dataset(parts.map_partitions(fail_last, meta=parts._meta), tmp_path, mode="overwrite")
    assert vtx.read(tmp_path).to_pydict() == {"v": [9]}
    assert not leftovers(tmp_path)


def test_workers_in_other_processes_read_and_write(tmp_path):
    from distributed import Client, LocalCluster

    vtx.write_dataset(awkward_rows(), tmp_path / "t", partition_by="b")
    frame = vtx.dataset(tmp_path / "t").to_dask(split_rows=2)
    # Even without a dashboard, the scheduler has an HTTP server at this address.
    local = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", n_workers=1, scheduler_kwargs=local) as cluster, Client(cluster):
        vtx.write_dataset(frame[frame.n > 1][["id", "s"]], tmp_path / "copy")
    assert sorted(vtx.read(tmp_path / "copy")["id"].to_pylist()) == [1, 4, 5, 7]
