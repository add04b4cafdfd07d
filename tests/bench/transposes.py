"""transpose into a fresh result, beside PyTorch or NumPy. Rates count bytes read and written."""

import importlib
import math
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measure import bar, geometric_mean, require, row, seconds, table
from sums import SHAPES, TYPES, Shape, label, quartered
from workbench import Workbench

SUM_SHAPES = list(dict.fromkeys(shape for shape, _ in SHAPES))
# These count toward the bar.
JUDGED: list[tuple[Shape, Shape]] = [
    *((shape, tuple(reversed(range(len(shape))))) for shape in SUM_SHAPES),
    ((364, 360, 4096), (1, 0, 2)),
    ((4096, 360, 364), (0, 2, 1)),
    ((360, 4096, 364), (2, 0, 1)),
    ((64, 64, 64, 64, 32), (3, 1, 2, 0, 4)),
    ((64, 64, 64, 64, 32), (0, 2, 4, 1, 3)),
]
OTHERS: list[tuple[str, Shape, Shape]] = [
    ("uint8", (32768, 32768), (1, 0)),
    ("uint8", (256, 1080, 1920, 3), (0, 3, 1, 2)),
    ("int16", (16384, 32768), (1, 0)),
    ("complex128", (8192, 8192), (1, 0)),
    ("float32", (16385, 16383), (1, 0)),
    ("float32", (1 << 25, 3, 3), (0, 2, 1)),
    ("float32", (8192, 8192, 3), (1, 0, 2)),
    ("float32", (64, *[4] * 11), tuple(reversed(range(12)))),
]
BARS = {"cpu": 2.0, "cuda": 1.0}


class Transposes(Workbench):
    def __init__(self, build: Path, backend: str, only: str) -> None:
        super().__init__(build, backend, only)
        self.torch: Any = importlib.import_module("torch") if backend == "cuda" else None
        self.peer = "PyTorch" if self.torch else "CuPy" if self.on_gpu else "NumPy"
        self.ratios: list[float] = []
        self.words = self.xp.empty(0, "uint32")

    def array(self, dtype: str, shape: Shape) -> Any:
        """No two 4-byte words are alike, so any that is misplaced shows."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if self.words.nbytes < size:
            self.words = self.xp.arange(size // 4 + 1, dtype="uint32")
            self.words *= self.xp.uint32(2654435761)
        return self.words.view("uint8")[:size].view(dtype).reshape(shape)

    def by_peer(self, x: Any, perm: Shape) -> Any:
        """Always a copy, which contiguous() alone would not make of a vector."""
        if self.torch:
            return x.permute(perm).clone(memory_format=self.torch.contiguous_format)
        return x.transpose(perm).copy(order="C")


def in_memory(name: str, bench: Transposes, dtype: str, shape: Shape, perm: Shape) -> None:
    x = bench.array(dtype, shape)
    ours, result = bench.time(bench.axfold.prepare("transpose", x=bench.place(x), perm=perm))
    peer = partial(bench.by_peer, bench.torch.from_dlpack(x) if bench.torch else x, perm)
    start = time.perf_counter()
    expected = bench.xp.from_dlpack(peer()) if bench.torch else peer()
    theirs = time.perf_counter() - start
    bits = f"u{min(x.itemsize, 8)}"
    require((bench.fetch(result).view(bits) == expected.view(bits)).all(), "the bits differ")
    del expected
    if bench.on_gpu or theirs < 1:  # else there is nothing to warm up, and once is enough
        theirs = bench.time_peer(peer)
    if dtype in TYPES and (shape, perm) in scaled(bench, JUDGED):
        bench.ratios.append(theirs / ours)
    row(name, *(f"{2 * x.nbytes / t / 1e9:.1f}" for t in (ours, theirs)), theirs / ours)


def scaled(bench: Transposes, jobs: list[tuple[Shape, Shape]]) -> list[tuple[Shape, Shape]]:
    """Only CUDA takes the full size: the others' results are checked through the host."""
    return jobs if bench.backend == "cuda" else [(quartered(s), perm) for s, perm in jobs]


def on_file(name: str, bench: Transposes, build: Path, chunks: Shape | None) -> None:
    h5py, files = importlib.import_module("h5py"), importlib.import_module("files")
    x = bench.array("uint32", (16384, 16384))
    with tempfile.TemporaryDirectory(dir=build) as folder:
        file, out = Path(folder, "x.h5"), Path(folder, "out.h5")
        with h5py.File(file, "w") as written:
            written.create_dataset("x", data=x, chunks=chunks)
        command = [build / "bin" / "axfold", "transpose", f"x={file}:/x", "-o", f"{out}:/t"]
        peaks = []

        def work() -> None:
            out.unlink(missing_ok=True)
            words = (sys.executable, "-c", files.WITH_PEAK, *command, "--memory", "64MiB")
            peaks.append(int(files.output_of(*words)))

        taken = seconds(work, 1)
        with h5py.File(out) as result:
            require((result["t"][::127] == x.T[::127]).all(), "the file's bits differ")
    row(name, f"{taken:.2f}", max(peaks) // 1024)


def suite(build: Path, backend: str, only: str) -> None:
    bench = Transposes(build, backend, only)
    table(f"transpose on {backend}, {bench.detail}, GB/s", "Job", "Axfold", bench.peer, "Ratio")
    judged = JUDGED[3:8:2] if backend == "openmp" else JUDGED
    jobs = [(dtype, *job) for dtype in TYPES for job in judged]
    for dtype, whole, perm in jobs + (OTHERS[:1] if backend == "openmp" else OTHERS):
        shape = scaled(bench, [(whole, perm)])[0][0]
        name = f"transpose {dtype} [{label(shape)}] by {label(perm)}"
        bench.run(name, in_memory, dtype, shape, perm)
    if bench.ratios and backend in BARS:
        print()
        mean = geometric_mean(bench.ratios)
        bar(f"Geometric mean against {bench.peer}, the sums' shapes", mean, BARS[backend])
    if backend == "cpu":
        table("transpose of 1 GiB, file to file, `--memory 64MiB`", "Input", "Seconds", "Peak MiB")
        for chunks in (None, (256, 1024), (4, 16384)):
            name = f"transpose a file, {f'chunks of {label(chunks)}' if chunks else 'contiguous'}"
            bench.run(name, on_file, build, chunks)
    bench.finish()
