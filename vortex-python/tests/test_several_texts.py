"""Text files that are read together, or that differ from block to block, in Python and by the command alike."""

import subprocess

import pyarrow as pa
import pytest
from built import VTX

import vtx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def convert(source):
    out = source.parent / "out.vortex"
    done = subprocess.run([VTX, "convert", source, out], capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return vtx.read(out)


@pytest.fixture(params=[convert, lambda source: vtx.read_text(source).read_all()], ids=["command", "Python"])
def read(request, tmp_path):
    return lambda files: request.param(save(tmp_path / "in", files)).to_pydict()


@pytest.mark.parametrize("other", ["k;n\na;1,5\n", "k;m\na;1,5\n"])
@pytest.mark.parametrize("name", ["a.csv", "z.csv"])
def test_one_file_does_not_give_another_its_decimal_mark(read, other, name):
    with pytest.raises(ValueError, match=r"1\.234.*decimal"):
        read({name: other, "en.csv": "k,n\nb,1.234\n"})


def test_parts_of_one_export_share_theirs(read):
    assert read({"a.csv": "k;n\na;1,5\n", "b.csv": "k;n\nb;1.234\n"})["n"] == [1.5, 1234]


def test_folders_give_their_values_and_private_ones_are_left_out(read):
    files = {"year=2023/m=1/a.csv": "x,year\n1,2023\n", "year=2024/m=2/b.csv": "x\n2\n", "_temporary/0/c.csv": "x\n3\n"}
    assert read(files) == {"x": [1, 2], "year": [2023, 2024], "m": [1, 2]}


def test_a_column_without_values_takes_the_type_of_another_format(tmp_path):
    folder = save(tmp_path / "in", {"a.jsonl": '{"k":"a","z":null}\n', "b.csv": "k,z\nc,7\n"})
    assert convert(folder).to_pydict() == {"k": ["a", "c"], "z": [None, 7]}


def test_a_given_type_heeds_the_mark_after_any_number_of_codes(tmp_path):
    save(tmp_path, {"a.csv": "p;x\n" + "".join(f"1,5;0{n}\n" for n in range(1, 9)) + "1,5;1,234\n"})
    assert vtx.read_text(tmp_path / "a.csv", types={"x": "float"}).read_all()["x"][-1].as_py() == 1.234


@pytest.mark.parametrize(("text", "encoding"), [(b"\xff\xfea\0\n\0\0\xd8\n\0", None), (b"a\n\x81\n", "shift_jis")])
def test_bytes_that_are_not_of_the_encoding_are_refused(tmp_path, text, encoding):
    with pytest.raises((OSError, ValueError), match="bytes are not"):
        vtx.read_text(save(tmp_path, {"a.csv": text}) / "a.csv", encoding=encoding)


def test_rows_of_few_among_many_keys_come_in_small_batches(tmp_path):
    save(tmp_path, {"a.jsonl": "".join(f'{{"k{row % 1000}":1}}\n' for row in range(12_000))})
    sizes = [len(batch) for batch in vtx.read_text(tmp_path / "a.jsonl")]
    assert sum(sizes) == 12_000 and max(sizes) < 6000


def test_a_row_of_nulls_in_a_batch_of_its_own_is_kept(tmp_path):
    table = pa.table({"a": [1, None], "b": ["x", None]})
    with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=1)
    subprocess.run([VTX, "convert", tmp_path / "t.arrow", tmp_path / "t.csv"], check=True)
    assert vtx.read_text(tmp_path / "t.csv").read_all().equals(table)


def test_doubled_line_ends_add_no_rows(read):
    assert read({"a.csv": 'n\r\r\n1\r\r\n""\r\r\n3\r\r\n'}) == {"n": [1, None, 3]}


def test_a_repeated_header_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="line 3 repeats the header"):
        vtx.read_text(save(tmp_path, {"a.csv": "a,b\nx,y\na,b\nz,w\n"}) / "a.csv")


@pytest.mark.parametrize("option", ["--json-key=rows", "--out-delimiter=;"])
def test_an_option_that_would_do_nothing_is_refused(tmp_path, option):
    command = [VTX, "convert", save(tmp_path, {"a.csv": "n\n1\n"}) / "a.csv", tmp_path / "a.vortex", option]
    assert subprocess.run(command).returncode == 2
