"""Spark reads and writes tables, beside its own reading of Parquet. It runs in local mode, and needs Java."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster_support import awkward_rows, every_type, leftovers

import vtx

pytest.importorskip("pyspark")

from pyspark.errors import PySparkException  # noqa: E402
from pyspark.sql import SparkSession  # noqa: E402
from pyspark.sql import functions as F  # noqa: E402

import vtx.spark  # noqa: E402

SETTINGS = {
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "America/New_York",
    "spark.sql.timeType.enabled": "true",
    "spark.sql.python.filterPushdown.enabled": "true",
    "spark.sql.codegen.wholeStage": "false",
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    warehouse = {"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))}
    # Two threads, and two attempts at each task.
    session = SparkSession.builder.master("local[2,2]").config(map=SETTINGS | warehouse).getOrCreate()
    vtx.spark.register(session)
    yield session
    session.stop()


def load(spark, source, **options):
    return spark.read.format("vortex").load(
        list(map(str, source)) if isinstance(source, list) else str(source), **options
    )


def save(frame, folder, mode, **options):
    frame.write.format("vortex").mode(mode).save(str(folder), **options)


def plan_of(frame):
    return frame._jdf.queryExecution().toString()


def test_every_type_is_as_in_parquet_and_is_written_back(spark, path, tmp_path):
    stand_ins = {"float16": "float32", "local_ns": "local_us", "instant_ns": "instant_us"}
    ours, theirs = every_type(stand_ins | {f"time_{unit}": "time_us" for unit in ("s", "ms", "ns")})
    # Spark's Parquet has these only as numbers.
    theirs = theirs.drop_columns([name for name in theirs.column_names if "duration" in name or "null" in name])
    vtx.write(ours, path)
    pq.write_table(theirs, tmp_path / "t.parquet")

    frame = load(spark, path, split_rows=3)
    # Spark's own `toArrow` fails on lists of nulls.
    of_nulls = [name for name in ours.column_names if "null" in name]
    assert [row.asDict() for row in frame.select("list_of_null").collect()] == ours.select(["list_of_null"]).to_pylist()
    found = frame.drop(*of_nulls).toArrow()
    expected = spark.read.parquet(str(tmp_path / "t.parquet")).toArrow()
    for name in found.column_names:
        if name in theirs.column_names:
            assert found[name].equals(expected[name]), name
        else:
            assert found[name].to_pylist() == ours[name].to_pylist(), name

    save(frame, tmp_path / "copy", "append")
    assert vtx.read(tmp_path / "copy").to_pydict() == found.to_pydict() | ours.select(of_nulls).to_pydict()


def test_sparks_own_types_come_back(spark, tmp_path):
    frame = spark.sql("""SELECT parse_json('{"a": [1]}') AS v, 'x'::VARCHAR(3) AS c, TIMESTAMP '1500-01-01' AS t""")
    save(frame, tmp_path, "append")
    as_text = ["to_json(v)", "c", "t::STRING"]
    assert load(spark, tmp_path).selectExpr(*as_text).collect() == frame.selectExpr(*as_text).collect()
    with pytest.raises(PySparkException, match="column 'months'"):
        save(spark.sql("SELECT INTERVAL 1 MONTH AS months"), tmp_path, "overwrite")


def test_what_spark_cannot_hold_is_an_error_that_names_the_column(spark, path):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    fine = pa.array([[1]], pa.list_(pa.timestamp("ns")))
    vtx.write(pa.table({"Id": pa.array([1], pa.int32()), "either": union, "fine": fine}), path)
    with pytest.raises(PySparkException, match="column 'either'"):
        load(spark, path)
    with pytest.raises(PySparkException, match="fine.*cannot convert"):
        load(spark, path, columns="fine").collect()
    assert load(spark, [path, path], schema="id BIGINT").toArrow().to_pydict()["id"][0] == 1


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    table = awkward_rows()
    vtx.write(table, folder / "t.vortex")
    table = table.set_column(table.schema.get_field_index("z"), "z", table["z"].cast(pa.timestamp("us", "UTC")))
    pq.write_table(table, folder / "t.parquet")
    return folder


PUSHED = """
    n = 9007199254740993; n <> 2; n IS NULL; n <=> 2; NOT n <=> 2; n IN (1, 2); n NOT IN (1, 2); u > 6; N < 1
    x > 100; x = double('NaN'); x < double('NaN'); x = 0.0; x >= 0.0; x < 0.0; f = float(0.1); f > float(0.1)
    s = 'a'; s > 'z'; s = "it's"; startswith(s, '50%'); s NOT LIKE '%x'; contains(s, '%'); c < 'a'; c IN ('a', '')
    b; NOT b; t > TIMESTAMP_NTZ '2026-03-05 14:00:01.0005'; z <= TIMESTAMP '2026-03-05 09:00:01'
    d >= DATE '2026-03-07'; m > 1.25; r.a = 1; r.a IS NULL; r IS NULL; n NOT IN (1, NULL)
"""
KEPT = f"""
    x IN (0.0, 1.0); big = {10**37 + 1}; s COLLATE UTF8_LCASE = 'a'; n % 2 = 0; n = 1 OR b
"""


def cases(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(";")]


def test_a_pushed_filter_means_what_it_does_in_spark(spark, awkward):
    with_parquet = spark.read.parquet(str(awkward / "t.parquet"))
    every_case = cases(PUSHED) + cases(KEPT)
    verdicts = with_parquet.select("id", *map(F.expr, every_case)).collect()
    left_to_spark = []
    for position, case in enumerate(every_case, start=1):
        query = load(spark, awkward / "t.vortex", push_filters=True).where(case)
        assert [row.id for row in query.collect()] == [row.id for row in verdicts if row[position]], case
        if "Filter " in plan_of(query).partition("== Physical Plan ==")[2]:
            left_to_spark.append(case)
    assert left_to_spark == cases(KEPT)


def test_by_default_one_query_does_not_filter_another(spark, awkward):
    frame = load(spark, awkward / "t.vortex", columns="id, s", where="id <> 0", split_rows=3)
    assert frame.columns == ["id", "s"]
    assert frame.rdd.getNumPartitions() == 3
    assert frame.where("id > 5").count() == 2
    assert frame.union(frame.where("id < 2")).count() == 8


def test_modes_partitions_and_empty_frames(spark, tmp_path):
    rows = spark.range(0, 6, numPartitions=3).selectExpr("id", "id % 2 AS k")
    save(rows, tmp_path, "append", partition_by="k", sort_by="id desc", index="id", compact=True)
    save(rows.where("id = 0"), tmp_path, "append")
    assert vtx.read(tmp_path)["id"].to_pylist() == [0, 2, 4, 0, 1, 3, 5]
    assert load(spark, tmp_path, where="k = 7").collect() == []

    # It reads the table that it replaces.
    save(load(spark, tmp_path).where("id = 3"), tmp_path, "overwrite", partitionOverwriteMode="dynamic")
    assert vtx.read(tmp_path)["id"].to_pylist() == [0, 2, 4, 0, 3]
    save(rows.limit(0), tmp_path, "overwrite")
    assert vtx.read(tmp_path).to_pydict() == {"id": [], "k": []}
    assert load(spark, tmp_path).collect() == []
    assert not leftovers(tmp_path)


def test_an_overwrite_does_not_guess_which_partitions_go(spark, tmp_path):
    rows = spark.range(0, 4).selectExpr("id", "id % 2 AS k")
    save(rows, f"file:{tmp_path}", "append", partition_by="k")
    with pytest.raises(PySparkException, match="give the option partitionOverwriteMode"):
        save(rows.where("k = 0"), tmp_path, "overwrite", partition_by="k")
    with pytest.raises(PySparkException, match="dbfs:/ is a filesystem of Hadoop's"):
        save(rows, "dbfs:/t", "append")
    assert load(spark, f"file:{tmp_path}").count() == 4


def test_failed_attempts_leave_nothing(spark, tmp_path):
    def failing(attempts):
        def copy(batches):
            from pyspark import TaskContext

            yield from batches
            if TaskContext.get().partitionId() == 1 and TaskContext.get().attemptNumber() < attempts:
                os._exit(1)

        return spark.range(0, 400_000, numPartitions=2).mapInArrow(copy, "id LONG")

    save(failing(attempts=1), tmp_path, "append")
    with pytest.raises(Exception, match="Job aborted"):
        save(failing(attempts=2), tmp_path, "overwrite")
    assert vtx.read(tmp_path)["id"].to_pylist() == list(range(400_000))
    assert not leftovers(tmp_path)


def test_mistakes_in_options_are_errors(spark, awkward, tmp_path):
    for options, message in [
        ({"mergeSchema": True}, "no option 'mergeschema'"),
        ({"columns": "nope"}, "no column 'nope'"),
        ({"storage_options": "{}"}, "vtx.spark.register"),
    ]:
        with pytest.raises(PySparkException, match=message):
            load(spark, awkward / "t.vortex", **options)
    with pytest.raises(PySparkException, match="no option 'compression'"):
        save(spark.range(1), tmp_path, "append", compression="zstd")
    with pytest.raises(Exception, match="(?i)partition"):
        spark.range(1).write.format("vortex").mode("append").partitionBy("id").save(str(tmp_path))
    assert not list(tmp_path.iterdir())
