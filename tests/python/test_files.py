"""HDF5 files as inputs and outputs, made and checked with h5py."""

import json
import os
import subprocess
from pathlib import Path

import axfold
import h5py
import numpy as np
import pytest
import scipy.sparse
from support import COMMAND, assert_same, fsum, sample_calls, wild

X = wild(4, 5, 6)


def store(file, x, **attributes):
    with h5py.File(file, "w") as written:
        written["x"] = x
        written["x"].attrs.update(attributes)


def stored(file, path):
    with h5py.File(file) as opened:
        return opened[path][()]


@pytest.mark.parametrize("name", ["a.h5", "a: b é.h5", os.fsdecode(b"\xff.h5")])
def test_ways_to_name_a_dataset(name):
    store(name, X)
    for x in (f"{name}:/x", Path(f"{name}:/x"), {"file": Path(name), "dataset": "x"}):
        assert_same(axfold.sum(x, axes=1), fsum(X, (1,)))
    with pytest.raises(axfold.InputError, match="/y"):
        axfold.sum(f"{name}:/y")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"order": "column_major"}, X.T),
        ({"shape": (20, 6), "slice": None}, X.reshape(20, 6)),
        ({"slice": "1:3,:,::2"}, X[1:3, :, ::2]),
        ({"slice": np.s_[::-1, ..., np.int64(2)]}, X[::-1, ..., 2]),
        ({"slice": ["1:", ":2"]}, X[1:, :2]),
        ({"slice": 1}, X[1]),
    ],
)
def test_options(options, expected):
    store("a.h5", X)
    source = {"value": "a.h5:/x", **options}
    assert_same(axfold.read(source), expected)
    assert_same(axfold.sum(source, axes=0), fsum(expected, (0,)))


def test_raw():
    store("a.h5", [1, 2], scale_factor=10.0)
    assert axfold.sum({"value": "a.h5:/x", "raw": True}) == 3


def test_a_pattern_of_datasets_and_of_states():
    for i, piece in enumerate(X):
        store(f"run{i}.h5", piece)
        axfold.sum(f"run{i}.h5:/x", axes=0, partial=True, output=f"part{i}.h5:/state")
    for pattern in (
        {"glob": "run*.h5:/x"},
        {"glob": Path("run*.h5"), "dataset": "/x"},
        {"file": "run*.h5", "dataset": "/x", "glob": True},
    ):
        assert_same(axfold.sum(pattern, axes=(0, 1)), fsum(X, (0, 1)))
    assert_same(axfold.merge({"glob": "part*.h5:/state"}), fsum(X, (0, 1)))
    mixed = ["part0.h5:/state", axfold.sum(X[1:], axes=(0, 1), partial=True)]
    axfold.merge(mixed, output="all.h5:/x")
    assert_same(stored("all.h5", "x"), fsum(X, (0, 1)))


def test_an_output_records_how_it_was_made():
    store("a.h5", X)
    output = {"file": "b.h5", "dataset": "/g/s", "compression": "gzip", "chunks": (2, 3)}
    assert axfold.sum({"value": "a.h5:/x", "slice": "1:"}, axes=1, output=output) is None
    with h5py.File("b.h5") as file:
        result = file["g/s"]
        assert_same(result[()], fsum(X[1:], (1,)))
        assert (result.compression, result.chunks) == ("gzip", (2, 3))
        x = {"file": "a.h5", "dataset": "/x", "slice": "1:"}
        assert json.loads(result.attrs["axfold_step"]) == {"op": "sum", "x": x, "axes": 1}
        assert json.loads(result.attrs["axfold_inputs"])[0]["identity"]


def test_the_record_is_json_even_with_an_infinity():
    axfold.dense_to_sparse([[np.nan]], threshold=np.inf, output="a.h5:/m")
    with h5py.File("a.h5") as file:
        step = json.loads(file["m"].attrs["axfold_step"], parse_constant=pytest.fail)
    assert float(step["threshold"]) == np.inf


@pytest.mark.parametrize(
    ("source", "option", "start"),
    [
        ("input.h5:/x", "", "input.h5:/x: cannot open"),
        ({"value": "a.h5:/x", "slice": 9}, ".slice", "{}.slice: index 9"),
        ({"value": "a.h5:/x", "ordre": "C"}, ".ordre", "{} takes no option"),
        ({"value": "a.h5:/x", "base": 1}, ".base", "{} takes no option"),
    ],
)
def test_a_bad_file_is_blamed_on_its_argument(source, option, start):
    store("a.h5", X)
    for name, call in (
        ("b", lambda: axfold.dot(1, source)),
        ("b", lambda: axfold.dot(1, source, output="b.h5:/s")),
        ("source", lambda: axfold.read(source)),
    ):
        with pytest.raises(axfold.Error) as raised:
            call()
        assert raised.value.argument == name + option
        assert str(raised.value).startswith(start.format(name))


def test_a_list_of_locations_is_pointed_to_glob():
    with pytest.raises(axfold.UnsupportedError, match="glob"):
        axfold.sum(["a.h5:/x", "b.h5:/x"])


def test_an_output_is_always_computed():
    for total in (1, 2):
        axfold.sum([total], output="a.h5:/s")
        assert stored("a.h5", "s") == total


def test_every_operation_writes_what_it_returns():
    for name, arguments in sample_calls().items():
        result = getattr(axfold, name)(**arguments)
        getattr(axfold, name)(**arguments, output=f"{name}.h5:/r")
        members = result._asdict() if isinstance(result, tuple) else {"": result}
        for member, value in members.items():
            if scipy.sparse.issparse(value):
                assert_same(axfold.read(f"{name}.h5:/r").toarray(), value.toarray())
            elif not isinstance(value, str):
                assert_same(stored(f"{name}.h5", f"r/{member}"), value)


def test_the_command_reads_a_column_major_result():
    axfold.transpose(X[0], perm=(0, 1), order="column_major", output="a.h5:/x")
    subprocess.run([COMMAND, "sum", "x=a.h5:/x", "axes=0", "-o", "b.h5:/s", "--quiet"], check=True)
    assert_same(stored("b.h5", "s"), fsum(X[0], (0,)))


def test_nothing_is_lost():
    store("a.h5", X)
    with pytest.raises(axfold.OutputError, match="with force=True"):
        axfold.sum(X, output="a.h5:/s")
    with pytest.raises(axfold.OutputError):
        axfold.sum(X, output="a.h5:/x", force=True)
    axfold.scan("a.h5:/x", axis=0, output="a.h5:/s", force=True)
    with pytest.raises(axfold.OutputError):
        axfold.sum("a.h5:/s", output="a.h5:/s", force=True)
    with pytest.raises(axfold.InputError):
        axfold.sum([100, 100], dtype="int8", output="b.h5:/s")
    with pytest.raises(axfold.ArgumentError, match="goes in out"):
        axfold.sum(X, output=np.zeros(()))
    assert_same(stored("a.h5", "x"), X)
    assert_same(stored("a.h5", "s")[-1], fsum(X, (0,)))
    assert os.listdir() == ["a.h5"]


def test_a_file_that_is_being_written():
    store("a.h5", X)
    with h5py.File("a.h5", "a"), pytest.raises(axfold.BusyError, match=r"a\.h5"):
        axfold.sum("a.h5:/x")


def test_h5py_may_hold_the_file_for_reading():
    store("a.h5", X)
    with h5py.File("a.h5") as file:
        assert axfold.sum("a.h5:/x") == axfold.sum(file["x"]) == fsum(X)


def store_csr(data, indices, indptr, shape):
    with h5py.File("m.h5", "w") as file:
        file.update({"m/data": data, "m/indices": indices, "m/indptr": indptr})
        file["m"].attrs.update({"shape": shape, "encoding-type": "csr_matrix"})
    return "m.h5:/m"


def test_read_gives_scipy_what_its_flags_promise():
    matrix = axfold.read(store_csr([1e30, 2, 1, -1e30], [1, 0, 1, 1], [0, 4, 4], (2, 2)))
    assert matrix.has_canonical_format
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 1], [2, 1])


def test_read_takes_indices_that_are_narrower_than_their_pointers():
    indices = np.tile(np.array([0, 1], np.uint8), 150)
    matrix = axfold.read(store_csr(np.arange(300), indices, np.arange(0, 301, 2), (150, 2)))
    assert_same(matrix.toarray(), np.arange(300).reshape(150, 2))


def test_read_refuses_an_index_that_would_crash_scipy():
    with pytest.raises(axfold.InputError, match="1000000000"):
        axfold.read(store_csr([1.0], [10**9], [0, 1], (1, 2)))


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_read_keeps_the_format_and_counts_from_0(form):
    axfold.dense_to_sparse([[0, 2], [3, 4]], format=form, base=1, output="m.h5:/m")
    matrix = axfold.read("m.h5:/m")
    assert (matrix.format, matrix.toarray().tolist()) == (form, [[0, 2], [3, 4]])
