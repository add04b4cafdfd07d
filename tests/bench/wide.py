"""Wide sums of resident rows, beside GMP or PyTorch's column sums. Rates count the rows."""

import ctypes as c
import functools
import importlib
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure import judged, require, row, seconds, table
from table import Value
from workbench import Workbench

READ_RATE = 3072  # of an H100, GB/s


class Shape(NamedTuple):
    width: int
    order: str = "C"
    length: int = 0  # of the mean segment; 0 for one total
    signed: bool = False

    def name(self) -> str:
        words = [f"width {self.width}"]
        words += ["signed"] if self.signed else []
        words += ["column-major"] if self.order == "F" else []
        words += [f"segments of {self.length}"] if self.length else []
        return ", ".join(words)


BARS = [Shape(9), Shape(32), Shape(512)]
OTHERS = [
    Shape(16, signed=True),
    Shape(1001),
    Shape(1 << 20),
    Shape(32, "F"),
    Shape(32, length=4),
    Shape(32, length=100),
    Shape(32, length=10000),
    Shape(9, length=16),
    Shape(4096, length=16),
    Shape(32, "F", 16),
]


@functools.cache
def gmp() -> c.CDLL:
    source = Path(__file__).with_name("gmp_sum.c")
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/gmp_sum.so"
        command = [os.environ.get("CC", "gcc"), "-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run([*command, source, "-o", built, "-lgmp"], check=True)
        return c.CDLL(built)


def gmp_rate(x: np.ndarray, offsets: np.ndarray, word: int) -> float:
    """Of one thread on the first rows, whose totals it must get right."""
    rows = np.ascontiguousarray(x[: (32 << 20) // x.shape[1]])
    bounds = np.append(offsets[offsets < len(rows)], len(rows))
    totals = np.zeros((len(bounds) - 1, x.shape[1] + 8), "uint8")
    addresses = [c.c_void_p(array.ctypes.data) for array in (rows, bounds, totals)]
    width, size, segments = (c.c_size_t(n) for n in (x.shape[1], word, len(totals)))
    work = functools.partial(
        gmp().gmp_sum, addresses[0], width, size, addresses[1], segments, addresses[2]
    )
    rate = rows.size / seconds(work, 3) / 1e9
    right = exact_total(np, rows[bounds[-2] :], False)
    require(int.from_bytes(totals[-1].tobytes(), "big") == right, "GMP's total")
    return float(rate)


def on_host(array: Any) -> np.ndarray:
    return np.asarray(array.get() if hasattr(array, "get") else array)


def exact_total(xp: Any, rows: Any, signed: bool) -> int:
    """From column sums. Narrow rows are first added in blocks, which the libraries do faster."""
    width = rows.shape[1]
    block = max(1, (1 << 16) // width)
    whole = len(rows) // block * block
    counts = rows[whole:].sum(axis=0, dtype="uint64")
    if whole:
        counts += rows[:whole].reshape(-1, block, width).sum(axis=0, dtype="uint64").sum(axis=0)
    digits = on_host(counts).astype("<u8").view("uint8").reshape(width, 8)
    total = sum(int.from_bytes(digits[:, k].tobytes(), "big") << 8 * k for k in range(8))
    return total - (int(xp.count_nonzero(rows[:, 0] >> 7)) << 8 * width if signed else 0)


def check(b: Workbench, shape: Shape, x: Any, offsets: np.ndarray, result: Value) -> None:
    """Up to 16 totals, from the first to the last."""
    totals = b.fetch(result.member("total")).reshape(len(offsets) - 1, shape.width + 8)
    for s in np.unique(np.linspace(0, len(totals) - 1, 16).astype("int64")).tolist():
        ours = int.from_bytes(on_host(totals[s]).tobytes(), "big", signed=shape.signed)
        right = exact_total(b.xp, x[int(offsets[s]) : int(offsets[s + 1])], shape.signed)
        require(ours == right, f"the total of segment {s}")


def measure(name: str, b: Workbench, shape: Shape, data: Any) -> None:
    n = data.size // shape.width
    x = data[: n * shape.width].reshape((n, shape.width), order=shape.order)
    arguments = {"x": b.place(x), "signed": shape.signed, "overflow": "widen"}
    offsets = np.array([0, n])
    if shape.length:
        lengths = np.random.default_rng(2).integers(0, 2 * shape.length + 1, n // shape.length)
        offsets = np.concatenate([[0], np.minimum(lengths.cumsum(), n), [n]])
        arguments["offsets"] = b.place(b.xp.asarray(offsets))
    time, result = b.time(b.axfold.prepare("wide_sum", **arguments))
    check(b, shape, x, offsets, result)
    ours = x.size / time / 1e9

    peers: dict[str, float] = {}
    verdicts = []
    if not b.on_gpu:
        peers["GMP by bytes"] = gmp_rate(x, offsets, 1)
        if shape.width % 8 == 0:
            peers["by words"] = gmp_rate(x, offsets, 8)
    elif b.backend == "cuda" and not shape.length:
        tensor = importlib.import_module("torch").from_dlpack(x)
        tensor.sum(0)
        peers["PyTorch's column sums"] = x.size / b.time_peer(lambda: tensor.sum(0)) / 1e9
    ratio = ours / max(peers.values()) if peers else ""
    if isinstance(ratio, float) and shape in (BARS if b.on_gpu else [Shape(32)]):
        verdicts.append(judged(ratio, 10))
        if b.on_gpu:
            share = ours / READ_RATE
            verdicts.append(f"{share:.2f} of an H100's read rate, {judged(share, 0.6)}")
    theirs = ", ".join(f"{peer} {rate:.1f}" for peer, rate in peers.items())
    row(name, f"{ours:.1f}", theirs, ratio, "; ".join(verdicts))


def suite(build: Path, backend: str, only: str) -> None:
    b = Workbench(build, backend, only)
    size = 1 << (30 if b.on_gpu else 28)
    data = b.xp.asarray(np.random.default_rng(1).bit_generator.random_raw(size // 8).view("uint8"))
    title = f"Wide sums of {size >> 20} MiB on {backend}, {b.detail}, GB/s"
    table(title, "Rows", "Axfold", "Peers", "Ratio", "Bar")
    for shape in [*BARS, *OTHERS]:
        b.run(shape.name(), measure, shape, data)
    b.finish()
