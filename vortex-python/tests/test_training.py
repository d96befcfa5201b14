"""Shuffled epochs, and the protocol by which PyTorch's DataLoader reads a table."""

import multiprocessing
import pickle
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from test_processes import linux_only, run
from test_random_tables import random_table

import vtx

FILES = 30
ROWS = 150_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sorted by `id` and by the partition `part`."""
    path = tmp_path_factory.mktemp("training")
    ids = np.arange(ROWS)
    text = pc.binary_join_element_wise("a text that no view holds: ", pa.array(ids % 1000).cast(pa.string()), "")
    table = pa.table({"id": ids, "text": text.cast(pa.string_view()), "part": 10 + ids * FILES // ROWS})
    vtx.write_dataset(table, path / "parts", partition_by="part")
    vtx.write(table, path / "whole.vortex")
    return path


@pytest.fixture(params=["file", "dataset"])
def table(request, folder):
    return vtx.open(folder / "whole.vortex") if request.param == "file" else vtx.dataset(folder / "parts")


def ids(batches):
    return [number for batch in batches for number in batch["id"].to_numpy().tolist()]


def test_each_batch_draws_on_the_whole_table(table):
    batches = list(table.shuffled(1024, seed=0, columns=["id", "part"]))
    assert [len(batch) for batch in batches] == [1024] * (ROWS // 1024) + [ROWS % 1024]
    assert all(len(batch["part"].unique()) == FILES for batch in batches[:-1])
    assert sorted(ids(batches)) == list(range(ROWS))
    assert ids(table.shuffled(50_000, seed=0, columns=["id"])) == ids(batches)
    assert ids(table.shuffled(1024, seed=1, columns=["id"])) != ids(batches)


@pytest.mark.parametrize(
    "where",
    [
        "part > 20 AND id % 3 = 0",
        "id IN (5, 149999)",
        "id < 0",
        (pc.field("id") < 9000) & pc.match_substring_regex(pc.field("text"), "7$"),
    ],
    ids=str,
)
def test_shards_are_equal_parts_of_the_rows_that_pass(table, where):
    options = {"seed": 2, "columns": ["id"], "where": where}
    shards = [ids(table.shuffled(100, shard=(index, 3), **options)) for index in range(3)]
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    assert sorted(sum(shards, [])) == ids(table.scan(["id"], where=where))
    assert ids(table.shuffled(100, shard=(1, 3), start=2, **options)) == shards[1][200:]


def test_computed_columns_and_none(table):
    result = table.shuffled(70_000, seed=3, columns={"id": "id", "sum": "id + part"}).read_all()
    numbers = result["id"].to_numpy()
    assert np.array_equal(result["sum"].to_numpy(), numbers + 10 + numbers * FILES // ROWS)
    assert [len(batch) for batch in table.shuffled(70_000, seed=3, columns=[])] == [70_000, 70_000, 10_000]


@pytest.mark.parametrize("seed", range(150))
def test_every_type_comes_as_in_a_scan(path, seed):
    rng = random.Random(seed)
    written = random_table(rng)
    written = written.append_column("id", pa.array(range(len(written)), pa.int64()))
    vtx.write(written, path, compact=seed % 4 == 0)
    file = vtx.open(path)
    shards = [file.shuffled(rng.choice([1, 7, 100]), seed=seed, shard=(index, 2)).read_all() for index in range(2)]
    result = pa.concat_tables(shards)
    result.validate(full=True)
    assert result.schema.equals(file.schema, check_metadata=True)
    assert sorted(result.to_pylist(), key=lambda row: row["id"]) == written.to_pylist()


def test_categories_keep_their_order_and_their_extension_type(path):
    grades = pd.Categorical(["low", "high"] * 50, ["low", "unused", "high"], ordered=True)
    frame = pd.DataFrame({"grade": grades, "bin": pd.cut(range(100), 3)}, index=pd.Index(list(range(100)), name="id"))
    vtx.write(frame, path)
    pd.testing.assert_frame_equal(vtx.open(path).shuffled(8, seed=0).read_pandas().sort_index(), frame)


def test_files_that_differ_come_in_the_datasets_schema(tmp_path):
    vtx.write(pa.table({"id": pa.array(range(100), pa.int8())}), tmp_path / "a.vortex")
    vtx.write(pa.table({"id": pa.array([], pa.int8())}), tmp_path / "b.vortex")
    vtx.write(pa.table({"tags": [["x"], None] * 50, "id": range(1000, 1100)}), tmp_path / "c.vortex")
    table = vtx.dataset(tmp_path)
    assert table.shuffled(16, seed=0).read_all().sort_by("id").equals(table.to_table())


@pytest.mark.parametrize("batch_size", [2, 1000])
def test_a_batch_holds_only_its_own_strings(table, batch_size):
    batch = table.shuffled(batch_size, seed=0).read_next_batch()
    assert batch["text"].type == pa.string_view()
    assert batch.get_total_buffer_size() < 100 * batch_size


@linux_only
def test_memory_is_bounded_and_kept_batches_pin_no_more(tmp_path):
    # One file of 32 MiB, linked into a table of 1 GiB.
    values = np.random.default_rng(0).integers(0, 2**63, 4 << 20)
    vtx.write(pa.table({"vector": pa.FixedSizeListArray.from_arrays(values, 4096)}), tmp_path / "0.vortex")
    for number in range(1, 32):
        (tmp_path / f"{number}.vortex").hardlink_to(tmp_path / "0.vortex")
    code = """
    table = vtx.dataset('.')
    before = mebibytes('VmRSS')
    kept = [batch for number, batch in enumerate(table.shuffled(8, seed=0)) if number % 32 == 0]
    assert len(kept) == 128
    print(mebibytes('VmHWM') - before)
    """
    assert int(run(code, tmp_path)) < 600


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"batch_size": 0}, ValueError, "at least 1"),
        ({"batch_size": -1}, ValueError, "batch_size"),
        ({"batch_size": 1.5}, TypeError, "batch_size"),
        ({"seed": None}, TypeError, "seed"),
        ({"seed": True}, TypeError, "seed"),
        ({"seed": 2**64}, ValueError, "seed"),
        ({"shard": (2, 2)}, ValueError, "no shard 2 among 2"),
        ({"shard": (-1, 2)}, ValueError, "shard"),
        ({"shard": 1}, TypeError, "pair"),
        ({"shard": (0, 1, 2)}, TypeError, "pair"),
        ({"start": -1}, ValueError, "start"),
        ({"columns": ["absent"]}, ValueError, "absent"),
        ({"where": 5}, TypeError, "filter"),
    ],
)
def test_bad_arguments(opened, options, error, message):
    with pytest.raises(error, match=message):
        opened(id=[1, 2]).shuffled(**{"batch_size": np.int32(1), "seed": np.uint64(1), **options})


def test_ctrl_c_stops_the_filter_and_the_batches(folder):
    # Left alone, either would run for far longer than the test waits.
    code = """
    slow = ' OR '.join(f"contains(lower(text || id::VARCHAR), 'x{term}')" for term in range(2000))
    file = vtx.open('whole.vortex')
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for options in [{'where': slow}, {'columns': {'slow': slow}}]:
        signal.setitimer(signal.ITIMER_REAL, 0.7)
        try:
            file.shuffled(10, seed=0, **options).read_next_batch()
        except KeyboardInterrupt:
            print('stopped')
    """
    assert run(code, folder) == "stopped\n" * 2


def test_rows_by_number(opened):
    file = opened(id=[10, 11, 12], tokens=[[1], None, []])
    assert file[0] == {"id": 10, "tokens": [1]}
    assert file[np.int64(-1)] == {"id": 12, "tokens": []}
    assert [row["id"] for row in file.__getitems__(np.array([2, 0, -1]))] == [12, 10, 12]
    assert file.__getitems__([]) == []
    for index in (3, -4, 2**70):
        with pytest.raises(IndexError, match=str(index)):
            file[index]
    for index in ("id", 1.0, True, slice(2)):
        with pytest.raises(TypeError, match="row's number"):
            file[index]


def worker(table, number, indices, results):
    """What a DataLoader's worker does with a table, and with an iterable dataset around one."""
    samples = table.__getitems__(indices)
    collated = {name: [sample[name] for sample in samples] for name in samples[0]}
    results.put((number, collated, ids(table.shuffled(4096, seed=1, columns=["id"], shard=(number, 2)))))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_of_a_data_loader(table, method):
    # The parent's threads are at work when the workers start.
    epoch = table.shuffled(4096, seed=1, columns=["id"])
    first = epoch.read_next_batch()
    context = multiprocessing.get_context(method)
    results = context.Queue()
    indices = [random.Random(number).sample(range(len(table)), 64) for number in range(2)]
    for number in range(2):
        context.Process(target=worker, args=(table, number, indices[number], results), daemon=True).start()
    answers = sorted(results.get(timeout=120) for _ in range(2))
    assert [collated for _, collated, _ in answers] == [table.take(own).to_pydict() for own in indices]
    assert answers[0][2] + answers[1][2] == ids([first, *epoch])


@pytest.mark.parametrize("opener", [vtx.open, vtx.dataset])
def test_python_never_walks_a_table_by_takes(path, opener, monkeypatch):
    rows = [{"i": 1}, {"i": None}]
    vtx.write(pa.Table.from_pylist(rows), path)
    table = opener(path)
    monkeypatch.setattr(table, "take", None)
    assert list(table) == rows
    assert np.asarray(table).tolist() == rows
    with pytest.raises(TypeError, match="schema.names"):
        assert "i" in table
    with pytest.raises(TypeError, match="backwards"):
        reversed(table)
    vtx.write(table, path.with_name("copy.vortex"))
    assert vtx.read(path.with_name("copy.vortex")).to_pylist() == rows


def test_one_name_is_no_list_of_columns(path):
    vtx.write(pa.table({"i": [1]}), path)
    file = vtx.open(path)
    for read in (
        lambda: file.scan("i"),
        lambda: file.take([0], "i"),
        lambda: file.lookup("i", [1], "i"),
        lambda: file.shuffled(4, seed=0, columns="i"),
        lambda: vtx.read(path, "i"),
        lambda: vtx.dataset(path).to_table("i"),
    ):
        with pytest.raises(TypeError, match="columns is a list of names"):
            read()


@pytest.mark.parametrize("replacement", [[5], [1, 2, 2**40]])
def test_a_worker_gets_no_file_that_was_replaced(path, replacement):
    vtx.write(pa.table({"i": [1, 2, 3]}), path)
    file = vtx.open(path)
    pickled_before = pickle.dumps(file)
    assert len(pickle.loads(pickled_before)) == 3
    vtx.write(pa.table({"i": replacement}), path)
    for pickled in (pickled_before, pickle.dumps(file)):
        with pytest.raises(OSError, match="replaced"):
            pickle.loads(pickled)
