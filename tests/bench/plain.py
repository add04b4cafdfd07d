"""Builds and calls plain.c, the ordinary threaded SIMD sum."""

import ctypes as c
import functools
import itertools
import math
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np


@functools.cache
def library(real: str) -> c.CDLL:
    flags = ["-O3", "-march=native", "-fopenmp", "-foffload=disable", "-shared", "-fPIC"]
    source = Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/plain_{real}.so"
        compiler = os.environ.get("CC", "gcc")
        subprocess.run([compiler, *flags, f"-DREAL={real}", source, "-o", built], check=True)
        return c.CDLL(built)


def prepare(
    x: np.ndarray, axes: Sequence[int], out: np.ndarray, threads: int
) -> Callable[[], None]:
    """For a row-major x and out."""
    plain = library("float" if x.itemsize == 4 else "double")
    runs = itertools.groupby(range(x.ndim), lambda axis: axis in axes)
    merged = [(reduced, math.prod(x.shape[i] for i in run)) for reduced, run in runs]
    *outer, (_, rows), (along_rows, columns) = [(False, 1), *merged]

    def address(array: np.ndarray) -> c.c_void_p:
        return array.ctypes.data_as(c.c_void_p)

    if x.size == 3 * out.size:
        triples = plain.plain_row_triples if along_rows else plain.plain_column_triples
        return functools.partial(triples, address(x), c.c_int64(out.size), address(out), threads)

    kept = [1 if reduced else extent for reduced, extent in outer]
    starts = np.arange(math.prod(kept)).reshape(kept) * (rows if along_rows else columns)
    offsets = np.broadcast_to(starts, [extent for _, extent in outer]).flatten()
    spare = np.zeros(threads * (out.size + 32), x.dtype)
    arguments = (
        *(address(x), c.c_int64(offsets.size), address(offsets)),
        *(c.c_int64(rows), c.c_int64(columns), along_rows),
        *(address(out), c.c_int64(out.size), address(spare), threads),
    )
    return lambda: plain.plain_sum(*arguments)
