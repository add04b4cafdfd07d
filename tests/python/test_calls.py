"""Parameters, settings, errors and warnings."""

import pickle
import sys

import axfold
import numpy as np
import pytest
from support import assert_same, fsum, wild

X = wild(4, 5, 6)


@pytest.mark.parametrize("axes", [[1, 2], range(1, 3), np.array([1, 2]), (np.int8(1), -1)])
def test_ways_to_give_axes(axes):
    assert_same(axfold.sum(x=X, axes=axes), fsum(X, (1, 2)))


@pytest.mark.parametrize("dtype", ["float32", "FLOAT32", np.float32, np.dtype("f4")])
def test_ways_to_give_a_type(dtype):
    # Rounding twice, through float64, would give 1.
    total = axfold.sum([1, 2.0**-24, 2.0**-80], dtype=dtype, keepdims=np.True_)
    assert_same(total, np.array([1 + 2.0**-23], np.float32))


@pytest.mark.parametrize(
    ("wrong", "argument"),
    [
        ({"axes": 3}, "axes"),
        ({"axes": 1.0}, "axes"),
        ({"axes": True}, "axes"),
        ({"axes": [[0]]}, "axes"),
        ({"axes": {0}}, "axes"),
        ({"axes": 2**64}, None),
        ({"axes": "a\0b"}, None),
        ({"keepdims": "yes"}, "keepdims"),
        ({"dtype": "float8"}, "dtype"),
        ({"backend": "tpu"}, "backend"),
        ({"backend": 1}, "backend"),
        ({"threads": 0}, "threads"),
        ({"threads": 2**32 + 1}, "threads"),
        ({"threads": 1.5}, "threads"),
        ({"memory": "much"}, "memory"),
        ({"memory": 0}, "memory"),
        ({"device_memory": -1}, "device_memory"),
        ({"report": True}, "report"),
        ({"force": "no", "output": "a.h5:/a"}, "force"),
        ({"out": np.zeros(()), "output": "a.h5:/a"}, "out"),
        ({"x": None}, "x"),
        ({"x": {"value": X, "ordre": "row_major"}}, "x.ordre"),
        ({"x": {"value": X, "slice": [0, 1]}}, "x.slice"),
        ({"x": {"value": X, "slice": np.s_[0.5:]}}, "x.slice"),
        ({"x": {"value": X, "file": "a.h5"}}, "x"),
        ({"x": {"value": {"value": X, "slice": "1:"}, "slice": 0}}, "x"),
        ({"x": {"file": "a.h5"}}, "x"),
        ({"x": {"glob": ["a.h5", "b.h5"], "dataset": "/x"}}, "x.glob"),
        ({"x": "a.h5"}, "x"),
    ],
)
def test_a_wrong_argument_is_named(wrong, argument):
    with pytest.raises(axfold.ArgumentError) as raised:
        axfold.sum(**{"x": X} | wrong)
    assert raised.value.argument == argument


@pytest.mark.parametrize(
    "collect", [list, tuple, iter, lambda each: dict(enumerate(each)).values()]
)
def test_ways_to_give_several(collect):
    parts = [axfold.sum(piece, partial=True) for piece in X]
    assert_same(axfold.merge(collect(parts)), fsum(X))
    assert_same(axfold.merge(parts[0]), fsum(X[0]))


def test_parameters_are_keywords():
    with pytest.raises(TypeError, match="positional"):
        axfold.sum(X, 1)
    with pytest.raises(TypeError, match="axis"):
        axfold.sum(X, axis=1)


def test_an_exception_for_each_status():
    with pytest.raises(axfold.InputError, match="int8") as raised:
        axfold.sum([100, 100], dtype="int8")
    assert isinstance(raised.value, ValueError)
    with pytest.raises(axfold.UnsupportedError, match="sparse_to_dense") as raised:
        axfold.scan(axfold.dense_to_sparse(X[0]))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.argument) == (raised.type, str(raised.value), "x")
    for backend in axfold.devices():
        if not backend["available"]:
            with pytest.raises(axfold.UnavailableError, match=backend["name"]):
                axfold.sum(X, backend=backend["name"])


def test_a_sparse_result_without_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(axfold.UnavailableError, match="SciPy"):
        axfold.dense_to_sparse(X[0])


def test_a_warning_points_at_the_call():
    with pytest.warns(axfold.AxfoldWarning, match="the gradient is zero") as caught:
        axfold.bloch_gradient([1.0], [0], [0])
    assert [warning.filename for warning in caught] == [__file__]
    axfold.sum(X)  # a warning here would be an error


def test_every_backend_gives_numpy_the_same_bits():
    available = [backend["name"] for backend in axfold.devices() if backend["available"]]
    assert "cpu" in available
    for name in available:
        report = {}
        assert_same(axfold.sum(X, axes=1, backend=name, report=report), fsum(X, (1,)))
        assert report["backend"] == name


def test_report():
    report = {"mine": 1}
    assert axfold.sum([1, np.nan, np.nan], skip_nan=True, report=report) == 1
    assert report.pop("backend_reason")
    assert report == {"mine": 1, "backend": "cpu", "skipped": 2, "dims": None}


@pytest.mark.parametrize(
    ("memory", "spills"),
    [(2**20, False), ("1M", False), ("1 mib", False), ("1MB", True), (1e6, True), (".5M", True)],
)
def test_the_memory_budget(memory, spills):
    """A result that exceeds half of the budget maps a scratch file."""
    result = axfold.transpose(np.ones(510_000, np.uint8), memory=memory)
    assert result.base.meta.get("spilled", False) == spills
    assert result.all()
