"""max and argmax of resident arrays, beside PyTorch on a GPU and NumPy on the CPU.

min and argmin run the same instructions. Rates count input and output bytes."""

import importlib
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from measure import bar, geometric_mean, require, row, seconds, table
from sums import SHAPES, TYPES, Shape, label, quartered
from table import Value
from workbench import Workbench

OPERATIONS = ("max", "argmax")
# The type, the data, the storage order, the shape and the axes.
OTHERS: list[tuple[str, str, str, Shape, Shape]] = [
    ("float32", "zeros", "C", (1 << 28,), (0,)),
    ("float32", "rising", "C", (1 << 28,), (0,)),
    ("float32", "normal", "F", (16384, 16384), (0, 1)),
    ("float32", "zeros", "F", (16384, 16384), (0, 1)),
    ("float32", "normal", "F", (2048, 360, 364), (1, 2)),
    ("float32", "normal", "F", (364, 360, 2048), (0, 1)),
    ("float32", "normal", "C", (1 << 24, 16), (1,)),
    ("float32", "normal", "C", (1 << 22, 64), (1,)),
    ("float32", "normal", "C", (1 << 18, 1001), (1,)),
    ("float32", "normal", "C", (1 << 18, 1001), (0,)),
    ("float16", "normal", "C", (16384, 32768), (1,)),
    ("uint8", "normal", "C", (16384, 32768), (0,)),
    ("uint8", "normal", "C", (16384, 32768), (1,)),
]


def argmax_over(library: Any, x: Any, axes: Shape) -> Any:
    """As a user would get it from a function that takes one axis."""
    first, count = axes[0], len(axes)
    if axes[-1] - first >= count:
        first = x.ndim - count
        x = library.moveaxis(x, axes, tuple(range(first, x.ndim)))
    return x.reshape((*x.shape[:first], -1, *x.shape[first + count :])).argmax(first)


class Extremes(Workbench):
    def __init__(self, build: Path, backend: str, only: str) -> None:
        super().__init__(build, backend, only)
        self.torch: Any = None
        if backend == "cuda":
            self.torch = importlib.import_module("torch")
        self.peer = "PyTorch" if self.torch else "CuPy" if self.on_gpu else "NumPy"
        self.numbers: Any = self.xp.empty(0)
        self.ratios: dict[str, list[float]] = {operation: [] for operation in OPERATIONS}

    def make(self, dtype: str, data: str, order: str, shape: Shape) -> Any:
        size = math.prod(shape)
        drawn = self.xp.dtype(dtype if dtype in TYPES else "float32")
        if self.numbers.dtype != drawn or self.numbers.size < size:
            self.numbers = None
            self.numbers = self.random.standard_normal(size, dtype=drawn.type)
        x = self.numbers[:size]
        if data != "normal":
            x = self.xp.arange(size, dtype=dtype) * (data == "rising")
        elif dtype == "uint8":
            x = x * 16 + 128
        x = x.astype(dtype, copy=False)
        return x.reshape(shape) if order == "C" else x.reshape(shape[::-1]).T

    def peer_work(self, operation: str, x: Any, axes: Shape) -> Callable[[], Any]:
        library = self.torch or self.xp
        x = self.torch.from_dlpack(x) if self.torch else x
        if operation == "max":
            return partial(library.amax, x, axes)
        return partial(argmax_over, library, x, axes)

    def finished(self, work: Callable[[], Any]) -> Any:
        result = work()
        self.wait()
        return result


def discard(run: Callable[[], Value]) -> None:
    run().free()


def measure(name: str, bench: Extremes, case: tuple[str, str, str, Shape, Shape]) -> None:
    dtype, data, order, shape, axes = case
    x = bench.make(dtype, data, order, shape)
    resident = bench.place(x)
    cells: list[object] = []
    for operation in OPERATIONS:
        run = bench.axfold.prepare(operation, x=resident, axes=axes)
        work = partial(bench.finished, bench.peer_work(operation, x, axes))
        start = time.perf_counter()
        expected = work()
        theirs = time.perf_counter() - start
        expected = bench.xp.from_dlpack(expected) if bench.torch else expected
        result = run()
        found = bench.fetch(result)
        result.free()
        require((found == expected).all(), f"{operation} differs from {bench.peer}'s")
        gigabytes = (x.nbytes + found.nbytes) / 1e9
        ours = seconds(partial(discard, run), 9 if bench.on_gpu else 5)
        cells.append(f"{gigabytes / ours:.{0 if bench.on_gpu else 1}f}")
        if bench.backend != "openmp":
            theirs = bench.time_peer(work) if bench.on_gpu or theirs < 0.2 else theirs
            cells += [f"{gigabytes / theirs:.{0 if bench.on_gpu else 1}f}", theirs / ours]
            bench.ratios[operation].append(theirs / ours)
    row(name, *cells)


def suite(build: Path, backend: str, only: str) -> None:
    bench = Extremes(build, backend, only)
    shapes = SHAPES[:5] if backend == "openmp" else SHAPES
    usual = [(dtype, "normal", "C", shape, axes) for dtype in TYPES for shape, axes in shapes]
    peer = [] if backend == "openmp" else [bench.peer, "Ratio"]
    columns = [column for operation in OPERATIONS for column in (operation, *peer)]
    for title, cases in (("Extremes", usual), ("Other data, orders and types", OTHERS)):
        if backend == "openmp" and cases is OTHERS:
            break
        table(f"{title}: {backend}, {bench.detail}, GB/s", "Array", *columns)
        for dtype, data, order, whole, axes in cases:
            shape = whole if bench.on_gpu else quartered(quartered(whole))
            notes = [data] * (data != "normal") + ["column-major"] * (order == "F")
            name = "; ".join([f"{dtype} {label(shape)} over {label(axes)}", *notes])
            bench.run(name, measure, (dtype, data, order, shape, axes))
        print()
        for operation, ratios in bench.ratios.items():
            if ratios and cases is usual:
                bar(
                    f"{operation}, geometric mean against {bench.peer}", geometric_mean(ratios), 1.0
                )
    bench.finish()
