"""Files that are sorted as they are written."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from test_processes import run

import vtx


def test_rows_are_in_the_order_that_polars_gives(path):
    rng, rows = np.random.default_rng(1), 50_000
    floats = rng.choice([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1.5], rows)
    table = pa.table(
        {
            "x": pa.array(floats, mask=rng.random(rows) < 0.1),
            "s": pa.array(rng.choice(["Z", "a", "é", ""], rows), mask=rng.random(rows) < 0.1),
            "row": np.arange(rows),
        }
    )
    vtx.write(table, path, sort_by=["s", "x desc"])
    expected = pl.from_arrow(table).sort(["s", "x"], descending=[False, True], nulls_last=True, maintain_order=True)
    assert vtx.read(path)["row"].to_pylist() == expected["row"].to_list()


def test_labels_and_categories_go_with_their_rows(path):
    sizes = pd.Categorical(["s", "l", "m"], categories=["s", "m", "l", "xl"], ordered=True)
    frame = pd.DataFrame({"n": [3, 1, 2], "size": sizes}, index=pd.Index(["a", "b", "c"], name="label"))
    vtx.write(frame, path, sort_by="n")
    pd.testing.assert_frame_equal(vtx.read(path).to_pandas(), frame.sort_values("n"))


def test_the_pieces_of_a_writer_are_sorted_together(path):
    with vtx.Writer(path, sort_by="n") as writer:
        writer.write(pa.table({"n": [3, 1]}))
        writer.write(pa.table({"n": [2]}))
    assert vtx.read(path)["n"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("sort_by", "error", "message"),
    [
        ("m", ValueError, 'no column "m"'),
        ("lists", ValueError, "have no order"),
        ([("n", "descending")], TypeError, "a name or a list of names"),
        ({"n": "desc"}, TypeError, "a name or a list of names"),
    ],
)
def test_a_wrong_key_writes_nothing(path, sort_by, error, message):
    with pytest.raises(error, match=message):
        vtx.write(pa.table({"n": [1], "lists": [[1]]}), path, sort_by=sort_by)
    assert not list(path.parent.iterdir())


def test_ctrl_c_stops_the_merge(tmp_path):
    # Compact mode keeps the merge going for far longer than the alarm takes.
    code = """
    import os
    writer = vtx.Writer('t.vortex', compact=True, sort_by='x')
    rng = np.random.default_rng(1)
    writer.write(pa.table({name: rng.random(2_000_000) for name in 'xyz'}))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    try:
        writer.close()
    except KeyboardInterrupt:
        print(os.listdir())
    """
    assert run(code, tmp_path) == "[]\n"
